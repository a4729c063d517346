"""Accuracy from condition 1 to 1e12, across the hand-over from the Gram matrix to the triangle."""

import numpy as np
import pytest

import designs
import fastls
from oracles import BACKWARD_STABLE, EPS, backward_error, exact_fit, fit_backward_error, relative_error

EVERY_DECADE = 10.0 ** np.arange(13)
SOME_DECADES = [1e1, 1e3, 1e5, 1e7, 1e12]


def targets(rng, X, k):
    """Alternately with no residual, where instability shows most, and with a large one."""
    Y = X @ rng.standard_normal((X.shape[1], k))
    Y[:, 1::2] += Y.std() * rng.standard_normal(Y[:, 1::2].shape)
    return Y


def assert_stable(rng, n, p, k, conditions, **options):
    for condition in conditions:
        X = designs.conditioned(rng, n, p, condition)
        Y = targets(rng, X, k)
        fit = fastls.solve(X, Y, **options)
        problem = {name: value for name, value in options.items() if name != "method"}
        assert fit_backward_error(fit, X, Y, **problem) <= BACKWARD_STABLE, f"condition {condition:g}"
        if not options.get("l2"):
            assert np.all(fit.rank == min(n - options.get("intercept", 0), p)), f"condition {condition:g}"


@pytest.mark.parametrize("k", [1, 2, 5, 40, 300])
@pytest.mark.parametrize(("n", "p"), [(131, 7), (203, 17), (17, 17), (9, 67)])
def test_every_condition_is_backward_stable(rng, n, p, k):
    assert_stable(rng, n, p, k, EVERY_DECADE)


@pytest.mark.parametrize("k", [1, 5])
@pytest.mark.parametrize(("n", "p"), [(9001, 9), (301, 127), (301, 129), (300, 255), (300, 257), (129, 300)])
def test_larger_problems_are_backward_stable(rng, n, p, k):
    assert_stable(rng, n, p, k, SOME_DECADES)


@pytest.mark.parametrize("k", [1, 40])
@pytest.mark.parametrize("method", ["qr", "svd"])
def test_named_methods_are_backward_stable(rng, method, k):
    assert_stable(rng, 203, 15, k, EVERY_DECADE, method=method)


@pytest.mark.parametrize("k", [1, 40])
@pytest.mark.parametrize(("n", "p"), [(203, 9), (17, 16), (9, 67)])
def test_an_intercept_and_weights_are_backward_stable(rng, n, p, k):
    assert_stable(rng, n, p, k, EVERY_DECADE[:-1], intercept=True, weights=rng.uniform(0.5, 2, n))


@pytest.mark.parametrize("k", [1, 5, 40])
@pytest.mark.parametrize("l2", [1e-22, 1e-12, 1e-4])
@pytest.mark.parametrize(("n", "p"), [(203, 9), (16, 16), (9, 33)])
def test_ridge_is_backward_stable(rng, n, p, l2, k):
    assert_stable(rng, n, p, k, SOME_DECADES, l2=l2)


@pytest.mark.parametrize("k", [1, 40])
def test_one_small_singular_value_is_noticed(rng, k):
    for condition in np.geomspace(1e2, 1e12, 21):
        X = designs.with_singular_values(rng, 150, 24, [1] * 23 + [1 / condition])
        Y = targets(rng, X, k)
        assert backward_error(X, Y, fastls.solve(X, Y).coef) <= BACKWARD_STABLE, f"condition {condition:g}"


def test_ill_conditioning_that_no_pivot_shows_is_noticed(rng):
    for p in (15, 20, 25, 30, 35):
        triangle = np.eye(p) - np.triu(np.ones((p, p)), 1)
        X = np.linalg.qr(rng.standard_normal((100, p)))[0] @ triangle
        y = X @ rng.standard_normal(p)
        assert backward_error(X, y, fastls.solve(X, y).coef) <= BACKWARD_STABLE, f"{p} columns"


