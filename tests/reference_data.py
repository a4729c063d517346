"""Public data with known answers, read in place from FASTLS_TEST_DATA or ../shared/data."""

import csv
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

# Correct digits in the worst coefficient of the exact solution of the data as stored in float64.
NIST_CEILINGS = {
    "Norris": 14.1,
    "Pontius": 13.5,
    "NoInt1": 14.7,
    "NoInt2": 15.0,
    "Filip": 7.9,
    "Longley": 14.6,
    "Wampler1": 15.0,
    "Wampler2": 13.2,
    "Wampler3": 15.0,
    "Wampler4": 15.0,
    "Wampler5": 15.0,
}


class Certified(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    coef: np.ndarray
    stderr: np.ndarray
    r2: float
    rss: float


def locate(name):
    root = Path(os.environ.get("FASTLS_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not root.is_dir():
        pytest.skip(f"no reference data in {root}; set FASTLS_TEST_DATA to its folder")
    return root / name


def columns(name, delimiter=","):
    """A table as arrays of text, by column name."""
    with locate(name).open(newline="") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    return dict(zip(header, np.array(rows).T, strict=True))


def nist(name):
    """A NIST set. X starts with a column of ones where the model has a constant."""
    text = locate(f"nist/{name}.dat").read_text()
    data = np.loadtxt(text.splitlines()[60:])
    coef, stderr = np.array(re.findall(r"^\s+B\d+\s+(\S+)\s+(\S+)\s*$", text, re.MULTILINE), float).T
    if name.startswith("NoInt"):
        X = data[:, 1:]
    elif name == "Longley":
        X = np.column_stack([np.ones(len(data)), data[:, 1:]])
    else:
        X = np.vander(data[:, 1], len(coef), increasing=True)
    r2 = float(re.search(r"R-Squared\s+(\S+)", text)[1])
    rss = float(re.search(r"^Residual +\d+ +(\S+)", text, re.MULTILINE)[1])
    return Certified(X, data[:, 0], coef, stderr, r2, rss)


def prostate():
    """The 67 training rows, standardised over all 97."""
    table = np.loadtxt(locate("prostate/prostate.data"), skiprows=1)
    X, y, training = table[:, 1:9], table[:, 9], table[:, 10] == 1
    return ((X - X.mean(axis=0)) / X.std(axis=0, ddof=1))[training], y[training]


def bikeshare():
    """Every dummy of month, hour and weather, then working day, temperature and ones: rank 40 of 43."""
    table = columns("csv/Bikeshare.csv")
    levels = [table[name][:, None] == np.unique(table[name]) for name in ("mnth", "hr", "weathersit")]
    numbers = [table[name].astype(float) for name in ("workingday", "temp")]
    y = table["bikers"].astype(float)
    return np.column_stack([*levels, *numbers, np.ones(len(y))]), y


def gasoline():
    """60 spectra of 401 wavelengths, and their octane numbers."""
    table = np.loadtxt(locate("csv/gasoline.csv"), delimiter=",", skiprows=1)
    return table[:, 1:], table[:, 0]


def harwell_boeing(name):
    """A matrix of the LSQ set, dense, and its right-hand side."""
    (n, p, _), *entries = np.loadtxt(locate(f"hb_lsq/{name}.mtx.gz"), comments="%")
    rows, cols, values = np.transpose(entries)
    X = np.zeros((int(n), int(p)))
    X[rows.astype(int) - 1, cols.astype(int) - 1] = values
    return X, np.loadtxt(locate(f"hb_lsq/{name}_rhs1.mtx.gz"), comments="%", usecols=0)[1:]


def textbook():
    """A seeded example that needs no file: ones beside four normal columns."""
    legacy = np.random.RandomState(42)
    X = np.column_stack([np.ones(1000), legacy.randn(1000, 4)])
    return X, X @ [1.5, 2.3, -1.1, 0.76, -0.5] + legacy.normal(0, 0.5, 1000)
