"""Seeded sparse designs. Those of a thousand columns or more are large enough to be solved by LSMR."""

import numpy as np
import pytest

sparse = pytest.importorskip("scipy.sparse")


def scattered(rng, n, p, per_row):
    """Its indices are not sorted, and some repeat."""
    size = n * per_row
    return sparse.csr_array(
        (rng.standard_normal(size), rng.integers(p, size=size), np.arange(n + 1) * per_row), (n, p)
    )


def one_hot(rng, n, *levels):
    """Every level of each factor, some rare and some unused."""
    codes = [((count + 1) ** rng.random(n)).astype(int) - 1 for count in levels]
    factors = [
        sparse.csr_array((np.ones(n), code, np.arange(n + 1)), (n, count))
        for code, count in zip(codes, levels, strict=True)
    ]
    return sparse.hstack(factors, format="csr")


def beside(X, *columns):
    return sparse.hstack([X, sparse.csr_array(np.column_stack(columns))], format="csr")


def rescaled(rng, X, decades):
    return X @ sparse.diags_array(10 ** rng.uniform(-decades, decades, X.shape[1]))


def target(rng, X, *targets):
    """A y to which every column matters alike."""
    largest = np.maximum(abs(X).max(axis=0).toarray().ravel(), 1e-300)
    signal = X @ (rng.standard_normal((*targets, X.shape[1])) / largest).T
    return 3 + (signal - signal.mean(axis=0)) + 0.3 * rng.standard_normal(signal.shape)


def assert_same_fit(found, expected, X, tolerance=1e-9):
    """Coefficients must agree in the user's units and also in the columns' own."""
    sizes = abs(X).max(axis=0).toarray().ravel().astype(float)
    for unit in 1, sizes:
        wanted = expected.coef.T * unit
        np.testing.assert_allclose(found.coef.T * unit, wanted, rtol=0, atol=tolerance * abs(wanted).max())
    np.testing.assert_allclose(
        found.intercept, expected.intercept, atol=tolerance * max(abs(wanted).max(), 1)
    )
    np.testing.assert_allclose(found.r2, expected.r2, atol=tolerance)
    assert np.all(found.nobs == expected.nobs)
    assert np.all(found.converged)
