"""Data for every kind of covariance, and statsmodels' answers."""

import mpmath
import numpy as np
import pytest
import statsmodels.api as sm

import designs
import fastls
from fastls import HAC, Cluster

KINDS = ["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster"]
every_kind = pytest.mark.parametrize("kind", KINDS)


def covariance(kind, labels, lags=3):
    return {"HAC": HAC(lags), "cluster": Cluster(labels)}.get(kind, kind)


def data(rng, n=120, p=4):
    """Errors of unequal sizes, and labels in no order."""
    X = designs.correlated(rng, n, p)
    return (
        X,
        designs.response(rng, X) + rng.standard_normal(n) * rng.uniform(0, 2, n),
        rng.integers(9, size=n),
    )


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def peer(kind, X, y, labels, weights=1.0, lags=3):
    settings = {"HAC": {"maxlags": lags, "use_correction": False}, "cluster": {"groups": labels}}.get(kind)
    name = "nonrobust" if kind == "classical" else kind
    return sm.WLS(y, X, weights).fit(cov_type=name, cov_kwds=settings, use_t=True)


def infer(kind, X, y, labels, **options):
    return fastls.solve(X, y, cov=covariance(kind, labels), **options).inference


def assert_close(found, expected, tolerance=1e-9):
    np.testing.assert_allclose(found, expected, rtol=tolerance, strict=True)


def exact_stderr(X, y, power=None, weights=None):
    """Classical, or with each squared residual over (1 - leverage)**power."""
    with mpmath.workdps(120):
        roots = mpmath.diag([mpmath.sqrt(w) for w in (np.ones(len(y)) if weights is None else weights)])
        A, b = roots * mpmath.matrix(X.tolist()), roots * mpmath.matrix(y.tolist())
        inverse = (A.T * A) ** -1 * A.T
        residuals, hat = b - A * (inverse * b), A * inverse
        n, p = X.shape
        variances = [mpmath.norm(residuals) ** 2 / (n - p)] * n
        if power is not None:
            variances = [residuals[i] ** 2 / (1 - hat[i, i]) ** power for i in range(n)]
        return np.array(
            [float(mpmath.sqrt(sum(inverse[j, i] ** 2 * variances[i] for i in range(n)))) for j in range(p)]
        )
