"""The shortcuts that a penalised fit takes at some shapes, and the rescues behind them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastls
from penalised_checks import largest_l1, optimality, sparse_problem

METHODS = ["auto", "admm"]


@pytest.mark.parametrize("method", METHODS)
def test_weights_far_apart_do_not_hide_a_better_support(method):
    for seed in [*range(0, 700, 2), 12240, 12760, 16350, 19278]:
        rng = np.random.default_rng(seed)
        n, p = rng.integers(2, 9), rng.integers(2, 14)
        X, y = rng.integers(-3, 4, (n, p)), rng.integers(-9, 10, n)
        options = {
            "weights": rng.choice([1, 7, 1e6], n),
            "penalty_factor": rng.choice([0.5, 0, 30, 1, 1], p),
            "l1": rng.choice([2, 1e-4, 0.3, 24, 0.0024]),
            "l2": rng.choice([0, 0, 0, 1e-6, 1]),
            "intercept": bool(rng.integers(2)),
            "bounds": None if seed % 5 else (-1, 2),
        }
        fit = fastls.solve(X, y, method=method, **options)
        # The penalties are about 1e-10 in these units, so the tolerance alone would pass any exact fit.
        assert optimality(fit.coef, X, y, **options) < 1e-12, seed


@pytest.fixture(scope="module")
def dense_answer():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2501, 611))
    y = X @ rng.standard_normal(611) + rng.standard_normal(2501) + 3
    X[:, 3], X[:, 4], X[:, 6] = 2.5, X[:, 5], np.arange(2501) == 9
    return X * 10 ** rng.uniform(-3, 3, 611) + 1, y


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l2": 300, "weights": np.arange(2501) % 5},
        {"bounds": (-1, 50), "penalty_factor": np.arange(611) % 9},
    ],
)
def test_a_dense_answer_on_many_columns_is_optimal_on_any_threads(dense_answer, options):
    X, y = dense_answer
    options = options | {"l1": 100, "intercept": True, "standardize": True}
    fit = fastls.solve(X, y, **options)
    assert optimality(fit.coef, X, y, **options) == pytest.approx(fit.optimality, abs=1e-13)
    assert fit.converged and fit.coef[3] == 0 and len(fit.history) == fit.n_iter
    residuals = y - fit.predict(X)
    assert fit.rss == pytest.approx((options.get("weights", 1) * residuals**2).sum(), rel=1e-9)
    with fastls.threads(1):
        assert_array_equal(fastls.solve(X, y, **options).coef, fit.coef)


def test_a_dense_answer_stops_at_max_iter(dense_answer):
    with pytest.warns(fastls.ConvergenceWarning):
        assert fastls.solve(*dense_answer, l1=100, intercept=True, standardize=True, max_iter=3).n_iter == 3


def test_a_low_max_iter_is_not_spent_on_cheap_steps(rng):
    X = rng.standard_normal((2500, 700))
    X[:, 1:] += 0.5 * X[:, :-1]
    y = X @ rng.standard_normal(700) + 5 * rng.standard_normal(2500)
    assert fastls.solve(X, y, l1=100, max_iter=40).converged


def test_a_dominant_column_does_not_blur_a_dense_answer(rng):
    X = rng.standard_normal((2500, 700))
    y = X @ rng.standard_normal(700) + rng.standard_normal(2500)
    options = {"l1": 100, "penalty_factor": np.arange(700) > 0}
    plain, swamped = (fastls.solve(X, y + size * X[:, 0], **options).coef for size in (0, 1e7))
    assert_allclose(swamped[1:], plain[1:], rtol=0, atol=1e-6)


@pytest.mark.parametrize("misleading", [False, True])
def test_a_sample_of_rows_only_guides_a_tall_fit(rng, misleading):
    X, y = sparse_problem(rng, 4000, 150, raw=False)
    if misleading:
        # These columns matter only in rows that lie between the sample's runs.
        X[:, :40] *= (np.arange(4000) % 266 > 100)[:, None]
        y += X[:, :40].sum(1)
    X, options = np.asfortranarray(X), {"l1": 0.05 * largest_l1(X, y), "intercept": True}
    assert optimality(fastls.solve(X, y, **options).coef, X, y, **options) < 1e-13
    X[100, 7] = X[266, 2] = np.nan
    with pytest.raises(ValueError, match="row 100, column 7"):
        fastls.solve(X, y, **options)


@pytest.mark.parametrize("seed", [101, 211, 231])
def test_a_faint_ridge_decides_a_wide_fit_in_uneven_units(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([20, 60])
    X, y = sparse_problem(rng, n, 600)
    X *= 10 ** rng.uniform(-2, 2, 600)
    l2 = n * 10 ** rng.uniform(-5, 2)
    l1 = l2 * 10 ** rng.uniform(-7, -2)
    coef = fastls.solve(X, y, l1=l1, l2=l2, intercept=True).coef
    # At the optimum, the penalty's gradient on the support lies in the span of the rows.
    rows, pull = (X - X.mean(0))[:, coef != 0].T, (l2 * coef + l1 / 2 * np.sign(coef))[coef != 0]
    assert np.linalg.norm(pull - rows @ np.linalg.lstsq(rows, pull)[0]) < 1e-8 * np.linalg.norm(pull)


@pytest.mark.parametrize("shape", [(200, 2000), (2500, 700)])
def test_a_faint_ridge_decides_a_large_sparse_fit_in_uneven_units(rng, shape):
    sparse = pytest.importorskip("scipy.sparse")
    n, p = shape
    X = rng.standard_normal(shape) * (rng.random(shape) < 0.02)
    X[:, :100] = X[:, 100:200]
    y = X @ rng.standard_normal(p) + rng.standard_normal(n)
    X *= 10 ** rng.uniform(-2, 2, p)
    options = {"l1": 1e-7, "l2": 1e-4, "intercept": True}
    expected = fastls.solve(X, y, **options).coef
    found = fastls.solve(sparse.csc_array(X), y, **options).coef
    assert np.linalg.norm(found - expected) < 1e-7 * np.linalg.norm(expected)


@pytest.mark.parametrize("method", METHODS)
def test_a_dominant_column_does_not_blur_a_support_past_the_rows(rng, method):
    X, y = rng.standard_normal((60, 900)), 30 * rng.standard_normal(60)
    options = {"l1": 1, "l2": 30, "penalty_factor": np.arange(900) > 0, "method": method}
    plain, swamped = (fastls.solve(X, y + size * X[:, 0], **options).coef for size in (0, 1e8))
    assert_allclose(swamped[1:], plain[1:], rtol=0, atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("heavy_rows", [0, 3, 25])
def test_a_penalty_below_the_tolerance_still_chooses_among_exact_fits(rng, method, heavy_rows):
    optimize = pytest.importorskip("scipy.optimize")
    X, y = sparse_problem(rng, 40, 400, raw=False)
    weights = np.where(np.arange(40) < heavy_rows, 1e6, 1)
    expected = optimize.linprog(np.ones(800), A_eq=np.c_[X, -X], b_eq=y).x.reshape(2, 400).T @ [1, -1]
    l1 = 1e-5 if heavy_rows else 1e-9
    assert_allclose(fastls.solve(X, y, l1=l1, weights=weights, method=method).coef, expected, atol=1e-4)


def test_a_faint_ridge_decides_a_sparse_fit_too_large_for_a_factor(rng):
    sparse = pytest.importorskip("scipy.sparse")
    blocks, options = 32, {"l1": 1e-9, "l2": 1e-6}
    X = rng.standard_normal((100, 300)) * (rng.random((100, 300)) < 0.04) * 10 ** rng.uniform(-1, 1, 300)
    y = rng.standard_normal(100)
    expected = np.tile(fastls.solve(X, y, **options).coef, blocks)
    found = fastls.solve(sparse.block_diag([sparse.csc_array(X)] * blocks), np.tile(y, blocks), **options)
    assert np.linalg.norm(found.coef - expected) < 1e-7 * np.linalg.norm(expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("columns", [104, 600])
def test_a_faint_penalty_converges_on_nearly_low_rank_columns(rng, method, columns):
    X = rng.standard_normal((100, 10)) @ rng.standard_normal((10, columns))
    X = (X + 1e-4 * rng.standard_normal(X.shape)) * 10 ** rng.uniform(3, 6, columns)
    y = 1e4 * rng.standard_normal(100)
    fit = fastls.solve(X, y, l1=1, method=method)
    assert optimality(fit.coef, X, y, l1=1) < 1e-10
    assert np.count_nonzero(fit.coef) <= 100


@pytest.mark.parametrize("l1", [[1e-2], [3.3e-2, 3e-2]])
def test_a_sparse_support_near_the_rows_moves_from_a_large_set_to_a_gram(rng, l1):
    sparse = pytest.importorskip("scipy.sparse")
    X = rng.standard_normal((650, 4000)) * (rng.random((650, 4000)) < 0.01)
    y = rng.standard_normal(650)
    coef = fastls.path(sparse.csc_array(X), y, l1=l1).coef[-1]
    assert optimality(coef, X, y, l1=l1[-1]) < 1e-10
    assert 600 < np.count_nonzero(coef) <= 650