@pytest.mark.parametrize("condition", EVERY_DECADE[:9])
def test_one_target_is_refined_beyond_backward_stability(rng, condition):
    X = designs.conditioned(rng, 100, 8, condition)
    y = targets(rng, X, 2)[:, 1]
    assert relative_error(fastls.solve(X, y).coef, exact_fit(X, y).coef) < 1e-13


@pytest.mark.parametrize("k", [1, 40])
def test_cholesky_is_right_or_raises(rng, k):
    for condition in EVERY_DECADE:
        X = designs.conditioned(rng, 200, 10, condition)
        Y = targets(rng, X, k)
        try:
            fit = fastls.solve(X, Y, method="cholesky")
        except np.linalg.LinAlgError:
            assert condition > 1e5
        else:
            assert fit.method == "cholesky"
            assert backward_error(X, Y, fit.coef) <= BACKWARD_STABLE, f"condition {condition:g}"


@pytest.mark.parametrize("k", [1, 40])
@pytest.mark.parametrize(("n", "p"), [(203, 17), (17, 17), (9, 67)])
def test_lstsq_is_backward_stable(rng, n, p, k):
    for condition in EVERY_DECADE:
        a = designs.conditioned(rng, n, p, condition)
        b = targets(rng, a, k)
        assert backward_error(a, b, fastls.lstsq(a, b)[0]) <= BACKWARD_STABLE, f"condition {condition:g}"


@pytest.mark.parametrize("condition", EVERY_DECADE)
def test_a_wide_design_gets_the_shortest_solution_at_every_condition(rng, condition):
    X = designs.conditioned(rng, 8, 40, condition)
    y = rng.standard_normal(8)
    assert relative_error(fastls.solve(X, y).coef, exact_fit(X, y).coef) < 100 * EPS * condition


@pytest.mark.parametrize("method", ["auto", "qr", "svd"])
def test_cond_estimates_the_condition_of_the_scaled_columns(rng, method):
    for condition in EVERY_DECADE:
        X = designs.conditioned(rng, 100, 8, condition)
        scaled = np.linalg.cond(X / np.linalg.norm(X, axis=0))
        fit = fastls.solve(X * 10 ** rng.uniform(-6, 6, 8), X[:, 0], method=method)
        assert scaled / 20 < fit.cond < scaled * 20


@pytest.mark.parametrize("intercept", [False, True])
def test_wide_bumps_whose_values_fall_without_a_gap_are_cut_off_at_their_rounding(rng, intercept):
    at = rng.random(90)
    X, y = np.exp(-(((at[:, None] - np.linspace(0, 1, 300)) * 8) ** 2)), np.sin(6 * at)
    fit = fastls.solve(X, y, intercept=intercept)
    a, b = X - intercept * X.mean(axis=0), y - intercept * y.mean()
    coarse, fine = (np.linalg.lstsq(a, b, rcond) for rcond in (1e-12, 2e-15))
    assert coarse[2] <= fit.rank <= fine[2]
    assert np.linalg.norm(y - fit.predict(X)) <= np.linalg.norm(b - a @ coarse[0])
    assert np.linalg.norm(fit.coef) <= np.linalg.norm(fine[0])


@pytest.mark.parametrize("l2", [0, 1e-22])
def test_whitening_keeps_a_wide_solution_in_the_row_space(rng, l2):
    X, y = designs.conditioned(rng, 9, 30, 1e10), rng.standard_normal(9)
    assert relative_error(fastls.solve(X, y, l2=l2).coef, exact_fit(X, y, l2=l2).coef) < 1e-10


@pytest.mark.parametrize("k", [1, 6])
@pytest.mark.parametrize("spike", [1e9, 1e18])
def test_a_wide_fit_passes_through_a_row_with_one_huge_entry(rng, spike, k):
    for _ in range(10):
        X, Y = rng.standard_normal((3, 9)), rng.standard_normal((3, k))
        X[1, 2] = spike
        assert relative_error(X @ fastls.solve(X, Y).coef, Y) < 1e-11
