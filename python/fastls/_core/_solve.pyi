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
def solve_plain(x: object, y: object, intercept: bool, /) -> dict[str, Any] | None:
    """None unless x and y are arrays that need no conversion."""

def lstsq(a: object, b: object, rcond: float, /) -> tuple[Floats, Floats, int, Floats] | None:
    """None unless a and b need no conversion and a is not empty. An rcond of 0 is NumPy's default."""

def predict(x: Table, coef: Floats, intercept: float | Floats, nan_allowed: bool, /) -> Floats: ...
