"""Least-squares answers that are more accurate than LAPACK's, from NumPy alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

REFINEMENTS = 3
RCOND = 1e-13


def distance_to(reference: np.ndarray) -> Callable[[Any], float]:
    """The judge that measures an answer by its relative distance from `reference`."""
    size = np.linalg.norm(reference)
    return lambda answer: float(
        np.linalg.norm(np.asarray(answer).reshape(reference.shape) - reference) / size
    )


def least_squares(X: np.ndarray, y: np.ndarray, l2: float = 0.0) -> np.ndarray:
    """The shortest minimiser of |y - Xw|^2 + l2 |w|^2, refined with about 17 extra bits."""
    X, y = np.asarray(X, float), np.asarray(y, float)
    n, p = X.shape
    bits = (52 - max(n, p).bit_length()) // 2
    high, low = _split(X, bits)

    def times(high: np.ndarray, low: np.ndarray, v: np.ndarray, minus: Any = 0.0) -> np.ndarray:
        # Both high parts are short enough for their product to be exact.
        v_high, v_low = _split(v, bits)
        return (high @ v_high - minus) + (high @ v_low + low @ v)

    w = np.zeros((p, *y.shape[1:]))
    if n < p:
        kernel = X @ X.T + l2 * np.eye(n)
        if not l2 and not _is_well_conditioned(kernel):
            return np.linalg.lstsq(X, y, RCOND)[0]  # The dual would be too large to refine.
        inverse = np.linalg.inv(kernel)
        dual = np.zeros_like(y)
        for _ in range(REFINEMENTS):
            dual -= inverse @ (times(high, low, w, y) + l2 * dual)
            w = times(high.T, low.T, dual)
        return w

    root = _inverse_root(X, l2)
    for _ in range(REFINEMENTS):
        w -= root @ (root.T @ times(high.T, low.T, times(high, low, w, y), -l2 * w))
    return w


def _split(a: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Splits `a` into multiples of 2^-bits of its largest entry, and the rest."""
    shift = np.ldexp(1.5, np.frexp(max(a.max(), -a.min()))[1] + 52 - bits)
    high = a + shift
    high -= shift
    return high, a - high


def _is_well_conditioned(gram: np.ndarray) -> bool:
    smallest, largest = np.linalg.eigvalsh(gram)[[0, -1]]
    return bool(smallest > 1e-11 * largest)


def _inverse_root(X: np.ndarray, l2: float) -> np.ndarray:
    """S such that SS' is near the pseudo-inverse of X'X + l2 I."""
    gram = X.T @ X + l2 * np.eye(X.shape[1])
    if _is_well_conditioned(gram):
        return np.linalg.inv(np.linalg.cholesky(gram)).T
    _, singular, vt = np.linalg.svd(np.linalg.qr(X, mode="r"))
    kept = singular > RCOND * singular[0]
    return vt[kept].T / np.sqrt(singular[kept] ** 2 + l2)
