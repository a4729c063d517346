"""Holds one of many fits to a separate fit of its own rows."""

import numpy as np

import designs
import fastls
from oracles import BACKWARD_STABLE, EPS, fit_backward_error

NUMBERS = ("intercept", "rss", "r2", "nobs", "rank", "cond", "status", "converged", "n_iter", "optimality")


def stack(rng, *shape, targets=()):
    X = rng.standard_normal(shape) * 10 ** rng.uniform(-2, 2, shape[-1]) + rng.standard_normal(shape[-1])
    return X, rng.standard_normal(shape[:-1] + targets) + X.sum(-1).reshape(shape[:-1] + (1,) * len(targets))


def series(rng, n, p, targets=()):
    X = designs.correlated(rng, n, p)
    return X, rng.standard_normal((n, *targets)) + X.sum(1).reshape(n, *(1,) * len(targets))


def member_of(fit, index, target=None):
    """One target of the fit at `index`, as a Fit of its own."""
    pick = (lambda values: values[index]) if target is None else (lambda values: values[index][..., target])
    found = {name: pick(values) for name in ("coef", *NUMBERS) if (values := getattr(fit, name)) is not None}
    return fastls.Fit(**found, method=fit.method)


def assert_as_good_as_alone(found, X, y, weights=None, **options):
    usable = ~np.isnan(X).any(1) & ~np.isnan(y) & (True if weights is None else weights > 0)
    assert found.nobs == usable.sum()
    if not usable.any():
        assert found.status == fastls.Status.NO_ROWS
        assert not found.converged
        assert np.isnan([*found.coef, found.intercept, found.rss, found.r2]).all()
        return
    X, y, weights = X[usable], y[usable], None if weights is None else weights[usable]
    alone = fastls.solve(X, y, weights=weights, **options)
    assert (found.status, found.converged, found.rank) == (alone.status, alone.converged, alone.rank)

    X, y = X.astype(float), y.astype(float)
    shares = np.ones(len(y)) if weights is None else weights
    intercept, l2 = options.get("intercept", False), options.get("l2", 0.0)
    mean = np.average(X, 0, shares) if intercept else 0
    spread = np.sqrt(shares @ (X - mean) ** 2 + l2)
    size = np.sqrt(shares @ y**2) + np.abs(alone.coef) @ spread
    cond = alone.cond or np.linalg.cond(
        np.vstack([np.sqrt(shares)[:, None] * (X - mean), np.sqrt(l2) * np.eye(len(spread))])
        / np.where(spread, spread, 1)
    )
    error = 100 * EPS * (cond * size + cond**2 * np.sqrt(alone.rss))
    assert np.all(np.abs(found.coef - alone.coef) * spread <= error)
    assert abs(np.sqrt(found.rss) - np.sqrt(alone.rss)) <= error
    assert abs(found.r2 - alone.r2) <= 1e-8
    if alone.rank == X.shape[1]:
        assert 1 / 4 < found.cond / alone.cond < 4
    if set(options) <= {"intercept", "l2", "missing", "method"} and alone.rank in (None, X.shape[1]):
        assert fit_backward_error(found, X, y, intercept=intercept, weights=weights, l2=l2) <= BACKWARD_STABLE
