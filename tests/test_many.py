import pickle
import warnings

import numpy as np
import pytest

import designs
import fastls
from fastls import Status
from members import assert_as_good_as_alone, member_of
from oracles import BACKWARD_STABLE, backward_error, exact_fit


def stack(rng, *shape, targets=()):
    X = rng.standard_normal(shape) * 10 ** rng.uniform(-2, 2, shape[-1]) + rng.standard_normal(shape[-1])
    return X, rng.standard_normal(shape[:-1] + targets) + X.sum(-1).reshape(shape[:-1] + (1,) * len(targets))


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


@pytest.mark.parametrize(
    ("x_shape", "y_shape", "weights_shape", "coef_shape"),
    [
        ((4, 9, 2), (9,), None, (4, 2)),
        ((4, 9, 2), (4, 9), (9,), (4, 2)),
        ((4, 9, 2), (1, 9, 3), None, (4, 2, 3)),
        ((1, 9, 2), (4, 9), None, (4, 2)),
        ((3, 1, 9, 2), (4, 9), (3, 1, 9), (3, 4, 2)),
        ((9, 2), (3, 4, 9), None, (3, 4, 2)),
        ((9,), (9,), (5, 9), (5, 1)),
        ((9, 2), (9, 3), (5, 9), (5, 2, 3)),
        ((0, 9, 2), (9,), None, (0, 2)),
        ((4, 9, 0), (4, 9), None, (4, 0)),
        ((4, 9, 2), (4, 9, 0), None, (4, 2, 0)),
    ],
)
def test_leading_dimensions_broadcast(rng, x_shape, y_shape, weights_shape, coef_shape):
    X, y = rng.standard_normal(x_shape), rng.standard_normal(y_shape)
    weights = None if weights_shape is None else rng.uniform(1, 2, weights_shape)
    fit = fastls.solve(X, y, weights=weights, intercept=True)
    assert fit.coef.shape == coef_shape
    X = X[:, None] if X.ndim == 1 else X
    targets = y_shape[-1:] if y.ndim == X.ndim else ()
    leading = coef_shape[: -1 - len(targets)]
    for name in "intercept", "rss", "r2", "nobs", "rank", "cond", "status", "converged", "n_iter":
        assert getattr(fit, name).shape == leading + targets
    predicted = fit.predict(X)
    assert predicted.shape == (*leading, 9, *targets)
    for i in np.ndindex(leading):
        design = np.broadcast_to(X, leading + X.shape[-2:])[i]
        alone = fastls.solve(
            design,
            np.broadcast_to(y, (*leading, 9, *targets))[i],
            weights=None if weights is None else np.broadcast_to(weights, (*leading, 9))[i],
            intercept=True,
        )
        np.testing.assert_allclose(fit.coef[i], alone.coef, atol=1e-13)
        np.testing.assert_allclose(predicted[i], alone.predict(design), atol=1e-13)


def test_groups_of_a_stack_come_first(rng):
    X, y = stack(rng, 3, 40, 2)
    by = rng.permutation(40) % 4
    fit = fastls.solve(X, y, by=by)
    predicted = fit.predict(X, by=by)
    assert fit.coef.shape == (4, 3, 2)
    for g, i in np.ndindex(4, 3):
        assert_as_good_as_alone(member_of(fit, (g, i)), X[i, by == g], y[i, by == g])
        np.testing.assert_allclose(predicted[i, by == g], X[i, by == g] @ fit.coef[g, i])


