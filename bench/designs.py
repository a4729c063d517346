"""Random regression data that the cases share."""

import numpy as np


def correlated(rng: np.random.Generator, n: int, p: int, rho: float) -> np.ndarray:
    """Columns of unit variance that follow an AR(1) with correlation `rho`, in Fortran order."""
    columns = rng.standard_normal((p, n))
    for j in range(1, p):
        columns[j] = rho * columns[j - 1] + np.sqrt(1 - rho**2) * columns[j]
    return columns.T


def raw(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    """Correlated columns, each shifted by up to a deviation and scaled by 0.1 to 10, in C order."""
    X = np.ascontiguousarray(correlated(rng, n, p, 0.9))
    X += rng.uniform(-1, 1, p)
    X *= 10 ** rng.uniform(-1, 1, p)
    return X


def noisy(rng: np.random.Generator, signal: np.ndarray, share: float = 0.3) -> np.ndarray:
    """Adds noise of `share` times the signal's deviation."""
    return signal + share * signal.std(axis=0) * rng.standard_normal(signal.shape)
