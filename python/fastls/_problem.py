"""The data of a call: converted, its shapes checked, and its bad values described."""

import math
from dataclasses import dataclass

from . import _core
from ._arrays import Numbers, Table, as_numbers


@dataclass(slots=True)
class Operand:
    """An argument as the kernels read it."""

    table: Table
    shape: tuple[int, ...]
    names: tuple[object, ...] | None = None


def as_operand(name: str, value: object) -> Operand:
    """Convert X or y."""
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

    def explain(self, bad: _core.BadValue) -> ValueError:
        """Describe a bad value that a kernel found."""
        return explain_bad_value(bad, {"X": self.x, "y": self.y}.get(bad.args[0]))

    def no_rows_error(self) -> ValueError:
        cause = "every row is missing or has weight 0" if self.rows else f"X has shape {self.x.shape}"
        return ValueError(f"There are no rows to fit: {cause}.")


def as_problem(X: object, y: object, weights: object, intercept: object, missing: object) -> Problem:
    """Convert a call's data. The shapes are for the caller to check."""
    if not isinstance(missing, str) or missing not in ("raise", "drop"):
        raise ValueError(f'missing must be "raise" or "drop", not {missing!r}.')
    return Problem(
        as_operand("X", X),
        as_operand("y", y),
        None if weights is None else as_numbers("weights", weights),
        as_flag("intercept", intercept),
        missing == "drop",
    )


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
    if math.isnan(value):
        return ValueError(f"{name} has NaN at {place} (null and masked values count as NaN). {nan_advice}")
    if math.isinf(value):
        return ValueError(f"{name} has infinity at {place}. Remove that row or correct the value.")
    return ValueError(f"{name} has the negative value {value:g} at {place}. Weights must be 0 or more.")
