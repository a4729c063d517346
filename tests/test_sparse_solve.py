"""Least squares and ridge on a sparse X match the dense answer, by every route."""

import numpy as np
import pytest

import fastls
import reference_data
from designs import stiff_weights, timestamps
from oracles import exact_fit, relative_error
from sparse_designs import assert_same_fit, beside, one_hot, rescaled, scattered, sparse, target


def fahrenheit(rng, X, dtype=np.float64):
    celsius = (20 + 5 * rng.standard_normal(X.shape[0])).astype(dtype)
    return beside(X.astype(dtype), celsius, celsius * dtype(1.8) + 32)


def far_apart(rng, X):
    column = rng.standard_normal(X.shape[0])
    return beside(X, column, column + 1e5)


def balanced(rng, n, *levels):
    return sparse.hstack(
        [sparse.eye_array(count, format="csr")[rng.permutation(n) % count] for count in levels], format="csr"
    )


def repeated_columns(X, count):
    return sparse.hstack([X, 3 * X[:, :count]], format="csr")


SMALL = {
    "scattered": lambda rng: scattered(rng, 300, 40, 3),
    "scaled": lambda rng: rescaled(rng, scattered(rng, 300, 40, 3), 9),
    "one-hot": lambda rng: one_hot(rng, 2000, 60, 30, 2),
    "one-hot, time, tiny": lambda rng: beside(
        one_hot(rng, 2000, 60, 30), timestamps(rng, 2000, 1e9), 1e-12 * rng.standard_normal(2000)
    ),
    "constant": lambda rng: beside(scattered(rng, 2000, 60, 3), np.full(2000, 0.1)),
    "cubic in the year": lambda rng: beside(
        scattered(rng, 2000, 60, 3), *np.vander(rng.uniform(1990, 2020, 2000), 4).T[:3]
    ),
    "wide, time": lambda rng: beside(scattered(rng, 15, 60, 8), timestamps(rng, 15)),
    "one row": lambda rng: scattered(rng, 1, 5, 3),
}
LARGE = {
    "scattered": lambda rng: scattered(rng, 2600, 1000, 8),
    "scaled": lambda rng: rescaled(rng, scattered(rng, 2600, 1000, 6), 6),
    "one-hot": lambda rng: balanced(rng, 2500, 800, 300, 12, 2),
    "one-hot, time, tiny": lambda rng: beside(
        balanced(rng, 2500, 800, 300, 12), timestamps(rng, 2500, 1e9), 1e-12 * rng.standard_normal(2500)
    ),
    "many factors": lambda rng: balanced(rng, 3000, 1300, *[3] * 10),
    "repeated columns": lambda rng: repeated_columns(scattered(rng, 3200, 1300, 6), 50),
    "wide": lambda rng: scattered(rng, 200, 3000, 30),
    "wide, time": lambda rng: beside(scattered(rng, 200, 3000, 30), timestamps(rng, 200)),
    "wide, scaled": lambda rng: rescaled(rng, scattered(rng, 200, 3000, 60), 1),
    "wide, one-hot, time": lambda rng: beside(
        one_hot(rng, 300, 9000, 9000, 9000, 10), timestamps(rng, 300, 1e3)
    ),
    "wide, repeated rows": lambda rng: scattered(rng, 200, 3000, 30)[np.arange(230) % 200],
}


def both(X, y, **options):
    return fastls.solve(X, y, **options), fastls.solve(X.toarray(), y, **options)


@pytest.mark.parametrize("l2", [0, 0.5])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("design", SMALL)
def test_small_designs_are_solved_directly(rng, design, intercept, weighted, l2):
    X = SMALL[design](rng)
    weights = rng.integers(0, 4, X.shape[0]) + np.eye(1, X.shape[0])[0] if weighted else None
    found, expected = both(X, target(rng, X), intercept=intercept, weights=weights, l2=l2)
    assert_same_fit(found, expected, X)
    assert found.rank is None and found.cond is None
    assert found.rss == pytest.approx(expected.rss, abs=1e-12)


