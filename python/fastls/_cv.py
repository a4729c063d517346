"""The choice of a penalty by cross-validation."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats, Numbers
from ._fit import Fit
from ._folds import Folds, as_plan
from ._options import Bounds, Method
from ._path import Path, as_path
from ._path_request import DEFAULT_COUNT, as_request, given, has_l1, run_request
from ._path_source import as_source
from ._result import Result


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Result):
    """A path, its errors on held-out rows, and the point that they choose.

    Attributes
    ----------
    path : Path
        The fits on all rows.
    mse, se : ndarray
        The mean of the folds' weighted mean squared errors, and its standard error. Of shape
        (points,), or (points, k) for k targets.
    index : int or ndarray
        The chosen point, for each target.
    best : Fit
        The fit on all rows at that point.
    """

    __module__ = "fastls"

    path: Path
    mse: Floats
    se: Floats
    index: Any
    best: Fit
    _fold_mse: Floats | None = None  # Of shape (points, folds[, k]), except with "loo".

    def __repr__(self) -> str:
        if np.ndim(self.index):
            return (
                f"CrossValidation({len(self.path)} points, index={np.array2string(self.index, threshold=10)})"
            )
        chosen = {"l1": self.path.l1, "l2": self.path.l2, "mse": self.mse, "se": self.se}
        shown = ", ".join(f"{name}={values[self.index]:.6g}" for name, values in chosen.items())
        return f"CrossValidation({len(self.path)} points, index={self.index}, {shown})"


def cv(
    X: ArrayLike,
    y: ArrayLike,
    *,
    folds: Folds = 5,
    rule: Literal["min", "1se"] = "min",
    l1: ArrayLike | None = None,
    l2: ArrayLike | None = None,
    l1_ratio: float = 1.0,
    count: int = DEFAULT_COUNT,
    progress: bool = False,
    method: Method = "auto",
    intercept: bool = False,
    weights: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
    standardize: bool = False,
    bounds: Bounds | None = None,
    missing: Literal["raise", "drop"] = "raise",
    rcond: float | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    init: ArrayLike | None = None,
) -> CrossValidation:
    """Choose the penalty of a `path` by cross-validation.

    Penalties are those of the fit on all rows. Each training set gets them times its share of
    the weight, except with "loo". When the best point is the last of a default grid, the grid
    is extended. The other arguments are those of `path`.

    Parameters
    ----------
    folds : int, array_like of shape (n,), splitter or "loo"
        A count of contiguous folds, a label for each row, a scikit-learn splitter or its
        (train, test) pairs, or "loo": exact leave-one-out, for ridge.
    rule : {"min", "1se"}
        The least error, or the largest penalty whose error is within a standard error of that.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> import numpy as np, fastls
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 20))
    >>> y = 3 * X[:, 4] + rng.standard_normal(200)
    >>> np.flatnonzero(fastls.cv(X, y, rule="1se").best.coef)
    array([4])
    """
    if not isinstance(rule, str) or rule not in ("min", "1se"):
        raise ValueError(f'rule must be "min" or "1se", not {rule!r}.')
    options = given(
        method=method,
        penalty_factor=penalty_factor,
        standardize=standardize,
        bounds=bounds,
        rcond=rcond,
        tol=tol,
        max_iter=max_iter,
        init=init,
    )
    source = as_source(X, y, weights, intercept, missing, options | {"folds": folds})
    request = as_request(source, l1, l2, l1_ratio, count, options) | as_plan(folds, source, X, y)
    if "loo" in request:
        _check_leave_one_out(request)
    fields = run_request(source, request, progress)

    path, points = as_path(source, fields), _choose(fields, rule)
    with np.errstate(over="ignore"):
        values = {
            "mse": fields["errors"] * fields["error_unit"],
            "se": fields["spreads"] * fields["error_unit"],
        }
    if fields["details"] and "loo" not in request:
        values["_fold_mse"] = _details(fields)
    if source.targets is not None:
        return CrossValidation(path=path, index=points, best=path._fit_of_each_target(points), **values)
    values = {name: value[..., 0] for name, value in values.items()}
    return CrossValidation(path=path, index=int(points[0]), best=path[points[0]], **values)


def search_ridge(
    X: object,
    y: object,
    l2: Floats,
    folds: Any,
    *,
    intercept: bool,
    weights: object,
    residuals: bool = False,
    **options: object,
) -> dict[str, Any]:
    """RidgeCV's search, where each training set gets `l2` unscaled.

    "details" has the axes (points, folds, targets), and holds the weighted mean squared errors. With "loo"
    all rows count as one fold, unless each is to give its `residuals`. Fits that are unlikely to be chosen,
    or that `solve` would do better, are left out, and have an optimality of NaN. "coef" has a row for each
    of the others.
    """
    source = as_source(X, y, weights, intercept, "raise", {"folds": folds})
    request = as_request(source, None, l2, 0.0, DEFAULT_COUNT, options) | as_plan(folds, source, X, y)
    request |= {"unscaled": True, "best_only": True} | ({"residuals": True} if residuals else {})
    fields = run_request(source, request, False)
    details = _details(fields)
    if residuals and "present" in request:
        found, details = details, np.zeros((len(l2), source.rows, details.shape[2]))
        details[:, request["present"]] = found
    return fields | {"details": details}


def _details(fields: dict[str, Any]) -> Floats:
    return np.stack(fields["details"], axis=-1).reshape(len(fields["l2"]), -1, len(fields["details"]))


def _check_leave_one_out(request: dict[str, Any]) -> None:
    options = request["options"]
    if has_l1(request):
        raise ValueError('folds="loo" is for ridge. Pass l1_ratio=0 or only l2, or use a number of folds.')
    for key, name in ("standardize", "standardize"), ("lower", "bounds"), ("rcond", "rcond"):
        if key in options:
            raise ValueError(f'folds="loo" cannot take {name}. Use a number of folds.')


def _choose(fields: dict[str, Any], rule: str) -> Numbers:
    """Return each target's point. Of equally good ones, the most penalised wins."""
    falling = np.lexsort((-fields["l2"], -fields["l1"]))
    errors, spreads = fields["errors"][falling], fields["spreads"][falling]
    best = errors.argmin(axis=0)
    if rule == "1se":
        targets = np.arange(len(best))
        # One split has no standard error.
        best = (errors <= errors[best, targets] + np.nan_to_num(spreads[best, targets])).argmax(axis=0)
    return np.asarray(falling[best])
