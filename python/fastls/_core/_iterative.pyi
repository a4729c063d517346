from typing import Any

from .._arrays import Numbers, Table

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
