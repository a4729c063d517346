import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastls
import reference_data
from designs import (
    conditioned,
    read_only,
    record_field,
    response,
    spaced,
    stiff_weights,
    timestamps,
    unaligned,
)
from oracles import exact_fit
from penalised_checks import centred, duality_gap, largest_l1, optimality, random_case, sparse_problem

SHAPES = [(90, 10), (400, 150), (25, 120)]
METHODS = ["auto", "admm"]


@pytest.fixture
def rng():
    return np.random.default_rng(4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(120))
def test_any_mix_of_options_meets_the_kkt_conditions(seed, method):
    X, y, options = random_case(seed)
    fit = fastls.solve(X, y, method=method, **options)
    recomputed = optimality(fit.coef, X, y, **options)
    assert fit.converged and recomputed <= 1e-10
    assert fit.optimality == pytest.approx(recomputed, abs=1e-12)
    assert len(fit.history) == fit.n_iter and fit.history[-1] == fit.optimality
    weights = options.get("weights", 1)
    assert fit.rss == pytest.approx(
        np.sum(weights * (y - fit.predict(X)) ** 2), rel=1e-7, abs=1e-18 * np.sum(weights * y**2)
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("correlation", [0, 0.999])
def test_duality_gap_closes(rng, shape, correlation, method):
    X, y = sparse_problem(rng, *shape, correlation, raw=False)
    l1 = 1e-3 * largest_l1(X, y)
    assert duality_gap(fastls.solve(X, y, l1=l1, method=method).coef, X, y, l1) < 1e-10


@pytest.mark.parametrize("ratio", [1, 0.4])
def test_from_alpha_gives_scikit_learns_fit_with_exact_zeros(rng, ratio):
    linear_model = pytest.importorskip("sklearn.linear_model")
    X, y = sparse_problem(rng, 80, 20)
    weights = rng.exponential(size=80)
    theirs = linear_model.ElasticNet(0.3, l1_ratio=ratio, tol=1e-14, max_iter=100_000).fit(X, y, weights)
    ours = fastls.solve(
        X, y, intercept=True, weights=weights, **fastls.from_alpha(0.3, ratio, n=weights.sum())
    )
    assert_allclose(ours.coef, theirs.coef_, rtol=1e-8)
    assert (ours.intercept, ours.r2) == pytest.approx((theirs.intercept_, theirs.score(X, y, weights)))
    assert ours.rank is ours.cond is None and not np.signbit(ours.coef[ours.coef == 0]).any()


@pytest.mark.parametrize("method", METHODS)
def test_prostate(method):
    X, y = reference_data.prostate()
    book = [float(value or 0) for value in reference_data.columns("prostate/esl_table_3_3.csv")["lasso"][:9]]
    fit = fastls.solve(
        X, y, intercept=True, standardize=True, method=method, **fastls.from_alpha(0.2092, n=len(y))
    )
    assert_allclose([fit.intercept, *fit.coef], book, atol=1e-3)
    assert_array_equal(fit.coef == 0, np.equal(book[1:], 0))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("share", "count", "objective"), [(0.01, 11, 0.07226340217), (0.001, 20, 0.01684775898)]
)
def test_gasoline(share, count, objective, method):
    X, y = centred(*reference_data.gasoline(), intercept=True)
    l1 = share * largest_l1(X, y)
    fit = fastls.solve(X, y, l1=l1, method=method)
    assert np.count_nonzero(fit.coef) == count
    assert (fit.rss + l1 * np.abs(fit.coef).sum()) / (2 * len(y)) == pytest.approx(objective, rel=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", SHAPES)
def test_duplicate_tied_and_dead_columns_reach_the_optimum(rng, shape, method):
    X = rng.integers(2, size=shape).astype(float)
    X[:, 1], X[:, 2], X[:, 3], X[:, 4], X[:, 5] = X[:, 0], 1 - X[:, 0], 0, 0.1, (X[:, 6] + X[:, 7]) / 2
    y = X[:, 0] + X[:, 6] + X[:, 7] + (rng.random(shape[0]) < 0.2)
    for share in 1, 0.3, 1e-4:
        l1 = share * largest_l1(X, y, True)
        fit = fastls.solve(X, y, l1=l1, intercept=True, method=method)
        assert optimality(fit.coef, X, y, l1=l1, intercept=True) <= 1e-10
        assert not fit.coef[3:5].any() and fit.coef.any() == (share < 1)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_constant_target_needs_only_the_intercept(rng, shape):
    X, y = rng.standard_normal(shape), np.full(shape[0], 0.1)
    fit = fastls.solve(X, y, l1=1e-30, intercept=True)
    assert not fit.coef.any() and (fit.intercept, fit.rss, fit.optimality) == (0.1, 0, 0)
    bounded = fastls.solve(X, y, bounds=(1e-40, 1), intercept=True)
    assert bounded.converged and bounded.coef.min() == 1e-40


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("bounds", [None, (0, np.inf)])
@pytest.mark.parametrize(
    ("x_unit", "y_unit"), [(1e200, 1), (1e-200, 1), (1, 1e-9), (1e150, 1e150), (1e-150, 1e-150)]
)
def test_units_only_rescale_the_answer(rng, shape, bounds, x_unit, y_unit):
    X, y = sparse_problem(rng, *shape)
    plain = fastls.solve(X, y, l1=5, intercept=True, bounds=bounds)
    scaled = fastls.solve(X * x_unit, y * y_unit, l1=5 * x_unit * y_unit, intercept=True, bounds=bounds)
    assert_allclose(scaled.coef * x_unit / y_unit, plain.coef, rtol=1e-8)
    assert scaled.r2 == pytest.approx(plain.r2)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("order", "CF")
def test_large_means_change_only_the_intercept(rng, shape, order):
    X, y = sparse_problem(rng, *shape)
    X[:, 0] = timestamps(rng, shape[0], 1e9)
    X = np.asarray(X, order=order)
    fit = fastls.solve(X, y + 1e6, l1=3, intercept=True, standardize=True)
    assert optimality(fit.coef, X, y + 1e6, l1=3, intercept=True, standardize=True) <= 1e-10
    assert_allclose(
        fit.coef, fastls.solve(X - X[0], y, l1=3, intercept=True, standardize=True).coef, rtol=1e-6
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "held",
    [
        unaligned,
        record_field,
        spaced,
        read_only,
        np.asfortranarray,
        np.float32,
        np.int8,
        lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    ],
)
def test_any_dtype_and_layout_equals_a_clean_copy(rng, shape, held):
    X, y = sparse_problem(rng, *shape)
    X = X.round()
    expected = fastls.solve(X, y, l1=20, intercept=True).coef
    assert_allclose(fastls.solve(held(X), y, l1=20, intercept=True).coef, expected, rtol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_missing_values_raise_or_leave(rng, shape):
    X, y = sparse_problem(rng, *shape)
    X = np.asfortranarray(X)
    X[0, 7] = np.nan
    with pytest.raises(ValueError, match="NaN at row 0, column 7"):
        fastls.solve(X, y, l1=5)
    fit = fastls.solve(X, y, l1=5, missing="drop")
    assert_allclose(fit.coef, fastls.solve(X[1:], y[1:], l1=5).coef, rtol=1e-8)
    assert fit.nobs == shape[0] - 1


@pytest.mark.parametrize("shape", SHAPES)
def test_non_negative_least_squares_equals_scipy(rng, shape):
    optimize = pytest.importorskip("scipy.optimize")
    X, y = sparse_problem(rng, *shape)
    X, y = np.abs(X), y - 3
    coef, norm = optimize.nnls(X, y)
    fit = fastls.solve(X, y, bounds=(0, np.inf))
    assert_allclose(fit.coef, coef, rtol=1e-7)
    assert fit.rss == pytest.approx(norm**2)


def test_a_noiseless_non_negative_fit_has_exact_zeros(rng):
    X, truth = rng.random((50, 8)), np.array([0, 1, 0, 0, 2, 0, 3, 0])
    fit = fastls.solve(X, X @ truth, bounds=(0, None))
    assert_allclose(fit.coef, truth, rtol=1e-13)
    assert fit.rss < 1e-25


def test_coefficients_at_a_bound_are_the_users_numbers(rng):
    X, y = sparse_problem(rng, 50, 5)
    X[:, 4] = 7
    lower, upper = np.array([0.1, -np.inf, 777.7, -1e3, 0.3]), np.array([0.1, -55.5, np.inf, 1e3, 0.9])
    fit = fastls.solve(X, y, bounds=(lower, upper), intercept=True)
    assert fit.coef[[0, 1, 2, 4]].tolist() == [0.1, -55.5, 777.7, 0.3]
    assert np.mean(y - fit.predict(X)) == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("condition", [1e4, 1e7, 1e9])
def test_loose_bounds_keep_the_digits_of_an_ill_conditioned_fit(rng, condition):
    X = conditioned(rng, 60, 6, condition)
    y = X @ rng.uniform(1, 2, 6)
    assert_allclose(fastls.solve(X, y, bounds=(0, 9)).coef, exact_fit(X, y)[0], rtol=1e-14 * condition)


@pytest.mark.parametrize("ratio", [1e8, 1e12])
def test_a_few_heavy_rows_do_not_hide_the_others(rng, ratio):
    X = rng.standard_normal((40, 5))
    y, weights = response(rng, X), stiff_weights(rng, 40, 2, ratio)
    assert_allclose(
        fastls.solve(X, y, weights=weights, bounds=(-99, 99)).coef,
        exact_fit(X, y, weights=weights)[0],
        rtol=1e-7,
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "options", [{"l1": 0.5, "l2": 300}, {"bounds": (0, np.inf), "l2": 1}, {"bounds": (-1e-3, 1e-3)}], ids=str
)
def test_a_support_far_larger_than_the_rows(rng, method, options):
    X, y = sparse_problem(rng, 20, 2000, raw=False)
    fit = fastls.solve(X, y, method=method, **options)
    assert np.count_nonzero(fit.coef) > 500 and optimality(fit.coef, X, y, **options) <= 1e-10


@pytest.mark.parametrize("shape", [(40, 5), (8, 20)])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
def test_ridge_takes_penalty_factors_and_standardizes(rng, shape, intercept, standardize):
    X, y = sparse_problem(rng, *shape)
    weights, factors = (
        rng.exponential(size=shape[0]),
        rng.exponential(size=shape[1]) * (np.arange(shape[1]) > 0),
    )
    options = {
        "l2": 3.0,
        "intercept": intercept,
        "weights": weights,
        "penalty_factor": factors,
        "standardize": standardize,
    }
    fit = fastls.solve(X, y, **options)
    assert fit.optimality is None and optimality(fit.coef, X, y, **options) <= 1e-13


@pytest.mark.parametrize("shape", SHAPES)
def test_many_targets_equal_separate_fits(rng, shape):
    X, y = sparse_problem(rng, *shape)
    Y = np.column_stack([y, np.zeros_like(y), 100 * y[::-1]])
    fit = fastls.solve(X, Y, l1=4, l2=1, intercept=True)
    assert fit.history.shape == (fit.n_iter.max(), 3) and fit.converged.all()
    for target in range(3):
        assert_allclose(
            fit.coef[:, target], fastls.solve(X, Y[:, target], l1=4, l2=1, intercept=True).coef, rtol=1e-8
        )
    assert fastls.solve(X, Y, l1=4, l2=1, intercept=True, init=fit.coef).n_iter.max() <= 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", SHAPES)
def test_any_start_leads_to_the_optimum(rng, shape, method):
    X, y = sparse_problem(rng, *shape)
    options = {"l1": 10, "bounds": (-1, 1)}
    fit = fastls.solve(X, y, init=100 * rng.standard_normal(shape[1]), method=method, **options)
    assert optimality(fit.coef, X, y, **options) <= 1e-10


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", SHAPES)
def test_stopping_short_says_so(rng, shape, method):
    X, y = sparse_problem(rng, *shape, 0.99)
    with pytest.warns(fastls.ConvergenceWarning, match="after 1 iterations") as caught:
        fit = fastls.solve(X, y, l1=0.5, method=method, max_iter=1)
    assert caught[0].filename == __file__
    assert (fit.converged, fit.n_iter) == (False, 1) and fit.status is fastls.Status.NOT_CONVERGED
    assert fit.optimality == pytest.approx(optimality(fit.coef, X, y, l1=0.5))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_tolerance_of_zero_takes_every_step_without_a_warning(rng, shape, method):
    X, y = sparse_problem(rng, *shape)
    fit = fastls.solve(X, y, l1=30, method=method, tol=0, max_iter=333)
    assert fit.n_iter == len(fit.history) == 333 and fit.optimality < 1e-13


def test_rho_changes_the_way_and_not_the_end(rng):
    X, y = sparse_problem(rng, 60, 20)
    fits = [fastls.solve(X, y, l1=9, method=fastls.ADMM(rho)) for rho in (1e-4, "auto", 1e4)]
    assert len({fit.history[0] for fit in fits}) == 3 and fits[0].method == "admm"
    for fit in fits[1:]:
        assert_allclose(fit.coef, fits[0].coef, rtol=1e-9)


@pytest.mark.parametrize("shape", [(4000, 200), (200, 3000)])
def test_bits_do_not_depend_on_the_number_of_threads(rng, shape):
    X, y = sparse_problem(rng, *shape)
    X = np.asfortranarray(X)
    with fastls.threads(1):
        serial = fastls.solve(X, y, l1=20)
    assert_array_equal(fastls.solve(X, y, l1=20).coef, serial.coef)


@pytest.mark.parametrize("method", [*METHODS, "gd"])
@pytest.mark.parametrize(("p", "k"), [(0, 2), (3, 0), (70, 0)])
def test_empty_axes_keep_their_shapes(method, p, k):
    fit = fastls.solve(np.ones((4, p)), np.ones((4, k)), l1=method != "gd", intercept=True, method=method)
    assert fit.coef.shape == (p, k) and fit.intercept.tolist() == [1] * k


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1": -1}, "l1 must be finite and not negative"),
        ({"l1": np.nan}, "l1 must be finite"),
        ({"l1": 1, "method": "qr"}, 'method="qr" cannot take l1'),
        ({"bounds": (0, 1), "method": "gd"}, 'method="gd" cannot take bounds'),
        ({"bounds": ([0, 2], 1)}, "no value for column 1"),
        ({"bounds": (np.nan, 1)}, "no value for column 0"),
        ({"bounds": (np.inf, np.inf)}, "no value for column 0"),
        ({"bounds": 0}, "must be a pair"),
        ({"bounds": ([0, 0, 0], 1)}, "X has 2 columns"),
        ({"penalty_factor": [1, -1]}, "is -1.0 for column 1"),
        ({"penalty_factor": [1]}, "X has 2 columns"),
        ({"l1": 1, "init": [0, 0, 0]}, r"init has shape \(3,\)"),
        ({"l1": 1, "init": [0, np.nan]}, "init has NaN"),
        ({"l1": 1, "rcond": 1e-9}, "rcond is for direct methods"),
        ({"l1": 1, "max_iter": 0}, "max_iter must be at least 1"),
        ({"l1": 1, "tol": -1}, "tol must be finite"),
        ({"method": "svd", "tol": 1e-3}, "tol is for iterative methods"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        fastls.solve(np.eye(3, 2), np.arange(3), **options)


@pytest.mark.filterwarnings("ignore:.*Rounding allows no better")
def test_bounds_reach_the_least_residual_of_a_nearly_singular_design():
    optimize = pytest.importorskip("scipy.optimize")
    X, y = reference_data.nist("Filip").X, reference_data.nist("Filip").y
    assert fastls.solve(X, y, bounds=(None, None)).rss == pytest.approx(fastls.solve(X, y).rss, rel=1e-6)
    assert fastls.solve(X, y, bounds=(0, None)).rss <= optimize.nnls(X, y, maxiter=10_000)[1] ** 2 * (
        1 + 1e-6
    )


def test_tight_bounds_with_a_faint_ridge_converge_on_wide_data():
    X, y, options = random_case(5237)
    assert optimality(fastls.solve(X, y, **options).coef, X, y, **options) < 1e-10


@pytest.mark.parametrize("seed", range(12))
def test_a_nearly_singular_non_negative_fit_reaches_the_noise(seed):
    rng = np.random.default_rng(seed)
    n, p = [(100, 50), (30, 60), (200, 30)][seed % 3]
    X = np.exp(-np.outer(np.linspace(0, 5, n), np.geomspace(0.05, 20, p)))
    truth = rng.exponential(size=p) * (rng.random(p) < 0.3)
    noise = 1e-10 * rng.standard_normal(n)
    y = X @ truth + noise
    assert np.linalg.norm(y - X @ fastls.solve(X, y, bounds=(0, np.inf)).coef) <= np.linalg.norm(noise)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("correlation", "ridge"), [(0, 1.0), (0.99, 0.02)])
def test_a_dense_elastic_net_is_optimal_past_the_rows(method, correlation, ridge):
    X, y = sparse_problem(np.random.default_rng(3), 160, 1200, correlation, raw=False)
    options = {"l1": 0.002 * largest_l1(X, y), "l2": ridge * len(y), "intercept": True}
    fit = fastls.solve(X, y, method=method, **options)
    assert np.count_nonzero(fit.coef) > len(y)
    assert optimality(fit.coef, X, y, **options) < 1e-10


@pytest.mark.parametrize("method", ["auto", "admm"])
@pytest.mark.parametrize("bounds", [None, (-0.5, np.inf)])
def test_a_tall_fit_that_needs_nearly_every_column_is_optimal(rng, method, bounds):
    X, _ = sparse_problem(rng, 900, 600, raw=False)
    X[:, 3], X[:, 4] = 2.5, X[:, 5]
    y = X @ rng.standard_normal(600)
    options = {"l1": 1e-3 * largest_l1(X, y, True), "intercept": True, "bounds": bounds}
    coef = fastls.solve(X, y, method=method, **options).coef
    assert np.count_nonzero(coef) > 540 and coef[3] == 0
    assert optimality(coef, X, y, **options) <= 1e-10
