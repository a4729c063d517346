"""`factor(X).solve(y)` answers as `solve(X, y)` does."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastls
import hard_problems
import reference_data
from designs import LAYOUTS, conditioned, correlated, response
from hard_problems import DESIGNS, WEIGHTS, assert_same_fit
from oracles import correct_digits, exact_fit, relative_error


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("design", DESIGNS)
def test_hard_problems_get_the_answer_of_solve(rng, design, weights):
    X, y, weights = hard_problems.problem(rng, design, weights)
    for intercept in False, True:
        for l2 in 0.0, 0.5:
            options = {"intercept": intercept, "weights": weights, "l2": l2}
            found, expected = fastls.factor(X, **options).solve(y), fastls.solve(X, y, **options)
            assert_same_fit(found, expected, X, 1e-12)


@pytest.mark.parametrize("condition", [1, 1e3, 1e5, 1e7, 1e9, 1e11])
@pytest.mark.parametrize("noise", [0, 1e-9, 1])
def test_every_digit_that_solve_finds_is_found(rng, condition, noise):
    X = conditioned(rng, 200, 8, condition)
    y = X @ rng.standard_normal(8) + noise * rng.standard_normal(200)
    exact, fit = exact_fit(X, y), fastls.factor(X).solve(y)
    assert relative_error(fit.coef, exact.coef) < 1e-15 + 4 * (2e-16 * condition) ** 2
    assert fit.cond == pytest.approx(fastls.solve(X, y).cond)
    assert fit.rss == pytest.approx(exact.rss, rel=1e-9, abs=1e-36 * condition)


@pytest.mark.parametrize("columns", [40, 67, 129])
@pytest.mark.parametrize("intercept", [False, True])
def test_long_rows_give_the_digits_of_packed_ones(rng, columns, intercept):
    """A float64 X in C order is refined where it lies, and one in Fortran order in tiles."""
    X = conditioned(rng, 1003, columns, 1e5) + intercept
    y, weights = response(rng, X), 10 ** rng.uniform(-2, 2, 1003) * (rng.random(1003) < 0.9)
    for options in {}, {"weights": weights}, {"weights": weights, "l2": 1e-6}:
        found = fastls.factor(X, intercept=intercept, **options).solve(y)
        expected = fastls.solve(np.asfortranarray(X), y, intercept=intercept, **options)
        assert relative_error(found.coef, expected.coef) < 1e-15
        assert found.rss == pytest.approx(expected.rss, rel=1e-14)


@pytest.mark.parametrize("columns", [1, 7, 33])
@pytest.mark.parametrize("condition", [1, 300])
@pytest.mark.parametrize("options", [{}, {"intercept": True}, {"intercept": True, "l2": 0.01}])
def test_one_pass_gives_the_digits_of_two(rng, columns, condition, options):
    X = conditioned(rng, 2503, columns, condition)
    X = (X + X.std() / 3) * 10 ** rng.uniform(-3, 3, columns)
    design, signal = fastls.factor(X, **options), X @ (rng.standard_normal(columns) / X.std(0))
    # Threads that share it meet the solve that makes the Gram.
    y = signal + rng.standard_normal(2503)
    with ThreadPoolExecutor(4) as pool:
        first, *later = pool.map(lambda _: design.solve(y).coef * X.std(0), range(24))
    assert max(relative_error(coef, first) for coef in later) < 1e-15
    for noise, offset, scale in (1, 0, 1), (0.01, 0, 1e200), (1e-7, 0, 1), (1, 50, 1e-200), (1, 1e9, 1):
        y = (signal + noise * rng.standard_normal(2503) + offset) * scale
        found, expected = design.solve(y), fastls.solve(X, y, **options)
        assert relative_error(found.coef * X.std(0) / scale, expected.coef * X.std(0) / scale) < 1e-15
        assert found.intercept == pytest.approx(expected.intercept, rel=1e-14, abs=0)
        assert found.rss == pytest.approx(expected.rss, rel=1e-14, abs=0)
        assert found.r2 == pytest.approx(expected.r2, rel=1e-13)


def test_a_column_that_the_penalty_drowns_keeps_its_coefficient(rng):
    X, y = rng.standard_normal((2000, 3)) * [1, 1, 1e-12], rng.standard_normal(2000)
    found, expected = fastls.factor(X, l2=1.0).solve(y), fastls.solve(X, y, l2=1.0)
    np.testing.assert_allclose(found.coef, expected.coef, rtol=1e-12)


@pytest.mark.parametrize("name", reference_data.NIST_CEILINGS)
def test_nist_sets_reach_their_ceilings(name):
    data = reference_data.nist(name)
    digits = correct_digits(fastls.factor(data.X).solve(data.y).coef, data.coef)
    assert digits > reference_data.NIST_CEILINGS[name] - 0.2


@pytest.mark.parametrize("shape", [(3001, 37), (30, 90)])
@pytest.mark.parametrize("targets", [0, 1, 3, 20])
def test_any_number_of_targets_is_fitted(rng, shape, targets):
    X = correlated(rng, *shape)
    y = rng.standard_normal((len(X), targets))
    assert_same_fit(fastls.factor(X, intercept=True).solve(y), fastls.solve(X, y, intercept=True), X, 1e-12)


@pytest.mark.parametrize("shape", [(50, 4), (4, 9)])
@pytest.mark.parametrize("intercept", [False, True])
def test_each_y_has_its_own_units(rng, shape, intercept):
    X = correlated(rng, *shape)
    y, design = response(rng, X), fastls.factor(X, intercept=intercept)
    for other in y * 1e200, y * 1e-200, y + 1e6, 0 * y, 0 * y + 3, y.astype(np.float32), y > 0:
        assert_same_fit(design.solve(other), fastls.solve(X, other, intercept=intercept), X, 1e-13)


def test_a_constant_column_beside_an_intercept_gets_exactly_zero(rng):
    X, y, _ = hard_problems.problem(rng, "constant and zero", "unweighted")
    assert fastls.factor(X, intercept=True).solve(y).coef[3:].tolist() == [0, 0]


def test_no_columns_leave_the_mean():
    assert fastls.factor(np.empty((3, 0)), intercept=True).solve([1, 2, 6]).intercept == 3
    assert fastls.factor(np.empty((3, 0))).solve([1, 2, 6]).rss == 41


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_does_not_matter(rng, layout):
    X = correlated(rng, 70, 5)
    y = response(rng, X)
    found = fastls.factor(LAYOUTS[layout](X)).solve(LAYOUTS[layout](y))
    assert relative_error(found.coef, fastls.solve(X, y).coef) < 1e-14


@pytest.mark.parametrize("hold", [np.asarray, lambda X: pd.DataFrame(X, copy=False)])
def test_later_changes_to_the_data_do_not_reach_it(rng, hold):
    X, weights = correlated(rng, 40, 3), rng.uniform(1, 2, 40)
    y, design = response(rng, X), fastls.factor(hold(X), weights=weights)
    before = design.solve(y).coef
    X[:], weights[:] = np.nan, -1
    assert np.array_equal(design.solve(y).coef, before)


def test_frames_give_names_and_must_share_an_index(rng):
    X = pd.DataFrame({"a": rng.normal(size=9), "b": np.arange(9)})
    y, design = 2 * X.a - X.b, fastls.factor(X)
    assert design.solve(y).names == ("a", "b")
    np.testing.assert_allclose(design.solve(y).coef, [2, -1])
    with pytest.raises(ValueError, match="different pandas indexes"):
        design.solve(y[::-1])


@pytest.mark.parametrize("shape", [(5000, 12), (40, 300)])
def test_threads_can_share_one(rng, shape):
    X = correlated(rng, *shape)
    design, ys = fastls.factor(X, intercept=True), rng.standard_normal((16, len(X)))
    with fastls.threads(1):
        expected = [design.solve(y).coef for y in ys]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal([fit.coef for fit in pool.map(design.solve, ys)], expected)


@pytest.mark.parametrize("shape", [(9, 3), (3, 9)])
def test_bad_values_are_named_when_they_are_given(rng, shape):
    X = correlated(rng, *shape)
    design, y = fastls.factor(X), np.ones(len(X))
    y[2], X[1, 2] = np.inf, np.nan
    with pytest.raises(ValueError, match="X has NaN at row 1, column 2"):
        fastls.factor(X)
    with pytest.raises(ValueError, match="y has infinity at row 2"):
        design.solve(y)
    with pytest.raises(ValueError, match="same number of rows"):
        design.solve(y[1:])


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.empty((0, 2)), {}, "no rows to fit"),
        (np.eye(2), {"weights": [0, 0]}, "no rows to fit"),
        (np.eye(2), {"weights": [1, -1]}, "negative value -1 at row 1"),
        (np.eye(2), {"weights": [1]}, "one weight per row"),
        (np.eye(2), {"l2": -1}, "l2 must be"),
        (np.ones((2, 2, 2)), {}, "1 or 2 dimensions"),
    ],
)
def test_bad_arguments_raise(X, options, message):
    with pytest.raises(ValueError, match=message):
        fastls.factor(X, **options)


def test_a_pickle_solves_as_the_original_does(rng):
    X = correlated(rng, 30, 3)
    y, design = response(rng, X), fastls.factor(X, intercept=True, weights=rng.uniform(1, 2, 30), l2=2)
    assert np.array_equal(pickle.loads(pickle.dumps(design)).solve(y).coef, design.solve(y).coef)


def test_a_stored_one_opens():
    design = pickle.loads((Path(__file__).parent / "stored" / "factor-0.1.0.pickle").read_bytes())
    X, y = [[0, 1], [1, 0], [2, 2], [3, 1]], [0, 3, 3, 7]
    expected = fastls.solve(X, y, intercept=True, weights=[1, 2, 3, 4], l2=0.5)
    assert_same_fit(design.solve(y), expected, X, 1e-14)


def test_a_timestamp_does_not_swell_the_condition_of_a_wide_design(rng):
    X, y = rng.standard_normal((40, 300)), rng.standard_normal(40)
    X[:, 7] = 1.7e9 + rng.uniform(0, 3e7, 40)
    assert fastls.factor(X).solve(y).cond == pytest.approx(fastls.solve(X, y).cond)
