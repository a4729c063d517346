"""Units, offsets and repetition change no rank and lose no digits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import designs
import fastls
from oracles import exact_fit, relative_error

SHAPES = pytest.mark.parametrize(("n", "p"), [(60, 5), (6, 20)], ids=["tall", "wide"])

RAW_COLUMNS = {
    "dollars beside a rate": lambda rng, n: [rng.lognormal(25, 1, n), rng.uniform(0, 1e-4, n)],
    "seconds": lambda rng, n: [designs.timestamps(rng, n), rng.standard_normal(n)],
    "nanoseconds": lambda rng, n: [designs.timestamps(rng, n, 1e9), rng.standard_normal(n)],
    "cubic in the year": lambda rng, n: rng.integers(1990, 2025, n) ** np.array([[1.0], [2.0], [3.0]]),
    "1e-150 beside 1e150": lambda rng, n: rng.standard_normal((3, n)) * [[1e-150], [1], [1e150]],
}


@pytest.mark.parametrize("method", ["auto", "qr", "svd"])
@pytest.mark.parametrize("intercept", [False, True], ids=["ones", "intercept"])
@pytest.mark.parametrize("kind", RAW_COLUMNS)
def test_raw_columns_get_the_exact_fit(rng, kind, intercept, method):
    X = np.column_stack([*RAW_COLUMNS[kind](rng, 300), *([] if intercept else [np.ones(300)])])
    y = designs.response(rng, X)
    fit, exact = fastls.solve(X, y, intercept=intercept, method=method), exact_fit(X, y, intercept=intercept)
    assert fit.rank == X.shape[1]
    assert_allclose(fit.coef, exact.coef, 1e-12)
    assert fit.intercept == pytest.approx(exact.intercept, rel=1e-12)
    assert fit.rss == pytest.approx(exact.rss, rel=1e-9)


@pytest.mark.parametrize("l2", [1e-6, 1, 1e6])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kind", RAW_COLUMNS)
def test_raw_columns_get_the_exact_ridge_fit(rng, kind, intercept, l2):
    X = np.column_stack(RAW_COLUMNS[kind](rng, 300))
    y = designs.response(rng, X)
    fit = fastls.solve(X, y, intercept=intercept, l2=l2)
    assert_allclose(fit.coef, exact_fit(X, y, intercept=intercept, l2=l2).coef, 1e-10)


@pytest.mark.parametrize("k", [1, 40])
@pytest.mark.parametrize("intercept", [False, True])
def test_rescaling_a_column_only_rescales_its_coefficient(rng, intercept, k):
    X = designs.correlated(rng, 200, 7)
    Y = designs.response(rng, X, k)
    units = np.array([1e-200, 1e-30, 1e-7, 1, 1e9, 1e40, 1e200])
    plain, scaled = (fastls.solve(design, Y, intercept=intercept) for design in (X, X * units))
    assert np.all(scaled.rank == 7)
    assert relative_error(scaled.coef * units[:, None], plain.coef) < 1e-12


@SHAPES
@pytest.mark.parametrize("method", ["auto", "svd"])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("x_unit", "y_unit"),
    [
        (1e200, 1e200),
        (1e-200, 1e-200),
        (1e-160, 1e-160),
        (1e200, 1),
        (1e-200, 1),
        (1, 1e-9),
        (1, 1e200),
        (1, 1e-200),
    ],
)
def test_extreme_scales_give_the_same_answer_scaled(rng, n, p, x_unit, y_unit, intercept, method):
    X = rng.standard_normal((n, p))
    y = designs.response(rng, X)
    plain = fastls.solve(X, y, intercept=intercept)
    fit = fastls.solve(X * x_unit, y * y_unit, intercept=intercept, method=method)
    assert relative_error(fit.coef * (x_unit / y_unit), plain.coef) < 1e-13
    assert fit.intercept / y_unit == pytest.approx(plain.intercept, abs=1e-13)
    assert fit.r2 == pytest.approx(plain.r2, rel=1e-12)
    assert fit.rank == plain.rank


@SHAPES
def test_each_target_has_its_own_scale(rng, n, p):
    X = rng.standard_normal((n, p))
    y = designs.response(rng, X)
    units = np.array([1e-200, 1, 1e200])
    coef = fastls.solve(X, np.outer(y, units)).coef / units
    assert relative_error(coef, np.tile(exact_fit(X, y).coef[:, None], 3)) < 1e-13


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_scale_is_judged_on_all_rows(rng, size):
    X = rng.standard_normal((20_000, 3))
    X[:-5, 1] = 0
    y = designs.response(rng, X)
    units = np.array([1, size, 1])
    assert_allclose(fastls.solve(X * units, y).coef * units, fastls.solve(X, y).coef, 1e-12)


@SHAPES
@pytest.mark.parametrize("offset", [1e6, 1e12])
def test_an_offset_in_y_costs_no_digits(rng, n, p, offset):
    X = rng.standard_normal((n, p))
    y = designs.response(rng, X) + offset
    fit, exact = fastls.solve(X, y, intercept=True), exact_fit(X, y, intercept=True)
    assert relative_error(fit.coef, exact.coef) < 1e-13
    assert fit.intercept == pytest.approx(exact.intercept, rel=1e-15)
    assert fit.rss == pytest.approx(exact.rss, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("row", [0, 1, -1])
@pytest.mark.parametrize("k", [1, 40])
def test_one_far_row_costs_no_digits(rng, row, k):
    X = rng.standard_normal((300, 3))
    Y = designs.response(rng, X, k)
    X[row] = [1e9, -3e9, 2e8]
    fit = fastls.solve(X, Y, intercept=True)
    assert relative_error(fit.coef, exact_fit(X, Y, intercept=True).coef) < (1e-12 if k == 1 else 1e-5)


@pytest.mark.parametrize("condition", [1e3, 1e11])
def test_repeating_every_row_changes_neither_rank_nor_coefficients(rng, condition):
    X = designs.conditioned(rng, 20, 4, condition)
    y = X @ rng.standard_normal(4)
    fit = fastls.solve(np.tile(X, (10_000, 1)), np.tile(y, 10_000))
    assert fit.rank == 4
    assert relative_error(fit.coef, exact_fit(X, y).coef) < 1e-16 * condition


@pytest.mark.parametrize("intercept", [False, True])
def test_repeating_every_row_adds_no_rank(rng, intercept):
    X = np.column_stack([designs.dummies(rng, 21, 3) * 0.1, np.full(21, 0.1), rng.standard_normal(21)])
    y = designs.response(rng, X)
    fit = fastls.solve(np.tile(X, (10_000, 1)), np.tile(y, 10_000), intercept=intercept)
    exact = exact_fit(X, y, intercept=intercept)
    assert fit.rank == exact.rank
    assert relative_error(fit.coef, exact.coef) < 1e-11


@pytest.mark.parametrize("l2", [0, 1e-3, 10])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("per_second", [1, 1e9])
def test_a_wide_design_with_a_timestamp_keeps_full_row_rank(rng, per_second, intercept, l2):
    X = rng.standard_normal((12, 50))
    X[:, 20] = designs.timestamps(rng, 12, per_second)
    y = rng.standard_normal(12)
    fit, exact = (solver(X, y, intercept=intercept, l2=l2) for solver in (fastls.solve, exact_fit))
    assert fit.rank == (None if l2 else 12 - intercept)
    assert relative_error(fit.coef, exact.coef) < 1e-11
    assert fit.coef[20] == pytest.approx(exact.coef[20], rel=1e-9, abs=0)
    assert fit.intercept == pytest.approx(exact.intercept, rel=1e-9)


@pytest.mark.parametrize("fill_value", [1e30, 9.97e36, 1e99])
@pytest.mark.parametrize("l2", [0.0, 1.0])
def test_a_wide_fit_passes_through_the_row_of_a_fill_value(rng, fill_value, l2):
    X, y = rng.standard_normal((20, 5, 12)), rng.standard_normal((20, 5))
    X[:, 3, 7] = fill_value
    stack = fastls.solve(X, y, l2=l2).coef
    for A, b, in_stack in zip(X, y, stack, strict=True):
        expected = A @ exact_fit(A, b, l2=l2).coef
        for coef in (fastls.solve(A, b, l2=l2).coef, fastls.factor(A, l2=l2).solve(b).coef, in_stack):
            assert_allclose(A @ coef, expected, 0, 1e-12)
