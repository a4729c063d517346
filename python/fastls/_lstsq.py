"""A drop-in for numpy.linalg.lstsq."""

from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Numbers, as_numbers, as_one_array, place
from ._frames import check_same_index, index_of, library_of, read_table

Solution: TypeAlias = tuple[Numbers, Numbers, int, Numbers]

_EPSILON = float(np.finfo(np.float64).eps)


def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> Solution:
    """Return the least-squares solution of ``a @ x = b``, as `numpy.linalg.lstsq` does.

    It keeps NumPy's cutoff, which drops a column that is small beside the others; `solve` does
    not. Complex input goes to NumPy.

    Parameters
    ----------
    a : array_like of shape (m, n)
    b : array_like of shape (m,) or (m, k)
    rcond : float, optional
        Singular values up to this share of the largest count as zero. The default is machine
        precision times ``max(m, n)``, and a negative one is machine precision.

    Returns
    -------
    x : ndarray of shape (n,) or (n, k)
    residuals : ndarray of shape (1,), (k,) or (0,)
        Sums of squared residuals; empty if the rank is below n, or m <= n.
    rank : int
    s : ndarray of shape (min(m, n),)
        The singular values of `a`.

    Raises
    ------
    numpy.linalg.LinAlgError
        If the shapes do not match, or `a` has NaN or infinity. In `b` those spoil only their column.

    Examples
    --------
    >>> import fastls
    >>> x, residuals, rank, s = fastls.lstsq([[1, 0], [1, 1], [1, 2]], [1, 3, 5])
    >>> x, rank
    (array([1., 2.]), 2)
    """
    if rcond is None:
        try:
            if solution := _core.lstsq(a, b, 0.0):
                return solution
        except _core.BadValue:
            pass  # Told apart and described below.

    if library_of(a) or library_of(b):
        return _of_frames(a, b, rcond)
    matrix, targets = np.asanyarray(a), np.asanyarray(b)
    if matrix.dtype.kind == "c" or targets.dtype.kind == "c":
        return _by_numpy(matrix, b, rcond)
    matrix, targets = as_numbers("a", matrix), as_numbers("b", targets)
    if matrix.ndim != 2 or targets.ndim not in (1, 2) or len(matrix) != len(targets):
        raise LinAlgError(
            f"Incompatible dimensions: a has shape {matrix.shape} and b has shape {targets.shape}, "
            "but they must be (m, n) and either (m,) or (m, k)."
        )
    # LAPACK takes any cutoff outside (0, 1) for the unit roundoff.
    cutoff = 0.0 if rcond is None else float(rcond) if 0 < rcond < 1 else _EPSILON / 2
    solution = _solve_finite_columns(matrix, targets, cutoff)
    if solution is None or (0 < cutoff < _EPSILON and solution[3][-1] <= 4 * _EPSILON * solution[3][0]):
        # The matrix is empty, or the cutoff is so low that LAPACK's own rounding decides the rank.
        solution = _by_numpy(matrix, targets, rcond)

    x, residuals, rank, values = solution
    if isinstance(b, np.matrix):
        x, residuals = x.view(type(b)), residuals.view(type(b))
    return x, residuals, rank, values


def _of_frames(a: Any, b: Any, rcond: float | None) -> Solution:
    check_same_index("a", index_of(a), "b", index_of(b))
    try:
        table, targets = read_table("a", a), as_one_array(read_table("b", b))
    except TypeError:
        if np.iscomplexobj(a) or np.iscomplexobj(b):
            return _by_numpy(a, b, rcond)
        raise
    # Separate columns are read in place. The unusual cases go the way of arrays.
    if isinstance(table, tuple) and rcond is None and np.result_type(*{c.dtype for c in table}) != np.float32:
        with suppress(_core.BadValue):
            if solution := _core.lstsq_of_columns(table, targets):
                return solution
    return lstsq(as_one_array(table), targets, rcond)


def _by_numpy(a: Any, b: Any, rcond: float | None, *, lstsq: Any = np.linalg.lstsq) -> Solution:
    """`lstsq` is bound at import, in case a program then puts ours in NumPy's place."""
    x, residuals, rank, values = lstsq(a, b, rcond)
    return x, residuals, int(rank), values


def _solve_finite_columns(a: Numbers, b: Numbers, cutoff: float) -> Solution | None:
    try:
        return _core.lstsq(a, b, cutoff)
    except _core.BadValue as bad:
        name, row, column, value = bad.args
        if name == "X":
            found = "NaN" if np.isnan(value) else "infinity"
            raise LinAlgError(
                f"a has {found} at {place((row, column))}. Remove or correct that row."
            ) from None
    spoiled = ~np.isfinite(b).all(axis=0)
    solution = _solve_finite_columns(a, np.where(spoiled, 0, b), cutoff)
    assert solution is not None
    x, residuals, rank, values = solution
    return (
        np.where(spoiled, np.nan, x),
        np.where(spoiled, np.nan, residuals) if len(residuals) else residuals,
        rank,
        values,
    )
