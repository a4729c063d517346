"""An accumulator fits its rows as `solve` would, however they were cut, ordered and merged."""

from functools import partial

import numpy as np
import pytest

import fastls
import hard_problems
import reference_data
from designs import conditioned, correlated, dummies, response, stiff_weights, timestamps
from hard_problems import DESIGNS, WEIGHTS, assert_same_fit
from oracles import BACKWARD_STABLE, correct_digits, exact_fit, fit_backward_error, relative_error


def streamed(X, y, weights=None, *, intercept=False, chunk=17):
    stream = fastls.Accumulator(intercept)
    for first in range(0, len(X), chunk):
        rows = slice(first, first + chunk)
        stream.update(X[rows], y[rows], None if weights is None else weights[rows])
    return stream


def merged_at_random(rng, X, y, weights, intercept):
    """Chunks of any size, some of them empty, in a random tree."""
    cuts = np.split(np.arange(len(X)), np.sort(rng.integers(len(X), size=12)))
    parts = [
        fastls.Accumulator(intercept).update(X[rows], y[rows], None if weights is None else weights[rows])
        for rows in cuts
    ]
    while len(parts) > 1:
        taken = parts.pop(rng.integers(len(parts)))
        parts[rng.integers(len(parts))].merge(taken)
    return parts[0]


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("design", DESIGNS)
def test_hard_problems_get_the_answer_of_solve(rng, design, weights):
    X, y, w = hard_problems.problem(rng, design, weights)
    # Which column of a float32 relation is set aside shows at float32's precision.
    # On a wide X with timestamps, `solve` is itself good to 1e-9.
    tolerance = {"float32 sum": 1e-5, "wide with seconds": 1e-8}.get(design, 1e-11)
    # Stiff weights leave some columns so little deviation that such a ridge no longer settles the answer.
    ridges = [{"l2": 0.5}] if weights == "stiff" else [{"l2": 0.5}, {"l2": 0.5, "standardize": True}]
    for intercept in False, True:
        fit = partial(fastls.solve, X, y, intercept=intercept, weights=w)
        for stream in (
            streamed(X, y, w, intercept=intercept, chunk=1),
            merged_at_random(rng, X, y, w, intercept),
        ):
            assert_same_fit(stream.solve(), fit(), X, tolerance)
            for options in ridges:
                # A slight ridge on dependent columns is itself ill-conditioned.
                assert_same_fit(stream.solve(**options), fit(**options), X, 1e-7)


@pytest.mark.parametrize("condition", [1, 1e6, 1e12])
@pytest.mark.parametrize("chunk", [1, 9, 128, 1000])
@pytest.mark.parametrize("intercept", [False, True])
def test_one_pass_is_backward_stable(rng, condition, chunk, intercept):
    X = conditioned(rng, 700, 9, condition)
    y = response(rng, X, 2)
    fit = streamed(X, y, intercept=intercept, chunk=chunk).solve()
    assert fit.rank.tolist() == [9, 9]
    assert fit_backward_error(fit, X, y, intercept=intercept) < BACKWARD_STABLE


@pytest.mark.parametrize(
    ("name", "digits"), [("Longley", 10), ("Filip", 6.5), ("Pontius", 11), ("Wampler1", 8.5)]
)
def test_nist_sets_get_the_digits_of_a_qr(name, digits):
    data = reference_data.nist(name)
    fit = streamed(data.X, data.y, chunk=5).solve()
    assert correct_digits(fit.coef, data.coef) > digits
    assert fit.r2 == pytest.approx(data.r2, abs=1e-8)


def test_many_columns_and_targets_give_the_same_bits_on_any_threads(rng):
    X = correlated(rng, 3000, 131)
    y = response(rng, X, 7)
    fit = streamed(X, y, intercept=True, chunk=1100).solve()
    assert_same_fit(fit, fastls.solve(X, y, intercept=True), X, 1e-12)
    with fastls.threads(1):
        assert np.array_equal(streamed(X, y, intercept=True, chunk=1100).solve().coef, fit.coef)


