"""Every call reads every container as it reads a clean copy."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

import fastls
from containers import COLUMNS, MATRICES
from fastls import HAC, Cluster, _columns
from fastls.sklearn import ElasticNet, LinearRegression, RidgeCV


def solve(d, **options):
    return fastls.solve(d.X, d.Y, weights=d.weights, intercept=True, missing="drop", **options)


def roll(d, window, **options):
    return fastls.rolling(d.X, d.Y, window, weights=d.weights, min_obs=5, missing="drop", **options)


def search(call, d, **options):
    return call(d.X, d.y, weights=d.weights, missing="drop", **options)


def accumulate(d):
    accumulator = fastls.Accumulator(intercept=True)
    accumulator.update(d.X, d.Y, d.weights)
    return accumulator.solve().coef


def score(model, d):
    return model.fit(d.X, d.y, d.weights).score(d.X, d.y, d.weights)


CALLS = {
    "solve": lambda d: solve(d).predict(d.X),
    "qr": lambda d: fastls.solve(d.X, d.y, method="qr", l2=1.0, missing="drop").coef,
    "lasso": lambda d: solve(d, l1=500.0).coef,
    "bounds": lambda d: solve(d, bounds=(0, 1), l2=1e3).coef,
    "descent": lambda d: solve(d, method=fastls.GD(batch_size=64), tol=0, max_iter=2).coef,
    "small groups": lambda d: solve(d, by=d.small).predict(d.X, d.small),
    "runs": lambda d: solve(d, by=d.runs).coef,
    "halves": lambda d: solve(d, by=d.halves, l2=1.0).coef,
    "stack": lambda d: fastls.solve(d.X, d.y, weights=d.draws, missing="drop").predict(d.X),
    "path": lambda d: search(fastls.path, d, l1=[5e3, 5e2]).coef,
    "cv": lambda d: search(fastls.cv, d, l1=[5e3], folds=d.halves).mse,
    "loo": lambda d: search(fastls.cv, d, l2=[9.0], folds="loo").mse,
}
TALL = {
    "intervals": lambda d: solve(d, cov="classical").inference.predict_interval(d.X),
    "HC3": lambda d: solve(d, cov="HC3").inference.stderr,
    "HAC": lambda d: solve(d, cov=HAC(3), by=d.runs).inference.stderr,
    "clusters": lambda d: solve(d, cov=Cluster(d.small)).inference.stderr,
    "windows": lambda d: roll(d, 40).predict(d.X),
    "windows of groups": lambda d: roll(d, 12, by=d.small).forecast,
    "halflife": lambda d: roll(d, None, halflife=30, cov="classical").inference.stderr,
}
WITHOUT_NULLS = {
    "lstsq": lambda d: fastls.lstsq(d.X, d.Y)[0],
    "factor": lambda d: fastls.factor(d.X, weights=d.weights).solve(d.Y).coef,
    "Accumulator": accumulate,
    "estimators": lambda d: [score(model, d) for model in (LinearRegression(), RidgeCV(), ElasticNet())],
}
# The rows, the columns, and whether there are nulls.
CASES = {
    "small": (150, 5, False),
    "nulls": (150, 5, True),
    "wide": (20, 23, False),
    "threaded": (9000, 3, False),
}


@cache
def clean(case):
    """The arguments, and the calls that take them with their results. Small integers suit every dtype."""
    n, p, has_nulls = CASES[case]
    rng = np.random.default_rng(n)
    X, Y, weights = (rng.integers(1, 50, shape).astype(float) for shape in [(n, p), (n, 2), n])
    if has_nulls:
        X[[3, 90], 1] = Y[[5, 70], 0] = weights[7] = np.nan
    small = rng.permutation(n) % max(n // 30, 2)
    arguments = {"X": X, "Y": Y, "y": Y[:, 0].copy(), "weights": weights}
    arguments |= {"small": small, "runs": np.sort(small), "halves": np.arange(n) % 2}
    draws = rng.random((3, n))
    calls = CALLS | (TALL if n > p else {}) | ({} if has_nulls else WITHOUT_NULLS)
    d = SimpleNamespace(**arguments, draws=draws)
    return arguments, draws, {name: (call, call(d)) for name, call in calls.items()}


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")  # Layouts pad integers with NaN.
@pytest.mark.parametrize("matrix", MATRICES)
@pytest.mark.parametrize("case", CASES)
def test_every_call_reads_every_container(monkeypatch, case, matrix):
    monkeypatch.setattr(_columns, "_MIN_CHUNK_ROWS", 1)
    arguments, draws, results = clean(case)
    # Each argument of one column meets each kind of column, as the matrices go by.
    kinds, turn = list(COLUMNS.values()), list(MATRICES).index(matrix)
    held = {
        name: (MATRICES[matrix] if value.ndim == 2 else kinds[(turn + 5 * place) % len(kinds)])(value)
        for place, (name, value) in enumerate(arguments.items())
    }
    d = SimpleNamespace(**held, draws=draws)
    for name, (call, expected) in results.items():
        np.testing.assert_allclose(call(d), expected, 1e-7, 1e-8, err_msg=name)
