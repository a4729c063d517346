"""Data frames, beside the same numbers in a Fortran-ordered array."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fastls
from bench import designs, reference
from bench.case import Call, Case, Problem

ARRAY = "Fortran array"
# On tall data a frame may take 1.2 times as long as the array.
TALL_TARGET = {ARRAY: round(1 / 1.2, 2)}
CHUNKS = 8

Columns = dict[str, np.ndarray]


def pandas_block(columns: Columns) -> Any:
    import pandas

    return pandas.DataFrame(columns)


def pandas_columns(columns: Columns) -> Any:
    """An array for each column, as `read_csv` leaves them."""
    import pandas

    return pandas.DataFrame(columns, copy=False)


def polars_frame(columns: Columns) -> Any:
    import polars

    return polars.DataFrame(columns)


def arrow_table(columns: Columns) -> Any:
    import pyarrow

    return pyarrow.table(columns)


def arrow_chunks(columns: Columns) -> Any:
    import pyarrow

    return arrow_table(
        {name: pyarrow.chunked_array(np.array_split(x, CHUNKS)) for name, x in columns.items()}
    )


def problem(rng: np.random.Generator, n: int, p: int) -> Problem:
    X = np.asfortranarray(designs.raw(rng, n, p))
    y = designs.noisy(rng, X @ rng.standard_normal(p))
    return Problem(
        (X, y), reference.distance_to(reference.least_squares(X, y)), flops=n * p**2, nbytes=X.nbytes
    )


def from_frame(make: Callable[[Columns], Any], X: np.ndarray, y: np.ndarray) -> Call:
    frame, target = make({f"x{j}": column.copy() for j, column in enumerate(X.T)}), make({"y": y})["y"]
    return lambda: fastls.solve(frame, target).coef


def from_array(X: np.ndarray, y: np.ndarray) -> Call:
    return lambda: fastls.solve(X, y).coef


def numpy_lstsq(make: Callable[[Columns], Any], X: np.ndarray, y: np.ndarray) -> Call:
    frame, target = make({f"x{j}": column.copy() for j, column in enumerate(X.T)}), make({"y": y})["y"]
    return lambda: np.linalg.lstsq(frame, target, rcond=None)[0]


def case(name: str, make: Callable[[Columns], Any], tall: bool) -> Case:
    peers = {ARRAY: from_array} if tall else {ARRAY: from_array, "NumPy": partial(numpy_lstsq, make)}
    shape, targets = ((100_000, 100), TALL_TARGET) if tall else ((1_000, 5), {"NumPy": 2})
    return Case(
        f"{name}-{'tall' if tall else 'small'}", shape, problem, partial(from_frame, make), peers, targets
    )


MAKERS = {
    "pandas": pandas_block,
    "pandas-columns": pandas_columns,
    "polars": polars_frame,
    "arrow": arrow_table,
}

CASES = [
    *(case(name, make, tall) for tall in (False, True) for name, make in MAKERS.items()),
    case("arrow-chunks", arrow_chunks, tall=True),
]
