"""Ridge where the penalty is nothing beside the data, as the default ones are in raw units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import designs
import fastls
from oracles import exact_fit, relative_error


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def exact_leave_one_out(X, y, **options):
    fits = (exact_fit(np.delete(X, i, 0), np.delete(y, i), **options) for i in range(len(y)))
    return np.mean([(y[i] - X[i] @ fit.coef - fit.intercept) ** 2 for i, fit in enumerate(fits)])


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("unit", [1e5, 1e7, 1e9])
@pytest.mark.parametrize("columns", [7, 20])
def test_leave_one_out_is_exact_with_repeated_rows(rng, columns, unit, intercept):
    X, y = unit * rng.standard_normal((7, columns)), rng.standard_normal(7)
    X[0] = X[3]
    expected = [exact_leave_one_out(X, y, l2=l2, intercept=intercept) for l2 in (0.125, 8.0)]
    assert_allclose(fastls.cv(X, y, folds="loo", l2=[0.125, 8.0], intercept=intercept).mse, expected, 1e-9)


@pytest.mark.parametrize("points", [2, 9])
def test_leave_one_out_is_exact_on_a_wide_design_with_two_timestamps(rng, points):
    X, y = rng.standard_normal((8, 14)), rng.standard_normal(8)
    X[:, 2], X[:, 9] = designs.timestamps(rng, 8, 1e9), designs.timestamps(rng, 8, 1e9)
    found = fastls.cv(X, y, folds="loo", l2=np.geomspace(1, 100, points))
    assert_allclose(found.mse[0], exact_leave_one_out(X, y, l2=1.0), 1e-9)


@pytest.mark.parametrize("outlier", [1e8, 1e9, 1e10])
def test_leave_one_out_is_exact_for_an_outlier_beside_seconds_and_milliseconds(rng, outlier):
    X, y = 1e5 * rng.standard_normal((9, 8)), rng.standard_normal(9)
    X[:, 3] = designs.timestamps(rng, 9)
    X[:, 2], X[8, 6] = 1000 * X[:, 3], outlier
    found = fastls.cv(X, y, folds="loo", l2=2.0 ** np.arange(-10, 10, 2))
    assert_allclose(found.mse[0], exact_leave_one_out(X, y, l2=2.0**-10), 1e-7)


def test_a_faint_penalty_still_counts_for_close_rows_that_span_too_little(rng):
    X, y = np.round(1e7 * rng.standard_normal((8, 9))), rng.standard_normal(8)
    X[:, 7:] = rng.standard_normal((8, 2))
    X[0] = X[7] + np.eye(9)[1]
    found = fastls.cv(X, y, folds="loo", l2=[2.0**-10])
    assert_allclose(found.mse, exact_leave_one_out(X, y, l2=2.0**-10), 1e-6)


def test_rows_that_two_close_ones_make_almost_lone_get_exact_errors(rng):
    X, y = np.round(1e7 * rng.standard_normal((9, 8))), rng.standard_normal(9)
    X[0] = X[8] + np.eye(8)[1]
    assert_allclose(fastls.cv(X, y, folds="loo", l2=[1.0]).mse, exact_leave_one_out(X, y, l2=1.0), 1e-6)


def test_leave_one_out_is_exact_on_a_square_design_with_two_close_rows(rng):
    X, y = 1e7 * rng.standard_normal((7, 7)), rng.standard_normal(7)
    X[0] = X[3] + np.eye(7)[1]
    expected = exact_leave_one_out(X, y, l2=1.0, intercept=True)
    assert_allclose(fastls.cv(X, y, folds="loo", l2=[1.0], intercept=True).mse, expected, 1e-6)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("unit", [1e4, 1e5, 1e6])
def test_dependent_rows_of_a_wide_design_cost_no_digits(rng, unit, weighted):
    X, y = unit * designs.low_rank(rng, 7, 14, 4), rng.standard_normal(7)
    options = {"l2": 1.0, "intercept": True, "weights": rng.uniform(0.1, 2, 7) if weighted else None}
    assert relative_error(fastls.solve(X, y, **options).coef, exact_fit(X, y, **options).coef) < 1e-11


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("factor", [1.0, 9.0])
def test_seconds_and_milliseconds_share_a_coefficient_as_the_penalty_dictates(rng, factor, intercept):
    seconds = designs.timestamps(rng, 40) * 1024
    X = np.column_stack([rng.standard_normal((40, 2)), seconds, 1000 * seconds])
    y, factors = designs.response(rng, X), np.array([1, 1, factor, 1])
    fit = fastls.solve(3 * X, y, l2=1.0, intercept=intercept, penalty_factor=factors)
    expected = exact_fit(3 * X / np.sqrt(factors), y, l2=1.0, intercept=intercept).coef / np.sqrt(factors)
    assert_allclose(fit.coef, expected, 1e-8)


@pytest.mark.parametrize("folds", [None, 3])
@pytest.mark.parametrize("shape", [(12, 40), (8, 8), (30, 5)])
def test_ridge_cv_has_the_exact_fit_beside_repeated_huge_columns(rng, shape, folds):
    estimators = pytest.importorskip("fastls.sklearn", exc_type=ImportError)
    X = rng.standard_normal(shape)
    X[:, 0] = X[:, 1] = np.round(rng.lognormal(14, 1, len(X)))
    y = designs.response(rng, X)
    model = estimators.RidgeCV(cv=folds).fit(X, y)
    assert_allclose(model.coef_, exact_fit(X, y, l2=model.alpha_, intercept=True).coef, 1e-7)


def test_two_rows_may_differ_only_slightly_and_in_a_huge_column(rng):
    X, y = rng.standard_normal((7, 12)), rng.standard_normal(7)
    X[:, 1] *= 1e7
    X[0] = X[3] + np.eye(12)[1]
    l2 = 2.0 ** np.arange(-8, 1)
    assert_allclose(fastls.cv(X, y, folds="loo", l2=l2).mse[0], exact_leave_one_out(X, y, l2=l2[0]), 1e-9)
