"""Large groups whose rows are mixed get the fits that they would on their own."""

import numpy as np
import pytest

import fastls

ROWS, GROUPS = 270_000, 5


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS, 3)) * [1e-6, 1, 1e6]
    return X, X @ [1e6, 2, 3e-6] + rng.standard_normal(ROWS), rng.integers(GROUPS, size=ROWS)


def assert_as_alone(X, y, by, weights=None, **options):
    fit = fastls.solve(X, y, by=by, weights=weights, **options)
    for group in range(GROUPS):
        own = by == group
        alone = fastls.solve(X[own], y[own], weights=None if weights is None else weights[own], **options)
        for name in "coef", "rss", "nobs":
            np.testing.assert_allclose(getattr(fit, name)[group], getattr(alone, name), rtol=1e-11)
        np.testing.assert_allclose(fit.intercept[group], alone.intercept, atol=1e-11)
        np.testing.assert_allclose(fit.r2[group], alone.r2, rtol=0, atol=1e-13)
        if alone.rank is not None:
            assert np.all(fit.rank[group] == alone.rank)
        if alone.inference is not None:
            np.testing.assert_allclose(fit.inference.stderr[group], alone.inference.stderr, rtol=1e-10)


@pytest.mark.parametrize("options", [{}, {"l2": 1e3, "standardize": True}, {"cov": "classical"}])
@pytest.mark.parametrize("intercept", [False, True])
def test_options_hold(panel, options, intercept):
    assert_as_alone(*panel, intercept=intercept, **options)


@pytest.mark.parametrize("spread", [1e6, 1e18])
def test_weights_far_apart_and_missing_rows(rng, panel, spread):
    X, y, by = panel
    holes = np.where(rng.random(ROWS) < 0.1, np.nan, y)
    assert_as_alone(
        np.asfortranarray(X), holes, by, spread ** rng.random(ROWS), intercept=True, missing="drop"
    )


def test_an_ill_conditioned_or_singular_group_keeps_its_digits(panel):
    X, y, by = panel[0].copy(), *panel[1:]
    smallest, second = np.bincount(by).argsort()[:2]
    X[by == smallest, 0] = X[by == smallest, 1] + 1e-3 * X[by == smallest, 0]
    X[by == second, 0] = 0
    assert_as_alone(X, np.c_[y, y**2], by)


def test_the_first_bad_value_is_named(panel):
    X, y, by = panel[0].copy(), *panel[1:]
    X[[100_000, 200_000], 1] = np.nan
    with pytest.raises(ValueError, match="row 100000, column 1"):
        fastls.solve(X, y, by=by)
