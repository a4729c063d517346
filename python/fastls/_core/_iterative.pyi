from typing import Any

from .._arrays import Floats, Numbers, Table

def path(
    x: Table,
    y: Table,
    weights: Numbers | None,
    intercept: bool,
    drop_missing: bool,
    request: dict[str, Any],
    /,
) -> dict[str, Any]:
    """A path, cross-validated if the request has folds. Without "coef", "status" says what failed."""

def deviations(y: Numbers, weights: Floats | None, /) -> Floats:
    """Of each column, weighted. That of a constant is exactly 0."""
