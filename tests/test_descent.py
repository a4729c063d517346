import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastls
import reference_data
from designs import timestamps
from fastls import GD
from penalised_checks import optimality, sparse_problem


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def by_hand(X, y, step, momentum, steps, weights, l2, intercept):
    A = np.column_stack([X, np.ones(len(y))]) if intercept else X
    ridge = l2 * (np.arange(A.shape[1]) < X.shape[1])
    w, move, losses = np.zeros(A.shape[1]), 0, []
    for _ in range(steps):
        residual = A @ w - y
        losses.append((weights @ residual**2 + ridge @ w**2) / weights.sum())
        move = momentum * move - step * 2 / weights.sum() * (A.T @ (weights * residual) + ridge * w)
        w = w + move
    return w, losses


def test_the_textbook_run_reproduces():
    X, y = reference_data.textbook()
    fit = fastls.solve(X, y, method=GD(step=0.01), tol=0, max_iter=500)
    assert_allclose(fit.coef, [1.47608753, 2.30725854, -1.11685308, 0.74972898, -0.52182379], atol=5e-9)
    assert_allclose(fit.history[[99, 199, 499]], [0.442838, 0.249188, 0.245008], atol=5e-7)
    assert (fit.method, fit.n_iter) == ("gd", 500)


@pytest.mark.parametrize("shape", [(50, 4), (60, 20), (15, 70)])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("momentum", ["auto", 0.8])
def test_a_numeric_step_is_plain_descent_in_the_users_units(rng, shape, intercept, momentum):
    X, y = sparse_problem(rng, *shape)
    weights = 100 * rng.exponential(size=len(y))
    options = {"weights": weights, "l2": 500.0, "intercept": intercept}
    fit = fastls.solve(X, y, method=GD(2e-4, momentum), tol=0, max_iter=40, **options)
    w, losses = by_hand(X, y, 2e-4, 0 if momentum == "auto" else momentum, 40, **options)
    assert_allclose(np.append(fit.coef, fit.intercept)[: len(w)], w, rtol=1e-9)
    assert_allclose(fit.history, losses, rtol=1e-10)
    assert fit.rss == pytest.approx(weights @ (y - fit.predict(X)) ** 2)


@pytest.mark.parametrize("shape", [(200, 8), (300, 60), (15, 70)])
@pytest.mark.parametrize("l2", [0, 5])
@pytest.mark.parametrize("method", ["gd", GD(momentum=0.7)])
def test_the_default_converges_on_unscaled_columns(rng, shape, l2, method):
    X, y = sparse_problem(rng, *shape)
    X[:, 0], X[:, 1], X[:, 2] = timestamps(rng, len(y)), X[:, 1] * 1e-9, 4
    fit = fastls.solve(X, y, l2=l2, intercept=True, method=method)
    assert fit.converged and fit.coef[2] == 0
    assert optimality(fit.coef, X, y, l2=l2, intercept=True) <= 1.01e-10


@pytest.mark.parametrize("settings", [{}, {"momentum": 0.5}, {"batch_size": 4}])
@pytest.mark.parametrize("step", [0.1, 1e300])
def test_a_step_that_diverges_raises_and_names_a_stable_one(rng, settings, step):
    X, y = sparse_problem(rng, 100, 5)
    X[:, 0] *= 100
    with pytest.raises(ValueError, match="diverges") as caught:
        fastls.solve(X, y, intercept=True, method=GD(step, **settings))
    stable = float(re.search(r"step=(\S+) is stable", str(caught.value))[1])
    fit = fastls.solve(X, y, intercept=True, method=GD(stable, **settings), tol=0, max_iter=200)
    assert fit.history[-1] < fit.history[0]


@pytest.mark.parametrize("method", [GD(), GD(batch_size=16)])
def test_targets_in_one_batch_equal_separate_runs(rng, method):
    X, y = sparse_problem(rng, 150, 12, 0.3)
    Y = np.column_stack([y, 1e4 * y[::-1], np.ones(150)])
    fit = fastls.solve(X, Y, l2=2, intercept=True, method=method)
    assert fit.history.shape == (fit.n_iter.max(), 3)
    for target in range(3):
        alone = fastls.solve(X, Y[:, target], l2=2, intercept=True, method=method)
        assert_allclose(fit.coef[:, target], alone.coef, rtol=1e-6)


@pytest.mark.parametrize(
    "settings", [{"batch_size": 1}, {"batch_size": 37, "momentum": 0.9}, {"batch_size": 300}]
)
def test_mini_batches_reach_their_tolerance(rng, settings):
    X, y = sparse_problem(rng, 700, 6)
    options = {"weights": rng.integers(3, size=700), "l2": 30, "intercept": True}
    fit = fastls.solve(X, y, method=GD(**settings), **options)
    assert fit.converged and fit.optimality == pytest.approx(optimality(fit.coef, X, y, **options))
    assert 1e-10 < fit.optimality <= 1e-3


@pytest.mark.parametrize("shape", [(200, 20), (40, 150)])
@pytest.mark.parametrize("batch_size", [1, 5, 32])
@pytest.mark.parametrize("intercept", [False, True])
def test_default_mini_batches_converge_on_nearly_collinear_columns(rng, shape, batch_size, intercept):
    X, y = sparse_problem(rng, *shape, correlation=0.999)
    options = {"intercept": intercept, "l2": 1e-3}
    fit = fastls.solve(X, y, method=GD(batch_size=batch_size), tol=1e-6, **options)
    assert optimality(fit.coef, X, y, **options) <= 1.01e-6
    assert np.diff(fit.history).max() < 1e-9 * fit.history[0]


