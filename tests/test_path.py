import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastls
from designs import dummies, response, timestamps
from fastls._methods import report_convergence
from oracles import exact_fit
from penalised_checks import centred, largest_l1, optimality, random_case, sparse_problem

SHAPES = [(80, 12), (30, 200)]


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.mark.parametrize("seed", range(48))
def test_every_point_is_optimal_for_any_mix_of_options(seed):
    X, y, options = random_case(seed)
    del options["l1"]
    options.pop("l2", None)
    method = "admm" if seed % 5 == 0 else "auto"
    fits = fastls.path(X, y, l1_ratio=[1, 0.5, 0][seed % 3], count=25, method=method, **options)
    assert fits.optimality.max() <= 1e-10
    for l1, l2, fit in zip(fits.l1, fits.l2, fits, strict=True):
        assert optimality(fit.coef, X, y, l1=l1, l2=l2, **options) <= 1e-10
        rss = np.sum(options.get("weights", 1) * (y - fit.predict(X)) ** 2)
        assert fit.rss == pytest.approx(rss, rel=1e-6, abs=1e-18 * np.sum(options.get("weights", 1) * y**2))


@pytest.mark.parametrize("shape", [(700, 400), (300, 1200)])
@pytest.mark.parametrize("kind", ["plain", "uneven", "bounded", "repeated"])
def test_dense_elastic_net_path_is_exact(rng, shape, kind):
    X, _ = sparse_problem(rng, *shape, raw=kind == "uneven")
    y = X @ rng.standard_normal(shape[1])
    options = {"intercept": True}
    if kind == "uneven":
        options["penalty_factor"] = rng.exponential(size=shape[1]) * (np.arange(shape[1]) > 2)
    if kind == "bounded":
        options["bounds"] = (-0.5, 1)
    if kind == "repeated":
        X[:, :20] = X[:, 20:40]
    l1 = largest_l1(X, y, True) * np.geomspace(2e-3, 2e-4, 25)
    fits = fastls.path(X, y, l1=l1, l2=l1, **options)
    assert np.count_nonzero(fits.coef[-1]) > 270
    for size, coef in zip(l1, fits.coef, strict=True):
        assert optimality(coef, X, y, l1=size, l2=size, **options) <= 1e-10
    last, (A, b) = fits.coef[-1], centred(X, y, True)
    free = ~np.isin(last, [0, *options.get("bounds", ())])
    sizes = l1[-1] * options.get("penalty_factor", np.ones(shape[1]))[free]
    pulls = A[:, free].T @ (b - A[:, ~free] @ last[~free]) - sizes * np.sign(last[free]) / 2
    assert_allclose(last[free], np.linalg.solve(A[:, free].T @ A[:, free] + np.diag(sizes), pulls), atol=1e-8)
    with fastls.threads(1):
        assert_array_equal(fastls.path(X, y, l1=l1, l2=l1, **options).coef, fits.coef)


@pytest.mark.parametrize("shape", SHAPES)
def test_path_equals_lars_at_its_knots(rng, shape):
    linear_model = pytest.importorskip("sklearn.linear_model")
    X, y = sparse_problem(rng, *shape, raw=False)
    alphas, _, coef = linear_model.lars_path(X, y, method="lasso", alpha_min=1e-3)
    fits = fastls.path(X, y, l1=2 * len(y) * alphas)
    assert_allclose(fits.coef, coef.T, atol=1e-9)
    assert_array_equal(fits.coef != 0, np.abs(coef.T) > 1e-11)


@pytest.mark.parametrize(("shape", "depth"), [(SHAPES[0], 1e-3), (SHAPES[1], 1e-2)])
def test_default_grid_falls_from_the_first_penalty_that_zeroes_all(rng, shape, depth):
    X, y = sparse_problem(rng, *shape)
    fits = fastls.path(X, y, intercept=True, l1_ratio=0.25)
    top = largest_l1(X, y, True)
    assert_allclose(fits.l1, np.geomspace(top, depth * top, 100), rtol=1e-12)
    assert_allclose(fits.l2, 1.5 * fits.l1)
    assert not fits.coef[0].any() and fits.coef[1].any()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("bounds", [None, (0, np.inf)])