@pytest.mark.parametrize("l2", [0, 0.5])
@pytest.mark.parametrize("design", LARGE)
def test_lsmr_matches_the_dense_answer(rng, design, l2):
    X = LARGE[design](rng)
    found, expected = both(X, target(rng, X), intercept=True, weights=rng.uniform(0.5, 2, X.shape[0]), l2=l2)
    assert found.method == "lsmr" and found.optimality <= 1e-10 and found.n_iter > 0
    assert_same_fit(found, expected, X)


@pytest.mark.parametrize("design", ["scattered", "one-hot", "wide, time"])
def test_lsmr_needs_no_intercept(rng, design):
    X = LARGE[design](rng)
    found, expected = both(X, target(rng, X))
    assert found.method == "lsmr"
    assert_same_fit(found, expected, X)


@pytest.mark.parametrize("extend", [fahrenheit, lambda *given: fahrenheit(*given, np.float32), far_apart])
@pytest.mark.parametrize(("n", "p"), [(2000, 50), (3200, 1400)])
def test_columns_that_differ_by_rounding_are_dependent(rng, extend, n, p):
    X = extend(rng, scattered(rng, n, p, 6))
    assert_same_fit(*both(X, target(rng, X), intercept=True), X, 1e-6 if X.dtype == np.float32 else 1e-9)


@pytest.mark.parametrize("design", ["scattered", "one-hot"])
def test_columns_that_agree_to_twelve_digits_are_told_apart(rng, design):
    X = LARGE[design](rng)
    column, other = rng.standard_normal((2, X.shape[0])) / 12
    X = beside(X, column, column + 1e-12 * other)
    # A condition of 2e12 leaves four digits.
    assert_same_fit(*both(X, target(rng, X)), X, 1e-4)


@pytest.mark.parametrize(("kind", "intercept"), [("plain", True), ("exact", False), ("repeated", False)])
def test_a_very_tall_design_gets_the_shortest_answer_and_an_honest_account(rng, kind, intercept):
    X = scattered(rng, 140_000, 2000, 8)
    y = X @ rng.standard_normal(2000) if kind == "exact" else target(rng, X)
    fit = fastls.solve(repeated_columns(X, 1) if kind == "repeated" else X, y, intercept=intercept)
    mean = intercept * X.mean(axis=0)
    gram = (X.T @ X).toarray() - len(y) * np.outer(mean, mean)
    wanted = np.linalg.solve(gram, X.T @ (y - intercept * y.mean()))
    residual = y - X @ wanted - intercept * (y.mean() - mean @ wanted)
    if kind == "repeated":
        wanted = np.r_[0.1 * wanted[0], wanted[1:], 0.3 * wanted[0]]
    else:
        assert fit.method == "lsmr" and 0 < fit.optimality <= 1e-10
    assert relative_error(fit.coef, wanted) < 1e-9
    assert fit.rss == pytest.approx(residual @ residual, rel=1e-11, abs=1e-12)


@pytest.mark.parametrize("l2", [0, 1])
def test_a_wide_design_keeps_the_gap_between_a_start_and_an_end_time(rng, l2):
    X, start = LARGE["wide"](rng), timestamps(rng, 200)
    X = beside(X, start, start + rng.uniform(0, 10, 200))
    found, expected = both(X, target(rng, X), intercept=True, l2=l2)
    assert found.method == "lsmr"
    assert relative_error(found.coef, expected.coef) < 1e-8
    np.testing.assert_allclose(found.coef[-2:], expected.coef[-2:], rtol=1e-6)


def test_the_light_rows_of_a_wide_design_are_fitted_too(rng):
    X = LARGE["wide"](rng)
    y, weights = target(rng, X), np.where(np.arange(200) < 10, 1e-14, 1)
    assert relative_error(fastls.solve(X, y, weights=weights).coef, fastls.solve(X, y).coef) < 1e-9


