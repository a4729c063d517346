"""Each member of a stack, each group and each target equals a fit on its own."""

import warnings

import numpy as np
import pytest

import designs
import fastls
from members import assert_as_good_as_alone, member_of, stack


def random_options(rng, rows):
    options = {"intercept": bool(rng.integers(2))}
    if rng.random() < 0.3:
        options["l2"] = 10 ** rng.uniform(-3, 2)
    if rng.random() < 0.4:
        options["missing"] = "drop"
    weights = rng.uniform(0.1, 3, rows) * (rng.random(rows) > 0.1) if rng.random() < 0.4 else None
    return options, weights


def spoil(rng, X, y, options):
    """Give some designs a constant, repeated or nearly repeated column, and some rows a hole."""
    kind = rng.integers(8)
    if kind < 4 and X.shape[-1] > 1:
        X[..., -1] = (0, 3, X[..., 0], X[..., 0] + X[..., -1] * 10 ** rng.uniform(-8, -1))[kind]
    if "missing" in options:
        X[rng.random(X.shape) < 0.02] = np.nan
        y[rng.random(y.shape) < 0.1] = np.nan


def quietly(call, *arguments, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Of . fits|Of .. fits")
        return call(*arguments, **options)


@pytest.mark.parametrize("case", range(120))
def test_each_member_of_a_stack_equals_a_separate_fit(rng, case):
    count, n, p, k = (
        rng.integers(1, 12),
        rng.choice([1, 3, 8, 30, 65, 700]),
        rng.choice([1, 2, 3, 5, 9, 17]),
        rng.integers(1, 4),
    )
    X, y = stack(rng, count, n, p, targets=(k,))
    options, weights = random_options(rng, (count, n))
    spoil(rng, X, y, options)
    fit = quietly(fastls.solve, X, y, weights=weights, **options)
    for i, t in np.ndindex(count, k):
        assert_as_good_as_alone(
            member_of(fit, i, t), X[i], y[i, :, t], None if weights is None else weights[i], **options
        )


@pytest.mark.parametrize("case", range(60))
def test_each_group_equals_a_separate_fit(rng, case):
    sizes, p, k = (
        rng.choice([1, 2, 7, 20, 21, 50, 3000], rng.integers(1, 14)),
        rng.integers(1, 11),
        rng.integers(1, 3),
    )
    by = np.repeat(rng.permutation(100)[: len(sizes)], sizes)
    by = rng.permutation(by) if case % 2 else by
    X, y = stack(rng, len(by), p, targets=(k,))
    options, weights = random_options(rng, len(by))
    spoil(rng, X, y, options)
    X = (X, np.asfortranarray(X), designs.spaced(X))[case % 3]
    fit = quietly(fastls.solve, X, y, by=by, weights=weights, **options)
    assert fit.groups.tolist() == sorted(set(by))
    for g, t in np.ndindex(len(sizes), k):
        rows = by == fit.groups[g]
        assert_as_good_as_alone(
            member_of(fit, g, t), X[rows], y[rows, t], None if weights is None else weights[rows], **options
        )


@pytest.mark.parametrize("shape", [(40, 3), (3000, 40), (5, 9)])
def test_each_target_loses_only_its_own_rows(rng, shape):
    X, y = stack(rng, *shape, targets=(11,))
    y[:, 3:][rng.random((len(y), 8)) < 0.1] = np.nan
    y[np.isnan(y[:, 4]), 1] = y[:, 9] = X[2, 1] = np.nan
    with pytest.warns(RuntimeWarning, match="Of 11 fits, 1 have no rows"):
        fit = fastls.solve(X, y, intercept=True, missing="drop")
    for t in range(11):
        assert_as_good_as_alone(member_of(fit, (), t), X, y[:, t], intercept=True)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "cholesky"},
        {"method": "qr"},
        {"method": "svd", "rcond": 0.1},
        {"l2": 2.0, "standardize": True},
        {"l2": 2.0, "penalty_factor": [0, 1, 5]},
        {"l1": 5.0},
        {"l1": 5.0, "l2": 1.0, "method": "admm"},
        {"bounds": (0, 0.9)},
        {"method": "gd"},
        {"method": fastls.GD(batch_size=8), "tol": 0, "max_iter": 5},
    ],
    ids=str,
)
def test_every_option_works_in_stacks_and_groups(rng, options):
    X, y = stack(rng, 5, 40, 3)
    stacked = fastls.solve(X, y, intercept=True, **options)
    grouped = fastls.solve(X.reshape(-1, 3), y.ravel(), by=np.arange(200) // 40, intercept=True, **options)
    for i in range(5):
        alone = fastls.solve(X[i], y[i], intercept=True, **options)
        for fit in stacked, grouped:
            np.testing.assert_allclose(fit.coef[i], alone.coef, rtol=1e-10)
            np.testing.assert_allclose(
                [fit.rss[i], fit.intercept[i]], [alone.rss, alone.intercept], rtol=1e-9
            )
            assert (fit.n_iter[i], fit.status[i], fit.history) == (alone.n_iter, alone.status, None)
            assert (fit.rank is None, fit.optimality is None) == (
                alone.rank is None,
                alone.optimality is None,
            )


def test_each_member_and_target_starts_from_its_own_init(rng):
    X, y = stack(rng, 3, 30, 2, targets=(3,))
    y[:, 4, 1] = np.nan
    init, options = (
        rng.standard_normal((3, 2, 3)),
        {"method": "gd", "tol": 0, "max_iter": 2, "missing": "drop"},
    )
    fit = fastls.solve(X, y, init=init, **options)
    for i, t in np.ndindex(3, 3):
        np.testing.assert_allclose(
            fit.coef[i, :, t], fastls.solve(X[i], y[i, :, t], init=init[i, :, t], **options).coef
        )


def test_members_that_stop_short_or_diverge_give_one_warning(rng):
    X, y = rng.standard_normal((3, 30, 2)), rng.standard_normal((3, 30))
    X[1] *= 1000
    with pytest.warns(fastls.ConvergenceWarning, match="1 diverged.*2 stopped") as caught:
        fit = fastls.solve(X, y, method=fastls.GD(step=0.01), max_iter=50)
    assert len(caught) == 1
    assert not fit.converged.any()
    assert np.isnan(fit.coef).all(1).tolist() == [False, True, False]


def test_results_are_read_only_and_the_same_on_any_number_of_threads(rng):
    X, y = stack(rng, 150_000, 4)
    by = np.where(rng.random(150_000) < 0.5, -1, rng.integers(2000, size=150_000))
    fit = fastls.solve(X, y, by=by)
    with fastls.threads(1):
        assert np.array_equal(fit.coef, fastls.solve(X, y, by=by).coef)
    assert not any(value.flags.writeable for value in vars(fit).values() if isinstance(value, np.ndarray))


@pytest.mark.parametrize("cov", ["classical", "HC1"])
@pytest.mark.parametrize("intercept", [False, True])
def test_standard_errors_equal_those_of_separate_fits(rng, cov, intercept):
    X, y = stack(rng, 11, 30, 3, targets=(2,))
    X[1, :, 0], X[2, :, 0] = 0, X[2, :, 1] * (1 + 1e-3 * rng.random(30))
    y[rng.random(y.shape) < 0.1] = np.nan
    options = {"intercept": intercept, "cov": cov, "missing": "drop"}
    found = fastls.solve(X, y, **options).inference
    for i, t in np.ndindex(11, 2):
        alone = fastls.solve(X[i], y[i, :, t], **options).inference
        np.testing.assert_allclose(found.stderr[i, :, t], alone.stderr, rtol=1e-10)
        assert found.df_resid[i, t] == alone.df_resid


@pytest.mark.parametrize("options", [{}, {"intercept": True, "l2": 2}, {"cov": "HC1"}, {"method": "svd"}])
def test_members_that_differ_only_in_y_equal_those_with_their_own_x(rng, options):
    X, y = rng.standard_normal((2, 1, 70, 6)), rng.standard_normal((2, 600, 70))[:, ::-1]
    weights = rng.uniform(1, 2, 70)
    shared = fastls.solve(X, y, weights=weights, **options)
    apart = fastls.solve(np.repeat(X, 600, 1), y, weights=weights, **options)
    for name in "coef", "intercept", "rss", "r2", "nobs":
        np.testing.assert_allclose(getattr(shared, name), getattr(apart, name), atol=1e-11)
    if "cov" in options:
        np.testing.assert_allclose(shared.inference.cov, apart.inference.cov, atol=1e-11)
    y[1, 555, 3] = np.nan
    with pytest.raises(ValueError, match=r"y\[1, 555\] has NaN at row 3"):
        fastls.solve(X, y, **options)