def test_top_of_the_grid_allows_for_unpenalised_columns_and_bounds(rng, shape, bounds):
    X, y = sparse_problem(rng, *shape)
    factors = rng.uniform(0.5, 2, shape[1]) * (np.arange(shape[1]) > 2)
    options = {"penalty_factor": factors, "bounds": bounds, "standardize": True, "intercept": True}
    top = fastls.path(X, y, count=1, **options)
    assert not top.coef[0, 3:].any()
    assert fastls.solve(X, y, l1=top.l1[0] * (1 - 1e-6), **options).coef[3:].any()


@pytest.mark.parametrize("shape", SHAPES)
def test_ridge_grid_spans_the_squared_singular_values(rng, shape):
    X, y = sparse_problem(rng, *shape)
    values = np.linalg.svd(centred(X, y, True)[0], compute_uv=False)[: shape[0] - 1] ** 2
    fits = fastls.path(X, y, l1_ratio=0, intercept=True)
    assert_allclose(fits.l2[[0, -1]], [100 * values[0], values[-1] / 100], rtol=1e-8)
    assert not fits.l1.any()


@pytest.mark.parametrize("features", [50, 300])
@pytest.mark.parametrize("unit", [500, 1e9])
def test_large_columns_do_not_shift_the_grid_of_wide_ridge(rng, features, unit):
    X, y = sparse_problem(rng, 30, features, raw=False)
    X[:, :3] *= unit
    used = np.arange(30) % 5 > 0
    values = np.linalg.svd(X[used], compute_uv=False) ** 2
    fits = fastls.path(X, y, l1_ratio=0, count=2, weights=used)
    assert_allclose(fits.l2, [100 * values[0], values[-1] / 100], rtol=1e-3)


@pytest.mark.parametrize("kind", ["timestamps", "dummies", "powers", "wide"])
def test_ridge_path_is_accurate_in_any_units(rng, kind):
    X = rng.standard_normal((12, 30) if kind == "wide" else (40, 4))
    others = {"dummies": dummies(rng, 40, 4), "powers": np.vander(rng.uniform(1, 2, 40), 7)[:, :-1]}
    X = np.column_stack([X, others.get(kind, timestamps(rng, len(X)))])
    y = response(rng, X)
    fits = fastls.path(X, y, l2=np.geomspace(1e-8, 1e20, 29), intercept=True)
    sizes = X.std(axis=0)
    for point in 0, 8, 15, 28:
        expected = fastls.solve(X, y, l2=fits.l2[point], intercept=True).coef * sizes
        assert_allclose(fits.coef[point] * sizes, expected, atol=1e-7 * np.abs(expected).max())


@pytest.mark.parametrize("shape", SHAPES)
def test_penalties_keep_the_users_order_and_zero_is_least_squares(rng, shape):
    X, y = sparse_problem(rng, *shape)
    l1, l2 = [3, 50, 0, 3, 0, 10], [0, 1, 0, 0, 2, 5]
    fits = fastls.path(X, y, l1=l1, l2=l2, intercept=True)
    assert fits.l1.tolist() == l1 and fits.l2.tolist() == l2
    for a, b, fit in zip(l1, l2, fits, strict=True):
        alone = fastls.solve(X, y, l1=a, l2=b, intercept=True)
        assert_allclose(fit.coef, alone.coef, atol=1e-8)
        assert (fit.intercept, fit.r2) == pytest.approx((alone.intercept, alone.r2))


