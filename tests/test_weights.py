import numpy as np
import pytest
from numpy.testing import assert_allclose

import designs
import fastls
from oracles import exact_fit, relative_error

SHAPES = pytest.mark.parametrize(("n", "p"), [(131, 5), (8, 30)], ids=["tall", "wide"])
INTERCEPT = pytest.mark.parametrize("intercept", [False, True])
PENALTY = pytest.mark.parametrize("l2", [0, 0.5])


@SHAPES
@INTERCEPT
@PENALTY
def test_a_whole_weight_repeats_its_row(rng, n, p, intercept, l2):
    X = designs.correlated(rng, n, p)
    y, counts = designs.response(rng, X), rng.integers(1, 4, n)
    weighted = fastls.solve(X, y, weights=counts, intercept=intercept, l2=l2)
    repeated = fastls.solve(X.repeat(counts, axis=0), y.repeat(counts), intercept=intercept, l2=l2)
    assert relative_error(weighted.coef, repeated.coef) < 1e-11
    for field in ("intercept", "rss", "r2"):
        assert getattr(weighted, field) == pytest.approx(getattr(repeated, field), rel=1e-10, abs=1e-11)
    assert weighted.nobs == n


@INTERCEPT
@PENALTY
@pytest.mark.parametrize("junk", [1, 1e300])
@pytest.mark.parametrize(("n", "p", "kept"), [(131, 5, 60), (9000, 5, 20), (131, 9, 4), (12, 30, 7)])
def test_a_row_of_weight_zero_is_absent(rng, n, p, kept, junk, intercept, l2):
    X, y = rng.standard_normal((n, p)), rng.standard_normal(n)
    present = np.isin(np.arange(n), 1 + rng.choice(n - 1, kept, replace=False))
    X[~present] *= junk
    y[~present] *= junk
    weights = present * rng.uniform(0.5, 2, n)
    fit = fastls.solve(X, y, weights=weights, intercept=intercept, l2=l2)
    without = fastls.solve(X[present], y[present], weights=weights[present], intercept=intercept, l2=l2)
    assert (fit.nobs, fit.rank) == (kept, without.rank)
    assert relative_error(fit.coef, without.coef) < 1e-12
    for field in ("intercept", "rss", "r2"):
        assert getattr(fit, field) == pytest.approx(getattr(without, field), rel=1e-11, abs=1e-12)


def test_a_column_that_varies_only_in_absent_rows_is_constant(rng):
    X, y = rng.standard_normal((50, 2)), rng.standard_normal(50)
    X[10:, 1] = 0.3
    weights = np.arange(50) >= 10
    fit = fastls.solve(X, y, weights=weights, intercept=True)
    assert (fit.coef[1], fit.rank) == (0, 1)
    assert fastls.solve(X, y, weights=weights).r2 == pytest.approx(fit.r2)


@INTERCEPT
@PENALTY
@pytest.mark.parametrize("heavy_rows", [1, 3, 9])
@pytest.mark.parametrize("ratio", [1e6, 1e12, 1e18, 1e26, 1e32, 1e40])
@pytest.mark.parametrize(("n", "p"), [(300, 6), (10, 25)], ids=["tall", "wide"])
def test_a_few_heavy_rows_do_not_drown_the_rest(rng, n, p, ratio, heavy_rows, intercept, l2):
    X = rng.standard_normal((n, p))
    y = designs.response(rng, X)
    options = {"weights": designs.stiff_weights(rng, n, heavy_rows, ratio), "intercept": intercept, "l2": l2}
    fit, exact = fastls.solve(X, y, **options), exact_fit(X, y, **options)
    assert relative_error(fit.coef, exact.coef) < 1e-10
    assert fit.intercept == pytest.approx(exact.intercept, abs=1e-10)
    assert fit.rank == (None if l2 else exact.rank)


@pytest.mark.parametrize("method", ["auto", "qr", "svd"])
@pytest.mark.parametrize("k", [None, 40])
@pytest.mark.parametrize("ratio", [1e12, 1e40])
def test_heavy_rows_may_be_late_and_have_zeros(rng, ratio, k, method):
    X = rng.standard_normal((700, 4))
    y = designs.response(rng, X, k)
    X[[400, -1]] = [[0, 0, 1, 1], [0, 2, 1, 0]]
    weights = np.ones(700)
    weights[[400, -1]] = ratio
    fit = fastls.solve(X, y, weights=weights, method=method)
    assert relative_error(fit.coef, exact_fit(X, y, weights=weights).coef) < 1e-10


