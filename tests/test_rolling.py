"""Each window equals a fresh fit of its rows."""

import pickle

import numpy as np
import pytest

import designs
import fastls
from fastls import Status
from members import assert_as_good_as_alone, member_of, series
from oracles import exact_fit


def assert_windows_equal_fresh_fits(
    X, y, window, ends, *, min_obs=None, halflife=None, weights=None, by=None, **options
):
    fit = fastls.rolling(X, y, window, min_obs=min_obs, halflife=halflife, weights=weights, by=by, **options)
    least = min_obs or window or X.shape[1] + options.get("intercept", False)
    for end in ends:
        rows = np.arange(end + 1) if by is None else np.flatnonzero(by[: end + 1] == by[end])
        rows = rows[-window:] if window else rows
        shares = np.ones(len(rows)) if weights is None else weights[rows]
        if halflife:
            shares = shares * 0.5 ** (np.arange(len(rows))[::-1] / halflife)
        for t in range(y.shape[1]) if y.ndim == 2 else [None]:
            found, target = member_of(fit, end, t), y[rows] if t is None else y[rows, t]
            usable = np.sum(~np.isnan(X[rows]).any(1) & ~np.isnan(target) & (shares > 0))
            if usable >= least:
                assert_as_good_as_alone(found, X[rows], target, shares, **options)
            else:
                assert (found.status, found.nobs) == (Status.NO_ROWS, usable)
                assert np.isnan([*found.coef, found.intercept, found.rss, found.r2]).all()
    return fit


