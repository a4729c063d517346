"""Rank-deficient designs get the pseudo-inverse answer, in the user's units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import designs
import fastls
from oracles import exact_fit, relative_error

PSEUDO_INVERSE = pytest.mark.parametrize("method", ["auto", "svd"])


@PSEUDO_INVERSE
@pytest.mark.parametrize("k", [None, 5, 40])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("n", "p", "rank"), [(101, 9, 8), (101, 17, 3), (16, 16, 11), (12, 70, 5), (9, 33, 1)]
)
def test_a_deficient_design_gets_the_minimum_norm(rng, n, p, rank, intercept, k, method):
    X = designs.low_rank(rng, n, p, rank) * 2.0 ** rng.integers(-3, 4, p)
    y = designs.response(rng, X, k)
    fit, exact = fastls.solve(X, y, intercept=intercept, method=method), exact_fit(X, y, intercept=intercept)
    assert np.all(fit.rank == exact.rank)
    assert relative_error(fit.coef, exact.coef) < 1e-12
    assert_allclose(fit.intercept, exact.intercept, 0, 1e-11)
    assert_allclose(fit.rss, exact.rss, 1e-11)


@PSEUDO_INVERSE
@pytest.mark.parametrize(
    ("n", "p", "rank"), [(400, 127, 100), (400, 129, 128), (400, 257, 190), (140, 300, 129)]
)
def test_a_large_deficient_design_gets_the_minimum_norm(rng, n, p, rank, method):
    X = designs.with_singular_values(rng, n, p, np.geomspace(1, 1e-2, rank))
    y = designs.response(rng, X)
    fit = fastls.solve(X, y, method=method)
    assert fit.rank == rank
    assert relative_error(fit.coef, np.linalg.lstsq(X, y, rcond=1e-10)[0]) < 1e-11


def test_a_singular_design_is_never_taken_for_full_rank(rng):
    for _ in range(200):
        X = rng.standard_normal((40, 4))
        X[:, 3] = X[:, :3] @ rng.standard_normal(3)
        assert fastls.solve(X, rng.standard_normal(40)).rank == 3


@PSEUDO_INVERSE
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("intercept", [False, True], ids=["ones", "intercept"])
def test_every_dummy_beside_a_constant_gets_the_minimum_norm(rng, intercept, dtype, method):
    parts = [designs.dummies(rng, 500, 5), designs.dummies(rng, 500, 3), rng.standard_normal(500)]
    X = np.column_stack(parts if intercept else [*parts, np.ones(500)]).astype(dtype)
    y = designs.response(rng, X)
    fit = fastls.solve(X, y, intercept=intercept, method=method)
    assert fit.rank == X.shape[1] - 2
    assert relative_error(fit.coef, exact_fit(X, y, intercept=intercept).coef) < 1e-12


@PSEUDO_INVERSE
@pytest.mark.parametrize("n", [50, 20_000])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("intercept", [False, True], ids=["ones", "intercept"])
@pytest.mark.parametrize(("slope", "offset"), [(1.8, 32), (1, 1e5)], ids=["fahrenheit", "plus 1e5"])
def test_a_rounded_copy_of_a_column_adds_no_rank(rng, slope, offset, intercept, dtype, n, method):
    x, other = rng.normal(15, 10, n), rng.standard_normal(n)
    y = 2 * x + other + 5
    X = np.column_stack([x, slope * x + offset, other, np.ones(n)]).astype(dtype)
    if intercept:
        X, constraints, values = X[:, :3], [[1, slope, 0], [0, 0, 1]], [2, 1]
    else:
        constraints, values = [[1, slope, 0, 0], [0, 0, 1, 0], [0, offset, 0, 1]], [2, 1, 5]
    fit = fastls.solve(X, y, intercept=intercept, method=method)
    assert fit.rank == X.shape[1] - 1
    tolerance = 1e-9 if dtype is np.float64 else 1e-2
    assert relative_error(fit.coef, exact_fit(constraints, values).coef) < tolerance


def test_a_float32_column_is_trusted_only_to_its_own_precision(rng):
    x = rng.standard_normal(200)
    X = np.column_stack([x, 0.3 * x]).astype(np.float32)
    assert fastls.solve(X, x).rank == 1
    assert fastls.solve(X.astype(np.float64), x).rank == 2


@PSEUDO_INVERSE
@pytest.mark.parametrize("size", [1e-12, 1e-40, 1e12])
@pytest.mark.parametrize("intercept", [False, True], ids=["ones", "intercept"])
def test_a_column_in_other_units_does_not_disturb_redundant_dummies(rng, intercept, size, method):
    parts = [rng.standard_normal(300), designs.dummies(rng, 300, 4)]
    X = np.column_stack(parts if intercept else [*parts, np.ones(300)])
    y = designs.response(rng, X)
    X[:, 0] *= size
    fit = fastls.solve(X, y, intercept=intercept, method=method)
    assert_allclose(fit.coef, exact_fit(X, y, intercept=intercept).coef, 1e-9)


@PSEUDO_INVERSE
@pytest.mark.parametrize("ratio", [2.0**-40, 2.0**-10, 4.0, 2.0**40])
def test_the_norm_is_least_in_the_users_units(rng, ratio, method):
    x, z, other = rng.standard_normal((3, 50))
    X = np.column_stack([x, z, ratio * x, other, z])
    y = x + 2 * z + 3 * other
    assert relative_error(fastls.solve(X, y, method=method).coef, exact_fit(X, y).coef) < 1e-12


@pytest.mark.parametrize("l2", [0, 0.5])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("per_second", [1, 1e9])
def test_a_wide_design_with_repeated_rows_and_a_timestamp_gets_the_exact_fit(rng, per_second, intercept, l2):
    X = np.column_stack([rng.standard_normal((7, 30)), designs.timestamps(rng, 7, per_second)])
    X = X[[0, 1, 2, 3, 1, 4, 5, 6, 0, 1]]
    y = rng.standard_normal(10)
    fit, exact = (solver(X, y, intercept=intercept, l2=l2) for solver in (fastls.solve, exact_fit))
    assert fit.rank == (None if l2 else 7 - intercept)
    assert relative_error(fit.coef, exact.coef) < 1e-10
    assert fit.rss == pytest.approx(exact.rss, rel=1e-9)


@PSEUDO_INVERSE
@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "p"), [(1001, 4), (7, 20)])
@pytest.mark.parametrize(("value", "intercept"), [(0, False), (0, True), (0.1, True), (1.7e18 / 3, True)])
def test_a_column_that_says_nothing_gets_exactly_zero(rng, value, intercept, n, p, weighted, l2, method):
    X = rng.standard_normal((n, p))
    y = designs.response(rng, X)
    options = {"intercept": intercept, "l2": l2, "weights": rng.uniform(0.5, 2, n) if weighted else None}
    fit = fastls.solve(np.insert(X, 2, value, axis=1), y, method=method, **options)
    without = fastls.solve(X, y, **options)
    assert fit.coef[2] == 0
    assert fit.rank == without.rank
    assert relative_error(np.delete(fit.coef, 2), without.coef) < 1e-12
    assert fit.intercept == pytest.approx(without.intercept, abs=1e-12)


def test_a_column_that_is_constant_but_for_rounding_is_no_feature(rng):
    x, share = rng.uniform(0.1, 1, (2, 500))
    X = np.column_stack([x, (share + 0.7) - share])
    assert np.ptp(X[:, 1]) > 0
    fit = fastls.solve(X, x + rng.standard_normal(500), intercept=True)
    assert (fit.rank, fit.coef[1]) == (1, 0)


@PSEUDO_INVERSE
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("n", "p"), [(20, 3), (3, 3), (3, 20)])
def test_a_zero_matrix_gets_zeros(rng, n, p, intercept, method):
    y = rng.standard_normal(n)
    fit = fastls.solve(np.zeros((n, p)), y, intercept=intercept, method=method)
    assert_array_equal(fit.coef, np.zeros(p))
    assert fit.rank == 0
    assert fit.intercept == pytest.approx(intercept * y.mean())
    assert fit.rss == pytest.approx(np.sum((y - fit.intercept) ** 2))


@pytest.mark.parametrize("method", ["cholesky", "qr"])
@pytest.mark.parametrize(("n", "p", "rank"), [(50, 6, 5), (6, 6, 5), (5, 9, 5), (50, 3, 0)])
def test_a_method_that_needs_full_rank_raises_and_names_one_that_does_not(rng, n, p, rank, method):
    for _ in range(20):
        with pytest.raises(np.linalg.LinAlgError, match=r"svd|auto"):
            fastls.solve(designs.low_rank(rng, n, p, rank) / 7, rng.standard_normal(n), method=method)


@PSEUDO_INVERSE
@pytest.mark.parametrize(("rcond", "rank"), [(0.5, 1), (3e-3, 2), (3e-5, 3), (1e-10, 4), (0, 4)])
@pytest.mark.parametrize(("n", "p"), [(50, 4), (4, 4), (4, 30)])
def test_rcond_follows_numpys_rule(rng, n, p, rcond, rank, method):
    X = designs.with_singular_values(rng, n, p, [1, 1e-2, 1e-4, 1e-6])
    y = rng.standard_normal(n)
    fit = fastls.solve(X, y, rcond=rcond, method=method)
    assert fit.rank == rank
    assert relative_error(fit.coef, np.linalg.lstsq(X, y, rcond=rcond)[0]) < 1e-8
    assert fit.rss == pytest.approx(np.sum((y - X @ fit.coef) ** 2), rel=1e-8, abs=1e-14)


def test_rcond_looks_at_the_columns_as_given(rng):
    X = rng.standard_normal((100, 3)) * [1, 1e-9, 1]
    y = designs.response(rng, X)
    fit = fastls.solve(X, y, rcond=1e-6)
    assert (fit.rank, fastls.solve(X, y).rank) == (2, 3)
    assert relative_error(fit.coef, np.linalg.lstsq(X, y, rcond=1e-6)[0]) < 1e-12


@pytest.mark.parametrize("method", ["cholesky", "qr"])
def test_rcond_is_not_ignored_by_a_method_that_cannot_truncate(rng, method):
    X = designs.with_singular_values(rng, 50, 3, [1, 1, 1e-3])
    with pytest.raises((np.linalg.LinAlgError, ValueError), match=r"svd|auto|rcond"):
        fastls.solve(X, X[:, 0], rcond=0.1, method=method)


@pytest.mark.parametrize("size", [1e4, 1e12])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_large_columns_that_span_a_wide_design_leave_no_rank_to_the_rest(rng, rank, intercept, size):
    rows = rng.standard_normal((rank + intercept, 14))
    rows[:, :rank] *= size
    X, y = rows[np.arange(6) % len(rows)], rng.standard_normal(6)
    fit = fastls.solve(X, y, intercept=intercept)
    assert fit.rank == rank
    assert relative_error(fit.coef, exact_fit(X, y, intercept=intercept).coef) < 1e-9


@pytest.mark.parametrize("method", ["auto", "svd"])
@pytest.mark.parametrize("l2", [0, 0.5])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("n", "p"), [(8, 20), (20, 50)])
def test_a_repeated_timestamp_in_a_wide_design_is_no_new_feature(n, p, intercept, l2, method):
    rng = np.random.default_rng(n)
    start, end = 1.7e9 + rng.uniform(0, 86400, (2, n))
    X, y = np.column_stack([rng.normal(size=(n, p)), 1e9 * start, 2e9 * start, end]), rng.normal(size=n)
    fit = fastls.solve(X, y, method=method, intercept=intercept, l2=l2)
    exact, units = exact_fit(X, y, intercept=intercept, l2=l2).coef, X.std(axis=0)
    assert relative_error(fit.coef, exact) < 1e-9
    assert relative_error(fit.coef * units, exact * units) < 1e-7


@pytest.mark.parametrize("method", ["auto", "svd"])
@pytest.mark.parametrize("l2", [0, 1e-4])
@pytest.mark.parametrize(("unit", "p"), [(1e200, 5), (1e-200, 4)])
def test_a_wide_design_keeps_its_rank_beside_a_column_of_extreme_size(rng, unit, p, l2, method):
    X, y = rng.normal(size=(3, p)), rng.normal(size=3)
    X[:, 0], X[:, 3] = 0, unit * X[:, 3]
    fit, exact = fastls.solve(X, y, method=method, l2=l2), exact_fit(X, y, l2=l2)
    assert fit.rank == (None if l2 else 3)
    np.testing.assert_allclose(fit.predict(X), X @ exact.coef, rtol=1e-8)
