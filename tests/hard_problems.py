"""Small problems that break careless solvers, for the calls that must answer as `solve` does."""

import numpy as np

from designs import correlated, dummies, low_rank, response, stiff_weights, timestamps

N = 120


def _with(rng, *columns):
    return np.column_stack([correlated(rng, N, 3), *columns])


def _celsius(rng):
    degrees = rng.integers(-20, 40, N) * 5.0
    return _with(rng, degrees, degrees / 5 * 9 + 32, np.ones(N))


def _float32_sum(rng):
    X = correlated(rng, N, 3).astype(np.float32)
    return np.column_stack([X, X[:, 0] + X[:, 1]])


DESIGNS = {
    "ordinary": lambda rng: correlated(rng, N, 7),
    "one column": lambda rng: correlated(rng, N, 1),
    "seconds": lambda rng: _with(rng, timestamps(rng, N)),
    "nanoseconds": lambda rng: _with(rng, timestamps(rng, N, 10**9)),
    "dollars and rates": lambda rng: correlated(rng, N, 4) * [1e12, 1e-9, 1, 1e5],
    "huge and tiny": lambda rng: correlated(rng, N, 4) * [1e200, 1e-200, 1, 1e120],
    "sorted dummies": lambda rng: _with(rng, np.eye(4)[np.sort(rng.integers(4, size=N))]),
    "dummies beside 1e-12": lambda rng: _with(
        rng, dummies(rng, N, 3), np.ones(N), 1e-12 * rng.normal(size=N)
    ),
    "celsius and fahrenheit": _celsius,
    "constant and zero": lambda rng: _with(rng, np.full(N, 0.1), np.zeros(N)),
    "low rank": lambda rng: low_rank(rng, N, 8, 5),
    "float32 sum": _float32_sum,
    "int8": lambda rng: rng.integers(-128, 128, (N, 4), dtype=np.int8),
    "wide": lambda rng: correlated(rng, 6, 11),
    "wide with seconds": lambda rng: np.column_stack([correlated(rng, 6, 11), timestamps(rng, 6)]),
}

WEIGHTS = {
    "unweighted": lambda rng, n: None,
    "some zero": lambda rng, n: rng.uniform(0.5, 300, n) * (np.arange(n) % 5 != 1),
    "stiff": lambda rng, n: stiff_weights(rng, n, 2, 1e20),
    "all tiny": lambda rng, n: rng.uniform(1, 2, n) * 1e-250,
}


def problem(rng, design, weights):
    X = DESIGNS[design](rng)
    units = np.abs(X.astype(float)).max(axis=0)
    return X, response(rng, X / np.where(units > 0, units, 1)), WEIGHTS[weights](rng, len(X))


def assert_same_fit(found, expected, X, tolerance):
    """Each coefficient is measured by what it adds to the fit, so units do not matter."""
    X = np.asarray(X, float).reshape(len(X), -1)
    units = np.abs(X).max(axis=0).reshape(-1, *[1] * (expected.coef.ndim - 1))
    size = np.abs(expected.coef * units).max(axis=0) + np.abs(expected.intercept)
    assert found.coef.shape == expected.coef.shape
    assert np.all(np.abs((found.coef - expected.coef) * units) <= tolerance * size)
    assert np.all(np.abs(found.intercept - expected.intercept) <= tolerance * size)
    assert np.array_equal(found.rank, expected.rank)
    assert np.array_equal(found.nobs, expected.nobs)
    np.testing.assert_allclose(found.r2, expected.r2, rtol=0, atol=1e3 * tolerance)