def test_timestamps_that_drift_far_from_the_first_chunk_lose_no_digits(rng):
    X = np.column_stack([np.sort(timestamps(rng, 400, 10**9)), rng.normal(size=400)])
    y, weights = response(rng, X), np.ones(400)
    X[0, 0], weights[0] = 0, 1e-30
    exact = exact_fit(X, y, intercept=True, weights=weights)
    fit = streamed(X, y, weights, intercept=True, chunk=1).solve()
    np.testing.assert_allclose([*fit.coef, fit.rss], [*exact.coef, exact.rss], rtol=1e-12)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_chunks_may_differ_in_size_by_any_factor(rng, intercept, order):
    X = correlated(rng, 60, 3)
    y = response(rng, X)
    X[:20, 0] *= 1e200
    X[20:40, 1] = 0
    X[:, 1] *= 1e-200
    X[:20, 2] *= 1e-200
    fit = streamed(X[::order], y[::order], intercept=intercept, chunk=20).solve()
    np.testing.assert_allclose(fit.coef, exact_fit(X, y, intercept=intercept).coef, rtol=1e-11)


@pytest.mark.parametrize("ratio", [1e3, 1e8, 1e16, 1e40, 1e200])
@pytest.mark.parametrize("intercept", [False, True])
def test_heavy_rows_do_not_swamp_the_light_ones(rng, ratio, intercept):
    X = correlated(rng, 80, 6)
    y, weights = response(rng, X), stiff_weights(rng, 80, 3, ratio)
    fit = merged_at_random(rng, X, y, weights, intercept).solve()
    assert relative_error(fit.coef, exact_fit(X, y, intercept=intercept, weights=weights).coef) < 1e-11


@pytest.mark.parametrize("intercept", [False, True])
def test_a_column_that_only_light_rows_have_gets_its_digits(rng, intercept):
    X = np.column_stack([correlated(rng, 700, 2), np.arange(700) > 500])
    y, weights = response(rng, X), 0.9 ** np.arange(700)
    fit = streamed(X, y, weights, intercept=intercept, chunk=90).solve()
    assert relative_error(fit.coef, exact_fit(X, y, intercept=intercept, weights=weights).coef) < 1e-11


def test_weights_at_both_ends_of_the_range_give_the_heavy_rows_fit(rng):
    X = correlated(rng, 40, 3)
    y, weights = response(rng, X), np.repeat([5e-324, 1.7e308], 20)
    fit = streamed(X, y, weights, intercept=True).solve()
    assert relative_error(fit.coef, fastls.solve(X[20:], y[20:], intercept=True).coef) < 1e-12


def test_rank_survives_a_long_chain_of_merges(rng):
    X = np.column_stack([dummies(rng, 12, 3), rng.normal(size=12)])
    y = response(rng, X)
    part, stream = streamed(X, y, intercept=True), fastls.Accumulator(intercept=True)
    for _ in range(70_000):
        stream.merge(part)
    fit, expected = stream.solve(), fastls.solve(X, y, intercept=True)
    assert (fit.rank, fit.nobs) == (3, 840_000)
    assert relative_error(fit.coef, expected.coef) < 1e-14


def test_one_float32_chunk_sets_the_precision_of_all(rng):
    X, y, _ = hard_problems.problem(rng, "float32 sum", "unweighted")
    assert streamed(X.astype(float), y).solve().rank == 4
    assert streamed(X.astype(float), y).update(X[:9], y[:9]).solve().rank == 3


def test_a_constant_column_gets_exactly_zero_or_centres_r2(rng):
    X, y, weights = hard_problems.problem(rng, "constant and zero", "some zero")
    X[weights == 0, 3] = 7
    centred = streamed(X, y, weights, intercept=True).solve()
    assert centred.coef[3:].tolist() == [0, 0]
    assert streamed(X, y, weights).solve().r2 == pytest.approx(centred.r2, rel=1e-12)


def test_a_column_that_is_constant_only_within_chunks_is_a_predictor(rng):
    X = np.column_stack([np.repeat([1.0, 2, 5], 10), rng.normal(size=30)])
    y = response(rng, X)
    for intercept in False, True:
        fit = streamed(X, y, intercept=intercept, chunk=10).solve()
        assert_same_fit(fit, fastls.solve(X, y, intercept=intercept), X, 1e-13)


