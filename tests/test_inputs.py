"""Data as users hold it gives the result of a clean copy, and is never modified."""

import array
import tracemalloc
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import designs
import fastls
from oracles import exact_fit, relative_error


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("layout", designs.LAYOUTS)
def test_layout_does_not_matter(rng, layout, dtype):
    for n, p, k, method in [
        (301, 9, None, "auto"),
        (301, 17, 3, "qr"),
        (131, 3, 40, "auto"),
        (9, 67, 2, "auto"),
    ]:
        X = rng.standard_normal((n, p))
        clean = [part.astype(dtype) for part in (X, designs.response(rng, X, k), rng.uniform(0.5, 2, n))]
        held = [designs.LAYOUTS[layout](part.copy()) for part in clean]
        for weighted in (False, True):
            fit, expected = (
                fastls.solve(X, y, method=method, intercept=weighted, weights=weights if weighted else None)
                for X, y, weights in (held, clean)
            )
            assert fit.coef.dtype == np.float64
            assert relative_error(fit.coef, expected.coef) < 1e-13
        assert_allclose(fit.predict(held[0]), expected.predict(clean[0]), 0, 1e-12)
        assert relative_error(fastls.lstsq(*held[:2])[0], fastls.lstsq(*clean[:2])[0]) < 1e-6
        for after, before in zip(held, clean, strict=True):
            assert_array_equal(after, before)


def test_zero_strides_are_read_as_repeats(rng):
    x, y = rng.standard_normal((2, 100))
    X, Y = np.broadcast_to(x[:, None], (100, 3)), np.broadcast_to(y[:, None], (100, 2))
    fit = fastls.solve(X, Y, weights=np.broadcast_to(2.0, 100))
    assert relative_error(fit.coef, exact_fit(X, Y).coef) < 1e-13
    X = np.broadcast_to(x[:3], (100, 3))
    assert relative_error(fastls.solve(X, y).coef, exact_fit(X, y).coef) < 1e-12


def test_overlapping_windows_of_one_series_are_a_design(rng):
    series = rng.standard_normal(200)
    X, y = np.lib.stride_tricks.sliding_window_view(series[:-1], 6), series[6:]
    assert relative_error(fastls.solve(X, y).coef, exact_fit(X, y).coef) < 1e-13


def test_a_memory_mapped_file_is_read(rng, tmp_path):
    table = rng.standard_normal((128, 4))
    table.tofile(tmp_path / "table")
    mapped = np.memmap(tmp_path / "table", float, "r", shape=table.shape)
    fit = fastls.solve(mapped[:, 1:], mapped[:, 0])
    assert type(fit.coef) is np.ndarray
    assert relative_error(fit.coef, exact_fit(table[:, 1:], table[:, 0]).coef) < 1e-13


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "i4", ">i4", "i8", "u8", "f2", "g", "O"])
def test_every_real_dtype_is_summed_in_float64(rng, dtype):
    top = np.iinfo(dtype).max if np.dtype(dtype).kind in "iu" else 100
    table = (rng.uniform(0, 0.99, (300, 4)) * (rng.random((300, 4)) < 0.7) * top).astype(dtype)
    X, y = table[:, :3], table[:, 3]
    fit = fastls.solve(X, y, intercept=True)
    assert fit.coef.dtype == np.float64
    assert relative_error(fit.coef, exact_fit(X, y, intercept=True).coef) < 1e-13


@pytest.mark.parametrize("intercept", [False, True], ids=["ones", "intercept"])
def test_tall_float32_with_a_large_mean_is_summed_in_float64(rng, intercept):
    X = rng.normal(1e4, 1, (200_000, 3)).astype(np.float32)
    y = designs.response(rng, X).astype(np.float32)
    centred = X - X.mean(axis=0, dtype=float)
    expected = np.linalg.lstsq(centred, y - y.mean(dtype=float), rcond=None)[0]
    fit = fastls.solve(X if intercept else np.insert(X, 3, 1, axis=1), y, intercept=intercept)
    assert relative_error(fit.coef[:3], expected) < 1e-11


@pytest.mark.parametrize("unit", [1e-40, 1e-30, 1e30])
def test_float32_may_have_squares_outside_its_range(rng, unit):
    X = (unit * rng.standard_normal((50, 3))).astype(np.float32)
    y = designs.response(rng, X)
    assert relative_error(fastls.solve(X, y).coef, exact_fit(X, y).coef) < 1e-13


class ArrayLike:
    def __array__(self, dtype=None, copy=None):
        return np.array([1, 2, 3], dtype)


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, 3],
        (1.0, 2, np.float32(3)),
        range(1, 4),
        array.array("i", [1, 2, 3]),
        memoryview(array.array("d", [1, 2, 3])),
        [Fraction(1), Decimal(2), 3],
        ArrayLike(),
    ],
    ids=lambda values: type(values).__name__,
)
def test_array_likes_serve_as_any_argument(values):
    fit = fastls.solve(values, values, weights=values)
    assert fit.coef == pytest.approx([1])
    assert fit.predict(values) == pytest.approx([1, 2, 3])


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_gives_plain_arrays():
    X = np.matrix([[1.0, 0], [0, 2], [1, 2]])
    fit = fastls.solve(X, [1, 4, 5])
    assert fit.coef == pytest.approx([1, 2])
    assert fit.predict(X).shape == (3,)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("layout", ["read-only", "fortran", "reversed rows", "window"])
def test_float_data_is_read_in_place(rng, layout, dtype):
    X = designs.LAYOUTS[layout](rng.standard_normal((20_000, 20), dtype))
    y = X[:, 0].copy()
    tracemalloc.start()
    try:
        fastls.solve(X, y, intercept=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 10
