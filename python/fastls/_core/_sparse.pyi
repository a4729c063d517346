from typing import Any

from .._arrays import Floats, Numbers, Table
from .._sparse_arrays import SparseArrays

def sparse_solve(
    x: SparseArrays,
    y: Table,
    weights: Numbers | None,
    intercept: bool,
    options: dict[str, Any],
    flat: bool,
    /,
) -> dict[str, Any]: ...
def sparse_path(
    x: SparseArrays, y: Table, weights: Numbers | None, intercept: bool, request: dict[str, Any], /
) -> dict[str, Any]: ...
def sparse_predict(
    x: SparseArrays, coef: Floats, intercept: float | Floats, nan_allowed: bool, /
) -> Floats: ...