def test_a_slight_ridge_on_an_exact_fit_has_the_right_rss(rng):
    X = correlated(rng, 50, 4)
    y = X @ [1, 2, 3, 4]
    assert streamed(X, y).solve(l2=1e-5).rss == pytest.approx(exact_fit(X, y, l2=1e-5).rss, rel=1e-5)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("x_shape", "y_shape"), [((5,), (5,)), ((5, 0), (5,)), ((5, 2), (5, 0)), ((1, 3), (1, 1))]
)
def test_shapes_follow_the_rule_of_solve(rng, x_shape, y_shape, intercept):
    X, y = rng.normal(size=x_shape), rng.normal(size=y_shape)
    found, expected = (
        streamed(X, y, intercept=intercept, chunk=2).solve(),
        fastls.solve(X, y, intercept=intercept),
    )
    for name in "coef", "intercept", "rss", "r2", "rank", "nobs":
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-13, strict=True)


@pytest.mark.parametrize(
    "options",
    [
        {"l1": 20.0},
        {"l1": 20.0, "l2": 5.0, "standardize": True},
        {"l1": 20.0, "penalty_factor": [0, 1, 2, 1, 1, 1, 9]},
        {"l2": 20.0, "penalty_factor": [0, 1, 2, 1, 1, 1, 9]},
        {"bounds": (0, np.inf)},
        {"bounds": (-0.1, 0.2), "l1": 1.0, "tol": 1e-12},
    ],
    ids=str,
)
@pytest.mark.parametrize("intercept", [False, True])
def test_penalties_and_bounds_mean_what_they_do_in_solve(rng, options, intercept):
    X, _, weights = hard_problems.problem(rng, "ordinary", "some zero")
    y, weights = response(rng, X, 2), weights / 100
    found = streamed(X, y, weights, intercept=intercept).solve(**options)
    expected = fastls.solve(X, y, intercept=intercept, weights=weights, **options)
    assert_same_fit(found, expected, X, 1e-8)
    assert np.array_equal(found.coef == 0, expected.coef == 0)
    np.testing.assert_allclose(found.rss, expected.rss, rtol=1e-8)


@pytest.mark.parametrize("design", ["seconds", "huge and tiny", "constant and zero"])
def test_the_lasso_copes_with_hard_columns(rng, design):
    X, y, _ = hard_problems.problem(rng, design, "unweighted")
    for intercept in False, True:
        options = {"l1": 5.0, "standardize": True}
        found = streamed(X, y, intercept=intercept).solve(**options)
        assert_same_fit(found, fastls.solve(X, y, intercept=intercept, **options), X, 1e-7)


def test_stopping_short_warns_at_the_callers_line(rng):
    X = conditioned(rng, 100, 30, 1e3)
    with pytest.warns(fastls.ConvergenceWarning) as caught:
        fit = streamed(X, response(rng, X)).solve(l1=1e-4, max_iter=1)
    assert (fit.converged, caught[0].filename) == (False, __file__)


@pytest.mark.parametrize("design", ["ordinary", "seconds", "huge and tiny", "sorted dummies"])
@pytest.mark.parametrize("weights", ["unweighted", "some zero", "all tiny"])
@pytest.mark.parametrize("intercept", [False, True])
def test_classical_errors_are_those_of_solve(rng, design, weights, intercept):
    X, y, weights = hard_problems.problem(rng, design, weights)
    found = streamed(X, y, weights, intercept=intercept).solve(cov="classical").inference
    expected = fastls.solve(X, y, intercept=intercept, weights=weights, cov="classical").inference
    assert found.df_resid == expected.df_resid
    np.testing.assert_allclose(found.stderr, expected.stderr, rtol=1e-9)


def test_other_covariances_and_penalised_ones_are_refused():
    stream = fastls.Accumulator().update([1, 2, 3], [1, 2, 4])
    with pytest.raises(ValueError, match='cov must be "classical"'):
        stream.solve(cov="HC1")
    with pytest.raises(ValueError, match="cov"):
        stream.solve(cov="classical", l2=1)


@pytest.mark.parametrize("seed", range(6))
def test_rounding_does_not_tie_a_repeated_timestamp_to_a_constant_column(seed):
    rng = np.random.default_rng(seed)
    start, end = 1.7e9 + rng.integers(-9, 9, (2, 60))
    X, y = np.column_stack([start, 3 * start, np.full(60, 1 / 16), end]), 1e6 + rng.normal(size=60)
    np.testing.assert_allclose(streamed(X, y).solve().coef, exact_fit(X, y).coef, rtol=1e-4)
