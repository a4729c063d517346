"""The lasso, paths and cross-validation on a sparse X."""

import numpy as np
import pytest

import fastls
from designs import timestamps
from sparse_designs import assert_same_fit, beside, one_hot, rescaled, scattered, target

DESIGNS = {
    "tall": lambda rng: scattered(rng, 400, 50, 4),
    "scaled": lambda rng: rescaled(rng, scattered(rng, 400, 50, 4), 3),
    "wide": lambda rng: scattered(rng, 80, 600, 30),
    "time, constant, empty": lambda rng: beside(
        scattered(rng, 400, 50, 4), timestamps(rng, 400), np.full(400, 0.1), np.zeros(400)
    ),
}


def kkt_violation(fit, X, y, l1, l2=0):
    """Over l1, for a fit with an intercept."""
    gradient = 2 * X.T @ (y - fit.predict(X)) - 2 * l2 * fit.coef
    return np.where(fit.coef != 0, abs(gradient - l1 * np.sign(fit.coef)), abs(gradient) - l1).max() / l1


@pytest.mark.parametrize("l2", [0, 2])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
def test_the_lasso_matches_the_dense_answer(rng, design, intercept, weighted, l2):
    X = DESIGNS[design](rng)
    y, weights = target(rng, X, 2), rng.integers(0, 4, X.shape[0]) if weighted else None
    found, expected = (
        fastls.solve(x, y, intercept=intercept, weights=weights, l1=3, l2=l2) for x in (X, X.toarray())
    )
    assert_same_fit(found, expected, X, 1e-7)
    np.testing.assert_array_equal(found.coef == 0, expected.coef == 0)


@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize(
    "design", [lambda rng: scattered(rng, 3000, 20_000, 30), lambda rng: one_hot(rng, 20_000, 5000, 900, 3)]
)
def test_a_large_support_meets_the_kkt_conditions(rng, design, l2):
    X = design(rng)
    y = target(rng, X)
    l1 = np.quantile(abs(2 * X.T @ (y - y.mean())), 0.6)
    fit = fastls.solve(X, y, intercept=True, l1=l1, l2=l2)
    assert np.count_nonzero(fit.coef) > 1000
    assert kkt_violation(fit, X, y, l1, l2) < 1e-5


def test_a_support_with_every_level_of_a_factor_does_not_stall():
    rng, n = np.random.default_rng(0), 100_000
    X = beside(one_hot(rng, n, 20_000, 5000, 12, 7), 1.7e9 + rng.uniform(0, 3e7, n))
    fit = fastls.solve(X, target(rng, X), intercept=True, l1=10)
    assert fit.converged and fit.n_iter < 200


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_extreme_units_only_scale_the_lasso(rng, unit):
    X = DESIGNS["tall"](rng)
    y = target(rng, X)
    scaled = fastls.solve(X * unit, y * unit, l1=3 * unit**2, intercept=True)
    np.testing.assert_allclose(scaled.coef, fastls.solve(X, y, l1=3, intercept=True).coef, atol=1e-12)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("design", ["tall", "wide"])
def test_cross_validation_matches_the_dense_answer(rng, design, l1_ratio):
    X = DESIGNS[design](rng)
    y, weights = target(rng, X), rng.integers(0, 4, X.shape[0])
    options = {
        "intercept": True,
        "weights": weights,
        "count": 12,
        "l1_ratio": l1_ratio,
        "folds": np.arange(len(y)) % 3,
    }
    found, expected = (fastls.cv(x, y, **options) for x in (X, X.toarray()))
    np.testing.assert_allclose(found.path.l1 + found.path.l2, expected.path.l1 + expected.path.l2, rtol=1e-6)
    np.testing.assert_allclose(found.path.coef, expected.path.coef, atol=1e-6)
    np.testing.assert_allclose(found.mse, expected.mse, rtol=1e-6)
    assert found.index == expected.index


@pytest.mark.parametrize("folds", [3, "loo"])
def test_ridge_on_dummies_is_validated_as_dense(rng, folds):
    X = one_hot(rng, 600, 12, 5)
    y = target(rng, X)
    found, expected = (fastls.cv(x, y, l2=[10, 1e-3], folds=folds, intercept=True) for x in (X, X.toarray()))
    np.testing.assert_allclose(found.mse, expected.mse, rtol=1e-8)
    np.testing.assert_allclose(found.path.coef, expected.path.coef, atol=1e-8)


def test_a_path_ends_at_the_shortest_least_squares_answer(rng):
    X = one_hot(rng, 600, 40, 5)
    y = target(rng, X)
    found, expected = (fastls.cv(x, y, l1=[1, 0], intercept=True) for x in (X, X.toarray()))
    np.testing.assert_allclose(found.path.coef[1], expected.path.coef[1], atol=1e-12)
    assert found.mse[1] == pytest.approx(expected.mse[1])


def test_a_large_ridge_path_matches_single_fits(rng):
    X = one_hot(rng, 5000, 3000, 40, 3)
    y, penalties = target(rng, X), [100, 1, 1e-6]
    path = fastls.path(X, y, l2=penalties, intercept=True)
    for coef, l2 in zip(path.coef, penalties, strict=True):
        np.testing.assert_allclose(coef, fastls.solve(X, y, l2=l2, intercept=True).coef, atol=1e-7)