@pytest.mark.parametrize("method", ["cholesky", "qr", "svd", "gd", "admm"])
def test_a_named_method_runs_at_every_point(rng, method):
    X, y = sparse_problem(rng, 50, 4)
    fits = fastls.path(X, y, l2=[1, 10], method=method)
    assert [fit.method for fit in fits] == [method] * 2
    assert_allclose(fits.coef[1], exact_fit(X, y, l2=10.0)[0], rtol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_each_target_keeps_its_own_missing_rows_on_one_grid(rng, shape, l1_ratio):
    X, y = sparse_problem(rng, *shape)
    Y = np.column_stack([y, 5 * y[::-1]])
    Y[3, 0] = Y[5:8, 1] = X[9, 2] = np.nan
    fits = fastls.path(X, Y, l1_ratio=l1_ratio, count=7, missing="drop", intercept=True)
    assert fits.coef.shape == (7, shape[1], 2) and fits[2].nobs.tolist() == [shape[0] - 2, shape[0] - 4]
    for target in range(2):
        kept = ~np.isnan(Y[:, target] + X[:, 2])
        alone = fastls.path(X[kept], Y[kept, target], l1=fits.l1, l2=fits.l2, intercept=True)
        assert_allclose(fits.coef[..., target], alone.coef, atol=1e-8)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(("n", "p", "k"), [(5, 0, 1), (5, 3, 0), (1, 3, 1), (1, 80, 2)])
def test_empty_axes_and_single_rows_keep_their_shapes(n, p, k, l1_ratio):
    fits = fastls.path(np.ones((n, p)), np.ones((n, k)), l1_ratio=l1_ratio, count=20, intercept=True)
    assert fits.coef.shape == (20, p, k) and not fits.coef.any()
    assert_array_equal(fits.intercept, np.ones((20, k)))


def test_a_point_is_a_fit_with_the_frames_names(rng):
    pandas = pytest.importorskip("pandas")
    X, y = sparse_problem(rng, 30, 3)
    frame = pandas.DataFrame(X, columns=["a", "b", "c"])
    fits = fastls.path(frame, y, count=5)
    fit = fits[-1]
    assert (
        fit.names == fits.names == ("a", "b", "c")
        and fit.status is fastls.Status.OK
        and fit.converged is True
    )
    assert_allclose(fit.predict(frame[["c", "a", "b"]]), X @ fits.coef[4])
    assert repr(fits).startswith("Path(5 points, l1=")
    with pytest.raises(IndexError, match="5 points"):
        fits[5]
    with pytest.raises(ValueError, match="read-only"):
        fits.coef[0] = 1


def test_stopping_short_warns_once(rng):
    X, y = sparse_problem(rng, 60, 40, 0.95)
    with pytest.warns(fastls.ConvergenceWarning, match="Raise max_iter") as caught:
        fits = fastls.path(X, y, count=4, max_iter=1)
    assert len(caught) == 1 and caught[0].filename == __file__
    assert fits[3].status is fastls.Status.NOT_CONVERGED


def test_progress_counts_every_fit(rng, capsys):
    pytest.importorskip("tqdm")
    X, y = sparse_problem(rng, 60, 5)
    fastls.cv(X, y, l1=[3, 2, 1], progress=True)
    assert "18/18" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1": [1, -1]}, r"l1\[1\] is -1"),
        ({"l2": [np.nan]}, r"l2\[0\] is nan"),
        ({"l1": []}, "sequence of penalties"),
        ({"l1": [1, 2], "l2": [1, 2, 3]}, "l1 has 2 values and l2 has 3"),
        ({"l1": [1], "l1_ratio": 0.5}, "default grid"),
        ({"l1": [1], "count": 5}, "default grid"),
        ({"l1_ratio": 2}, "between 0 and 1"),
        ({"count": 0}, "count must be at least 1"),
        ({"method": "qr"}, "l1_ratio=0"),
        ({"method": "gd", "l1": [1]}, "cannot take l1"),
        ({"weights": np.zeros(4)}, "no rows"),
        ({"weights": [1, 1, np.inf, 1]}, "infinity at row 2"),
        ({"method": fastls.GD(step=9.0), "l2": [1]}, "diverges"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        fastls.path(np.eye(4), np.arange(4), **options)


def test_a_path_survives_pickling(rng):
    fits = fastls.path(*sparse_problem(rng, 30, 3), count=4)
    copy = pickle.loads(pickle.dumps(fits))
    assert_array_equal(copy[2].coef, fits.coef[2])
    assert not copy.coef.flags.writeable


def test_a_series_of_settings_is_matched_to_the_columns_by_name(rng):
    pandas = pytest.importorskip("pandas")
    X, y = sparse_problem(rng, 30, 3)
    frame, values = (
        pandas.DataFrame(X, columns=["a", "b", "c"]),
        pandas.Series({"c": 0.0, "a": 0.1, "b": 9.0}),
    )
    by_name = fastls.path(frame, y, l1=[5], penalty_factor=values, bounds=(-values, None), init=values)
    ordered = np.array([0.1, 9, 0])
    assert_allclose(
        by_name.coef, fastls.path(X, y, l1=[5], penalty_factor=ordered, bounds=(-ordered, None)).coef
    )


@pytest.mark.parametrize("shape", [(30, 30), (60, 12), (20, 70)])
def test_a_tiny_ridge_on_a_singular_design_adds_nothing_along_the_null_space(rng, shape):
    X, y = sparse_problem(rng, *shape, raw=False)
    X[1], X[:, 1] = X[0], X[:, 2] + X[:, 3]
    X[1, 1] = X[0, 1]
    fits = fastls.path(X, y, l2=np.geomspace(1e-20, 1, 21), intercept=True)
    for l2, coef in zip(fits.l2, fits.coef, strict=True):
        assert_allclose(coef, fastls.solve(X, y, l2=l2, intercept=True).coef, atol=1e-7)


def test_a_faint_ridge_on_a_singular_design_is_the_shortest_fit(rng):
    X = rng.standard_normal((50, 50))
    y = 100 * X[:, :10].sum(axis=1)
    shortest = np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ y
    assert_allclose(fastls.path(X, y, l2=[1e-16], intercept=True).coef[0], shortest, atol=1e-9)


@pytest.mark.parametrize("unit", [1e200, 1e-200])
def test_a_grid_that_floats_cannot_hold_is_refused(rng, unit):
    X, y = sparse_problem(rng, 40, 4)
    with pytest.raises(ValueError, match="standardize=True"):
        fastls.path(X * unit, y * unit)
    expected = fastls.path(X, y, standardize=True).coef
    assert_allclose(fastls.path(X * unit, y * unit, standardize=True).coef, expected, atol=1e-10)


@pytest.mark.parametrize("call", [fastls.path, fastls.cv])
@pytest.mark.parametrize(
    "bad",
    [{"bounds": "auto"}, {"init": "auto"}, {"penalty_factor": False}, {"max_iter": False}, {"method": None}],
)
def test_what_solve_refuses_is_not_taken_for_a_default(rng, call, bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        call(*sparse_problem(rng, 40, 4), **bad)


@pytest.mark.parametrize("call", [fastls.solve, fastls.path])
def test_a_number_of_steps_cannot_be_asked_of_a_direct_fit(rng, call):
    with pytest.raises(ValueError, match="solves directly"):
        call(*sparse_problem(rng, 40, 4), l2=1.0, tol=0, max_iter=5)


def test_a_sparse_path_is_not_advised_options_that_it_refuses():
    fields = {"converged": False, "method": "active-set", "optimality": 1e-6, "n_iter": 10_000}
    with pytest.warns(fastls.ConvergenceWarning, match="raise l2") as caught:
        report_convergence(fields, {"method": "auto"}, sparse=True)
    assert "max_iter" not in str(caught[0].message)
