"""A hard member of a stack is right, and affects no other."""

import numpy as np
import pytest

import designs
import fastls
from fastls import Status
from members import stack
from oracles import BACKWARD_STABLE, backward_error, exact_fit


@pytest.mark.parametrize("intercept", [False, True])
def test_a_hard_member_is_right_and_affects_only_itself(rng, intercept):
    X, y = stack(rng, 20, 40, 3)
    weights = np.ones((20, 40))
    clean = fastls.solve(X, y, weights=weights, intercept=intercept)
    X[1, :, 2] = 1.8 * X[1, :, 0] + 32 * intercept
    X[3] = 0
    X[5] *= 1e200
    X[7] *= 1e-200
    y[9] *= 1e-200
    X[11, :, 0], X[11, :, 1] = designs.timestamps(rng, 40, 1e9), 1
    X[13] = np.vander(np.arange(1980.0, 2020), 4)[:, :3]
    weights[15], weights[17], weights[19] = 0, designs.stiff_weights(rng, 40, 2, 1e30), 1e-320
    with pytest.warns(RuntimeWarning, match="Of 20 fits, 1 have no rows") as caught:
        fit = fastls.solve(X, y, weights=weights, intercept=intercept)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert np.array_equal(fit.coef[::2], clean.coef[::2])
    assert fit.status[15] == Status.NO_ROWS
    for i in set(range(1, 20, 2)) - {15}:
        alone = fastls.solve(X[i], y[i], weights=weights[i], intercept=intercept)
        np.testing.assert_allclose(fit.coef[i], alone.coef, rtol=1e-9)
        assert (fit.rank[i], fit.r2[i]) == (alone.rank, pytest.approx(alone.r2))


def test_float32_columns_are_trusted_only_to_their_precision(rng):
    X, y = stack(rng, 9, 40, 3)
    X[..., 0] = rng.standard_normal((9, 40))
    X[..., 2] = X[..., 0] + 1e5
    assert (fastls.solve(X.astype("f4"), y, intercept=True).rank == 2).all()


@pytest.mark.parametrize("method", ["cholesky", "qr"])
def test_a_named_method_fails_only_where_it_must(rng, method):
    X, y = stack(rng, 4, 20, 3)
    X[1, :, 0], X[2, :, 0] = 0, X[2, :, 1]
    with pytest.warns(RuntimeWarning, match=f'2 are too close to singular for method="{method}"'):
        fit = fastls.solve(X, y, method=method)
    assert fit.status.tolist() == [Status.OK, Status.SINGULAR, Status.SINGULAR, Status.OK]
    assert np.isnan(fit.coef).all(1).tolist() == [False, True, True, False]
    assert fit.method == method


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kind", ["dummies", "dummies and a tiny column", "units", "low rank", "wide"])
def test_singular_members_get_the_shortest_answer(rng, kind, intercept):
    def design():
        x = rng.integers(-40, 40, 24) / 4
        if kind == "units":
            return np.column_stack([x, rng.standard_normal(24), x * 2.0 ** rng.integers(-40, 40), x + 32])
        if kind.startswith("dummies"):
            return np.column_stack(
                [x * (1e-12 if "tiny" in kind else 1), designs.dummies(rng, 24, 4), np.ones(24)]
            )
        return designs.low_rank(rng, 24, 6, 3) if kind == "low rank" else designs.correlated(rng, 4, 7)

    X = np.array([design() for _ in range(40)], float)
    y = rng.standard_normal(X.shape[:2])
    fit = fastls.solve(X, y, intercept=intercept)
    for i in range(40):
        exact = exact_fit(X[i], y[i], intercept=intercept)
        assert fit.rank[i] == exact.rank
        np.testing.assert_allclose(
            fit.coef[i], exact.coef, rtol=1e-11, atol=1e-12 * np.median(np.abs(exact.coef))
        )
        assert fit.rss[i] == pytest.approx(exact.rss)


@pytest.mark.parametrize("condition", [1e2, 1.5e4, 3e5, 1e7, 1e11])
@pytest.mark.parametrize("noise", [0, 1])
def test_members_are_backward_stable_at_any_condition(rng, condition, noise):
    X = np.array([designs.conditioned(rng, 60, 6, condition) for _ in range(16)])
    y = X @ rng.standard_normal(6) + noise * rng.standard_normal((16, 60))
    fit = fastls.solve(X, y)
    assert (fit.rank == 6).all()
    assert max(map(backward_error, X, y, fit.coef)) <= BACKWARD_STABLE


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("n", "p"), [(2, 3), (7, 20), (13, 90)])
def test_wide_members_get_the_shortest_answer(rng, n, p, intercept):
    X, y = rng.standard_normal((10, n, p)), rng.standard_normal((10, n))
    weights = rng.uniform(0.1, 9, (10, n))
    X[1, 1], X[2, 0], X[3, :, 0], X[4], y[5] = X[1, 0], 0, 1.7e9 + np.arange(n), X[4] * 1e-170, 0
    X[6], X[7, :, 1], weights[8, 0], y[9, -1] = X[6] + 1e6, 1e3 * X[7, :, 1], 0, np.nan
    fit = fastls.solve(X, y, weights=weights, intercept=intercept, missing="drop")
    for i in range(10):
        alone = fastls.solve(X[i], y[i], weights=weights[i], intercept=intercept, missing="drop")
        assert (fit.rank[i], fit.nobs[i]) == (alone.rank, alone.nobs)
        np.testing.assert_allclose(fit.coef[i], alone.coef, rtol=1e-9, atol=1e-12 * np.abs(alone.coef).max())
        np.testing.assert_allclose([fit.intercept[i], fit.r2[i]], [alone.intercept, alone.r2], atol=1e-7)
