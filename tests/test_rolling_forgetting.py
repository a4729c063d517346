"""Rows that have faded, or are far lighter than others, still count."""

import numpy as np
import pytest

import fastls
from fastls import Status
from members import series
from oracles import exact_fit


def test_forgetting_outlasts_underflow(rng):
    X, y = series(rng, 9000, 3)
    X[50:, 1] = 0
    y[6000:8500] = np.nan
    fit = fastls.rolling(X, y, None, halflife=2, intercept=True, missing="drop")
    for end in 60, 500, 1500, 5999, 6600, 8999:
        weights = 0.5 ** (np.arange(end + 1)[::-1] / 2)
        alone = fastls.solve(X[: end + 1], y[: end + 1], weights=weights, intercept=True, missing="drop")
        np.testing.assert_allclose(fit.coef[end], alone.coef, rtol=1e-9)
    assert fit.status[8499] == Status.NO_ROWS


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kind", ["step", "level"])
def test_rows_that_have_faded_still_decide_what_the_later_ones_leave_open(rng, intercept, kind):
    X, y = series(rng, 900, 4, (2,))
    X[:, 1] = rng.integers(2, size=900)
    X[:, 2] = 0.3 if kind == "step" else 1 - X[:, 1]
    X[:20, 2], X[:, 3] = rng.integers(2, size=20), 1
    X, by = X[:, : 4 - intercept], np.arange(900) % 2
    fit = fastls.rolling(X, y, None, halflife=1, intercept=intercept, by=by)
    for end in 300, 511, 514, 645, 897:
        rows = np.arange(end % 2, end + 1, 2)
        weights = 0.5 ** np.arange(len(rows))[::-1]
        exact = exact_fit(X[rows], y[rows], weights=weights, intercept=intercept)
        np.testing.assert_allclose(fit.coef[end], exact.coef, rtol=1e-9)
        np.testing.assert_allclose(fit.rss[end], exact.rss, rtol=1e-9)
        np.testing.assert_allclose(
            fit.forecast[end + 2], X[end + 2] @ exact.coef + exact.intercept, rtol=1e-9
        )
        assert (fit.rank[end] == exact.rank).all()
        assert (fit.nobs[end] == len(rows)).all()


@pytest.mark.parametrize("intercept", [False, True])
def test_columns_that_have_become_equal_keep_their_coefficients_as_the_rest_fades(rng, intercept):
    X, y = series(rng, 240, 3)
    X[20:, 0] = X[20:, 1]
    fit = fastls.rolling(X, y, None, halflife=2, intercept=intercept)
    for end in range(60, 240, 15):
        weights = 0.5 ** (np.arange(end + 1)[::-1] / 2)
        exact = exact_fit(X[: end + 1], y[: end + 1], weights=weights, intercept=intercept)
        np.testing.assert_allclose(fit.coef[end], exact.coef, rtol=1e-6)


@pytest.mark.parametrize("halflife", [None, 7.3])
@pytest.mark.parametrize("kind", ["sentinel", "stiff"])
def test_extreme_expanding_windows_equal_fresh_fits(rng, halflife, kind):
    X, y = series(rng, 1000, 3)
    weights = np.ones(1000)
    if kind == "sentinel":
        X[5, 0] = 1e300
    else:
        X[:, 2], weights[::400] = X[:, 1], 1e30
    X[320:400, 1] = np.nan
    options = {"intercept": True, "missing": "drop"}
    fit = fastls.rolling(X, y, None, halflife=halflife, weights=weights, **options)
    for end in 255, 256, 320, 390, 999:
        shares = weights[: end + 1] * 0.5 ** (np.arange(end + 1)[::-1] / (halflife or np.inf))
        alone = fastls.solve(X[: end + 1], y[: end + 1], weights=shares, **options)
        np.testing.assert_allclose(fit.coef[end], alone.coef, rtol=1e-9)
        assert (fit.rank[end], fit.nobs[end]) == (alone.rank, alone.nobs)
    with fastls.threads(1):
        again = fastls.rolling(X, y, None, halflife=halflife, weights=weights, **options)
    assert np.array_equal(fit.coef, again.coef, equal_nan=True)