@pytest.mark.parametrize("case", range(150))
def test_each_window_equals_a_fresh_fit(rng, case):
    n, p, k = rng.choice([1, 9, 100, 700, 3000]), rng.choice([1, 2, 3, 5, 8, 19]), rng.integers(1, 3)
    window = [None, None, 1, 2, 7, 30, 64, 257, 515, 1003][case % 10]
    X, y = series(rng, n, p, (k,))
    options = {"intercept": bool(rng.integers(2))}
    if case % 10 == 1:
        options["halflife"] = rng.uniform(5, 300)
    if rng.random() < 0.7:
        options["min_obs"] = int(rng.integers(1, (window or 30) // 2 + 2))
    if rng.random() < 0.3:
        options["l2"] = 10 ** rng.uniform(-3, 2)
    if rng.random() < 0.4:
        options["weights"] = rng.uniform(0.1, 30, n) * (rng.random(n) > 0.1)
    if rng.random() < 0.4:
        options["by"] = np.minimum(rng.geometric(0.6, n), 12) if case % 3 else np.arange(n) // 900
    if (kind := rng.integers(8)) < 4:
        X[:, -1] = (0, 3, X[:, 0], np.arange(n) // 50 % 2)[kind]
    if rng.random() < 0.4:
        options["missing"] = "drop"
        X[rng.random(X.shape) < 0.01], y[rng.random(y.shape) < 0.1] = np.nan, np.nan
    X = np.asfortranarray(X) if case % 4 == 0 else X
    assert_windows_equal_fresh_fits(X, y, window, {0, n - 1, *rng.integers(n, size=8)}, **options)


@pytest.mark.parametrize("window", [45, 130, None])
@pytest.mark.parametrize("intercept", [False, True])
def test_windows_that_share_a_solved_core_survive_a_spike_and_a_step(rng, window, intercept):
    X, y = series(rng, 400, 35, (2,))
    X[200, 3] *= 1e9
    X[:, 0] = np.where(np.arange(400) < 300, 1, 2)
    ends = {*range(190, 210), *range(295, 305), *range(325, 335), *rng.integers(400, size=20)}
    assert_windows_equal_fresh_fits(X, y, window, ends, intercept=intercept)


@pytest.mark.parametrize("window", [60, None])
@pytest.mark.parametrize("spike", [1e9, 1e300])
def test_a_spike_changes_no_bit_of_the_windows_that_share_its_core(rng, window, spike):
    X, y = series(rng, 700, 9)
    clean = fastls.rolling(X, y, window, intercept=True)
    X[403, 1] = y[410] = spike
    fit = fastls.rolling(X, y, window, intercept=True)
    rows = np.r_[:403, 410 + (window or 700) : 700]
    assert np.array_equal(fit.coef[rows], clean.coef[rows], equal_nan=True)


@pytest.mark.parametrize("window", [5, 256, 257, 770, 1027, None])
def test_every_window_holds_exactly_its_own_rows(rng, window):
    y = rng.integers(1000, size=6000)
    by = np.minimum(rng.geometric(0.5, 6000), 4)
    fit = fastls.rolling(np.ones(6000), y, window, min_obs=1, by=by)
    for label in range(1, 5):
        sums = np.cumsum([0, *y[by == label]])
        ends = np.arange(1, len(sums))
        starts = np.maximum(ends - window, 0) if window else 0 * ends
        assert np.array_equal(fit.nobs[by == label], ends - starts)
        np.testing.assert_allclose(
            fit.coef[by == label, 0], (sums[ends] - sums[starts]) / (ends - starts), rtol=1e-14
        )


@pytest.mark.parametrize("spike", [1e9, 1e300])
@pytest.mark.parametrize("window", [20, 600])
def test_a_spike_leaves_no_trace_once_it_is_out_of_the_window(rng, window, spike):
    X, y = series(rng, 2000, 3)
    clean = fastls.rolling(X, y, window, intercept=True)
    X[700, 1], y[701] = spike, -spike
    fit = fastls.rolling(X, y, window, intercept=True)
    for rows in slice(window, 700), slice(701 + window, None):
        assert np.array_equal(fit.coef[rows], clean.coef[rows])
    inside = slice(711 - window, 711)
    np.testing.assert_allclose(
        fit.coef[710], fastls.solve(X[inside], y[inside], intercept=True).coef, rtol=1e-4
    )


@pytest.mark.parametrize("per_second", [1, 1e9])
@pytest.mark.parametrize("window", [30, None])
@pytest.mark.parametrize("intercept", [False, True])
def test_timestamps_work_as_regressors(rng, per_second, window, intercept):
    time = designs.timestamps(rng, 1000, per_second)
    X = np.column_stack([time, rng.standard_normal(1000), np.ones(1000)])[:, : 3 - intercept]
    y = 1e-3 * (time / per_second - 1.7e9) + X[:, 1] + 0.01 * rng.standard_normal(1000)
    fit = fastls.rolling(X, y, window, intercept=intercept)
    for end in 40, 555, 999:
        rows = slice(end + 1 - window if window else 0, end + 1)
        exact = exact_fit(X[rows], y[rows], intercept=intercept)
        np.testing.assert_allclose(fit.coef[end], exact.coef, rtol=1e-12 if intercept else 1e-7)
        assert fit.rank[end] == exact.rank


def test_a_dummy_that_is_constant_within_a_window_gets_exactly_zero(rng):
    X, y = series(rng, 400, 3)
    X[:, 1] = 0.1 * (np.arange(400) // 100 % 2)
    fit = assert_windows_equal_fresh_fits(X, y, 40, range(95, 145, 4), intercept=True)
    constant = np.arange(400) % 100 >= 39
    assert (fit.coef[constant, 1] == 0).all()
    assert (fit.rank[constant] == 2).all()


@pytest.mark.parametrize("window", [25, None])
@pytest.mark.parametrize(
    ("x_unit", "y_unit", "weight"), [(1e200, 1e200, 1), (1e-200, 1, 1e250), (1, 1e-200, 1e-150)]
)
def test_units_only_rescale_the_answer(rng, window, x_unit, y_unit, weight):
    X, y = series(rng, 300, 3)
    plain = fastls.rolling(X, y, window, intercept=True, min_obs=9, cov="classical")
    fit = fastls.rolling(
        X * x_unit,
        y * y_unit,
        window,
        intercept=True,
        min_obs=9,
        weights=np.full(300, weight),
        cov="classical",
    )
    np.testing.assert_allclose(fit.coef * (x_unit / y_unit), plain.coef, rtol=1e-8)
    np.testing.assert_allclose(fit.intercept / y_unit, plain.intercept, rtol=1e-8)
    np.testing.assert_allclose(fit.r2, plain.r2, rtol=1e-10)
    np.testing.assert_allclose(
        fit.inference.stderr[:, 1:] * (x_unit / y_unit), plain.inference.stderr[:, 1:], rtol=1e-8
    )


def test_a_stretch_of_tiny_values_is_not_taken_for_zeros(rng):
    X, y = series(rng, 300, 2)
    X[100:140, 0] *= 1e-200
    np.testing.assert_allclose(fastls.rolling(X, y, 20).coef[130], fastls.solve(X[111:131], y[111:131]).coef)


@pytest.mark.parametrize("ratio", [1e8, 1e14, 1e20, 1e40])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_few_heavy_rows_do_not_hide_the_others(rng, ratio, intercept):
    X, y = series(rng, 200, 4)
    weights = designs.stiff_weights(rng, 200, 10, ratio)
    fit = fastls.rolling(X, y, 30, weights=weights, intercept=intercept)
    for end in range(29, 200, 17):
        rows = slice(end - 29, end + 1)
        exact = exact_fit(X[rows], y[rows], weights=weights[rows], intercept=intercept)
        np.testing.assert_allclose(fit.coef[end], exact.coef, rtol=1e-9)


def test_a_slight_ridge_shares_a_coefficient_between_repeated_columns(rng):
    X, y = series(rng, 300, 3)
    X[:, 0] = X[:, 2] = designs.timestamps(rng, 300, 1)
    exact = exact_fit(X[200:], y[200:], l2=1e-4)
    windows, groups = (
        fastls.rolling(X, y, 100, l2=1e-4),
        fastls.solve(X, y, l2=1e-4, by=np.arange(300) // 100),
    )
    for fit in windows, groups:
        np.testing.assert_allclose(fit.coef[-1], exact.coef, atol=1e-6 * np.abs(exact.coef).max())


@pytest.mark.parametrize("ratio", [1e20, 1e100])
def test_only_a_constant_column_is_left_out_under_stiff_weights(rng, ratio):
    X, y = series(rng, 60, 3)
    X[:, 1], X[:, 2] = 0.1, np.arange(60) == 45
    weights = np.where(X[:, 2], 1 / ratio, 1)
    fit = fastls.rolling(X, y, 20, weights=weights, intercept=True)
    for end in 44, 50:
        rows = slice(end - 19, end + 1)
        exact = exact_fit(X[rows], y[rows], weights=weights[rows], intercept=True)
        np.testing.assert_allclose(fit.coef[end], exact.coef, rtol=1e-9)
        assert fit.rank[end] == exact.rank


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("window", [12, None])
def test_a_forecast_uses_the_window_before_its_row(rng, grouped, window):
    X, y = series(rng, 900, 2, (2,))
    y[rng.random(y.shape) < 0.1], X[400, 0] = np.nan, np.nan
    by = rng.integers(3, size=900) * grouped
    options = {"intercept": True, "min_obs": 5, "missing": "drop", "by": by if grouped else None}
    fit = fastls.rolling(X, y, window, **options)
    for label in set(by):
        rows = np.flatnonzero(by == label)
        expected = np.einsum("ij,ijk->ik", X[rows[1:]], fit.coef[rows[:-1]]) + fit.intercept[rows[:-1]]
        np.testing.assert_allclose(fit.forecast[rows], [[np.nan] * 2, *expected], atol=1e-12)
    y[500:] += 1e6
    assert np.array_equal(
        fastls.rolling(X, y, window, **options).forecast[:501], fit.forecast[:501], equal_nan=True
    )
    np.testing.assert_allclose(
        fit.predict(X), np.einsum("ij,ijk->ik", X, fit.coef) + fit.intercept, atol=1e-12
    )
    with pytest.raises(ValueError, match="needs 900 rows"):
        fit.predict(X[:5])


@pytest.mark.parametrize("intercept", [False, True])
def test_standard_errors_equal_those_of_a_fresh_fit(rng, intercept):
    X, y = series(rng, 200, 3, (2,))
    X[100:, 2] = 0
    weights = rng.uniform(1, 50, 200)
    found = fastls.rolling(X, y, 30, weights=weights, intercept=intercept, cov="classical").inference
    assert np.isnan(found.stderr[:29]).all()
    for end in 29, 90, 110, 170:
        rows = slice(end - 29, end + 1)
        alone = fastls.solve(
            X[rows], y[rows], weights=weights[rows], intercept=intercept, cov="classical"
        ).inference
        np.testing.assert_allclose(found.stderr[end], alone.stderr, rtol=1e-10)
        np.testing.assert_allclose(found.cov[end], alone.cov, rtol=1e-8)
        assert np.array_equal(found.df_resid[end], alone.df_resid)


@pytest.mark.parametrize(
    ("x_shape", "y_shape"), [((0, 2), (0,)), ((5, 0), (5,)), ((5, 2), (5, 0)), ((5, 2), (5, 1))]
)
def test_shapes_follow_the_rule_when_empty(x_shape, y_shape):
    fit = fastls.rolling(np.ones(x_shape), np.ones(y_shape), 2, intercept=True)
    assert fit.coef.shape == x_shape + y_shape[1:]
    assert fit.forecast.shape == fit.rss.shape == y_shape
    assert (fit.intercept[1:] == 1).all()


def test_frames_keep_their_names_and_the_fit_pickles(rng):
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(
        {"a": rng.integers(99, size=600), "b": rng.random(600), "firm": rng.choice(["x", "y"], 600)}
    )
    targets = polars.DataFrame({"u": rng.random(600), "v": rng.integers(9, size=600)})
    fit = pickle.loads(pickle.dumps(fastls.rolling(frame["a", "b"], targets, 9, by=frame["firm"])))
    plain = fastls.rolling(frame["a", "b"].to_numpy(), targets.to_numpy(), 9, by=frame["firm"].to_list())
    assert fit.names == ("a", "b")
    assert np.array_equal(fit.forecast, plain.forecast, equal_nan=True)
    assert np.array_equal(
        fit.predict(frame["b", "a"]), plain.predict(frame["a", "b"].to_numpy()), equal_nan=True
    )


@pytest.mark.parametrize("window", [100, 3000, None])
def test_the_bits_do_not_depend_on_the_number_of_threads(rng, window):
    X, y = series(rng, 30_000, 3)
    fit = fastls.rolling(X, y, window)
    with fastls.threads(1):
        assert np.array_equal(fit.coef, fastls.rolling(X, y, window).coef, equal_nan=True)


@pytest.mark.parametrize(
    ("window", "options", "error", "message"),
    [
        (0, {}, ValueError, "window must be at least 1"),
        (2.5, {}, TypeError, "window must be an integer"),
        (3, {"min_obs": 4}, ValueError, "only 3 rows"),
        (3, {"min_obs": 0}, ValueError, "min_obs must be at least 1"),
        (3, {"halflife": 2}, ValueError, "window=None"),
        (None, {"halflife": 0}, ValueError, "above 0"),
        (3, {"by": [1, 2]}, ValueError, "one label per row"),
        (3, {"cov": "HC1"}, ValueError, "only cov="),
        (3, {"cov": "classical", "l2": 1}, ValueError, "penalty"),
        (3, {"weights": [1, 1, -1, 1, 1]}, ValueError, "negative value -1 at row 2"),
        (3, {"l1": 1}, TypeError, "l1"),
    ],
)
def test_bad_arguments_are_refused(window, options, error, message):
    with pytest.raises(error, match=message):
        fastls.rolling(np.ones((5, 2)), np.ones(5), window, **options)


def test_the_first_bad_value_is_reported(rng):
    X, y = series(rng, 5000, 2, (2,))
    X[[3000, 4999], 1] = np.nan
    with pytest.raises(ValueError, match="X has NaN at row 3000, column 1"):
        fastls.rolling(X, y, 10)
    y[17, 1] = np.inf
    with pytest.raises(ValueError, match="y has infinity at row 17, column 1"):
        fastls.rolling(X, y, 10, missing="drop")
