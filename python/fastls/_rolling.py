"""A fit for each window of rows."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._batch import as_batch
from ._covariance import request_covariance
from ._dask_input import is_dask
from ._fit import Fit
from ._inference import attach_inference
from ._many import empty_fields, finish
from ._methods import as_count, as_size
from ._options import as_options
from ._problem import as_problem
from ._sparse_arrays import is_sparse


def rolling(
    X: ArrayLike,
    y: ArrayLike,
    window: int | None,
    *,
    min_obs: int | None = None,
    halflife: float | None = None,
    intercept: bool = False,
    weights: ArrayLike | None = None,
    l2: float = 0.0,
    by: ArrayLike | None = None,
    missing: Literal["raise", "drop"] = "raise",
    cov: Literal["classical"] | None = None,
) -> Fit:
    """Fit each window of rows by least squares or ridge regression.

    Row t of the result is the fit of the window that ends at row t. Each is as accurate as a fit on
    its own, whatever came before it, and the cost of a row does not grow with the window.

    Parameters
    ----------
    X : array_like of shape (n, p) or (n,)
    y : array_like of shape (n,) or (n, k)
    window : int or None
        The rows in a window, counting those that are dropped. None takes all the rows so far.
    min_obs : int, optional
        A window with fewer usable rows is NaN, and has the status ``NO_ROWS``. By default `window`,
        or the number of parameters if that is None.
    halflife : float, optional
        The number of rows after which a row's weight has halved. Needs ``window=None``. It does not
        shrink `l2`.
    intercept, weights, l2, missing
        As in `solve`.
    by : array_like of shape (n,), optional
        A label for each row. A window then counts its own group's rows. Results stay in input order.
    cov : "classical", optional
        Fills ``fit.inference`` for every window. The decay of `halflife` does not count as a precision.

    Returns
    -------
    Fit
        With a leading axis of rows, and `forecast`: row t predicted by the window that ends just
        before it, in its group.

    Examples
    --------
    >>> import fastls
    >>> fit = fastls.rolling([1, 1, 1, 1], [2, 4, 8, 16], window=2)
    >>> fit.coef[:, 0], fit.forecast
    (array([nan,  3.,  6., 12.]), array([nan, nan,  3.,  6.]))
    """
    if is_sparse(X) or is_dask(X):
        raise TypeError("rolling needs a dense X in memory. Pass X.toarray() or X.compute().")
    problem = as_problem(X, y, weights, intercept, missing)
    problem.check_single()
    batch = as_batch(problem, by)
    options = as_options(l2=l2)
    if cov is not None:
        if not isinstance(cov, str) or cov != "classical":
            raise ValueError(f'rolling takes only cov="classical", not {cov!r}.')
        request_covariance(cov, options, problem)
    length, least, decay_rows = _as_window(window, min_obs, halflife, problem.features + problem.intercept)

    fields = empty_fields(batch, (problem.rows,), options)
    fields |= {"forecast": np.empty(fields["rss"].shape), "_rolling": True}
    try:
        fields["method"] = _core.solve_rolling(
            batch.native, batch.groups, options, fields, length, least, decay_rows
        )
    except _core.BadValue as bad:
        raise problem.explain(bad) from None
    finish(fields)
    if cov is not None:
        attach_inference(fields, cov, problem.intercept, problem.flat)
    return Fit._of(fields)


def _as_window(window: object, min_obs: object, halflife: object, parameters: int) -> tuple[int, int, float]:
    """Return them for the kernels: no window is 0, and no halflife is infinity."""
    length = 0 if window is None else as_count("window", window)
    least = (length or max(parameters, 1)) if min_obs is None else as_count("min_obs", min_obs)
    if least > length > 0:
        raise ValueError(f"min_obs is {least}, but a window has only {length} rows. Lower min_obs.")
    if halflife is None:
        return length, least, math.inf
    if length:
        raise ValueError("halflife weights all the rows so far. Pass window=None with it.")
    rows = as_size("halflife", halflife)
    if rows == 0:
        raise ValueError("halflife must be above 0: it is a number of rows.")
    return length, least, rows
