"""`solve` and `path` on Dask arrays and frames."""

import math
from functools import cache
from typing import Any

from . import _core
from ._accumulator import Accumulator, summary_options
from ._dask_input import columns_of
from ._fit import Fit
from ._path_source import Source
from ._pieces import Columns


def solve_dask(
    X: Any, y: Any, weights: Any, intercept: Any, *, by: object, missing: object, cov: Any, **settings: Any
) -> Fit:
    """`settings` are the keywords of `as_options`."""
    _check(X, y, weights, by, missing, cov, settings)
    return Accumulator(intercept).update(X, y, weights)._fit(cov, stacklevel=5, **settings)


def dask_source(
    X: Any, y: Any, weights: Any, intercept: Any, missing: object, settings: dict[str, Any]
) -> Source:
    """The chunks are summarised once `path` has checked its arguments, if Dask knows their columns."""
    if "folds" in settings:
        raise ValueError("cv does not take a Dask X. Use path, or pass X.compute() if it fits in memory.")
    stream = Accumulator(intercept)
    summary = cache(lambda: stream.update(X, y, weights)._rows())
    columns = _check(X, y, weights, None, missing, None, settings) or summary().columns

    def run(request: dict[str, Any]) -> dict[str, Any]:
        return _core.summary_path(summary().native(), stream.intercept, request)

    return Source(0, columns.features, columns.targets, columns.names, run)


def _check(
    X: Any, y: Any, weights: Any, by: object, missing: object, cov: object, settings: dict[str, Any]
) -> Columns | None:
    """Check all that can be checked before any chunk is computed. Return the columns, if they are known."""
    _refuse_others(missing, by, settings)
    columns = columns_of(X, y, weights)
    if math.isnan(columns.features + columns.target_count):
        return None
    summary_options(columns, cov, settings)
    return columns


def _refuse_others(missing: object, by: object, settings: dict[str, Any]) -> None:
    method = settings.get("method", "auto")
    given = {
        "method": not isinstance(method, str) or method != "auto",
        "missing": not isinstance(missing, str) or missing != "raise",
        "by": by is not None,
        "rcond": settings.get("rcond") is not None,
    }
    for name, is_given in given.items():
        if is_given:
            advice = (
                "Drop the rows in Dask first, as with dropna()." if name == "missing" else "Leave it out."
            )
            raise ValueError(
                f"{name} does not go with a Dask X, which takes intercept, weights, the penalties, bounds "
                f'and cov="classical". {advice}'
            )
