"""The main entry point."""

from typing import Literal

from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from . import _core
from ._fit import Fit, Status
from ._options import Method, as_options
from ._problem import as_problem

# Defaults are recognised by identity, which is quick and safe whatever was passed.
_AUTO: Method = "auto"
_RAISE: Literal["raise"] = "raise"
_ZERO = 0.0


def solve(
    X: ArrayLike,
    y: ArrayLike,
    *,
    method: Method = _AUTO,
    intercept: bool = False,
    weights: ArrayLike | None = None,
    l2: float = _ZERO,
    missing: Literal["raise", "drop"] = _RAISE,
    rcond: float | None = None,
) -> Fit:
    """Fit a linear model by least squares or ridge regression.

    Minimises ``sum(weights * (y - X @ w - b)**2) + l2 * sum(w**2)``. When many ``w`` do, the
    result is the one of least norm.

    Parameters
    ----------
    X : array_like of shape (n, p) or (n,)
        Of any real dtype and layout. It is read in place and never modified.
    y : array_like of shape (n,) or (n, k)
        One target, or k that are fitted separately.
    method : {"auto", "cholesky", "qr", "svd"}
        "auto" takes the fastest that is accurate for the data. A named method is the one that runs.
    intercept : bool
        Whether to fit ``b``, which is never penalised.
    weights : array_like of shape (n,), optional
        Not negative. A row of weight 0 is absent.
    l2 : float
        The ridge penalty.
    missing : {"raise", "drop"}
        What to do about rows with NaN, None or a mask. Infinity always raises.
    rcond : float, optional
        By default, rank does not depend on the columns' units. A number asks for NumPy's rule:
        singular values up to `rcond` times the largest count as zero.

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
            and l2 is _ZERO
            and missing is _RAISE
            and weights is None
            and rcond is None
            and (intercept is False or intercept is True)
            and (fields := _core.solve_plain(X, y, intercept))
        ):
            return Fit._of(fields)
    except _core.BadValue as bad:
        raise as_problem(X, y, weights, intercept, missing).explain(bad) from None

    options = as_options(method=method, l2=l2, rcond=rcond)
    problem = as_problem(X, y, weights, intercept, missing)
    problem.check_single()
    if problem.drop_missing and not problem.flat and problem.y.shape[1] > 1:
        raise ValueError(f'missing="drop" takes one target, but y has shape {problem.y.shape}.')
    try:
        fields = _core.solve(*problem.native, options, problem.flat)
    except _core.BadValue as bad:
        raise problem.explain(bad) from None
    if "coef" not in fields:
        raise problem.no_rows_error() if fields["status"] == Status.NO_ROWS else _singular_error(method)
    if problem.drop_missing:
        fields["_drops_missing"] = True
    return Fit._of(fields)


def _singular_error(method: object) -> LinAlgError:
    trouble = "singular, wide or too ill-conditioned" if method == "cholesky" else "singular or wide"
    return LinAlgError(f'X is {trouble} for method="{method}". Use method="auto" or method="svd".')
