import numpy as np
import pytest
from numpy.testing import assert_allclose

import designs
import fastls
from oracles import exact_fit, relative_error


@pytest.mark.parametrize("method", ["auto", "cholesky", "qr", "svd"])
@pytest.mark.parametrize("k", [None, 40])
@pytest.mark.parametrize("plain", [True, False], ids=["plain", "intercept and weights"])
@pytest.mark.parametrize(("n", "p", "rank"), [(67, 9, 9), (67, 9, 5), (8, 8, 8), (7, 33, 7), (9, 33, 4)])
def test_every_method_solves_ridge_on_any_shape_and_rank(rng, n, p, rank, plain, k, method):
    X = designs.low_rank(rng, n, p, rank) / 64
    y = designs.response(rng, X, k)
    options = {"l2": 0.7} if plain else {"l2": 0.7, "intercept": True, "weights": rng.uniform(0.1, 5, n)}
    fit, exact = fastls.solve(X, y, method=method, **options), exact_fit(X, y, **options)
    assert relative_error(fit.coef, exact.coef) < 1e-12
    assert_allclose(fit.intercept, exact.intercept, 0, 1e-11)
    assert_allclose(fit.rss, exact.rss, 1e-10)
    assert (fit.rank, fit.cond) == (None, None)
    assert method in ("auto", fit.method)


@pytest.mark.parametrize("l2", [1e-300, 1e-30, 1e-16, 1e-8, 1e8, 1e30, 1e250])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("n", "p"), [(40, 5), (5, 20)])
def test_any_size_of_penalty_gets_the_exact_fit(rng, n, p, intercept, l2):
    X = designs.correlated(rng, n, p)
    y = designs.response(rng, X)
    fit, exact = (solver(X, y, intercept=intercept, l2=l2) for solver in (fastls.solve, exact_fit))
    assert relative_error(fit.coef, exact.coef) < 1e-12
    assert fit.intercept == pytest.approx(exact.intercept, abs=1e-11)


@pytest.mark.parametrize("l2", [1e-100, 1e-30, 1e-20, 1e-15, 1e-10, 1e-5])
@pytest.mark.parametrize(("n", "p"), [(60, 7), (8, 8), (8, 30)])
def test_a_tiny_penalty_on_a_singular_design_gets_the_exact_fit(rng, n, p, l2):
    X = designs.low_rank(rng, n, p, 4)
    y = designs.response(rng, X)
    assert relative_error(fastls.solve(X, y, l2=l2).coef, exact_fit(X, y, l2=l2).coef) < 1e-9


@pytest.mark.parametrize("unit", [1e-150, 1e150])
@pytest.mark.parametrize(("n", "p"), [(40, 5), (5, 20)])
def test_the_penalty_scales_with_the_square_of_the_data(rng, n, p, unit):
    X = rng.standard_normal((n, p))
    y = designs.response(rng, X)
    fit = fastls.solve(X * unit, y * unit, l2=3 * unit**2)
    assert relative_error(fit.coef, exact_fit(X, y, l2=3).coef) < 1e-13


@pytest.mark.parametrize(("n", "p"), [(400, 129), (300, 257), (257, 257), (129, 1000), (257, 300)])
def test_large_ridge_problems_satisfy_the_normal_equations(rng, n, p):
    X = designs.correlated(rng, n, p)
    Y = designs.response(rng, X, 2)
    fit = fastls.solve(X, Y, l2=50, intercept=True)
    residual = Y - fit.predict(X)
    assert relative_error(X.T @ residual, 50 * fit.coef) < 1e-9
    assert_allclose(residual.mean(axis=0), 0, atol=1e-12)


def test_wide_ridge_never_forms_the_square_of_the_columns(rng):
    X, y = rng.standard_normal((3, 300_000)), rng.standard_normal(3)
    expected = X.T @ np.linalg.solve(X @ X.T + 5 * np.eye(3), y)
    assert relative_error(fastls.solve(X, y, l2=5).coef, expected) < 1e-12


def test_the_intercept_is_not_penalised(rng):
    X, y = rng.standard_normal((30, 3)), rng.normal(100, 1, 30)
    assert fastls.solve(X, y, intercept=True, l2=1e30).intercept == pytest.approx(y.mean(), rel=1e-14)