LAYOUTS = {
    "fortran": np.asfortranarray,
    "members last": lambda a: np.moveaxis(np.moveaxis(a, 0, -1).copy(), -1, 0),
    "columns contiguous": lambda a: a.swapaxes(1, -1).copy().swapaxes(1, -1),
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "spaced": designs.spaced,
    "window": designs.window,
    "unaligned": designs.unaligned,
    "big-endian": lambda a: a.astype(">f8"),
    "float32": lambda a: a.astype("f4"),
    "fortran float32": lambda a: np.asfortranarray(a, "f4"),
    "int16": lambda a: a.astype("i2"),
    "lists": lambda a: a.tolist(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("p", [3, 11])
def test_a_stack_in_any_layout_equals_a_clean_copy(rng, layout, p):
    X, y, weights = (rng.integers(1, 99, shape).astype(float) for shape in [(11, 37, p), (11, 37), (11, 37)])
    held = LAYOUTS[layout]
    fit = fastls.solve(held(X), held(y), weights=held(weights), intercept=True)
    assert np.array_equal(fit.coef, fastls.solve(X, y, weights=weights, intercept=True).coef)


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


def test_members_that_stop_short_or_diverge_give_one_warning(rng):
    X, y = rng.standard_normal((3, 30, 2)), rng.standard_normal((3, 30))
    X[1] *= 1000
    with pytest.warns(fastls.ConvergenceWarning, match="1 diverged.*2 stopped") as caught:
        fit = fastls.solve(X, y, method=fastls.GD(step=0.01), max_iter=50)
    assert len(caught) == 1
    assert not fit.converged.any()
    assert np.isnan(fit.coef).all(1).tolist() == [False, True, False]


def test_no_rows_give_nan_and_no_groups():
    with pytest.warns(RuntimeWarning, match="3 have no rows"):
        assert np.isnan(fastls.solve(np.zeros((3, 0, 2)), np.zeros((3, 0))).coef).all()
    assert fastls.solve(np.zeros((0, 2)), np.zeros(0), by=[]).coef.shape == (0, 2)


@pytest.mark.parametrize("missing", ["raise", "drop"])
@pytest.mark.parametrize("name", ["X", "y", "weights"])
def test_a_bad_value_in_a_stack_is_reported_with_its_place(rng, name, missing):
    X, y = stack(rng, 2, 9, 20, 3)
    data = {"X": X, "y": y, "weights": np.ones(y.shape)}
    X[1, 4, 7, 2] = np.nan if missing == "drop" else 0
    data[name][(1, 4, 7, 1)[: data[name].ndim]] = np.inf
    with pytest.raises(ValueError, match=rf"{name}\[1, 4\] has infinity at row 7(, column 1)?\."):
        fastls.solve(**data, missing=missing)


def test_the_first_bad_row_is_reported_whatever_its_group(rng):
    X, y = stack(rng, 50, 2, targets=(3,))
    by, weights = np.arange(50)[::-1] // 10, np.ones(50)
    y[[4, 44], [2, 0]] = np.nan
    weights[4] = 0
    with pytest.raises(ValueError, match="y has NaN at row 4, column 2"):
        fastls.solve(X, y, by=by, weights=weights)
    weights[9] = -1
    with pytest.raises(ValueError, match="weights has the negative value -1 at row 9"):
        fastls.solve(X, y, by=by, weights=weights, missing="drop")
    y[6, 1] = np.inf
    with pytest.raises(ValueError, match="y has infinity at row 6, column 1"):
        fastls.solve(X, y, missing="drop")


@pytest.mark.parametrize(
    ("y_shape", "options", "message"),
    [
        ((3, 9), {}, "do not broadcast"),
        ((9, 2), {}, "same number of rows"),
        ((4, 9), {"weights": np.ones((9, 4))}, "one weight per row"),
        ((4, 9), {"weights": np.ones((5, 9))}, "do not broadcast"),
        ((4, 9), {"weights": 2.0}, "one weight per row"),
        ((4, 9), {"by": [1, 2, 3, 4]}, "one label per row"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(y_shape, options, message):
    with pytest.raises(ValueError, match=message):
        fastls.solve(np.ones((4, 9, 2)), np.ones(y_shape), **options)


def test_predict_uses_each_rows_group(rng):
    X, y = stack(rng, 5000, 3, targets=(2,))
    by = rng.choice(["north", "south", "east"], 5000)
    fit = pickle.loads(pickle.dumps(fastls.solve(X, y, by=by, intercept=True)))
    rows = by != "east"
    places = np.searchsorted(fit.groups, by[rows])
    expected = np.einsum("ij,ijk->ik", X[rows], fit.coef[places]) + fit.intercept[places]
    np.testing.assert_allclose(fit.predict(X[rows], by=by[rows].tolist()), expected, atol=1e-12)
    assert "groups=['east', 'north', 'south'], coef=<array (3, 3, 2)>" in repr(fit)

    with pytest.raises(ValueError, match="'west' at row 1, which is not in fit.groups"):
        fit.predict(X[:2], by=["east", "west"])
    with pytest.raises(ValueError, match="Pass by="):
        fit.predict(X)
    with pytest.raises(ValueError, match="has no groups"):
        fastls.solve(X, y).predict(X, by=by)
    X[4321, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 4321, column 1"):
        fit.predict(X, by=by)


def test_frames_are_grouped_and_matched_by_name(rng):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {"a": rng.standard_normal(90), "b": rng.integers(9, size=90), "firm": rng.choice(["x", "y"], 90)}
    )
    y = 2 * frame.a + frame.b * np.where(frame.firm == "x", 1, -1)
    fit = fastls.solve(frame[["a", "b"]], y, by=frame.firm)
    np.testing.assert_allclose(fit.coef, [[2, 1], [2, -1]])
    np.testing.assert_allclose(fit.predict(frame[["firm", "b", "a"]], by=frame.firm), y, atol=1e-12)
    with pytest.raises(ValueError, match="different pandas indexes"):
        fastls.solve(frame[["a", "b"]], y, by=frame.firm[::-1])
    with pytest.raises(ValueError, match="different pandas indexes"):
        fit.predict(frame, by=frame.firm[::-1])


def test_results_are_read_only_and_the_same_on_any_number_of_threads(rng):
    X, y = stack(rng, 150_000, 4)
    by = np.where(rng.random(150_000) < 0.5, -1, rng.integers(2000, size=150_000))
    fit = fastls.solve(X, y, by=by)
    with fastls.threads(1):
        assert np.array_equal(fit.coef, fastls.solve(X, y, by=by).coef)
    assert not any(value.flags.writeable for value in vars(fit).values() if isinstance(value, np.ndarray))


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


@pytest.mark.parametrize("shape", [(1, 3), (301, 3), (300, 1, 3), (300, 50, 3), (2, 1, 5, 3)])
def test_a_stack_predicts_each_x_by_its_own_fits(rng, shape):
    fit = fastls.solve(rng.standard_normal((300, 9, 3)), rng.standard_normal(9), intercept=True)
    X = rng.standard_normal(shape).astype(np.float32)
    expected = (X @ fit.coef[..., None])[..., 0] + fit.intercept[:, None]
    np.testing.assert_allclose(fit.predict(X), expected, atol=1e-12)
    X[..., -1, 2] = np.nan
    with pytest.raises(ValueError, match=f"NaN at row {shape[-2] - 1}, column 2"):
        fit.predict(X)
