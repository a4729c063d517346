from typing import Any

from .._arrays import Floats, Numbers, Table

def solve(
    x: Table,
    y: Table,
    weights: Numbers | None,
    intercept: bool,
    drop_missing: bool,
    options: dict[str, Any],
    flat: bool,
    /,
) -> dict[str, Any]: ...
def solve_plain(
    x: object, y: object, weights: object, intercept: bool, l1: object, l2: object, bounds: object, /
) -> dict[str, Any] | None:
    """None unless the arguments need no conversion, and there are rows to fit."""

def solve_with_singular_values(
    x: Table, y: Numbers, weights: Numbers | None, intercept: bool, /
) -> tuple[dict[str, Any], Floats]:
    """The values are of X as weighted and centred. Trailing zeros may be absent, or all may be."""

def lstsq(a: object, b: object, rcond: float, /) -> tuple[Numbers, Numbers, int, Numbers] | None:
    """None unless a and b need no conversion and a is not empty. An rcond of 0 is NumPy's default."""

def lstsq_of_columns(a: Table, b: Numbers, /) -> tuple[Numbers, Numbers, int, Numbers] | None:
    """As `lstsq` with NumPy's default cutoff, for separate columns."""

def predict(x: Table, coef: Floats, intercept: float | Floats, nan_allowed: bool, /) -> Floats: ...
