"""Designs with enough columns that a second pass completes their Gram, in place of a QR."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import designs
import fastls
from oracles import exact_fit, fit_backward_error, relative_error

N, P = 301, 35


def coarse(rng, n=N, p=P):
    """Few digits keep the exact answer quick."""
    return rng.integers(-64, 65, (n, p)) / 32


def near_twins(rng):
    X = coarse(rng)
    X[:, 2] = X[:, 30] + 2.0**-26 * X[:, 2]
    return X


def powers(rng):
    X = coarse(rng)
    X[:, 3:14] = (rng.integers(1, 17, (N, 1)) / 16) ** np.arange(1, 12)
    return X


def many_dummies(rng):
    return np.column_stack([*(designs.dummies(rng, N, 3) for _ in range(10)), coarse(rng, p=5)])


def mixed(rng):
    X = near_twins(rng)
    X[:, 0], X[:, 7], X[:, 9] = 0, 2024, X[:, 10] - 2 * X[:, 11]
    return X


def twin_of_a_weak_column(rng):
    X = near_twins(rng)
    X[:, 4] = X[:, 5] + 2.0**-16 * X[:, 4]
    X[:, 6] = X[:, 4]
    return X


@pytest.mark.parametrize("design", [near_twins, powers, many_dummies, mixed, twin_of_a_weak_column])
@pytest.mark.parametrize("plain", [True, False])
def test_solve_finds_the_exact_answer(rng, design, plain):
    X = design(rng) * 2.0 ** rng.integers(-3, 4, P)
    y = np.round(64 * designs.response(rng, X, None if plain else 2))
    options = {} if plain else {"intercept": True, "weights": rng.integers(0, 5, N)}
    fit, exact = fastls.solve(X, y, **options), exact_fit(X, y, **options)
    assert np.all(fit.rank == exact.rank)
    assert relative_error(fit.coef, exact.coef) < 1e-12
    assert_allclose(fit.rss, exact.rss, 1e-11)


@pytest.mark.parametrize("rank", [1, 20, 40, 75, 110])
@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
def test_low_rank_designs_get_the_minimum_norm(rng, rank, size):
    X = designs.with_singular_values(rng, 333, 150, np.geomspace(1, 0.1, rank))
    y = designs.response(rng, X)
    expected, _, _, values = np.linalg.lstsq(X, y)
    fit, drop_in = fastls.solve(X * size, y), fastls.lstsq(X * size, y)
    assert fit.rank == drop_in[2] == rank
    assert relative_error(fit.coef * size, expected) < 1e-12
    assert relative_error(drop_in[0] * size, expected) < 1e-12
    assert_allclose(drop_in[3] / size, values, 0, 1e-14)


@pytest.mark.parametrize("design", [near_twins, powers, many_dummies, mixed])
def test_singular_values_are_as_good_as_lapacks(rng, design):
    X = design(rng) * rng.uniform(0.1, 10, P)
    _, _, rank, values = fastls.lstsq(X, designs.response(rng, X))
    assert rank == np.linalg.matrix_rank(X)
    assert_allclose(values, np.linalg.svd(X, compute_uv=False), 0, 1e-14 * values[0])


@pytest.mark.parametrize("condition", [1e7, 1e9, 1e11])
def test_steadily_falling_values_give_the_triangles_answer_on_any_threads(rng, condition):
    X = designs.conditioned(rng, 1200, 210, condition)
    y = designs.response(rng, X)
    fit = fastls.solve(X, y)
    with fastls.threads(1):
        assert_array_equal(fastls.solve(X, y).coef, fit.coef)
    assert (
        relative_error(fit.coef, fastls.solve(X, y, method="qr").coef) < 1e-14 + (condition * 2.0**-52) ** 2
    )


@pytest.mark.parametrize("design", [near_twins, powers, many_dummies, mixed, twin_of_a_weak_column])
@pytest.mark.parametrize("size", [1, 2.0**-100])
def test_wide_designs_have_weak_rows(rng, design, size):
    X = design(rng).T * size
    y = rng.integers(-99, 100, P)
    fit, exact = fastls.solve(X, y), exact_fit(X, y)
    assert fit.rank == exact.rank
    assert relative_error(fit.coef, exact.coef) < (1e-12 if exact.rank == P else 1e-14 * fit.cond)
    assert_allclose(
        fastls.lstsq(X, y)[3], np.linalg.svd(X, compute_uv=False), 0, 1e-14 * np.linalg.norm(X, 2)
    )


def test_a_wide_fit_with_an_intercept_counts_a_repeated_row_once(rng):
    X, y = near_twins(rng).T, rng.integers(-99, 100, P)
    X[11], y[11] = X[20], y[20]
    fit, exact = fastls.solve(X, y, intercept=True), exact_fit(X, y, intercept=True)
    assert fit.rank == exact.rank == P - 2
    assert relative_error(fit.coef, exact.coef) < 1e-14 * fit.cond


@pytest.mark.parametrize("wide", [False, True])
def test_units_alone_may_put_values_under_the_cutoff(rng, wide):
    X = coarse(rng) * np.where(np.arange(P) % 9, 1, 1e-18)
    X = X.T if wide else X
    for y in (rng.standard_normal(len(X)), np.empty((len(X), 0))):
        found, expected = fastls.lstsq(X, y), np.linalg.lstsq(X, y)
        assert found[2] == expected[2] == P - 4
        assert_allclose(found[0], expected[0], 0, 1e-13)


def test_a_row_whose_squares_underflow_leaves_the_singular_values_alone(rng):
    for size in np.geomspace(1e-163, 1e-155, 33):
        X = coarse(rng).T
        X[7] *= size
        X[20] = X[21] + X[20] / 100
        values = np.linalg.svd(X, compute_uv=False)
        assert_allclose(fastls.lstsq(X, np.ones(P))[3], values, 0, 1e-14 * values[0])


def test_relations_among_nearly_parallel_columns_keep_the_fit_backward_stable(rng):
    for _ in range(40):
        X = coarse(rng)
        X[:, :7] = (rng.integers(1, 17, (N, 1)) / 16) ** np.arange(7)
        X[:, -5:] = X[:, rng.integers(7, size=5)] - X[:, rng.integers(7, size=5)]
        y = X @ rng.standard_normal(P)
        assert fit_backward_error(fastls.solve(X, y), X, y) < 30 * 2.0**-53
