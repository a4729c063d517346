"""The main entry point."""

from typing import Any, Literal

from numpy import ndarray
from numpy.typing import ArrayLike

from . import _core
from ._batch import as_batch
from ._covariance import Covariance, request_covariance
from ._dask import solve_dask
from ._dask_input import is_dask
from ._fit import Fit, Status
from ._inference import attach_inference
from ._many import solve_many
from ._methods import divergence_error, report_convergence, singular_error
from ._options import Bounds, Method, as_options
from ._problem import Problem, as_problem
from ._sparse import solve_sparse
from ._sparse_arrays import is_sparse

# Defaults are recognised by identity, which is quick and safe whatever was passed.
_AUTO: Method = "auto"
_RAISE: Literal["raise"] = "raise"


def solve(
    X: ArrayLike,
    y: ArrayLike,
    *,
    method: Method = _AUTO,
    intercept: bool = False,
    weights: ArrayLike | None = None,
    l1: float = 0.0,
    l2: float = 0.0,
    penalty_factor: ArrayLike | None = None,
    standardize: bool = False,
    bounds: Bounds | None = None,
    by: ArrayLike | None = None,
    missing: Literal["raise", "drop"] = _RAISE,
    cov: Covariance | None = None,
    rcond: float | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    init: ArrayLike | None = None,
) -> Fit:
    """Fit a linear model by least squares, ridge, the lasso or the elastic net.

    Minimises ``sum(weights * (y - X @ w - b)**2) + l2 * sum(w**2) + l1 * sum(abs(w))``. When many
    ``w`` do, least squares gives the one of least norm, and an iterative method gives any of them.

    Parameters
    ----------
    X : array_like of shape (n, p), (n,) or (..., n, p)
        Of any real dtype and layout. It is read in place and never modified. Leading
        dimensions make a stack of problems, and broadcast with those of y and `weights`.
        It may also be a pandas, polars or Arrow frame, a SciPy sparse matrix, or a Dask collection.
    y : array_like of shape (..., n) or (..., n, k)
        One target or, if it has as many dimensions as X, k that are fitted separately.
    method : {"auto", "cholesky", "qr", "svd", "gd", "admm"}, GD or ADMM
        "auto" takes the fastest that is accurate for the data. A named method is the one that runs.
    intercept : bool
        Whether to fit ``b``, which is never penalised.
    weights : array_like of shape (..., n), optional
        Not negative. A row of weight 0 is absent.
    l1, l2 : float
        The lasso and ridge penalties. `from_alpha` converts scikit-learn's.
    penalty_factor : array_like of shape (p,), optional
        Multiplies both penalties, column by column. 0 leaves a column unpenalised.
    standardize : bool
        Penalise each coefficient times its column's deviation. Results stay in the data's units.
    bounds : (lower, upper), optional
        Numbers, or one per column. ``(0, np.inf)`` is non-negative least squares.
    by : array_like of shape (n,), optional
        A label for each row: one fit per group, in the order of ``fit.groups``.
    missing : {"raise", "drop"}
        "drop" takes a row with NaN, None or a mask out of that problem and that target alone.
        Infinity always raises.
    cov : {"classical", "HC0", "HC1", "HC2", "HC3"}, HAC or Cluster, optional
        Fills `Fit.inference` with standard errors of this kind. Takes no penalty or bounds.
    rcond : float, optional
        By default, rank does not depend on the columns' units. A number asks for NumPy's rule:
        singular values up to `rcond` times the largest count as zero.
    tol : float, optional
        Iterative methods stop at ``optimality <= tol``, by default 1e-10. 0 runs `max_iter` steps.
    max_iter : int, optional
        By default 10,000. Stopping short gives a `ConvergenceWarning`.
    init : array_like of `coef`'s shape, optional
        Where iterative methods start, in place of zero.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError, TypeError
        For bad input, naming the argument and the place.
    numpy.linalg.LinAlgError
        If a named method cannot give the right answer.

    Examples
    --------
    >>> import fastls
    >>> fit = fastls.solve([[0, 1], [1, 0], [2, 2], [3, 1]], [0, 3, 3, 6], intercept=True)
    >>> fit.coef, fit.intercept
    (array([ 2., -1.]), 1.0)
    """
    try:
        # A small fit takes less time than checking its arguments would.
        if (
            method is _AUTO
            and missing is _RAISE
            and penalty_factor is init is None
            and rcond is tol is max_iter is None
            and by is None
            and cov is None
            and standardize is False
            and (intercept is False or intercept is True)
            and (fields := _core.solve_plain(X, y, weights, intercept, l1, l2, bounds))
        ):
            if "optimality" in fields:
                report_convergence(fields, {"method": method})
            return Fit._of(fields)
    except _core.BadValue as bad:
        raise as_problem(X, y, weights, intercept, missing).explain(bad) from None

    settings = {
        "method": method,
        "l1": l1,
        "l2": l2,
        "penalty_factor": penalty_factor,
        "standardize": standardize,
        "bounds": bounds,
        "rcond": rcond,
        "tol": tol,
        "max_iter": max_iter,
        "init": init,
    }
    if type(X) is not ndarray and (
        other := solve_sparse if is_sparse(X) else solve_dask if is_dask(X) else None
    ):
        return other(X, y, weights, intercept, by=by, missing=missing, cov=cov, **settings)
    problem = as_problem(X, y, weights, intercept, missing)
    batch = as_batch(problem, by)
    options = as_options(problem.features, batch.targets, batch.leading, names=problem.x.names, **settings)
    if cov is not None:
        request_covariance(cov, options, problem)
    if batch.is_single:
        fields = _solve_single(problem, options)
        report_convergence(fields, options)
    else:
        fields = solve_many(batch, options)
    if cov is not None:
        attach_inference(fields, cov, problem.intercept, batch.targets is None, problem.y.names)
    return Fit._of(fields)


def _solve_single(problem: Problem, options: dict[str, Any]) -> dict[str, Any]:
    try:
        fields = _core.solve(*problem.native, options, problem.flat)
    except _core.BadValue as bad:
        raise problem.explain(bad) from None
    if "coef" not in fields:
        if "stable_step" in fields:
            raise divergence_error(fields["stable_step"], options)
        if fields["status"] == Status.NO_ROWS:
            raise problem.no_rows_error()
        raise singular_error(options["method"])
    if problem.drop_missing:
        fields["_drops_missing"] = True
    if problem.x.names is not None:
        fields["names"] = problem.x.names
    return fields