@pytest.mark.parametrize("method", [GD(batch_size=1), GD(1e-5, 0.5, batch_size=7), GD(batch_size=300)])
def test_mini_batches_do_not_depend_on_the_threads(rng, method):
    X, y = sparse_problem(rng, 5000, 30)
    fit = fastls.solve(X, y, intercept=True, method=method, tol=0, max_iter=2)
    with fastls.threads(1):
        alone = fastls.solve(X, y, intercept=True, method=method, tol=0, max_iter=2)
    assert_array_equal(fit.coef, alone.coef)


def test_each_mini_batch_takes_a_step_of_the_given_size():
    # With equal rows, an epoch of 3 batches is 3 full steps, whatever the shuffle.
    X, y = np.tile([1.0, 2.0], (10, 1)), np.full(10, 3.0)
    fit = fastls.solve(X, y, l2=4, method=GD(0.01, batch_size=4), tol=0, max_iter=2)
    assert_allclose(fit.coef, by_hand(X, y, 0.01, 0, 6, np.ones(10), 4, False)[0])


def test_the_seed_fixes_the_shuffle(rng):
    X, y = sparse_problem(rng, 100, 4)
    a, b, c = (
        fastls.solve(X, y, method=GD(batch_size=8, seed=seed), tol=0, max_iter=3).coef for seed in (1, 1, 2)
    )
    assert_array_equal(a, b)
    assert (a != c).all()


@pytest.mark.parametrize("method", [GD(), GD(1e-4)])
def test_a_start_at_the_optimum_takes_no_step(rng, method):
    X, y = sparse_problem(rng, 100, 4)
    exact = fastls.solve(X, y, intercept=True)
    fit = fastls.solve(X, y, intercept=True, method=method, init=exact.coef)
    assert fit.n_iter == 0 and fit.intercept == pytest.approx(exact.intercept)


def test_stopping_short_warns(rng):
    with pytest.warns(fastls.ConvergenceWarning, match="gd method stopped after 3"):
        assert not fastls.solve(*sparse_problem(rng, 100, 4), method="gd", max_iter=3).converged


@pytest.mark.parametrize(
    "settings",
    [{"step": 0}, {"step": "big"}, {"step": np.nan}, {"momentum": 1}, {"batch_size": 0}, {"seed": -1}],
)
def test_bad_settings_raise_at_once(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        GD(**settings)


@pytest.mark.parametrize("with_ones", [False, True])
@pytest.mark.parametrize("method", ["gd", GD(batch_size=20)])
def test_large_means_do_not_slow_the_default_without_an_intercept(rng, with_ones, method):
    X, y = sparse_problem(rng, 200, 8)
    X += 1e3
    X[:, 0] = 1 if with_ones else X[:, 0]
    fit = fastls.solve(X, y, method=method, tol=0, max_iter=300)
    assert fit.rss == pytest.approx(fastls.solve(X, y).rss, rel=1e-3)


@pytest.mark.parametrize("intercept", [False, True])
def test_the_default_converges_on_nearly_collinear_columns(rng, intercept):
    X, y = sparse_problem(rng, 200, 40, correlation=0.99999)
    fit = fastls.solve(X, y, method="gd", intercept=intercept)
    assert optimality(fit.coef, X, y, intercept=intercept) < 2e-10
    assert np.diff(fit.history).max() < 1e-9 * fit.history[0]


@pytest.mark.parametrize("shape", [(60, 8), (10, 30), (20, 90)])
def test_steps_past_the_optimum_stay_there_on_a_singular_design(rng, shape):
    X, y = sparse_problem(rng, *shape)
    X[:, 1] = X[:, 0] + X[:, 2]
    settled = fastls.solve(X, y, method="gd", intercept=True)
    later = fastls.solve(X, y, method="gd", intercept=True, tol=0, max_iter=3000)
    assert_allclose(later.coef, settled.coef, atol=1e-6)


def test_a_start_whose_loss_overflows_is_named(rng):
    with pytest.raises(ValueError, match="init"):
        fastls.solve(*sparse_problem(rng, 40, 4), method="gd", init=np.full(4, 1e200))


@pytest.mark.parametrize("seed", range(6))
def test_momentum_does_not_let_the_step_of_mini_batches_die_out(rng, seed):
    X, y = sparse_problem(rng, 30, 3)
    assert fastls.solve(X, y, intercept=True, method=GD(batch_size=7, momentum=0.9, seed=seed)).converged


@pytest.mark.parametrize("momentum", [0.95, 0.999])
@pytest.mark.parametrize("batch_size", [8, 100])
def test_high_momentum_does_not_throw_mini_batches_far_past_the_optimum(rng, momentum, batch_size):
    X, y = sparse_problem(rng, 1000, 5, raw=False)
    fit = fastls.solve(X, y, intercept=True, method=GD(batch_size=batch_size, momentum=momentum))
    assert fit.converged and fit.history.max() < 2 * fit.history[0]
