"""`solve` and `path` on Dask arrays and frames."""

import math
from functools import partial
from typing import Any

from . import _core
from ._accumulator import Accumulator, summary_options
from ._dask_input import columns_of
from ._fit import Fit
from ._path_source import Source


def solve_dask(
    X: Any, y: Any, weights: Any, intercept: Any, *, by: object, missing: object, cov: Any, **settings: Any
) -> Fit:
    """`settings` are the keywords of `as_options`."""
    total = _accumulate(X, y, weights, intercept, by, missing, cov, settings)
    return total._fit(cov, stacklevel=5, **settings)


def dask_source(
    X: Any, y: Any, weights: Any, intercept: Any, missing: object, settings: dict[str, Any]
) -> Source:
    """Summarise the chunks for `path`."""
    if "folds" in settings:
        raise ValueError("cv does not take a Dask X. Use path, or pass X.compute() if it fits in memory.")
    stream = _accumulate(X, y, weights, intercept, None, missing, None, settings)
    summary = stream._rows()
    columns = summary.columns
    run = partial(_core.summary_path, summary.native(), stream.intercept)
    return Source(summary.nobs, columns.features, columns.targets, columns.names, run)


def _accumulate(
    X: Any,
    y: Any,
    weights: Any,
    intercept: Any,
    by: object,
    missing: object,
    cov: object,
    settings: dict[str, Any],
) -> Accumulator:
    """Check all that can be checked before any chunk is computed."""
    _refuse_others(missing, by, settings)
    columns = columns_of(X, y, weights)
    if not math.isnan(columns.features + columns.target_count):
        summary_options(columns, cov, settings)
    return Accumulator(intercept).update(X, y, weights)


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