@INTERCEPT
@pytest.mark.parametrize("ratio", [1e12, 1e40])
def test_heavy_rows_leave_redundant_dummies_at_their_minimum_norm(rng, ratio, intercept):
    X = np.column_stack([designs.dummies(rng, 100, 3), np.ones(100), rng.standard_normal((100, 2))])
    y = designs.response(rng, X)
    options = {"weights": designs.stiff_weights(rng, 100, 2, ratio), "intercept": intercept}
    fit, exact = fastls.solve(X, y, **options), exact_fit(X, y, **options)
    assert fit.rank == exact.rank
    assert relative_error(fit.coef, exact.coef) < 1e-9


@INTERCEPT
def test_weights_may_decay_through_the_whole_range_of_floats(rng, intercept):
    X = rng.standard_normal((120, 4))
    y = designs.response(rng, X)
    options = {"weights": np.geomspace(1e-320, 1, 120), "intercept": intercept}
    assert relative_error(fastls.solve(X, y, **options).coef, exact_fit(X, y, **options).coef) < 1e-10


@SHAPES
@INTERCEPT
@pytest.mark.parametrize("unit", [1e-300, 1e-30, 1e30, 1e307])
def test_the_unit_of_the_weights_does_not_matter(rng, n, p, intercept, unit):
    X = rng.standard_normal((n, p))
    y, weights = designs.response(rng, X), rng.uniform(0.5, 2, n)
    plain, scaled = (fastls.solve(X, y, weights=w, intercept=intercept) for w in (weights, weights * unit))
    assert relative_error(scaled.coef, plain.coef) < 1e-13
    assert_allclose([scaled.intercept, scaled.r2], [plain.intercept, plain.r2], 0, 1e-13)


@pytest.mark.parametrize("half_lives", [100, 950, 1000, 1200])
def test_a_long_decay_of_the_weights_adds_no_rank(rng, half_lives):
    n = 3 * half_lives
    X = np.column_stack([designs.dummies(rng, n, 20), rng.standard_normal((n, 10))])
    y, weights = designs.response(rng, X), 0.5 ** (np.arange(n)[::-1] / 3)
    fit = fastls.solve(X, y, intercept=True, weights=weights)
    recent = fastls.solve(X[-300:], y[-300:], intercept=True, weights=weights[-300:])
    assert fit.rank == 29
    assert relative_error(fit.coef, recent.coef) < 1e-9


@PENALTY
@pytest.mark.parametrize("ratio", [1e16, 1e28, 1e40])
@pytest.mark.parametrize("kind", ["svd", "repeated row", "timestamp"])
def test_a_heavy_row_costs_an_awkward_wide_design_no_rank(rng, kind, ratio, l2):
    X, y = rng.standard_normal((6, 14)), rng.standard_normal(6)
    if kind == "repeated row":
        X[0] = X[-1]
    if kind == "timestamp":
        X[:, 0] = designs.timestamps(rng, 6, 1e9)
    weights = [1, 1, ratio, 1, 1, 1]
    fit = fastls.solve(X, y, weights=weights, l2=l2, method="svd" if kind == "svd" else "auto")
    assert relative_error(fit.coef, exact_fit(X, y, weights=weights, l2=l2).coef) < 1e-9


@INTERCEPT
@pytest.mark.parametrize("heavy", [(1e12, 1e12), (1e20, 1e14), (1e28, 1e28), (1e32, 1e26)], ids=str)
def test_heavy_rows_at_the_same_point_may_disagree(rng, heavy, intercept):
    X, y, weights = rng.standard_normal((50, 4)), rng.standard_normal(50), np.ones(50)
    X[1], weights[:2] = X[0], heavy
    fit, exact = (solver(X, y, weights=weights, intercept=intercept) for solver in (fastls.solve, exact_fit))
    assert relative_error(fit.coef, exact.coef) < 1e-9


@pytest.mark.parametrize("age", [900, 1000, 1040, 1070])
def test_a_dummy_whose_weights_have_all_but_underflowed_spoils_nothing(rng, age):
    n = 1100
    X, y = np.column_stack([rng.normal(size=n), np.arange(n) >= age]), rng.normal(size=n)
    weights = 0.5 ** np.arange(n)
    fit, recent = fastls.solve(X, y, intercept=True, weights=weights), slice(200)
    expected = fastls.solve(X[recent, :1], y[recent], intercept=True, weights=weights[recent])
    assert np.isfinite(fit.coef).all()
    assert fit.coef[0] == pytest.approx(expected.coef[0], rel=1e-10)


def test_a_float32_timestamp_keeps_its_slope_under_decaying_weights(rng):
    n = 200
    X = np.column_stack([1.7e9 + 128.0 * np.arange(n), rng.normal(size=n)]).astype(np.float32)
    options = {"intercept": True, "weights": 0.3 ** np.arange(n)}
    y = rng.normal(size=n)
    assert relative_error(fastls.solve(X, y, **options).coef, exact_fit(X, y, **options).coef) < 1e-9