@pytest.mark.parametrize("faint", [slice(None), slice(3)])
@pytest.mark.parametrize("design", [SMALL["scattered"], LARGE["scattered"], LARGE["wide"]])
def test_columns_that_the_ridge_drowns_keep_their_tiny_coefficients(rng, design, faint):
    X = design(rng)
    y, units = target(rng, X), np.ones(X.shape[1])
    units[faint] = 1e-200
    X = X @ sparse.diags_array(units)
    fit = fastls.solve(X, y, l2=1, intercept=True)
    assert relative_error(1e200 * fit.coef[faint], 1e200 * (X.T @ (y - fit.predict(X)))[faint]) < 1e-8


def test_small_columns_with_small_effects_keep_their_digits(rng):
    X = rescaled(rng, scattered(rng, 8000, 1500, 8), 2)
    coef = rng.standard_normal(1500)
    fit = fastls.solve(X, X @ coef)
    assert fit.method == "lsmr" and relative_error(fit.coef, coef) < 1e-9


@pytest.mark.parametrize("l2", [0, 0.5])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_a_wide_design_may_have_uneven_rows_absent_rows_and_a_constant(rng, layout, l2):
    X = sparse.random_array((200, 3000), density=0.01, random_state=rng)
    X = beside(sparse.diags_array(10 ** rng.uniform(-1, 1, 200)) @ X, np.full(200, 0.1)).asformat(layout)
    found, expected = both(X, target(rng, X, 3), intercept=True, weights=rng.integers(3, size=200), l2=l2)
    assert found.method == "lsmr" and not found.coef[-1].any()
    assert_same_fit(found, expected, X)


def test_a_tiny_ridge_is_nearly_the_shortest_answer(rng):
    X = one_hot(rng, 5000, 3000, 50, 7)
    y = target(rng, X)
    shortest, ridge = (fastls.solve(X, y, intercept=True, l2=l2) for l2 in (0, 1e-11))
    assert ridge.method == "lsmr"
    assert_same_fit(ridge, shortest, X)
    for factor in np.split(shortest.coef, [3000, 3050]):
        assert abs(factor.sum()) < 1e-8


def test_dummies_can_stand_in_for_the_intercept_beside_a_timestamp(rng):
    # Too many columns for a direct method, and a condition of 1e5.
    X = beside(balanced(rng, 30_000, 11_500, 12), timestamps(rng, 30_000))
    y = target(rng, X) + 1e-4 * X[:, -1].toarray()
    bare, full = fastls.solve(X, y), fastls.solve(X, y, intercept=True)
    assert bare.converged and bare.rss == pytest.approx(full.rss, rel=1e-9)
    assert bare.coef[-1] == pytest.approx(full.coef[-1], rel=1e-8)
    assert bare.coef[:11_500].sum() == pytest.approx(bare.coef[11_500:-1].sum(), rel=1e-7)


def test_a_wide_design_may_have_many_large_columns(rng):
    large = rng.standard_normal((40, 300)) * 10 ** rng.uniform(3, 9, (40, 1))
    X = beside(scattered(rng, 300, 6000, 30), *large)
    assert_same_fit(*both(X, target(rng, X), intercept=True), X)


@pytest.mark.parametrize("l2", [0, 1])
def test_proportional_timestamps_share_their_coefficient(rng, l2):
    X, time = scattered(rng, 200, 3000, 30), timestamps(rng, 200, 1e9)
    y = target(rng, X)
    pair, single = (
        fastls.solve(beside(X, *columns), y, l2=l2).coef for columns in ([3 * time, 4 * time], [5 * time])
    )
    np.testing.assert_allclose(pair[:-2], single[:-1], atol=1e-9)
    np.testing.assert_allclose(pair[-2:], single[-1] * np.array([0.6, 0.8]), rtol=1e-8)


@pytest.mark.parametrize("name", ["well1033", "illc1033", "well1850", "illc1850"])
def test_the_harwell_boeing_problems_match_the_dense_answer(name):
    dense, y = reference_data.harwell_boeing(name)
    X = sparse.csc_array(dense)
    assert_same_fit(*both(X, y), X)


def test_bike_share_dummies_get_the_shortest_answer():
    dense, y = reference_data.bikeshare()
    X = sparse.csr_array(dense)
    assert_same_fit(*both(X, y), X, 1e-12)


