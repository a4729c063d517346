"""The data of a call: converted, its shapes checked, and its bad values described."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._arrays import Numbers, Table, as_numbers, as_one_array
from ._columns import narwhals
from ._frames import (
    check_same_index,
    container,
    index_of,
    read_frame,
    read_series,
    read_table,
    unwrap,
)
from ._names import Names


@dataclass(slots=True)
class Operand:
    """An argument as the kernels read it."""

    table: Table
    shape: tuple[int, ...]
    names: Names | None = None


def as_operand(name: str, value: Any, names: Names | None = None) -> Operand:
    """Convert X or y. With `names`, a frame gives those columns, in that order."""
    kind: type = type(value)
    if kind is not np.ndarray and (found := container(kind)).library:
        if not found.is_unwrapped:
            found = container(type(value := unwrap(name, value)))  # type: ignore[arg-type]
        if found.is_frame:
            # Plain numbers would do without it, but a program must not start to need it at its first null.
            narwhals()
            return Operand(*read_frame(name, value, names))
        array, names = read_series(name, value, names)
        return Operand(array, array.shape, names)
    array = as_numbers(name, value)
    if array.ndim == 0:
        raise ValueError(f"{name} is a single number, but must have a row for each observation.")
    return Operand(array, array.shape)


@dataclass(slots=True)
class Problem:
    """One design with its targets and weights."""

    x: Operand
    y: Operand
    weights: Numbers | None
    intercept: bool
    drop_missing: bool
    indexed: tuple[str, Any] | None = None
    """The first argument that has a pandas index, and that index."""

    @property
    def rows(self) -> int:
        return self.x.shape[0]

    @property
    def features(self) -> int:
        return self.x.shape[-1] if len(self.x.shape) > 1 else 1

    @property
    def flat(self) -> bool:
        """Whether y has no axis of targets."""
        return len(self.y.shape) == 1

    @property
    def native(self) -> tuple[Table, Table, Numbers | None, bool, bool]:
        """The arguments with which a native call takes a dataset."""
        return self.x.table, self.y.table, self.weights, self.intercept, self.drop_missing

    def check_single(self) -> None:
        """Raise unless the shapes are those of one design."""
        for name, operand in ("X", self.x), ("y", self.y):
            if len(operand.shape) > 2:
                raise ValueError(f"{name} has shape {operand.shape}, but must have 1 or 2 dimensions.")
        if self.y.shape[0] != self.rows:
            raise ValueError(
                f"X has shape {self.x.shape} and y has shape {self.y.shape}, "
                "but they need the same number of rows."
            )
        if self.weights is not None and self.weights.shape != (self.rows,):
            raise ValueError(
                f"weights has shape {self.weights.shape}, but X has shape {self.x.shape}. "
                "Pass one weight per row."
            )

    def check_index(self, name: str, value: Any) -> None:
        """Raise if an argument has a pandas index that differs from an earlier argument's."""
        # A Dask series that stands beside data in memory is read whole, so its index can be too.
        index = value.index.compute() if hasattr(type(value), "divisions") else index_of(value)
        if index is not None and self.indexed is not None:
            check_same_index(*self.indexed, name, index)
        elif index is not None:
            self.indexed = name, index

    def explain(self, bad: _core.BadValue) -> ValueError:
        """Describe a bad value that a kernel found."""
        return explain_bad_value(bad, {"X": self.x, "y": self.y}.get(bad.args[0]))

    def no_rows_error(self) -> ValueError:
        cause = "every row is missing or has weight 0" if self.rows else f"X has shape {self.x.shape}"
        return ValueError(f"There are no rows to fit: {cause}.")


def as_problem(
    X: object, y: object, weights: object, intercept: object, missing: object, names: Names | None = None
) -> Problem:
    """Convert a call's data. The shapes are for the caller to check. `names` pick a frame's columns."""
    if not isinstance(missing, str) or missing not in ("raise", "drop"):
        raise ValueError(f'missing must be "raise" or "drop", not {missing!r}.')
    problem = Problem(
        as_operand("X", X, names),
        as_operand("y", y),
        None if weights is None else as_array("weights", weights),
        as_flag("intercept", intercept),
        missing == "drop",
    )
    if type(y) is not np.ndarray or type(X) is not np.ndarray or weights is not None:
        problem.check_index("X", X)
        problem.check_index("y", y)
        if weights is not None:
            problem.check_index("weights", weights)
    return problem


def as_array(name: str, value: object) -> Numbers:
    """Convert anything, a frame or a series included, to one array."""
    return as_one_array(read_table(name, value))


def as_flag(name: str, value: object) -> bool:
    if hasattr(value, "__len__") or value not in (True, False):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def explain_bad_value(
    bad: _core.BadValue,
    operand: Operand | None,
    nan_advice: str = 'Pass missing="drop" to leave such rows out.',
) -> ValueError:
    name, row, column, value = bad.args
    place = f"row {row}"
    if operand is not None and len(operand.shape) > 1:
        place += f", column {column if operand.names is None else operand.names[column]!r}"
    elif operand is not None and operand.names is not None:
        place += f", column {operand.names[0]!r}"
    if math.isnan(value):
        return ValueError(f"{name} has NaN at {place} (null and masked values count as NaN). {nan_advice}")
    if math.isinf(value):
        return ValueError(f"{name} has infinity at {place}. Remove that row or correct the value.")
    return ValueError(f"{name} has the negative value {value:g} at {place}. Weights must be 0 or more.")
