"""Checks that do not depend on another solver: exact answers, and backward error."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

EPS = 2.0**-53
BACKWARD_STABLE = 30 * EPS


class Exact(NamedTuple):
    coef: np.ndarray
    intercept: float | np.ndarray
    rank: int
    rss: float | np.ndarray


def exact_fit(X, y, *, intercept=False, weights=None, l2=0.0):
    """The shortest minimiser for the stored floats, in integer arithmetic, rounded once at the end.

    Quick while min(n, p) is below about 20. With `l2`, `rank` is that of the penalised system.
    """
    n = len(X)
    A, x_unit = _as_integers(np.asarray(X, float).reshape(n, -1))
    B, y_unit = _as_integers(np.asarray(y, float).reshape(n, -1))
    W, w_unit = _as_integers(np.ones((n, 1)) if weights is None else np.asarray(weights, float)[:, None])
    present = W[:, 0] > 0
    A, B, W = A[present], B[present], W[present]
    x_mean, y_mean = 0 * A[0], 0 * B[0]
    if intercept:
        total = W.sum()
        x_mean, y_mean = (W * A).sum(0), (W * B).sum(0)
        A, B = total * A - x_mean, total * B - y_mean
        x_unit, y_unit = x_unit / total, y_unit / total
    top, bottom, rank = _shortest_minimiser(A, B, W, Fraction(l2) / (w_unit * x_unit**2))
    coef = _rounded(top, y_unit / x_unit / bottom)
    offset = _rounded(bottom * y_mean - x_mean @ top, y_unit / bottom)
    rss = _rounded((W * (bottom * B - A @ top) ** 2).sum(0), w_unit * (y_unit / bottom) ** 2)
    if np.ndim(y) == 1:
        return Exact(coef[:, 0], offset[0], rank, rss[0])
    return Exact(coef, offset, rank, rss)


def _as_integers(values):
    """Python integers and the one unit that they count."""
    ratios = [value.as_integer_ratio() for value in values.ravel().tolist()]
    common = max(bottom for _, bottom in ratios)
    integers = np.array([top * (common // bottom) for top, bottom in ratios], dtype=object)
    return integers.reshape(values.shape), Fraction(1, common)


def _rounded(integers, unit):
    def nearest(integer):
        try:
            return integer * unit.numerator / unit.denominator
        except OverflowError:
            return np.inf if integer > 0 else -np.inf

    return np.vectorize(nearest, otypes=[float])(integers)


def _shortest_minimiser(A, B, W, l2):
    """Numerators, their denominator and the rank. A minimiser in the span of A's rows is the shortest."""
    n, p = A.shape
    if n < p:
        K = A @ A.T
        system = l2.denominator * K @ (W * K) + l2.numerator * K
        top, bottom, rank = _any_solution(system, l2.denominator * K @ (W * B))
        return A.T @ top, bottom, p if l2 else rank
    G = l2.denominator * A.T @ (W * A) + l2.numerator * np.eye(p, dtype=object)
    C = l2.denominator * A.T @ (W * B)
    top, bottom, rank = _any_solution(G, C)
    if rank < p:
        top, bottom, _ = _any_solution(G @ G, C)
        top = G @ top
    return top, bottom, rank


def _any_solution(M, C):
    """Bareiss's fraction-free elimination of a consistent, positive semidefinite M Z = C."""
    size = len(M)
    rows = np.hstack([M, C])
    determinant, pivots = 1, []
    for j in range(size):
        if rows[j, j]:
            rest = rows[j + 1 :, j + 1 :]
            rest[:] = (rows[j, j] * rest - np.outer(rows[j + 1 :, j], rows[j, j + 1 :])) // determinant
            determinant = rows[j, j]
            pivots.append(j)
    top = np.zeros(C.shape, dtype=object)
    for j in reversed(pivots):
        top[j] = (determinant * rows[j, size:] - rows[j, j:size] @ top[j:]) // rows[j, j]
    return top, determinant, len(pivots)


def backward_error(A, b, x):
    """Karlson and Walden's estimate on unit columns, for the worst target."""
    A = np.asarray(A, np.longdouble)
    b = np.asarray(b, np.longdouble).reshape(len(A), -1)
    x = np.asarray(x, np.longdouble).reshape(A.shape[1], -1)
    residual = b - A @ x
    sizes = np.sqrt((A * A).sum(0))
    sizes[sizes == 0] = 1
    A, x = A / sizes, x * sizes[:, None]
    _, S, Vt = np.linalg.svd(A.astype(float), full_matrices=False)
    gradient = Vt @ (A.T @ residual)
    damping = np.sqrt((x * x).sum(0) * S[:, None] ** 2 + (residual * residual).sum(0))
    damping[damping == 0] = 1
    return float(np.sqrt(((gradient / damping) ** 2).sum(0)).max() / np.linalg.norm(A))


def fit_backward_error(fit, X, y, *, intercept=False, weights=None, l2=0.0):
    """`backward_error` of a fit, with its options written as one plain least-squares problem."""
    n, p = X.shape
    A, b = X.astype(np.longdouble), y.astype(np.longdouble).reshape(n, -1)
    x = fit.coef.reshape(p, -1)
    if intercept:
        A, x = np.column_stack([A, np.ones(n)]), np.vstack([x, np.reshape(fit.intercept, (1, -1))])
    if weights is not None:
        roots = np.sqrt(np.asarray(weights, np.longdouble))[:, None]
        A, b = roots * A, roots * b
    if l2:
        A = np.vstack([A, np.sqrt(np.longdouble(l2)) * np.eye(p, A.shape[1])])
        b = np.vstack([b, np.zeros((p, b.shape[1]))])
    return backward_error(A, b, x)


def relative_error(found, expected):
    """The largest error as a share of the largest expected entry."""
    assert np.shape(found) == np.shape(expected)
    return np.max(np.abs(found - expected)) / (np.max(np.abs(expected)) or 1.0)


def correct_digits(found, expected):
    """NIST's log relative error of the worst entry, at most 15."""
    return -np.log10(max(np.max(np.abs((found - expected) / expected)), 1e-15))