def test_the_gram_is_refined_to_the_exact_answer(rng):
    X = beside(one_hot(rng, 3000, 20, 9), timestamps(rng, 3000))
    y = target(rng, X)
    fit, exact = fastls.solve(X, y, intercept=True), exact_fit(X.toarray(), y, intercept=True)
    assert fit.method == "cholesky"
    assert relative_error(fit.coef, exact.coef) < 1e-14


@pytest.mark.parametrize("ratio", [1e8, 1e20])
@pytest.mark.parametrize(("n", "p"), [(2000, 60), (1500, 600)])
def test_a_few_heavy_rows_lose_no_coefficient(rng, n, p, ratio):
    X = scattered(rng, n, p, 6)
    assert_same_fit(
        *both(X, target(rng, X), intercept=True, weights=stiff_weights(rng, n, 3, ratio)), X, 1e-8
    )


@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize(("n", "p"), [(3000, 400), (200, 1200)])
def test_rows_below_the_rounding_of_heavy_ones_still_count(rng, n, p, l2):
    X = scattered(rng, n, p, 8)
    assert_same_fit(*both(X, target(rng, X), l2=l2, weights=stiff_weights(rng, n, 20, 1e30)), X, 1e-8)


@pytest.mark.parametrize(("ratio", "repeats"), [(1e25, 0), (1e60, 0), (1e20, 3)])
def test_stiff_weights_do_not_move_a_wide_fit_that_no_direct_method_reaches(rng, ratio, repeats):
    X = scattered(rng, 1200, 30_000, 30).tocsr()
    y, weights = target(rng, X), stiff_weights(rng, 1200, 20, ratio)
    expected = fastls.solve(X, y, intercept=True)
    # Twins on either side of a light row's y leave the answer, but cannot both be met.
    twins = np.argsort(weights)[:repeats]
    rows = np.r_[:1200, twins, twins]
    y = y[rows] + np.r_[np.zeros(1200), np.ones(repeats), -np.ones(repeats)]
    fit = fastls.solve(X[rows], y, weights=weights[rows], intercept=True)
    np.testing.assert_allclose(fit.coef, expected.coef, atol=1e-6 if repeats else 1e-8)


@pytest.mark.parametrize("weight", [1e-10, 1e-17])
def test_a_difference_that_one_light_row_decides_is_reported(rng, weight):
    n, p = 60_000, 11_500
    shared = rng.standard_normal(n)
    X = beside(scattered(rng, n, p, 6), shared, shared + (np.arange(n) == 0))
    y, weights = target(rng, X), np.r_[weight, np.ones(n - 1)]
    with pytest.warns(fastls.ConvergenceWarning):
        fit = fastls.solve(X, y, weights=weights)
    assert not fit.converged


@pytest.mark.parametrize("l2", [0, 1e-12])
def test_light_rows_that_decide_nothing_need_no_direct_method(rng, l2):
    X = scattered(rng, 20_000, 2000, 10)
    y, kept = target(rng, X), rng.random(20_000) < 0.9
    fit = fastls.solve(X, y, weights=np.where(kept, 1, 1e-30), l2=l2)
    assert fit.method == "lsmr"
    np.testing.assert_allclose(fit.coef, fastls.solve(X, y, weights=kept, l2=l2).coef, atol=1e-8)


def test_columns_of_light_rows_have_their_share_in_the_shortest_answer(rng):
    X = abs(scattered(rng, 300, 2200, 8)).sign()
    y, weights = target(rng, X), np.where(rng.random(300) < 0.03, 1e-60, 1)
    assert_same_fit(*both(X, y, weights=weights), X, 1e-8)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("design", [SMALL["one-hot"], LARGE["one-hot"], LARGE["wide, time"]])
def test_extreme_units_only_scale_the_answer(rng, design, unit):
    X = design(rng)
    y = target(rng, X)
    plain, scaled = fastls.solve(X, y, intercept=True), fastls.solve(X * unit, y * unit, intercept=True)
    assert relative_error(scaled.coef, plain.coef) < 1e-9
    assert scaled.intercept / unit == pytest.approx(plain.intercept)


