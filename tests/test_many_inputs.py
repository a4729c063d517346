"""The shapes, layouts and bad values of stacks and groups."""

import numpy as np
import pytest

import designs
import fastls
from members import assert_as_good_as_alone, member_of, stack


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