@pytest.mark.parametrize("targets", [2, 11])
@pytest.mark.parametrize("design", [SMALL["one-hot"], LARGE["one-hot"], LARGE["wide, time"]])
def test_each_target_gets_its_own_fit(rng, design, targets):
    X = design(rng)
    y = target(rng, X, targets)
    y[:, 0] = 7
    fit = fastls.solve(X, y, intercept=True)
    assert not fit.coef[:, 0].any() and fit.intercept[0] == 7 and fit.converged.all()
    assert relative_error(fit.coef[:, -1], fastls.solve(X, y[:, -1], intercept=True).coef) < 1e-9


def test_empty_and_constant_columns_get_exactly_zero(rng):
    X = beside(LARGE["scattered"](rng), np.zeros(2600), np.full(2600, 1 / 3))
    assert not fastls.solve(X, target(rng, X), intercept=True).coef[-2:].any()


@pytest.mark.parametrize(
    ("n", "p", "options"),
    [
        (30_000, 30, {}),
        (30_000, 400, {}),
        (20_000, 6000, {}),
        (2000, 40_000, {"l2": 1}),
        (20_000, 3000, {"l1": 5}),
    ],
)
def test_the_bits_do_not_depend_on_threads(rng, n, p, options):
    X = beside(scattered(rng, n, p, 10), timestamps(rng, n))
    y, weights = target(rng, X), rng.uniform(0.5, 2, n)
    with fastls.threads(1):
        alone = fastls.solve(X, y, intercept=True, weights=weights, **options)
    shared = fastls.solve(X, y, intercept=True, weights=weights, **options)
    assert alone.coef.tobytes() == shared.coef.tobytes() and alone.rss == shared.rss


@pytest.mark.parametrize(
    ("n", "p", "per_row", "targets", "options"),
    [
        (40_000, 150, 3, (2,), {"intercept": True}),
        (12_000, 3000, 14, (), {}),
        (12_000, 3000, 14, (3,), {"l2": 1.0, "intercept": True}),
        (2000, 30_000, 80, (), {"intercept": True}),
        (2000, 30_000, 80, (7,), {"l2": 1.0}),
    ],
)
def test_the_plan_for_many_threads_gives_the_same_bits(rng, n, p, per_row, targets, options):
    X = sparse.random_array((n, p), density=per_row / p, rng=rng, data_sampler=rng.standard_normal)
    y, weights = rng.standard_normal((n, *targets)), rng.uniform(0.5, 2, n)
    few = fastls.solve(X.tocsr(), y, weights=weights, **options)
    outer = fastls._core.set_thread_limit(-32)
    try:
        many = [fastls.solve(X.asformat(form), y, weights=weights, **options) for form in ("csr", "csc")]
    finally:
        fastls._core.set_thread_limit(outer)
    assert few.method == ("cholesky" if p < 1000 else "lsmr")
    assert {fit.coef.tobytes() for fit in many} == {few.coef.tobytes()}


def test_stopping_short_is_reported(rng):
    # Second differences have a condition of n^2, and this many are out of a direct method's reach.
    n = 12_000
    X = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, -1, -2], shape=(n + 2, n))
    with pytest.warns(
        fastls.ConvergenceWarning, match="lsmr method stopped after .* too ill-conditioned"
    ) as caught:
        fit = fastls.solve(X, rng.standard_normal(n + 2))
    assert not fit.converged and fit.status is fastls.Status.NOT_CONVERGED
    assert caught[0].filename == __file__


def test_stopping_early_keeps_ten_digits_when_the_condition_is_moderate(rng):
    X = scattered(rng, 1400, 1200, 8)
    y, weights = X @ rng.standard_normal(1200), 10 ** rng.uniform(-1, 1, 1400)
    # So many copies are out of a direct method's reach.
    fit = fastls.solve(sparse.block_diag([X] * 10, "csr"), np.tile(y, 10), weights=np.tile(weights, 10))
    expected = fastls.solve(X.toarray(), y, weights=weights).coef
    assert fit.method == "lsmr"
    assert np.linalg.norm(fit.coef[:1200] - expected) < 1e-10 * np.linalg.norm(expected)
