"""Sizes on both sides of every vector width, tile and block."""

import numpy as np
import pytest

import designs
import fastls
from oracles import BACKWARD_STABLE, fit_backward_error, relative_error

COLUMNS = [
    1,
    2,
    3,
    4,
    5,
    7,
    8,
    9,
    15,
    16,
    17,
    23,
    24,
    25,
    31,
    32,
    33,
    63,
    64,
    65,
    127,
    128,
    129,
    255,
    256,
    257,
]
ROWS = [4, 7, 8, 9, 31, 33, 63, 64, 65, 127, 128, 129, 255, 257, 511, 513, 1023, 1025, 4097, 16_385, 70_001]


def assert_matches_numpy(X, y, method, intercept=False, weights=None):
    fit = fastls.solve(X, y, method=method, intercept=intercept, weights=weights)
    A, b = X.astype(float), y.reshape(len(y), -1)
    if intercept:
        A, b = A - np.average(A, 0, weights), b - np.average(b, 0, weights)
    roots = 1 if weights is None else np.sqrt(weights)[:, None]
    expected = np.linalg.lstsq(roots * A, roots * b, rcond=1e-10)[0]
    assert relative_error(fit.coef.reshape(expected.shape), expected) < 1e-11
    rss = ((roots * (b - A @ expected)) ** 2).sum(axis=0)
    assert np.ravel(fit.rss) == pytest.approx(rss, rel=1e-9, abs=1e-16)


@pytest.mark.parametrize("method", ["auto", "qr"])
@pytest.mark.parametrize("p", COLUMNS)
def test_any_number_of_columns_is_solved(rng, p, method):
    X = rng.standard_normal((2 * p + 67, p))
    y = designs.response(rng, X)
    assert_matches_numpy(X, y, method)
    assert_matches_numpy(X.astype(np.float32, order="F"), y, method, True, rng.uniform(0.5, 2, len(y)))


@pytest.mark.parametrize("method", ["auto", "qr"])
@pytest.mark.parametrize("n", ROWS)
def test_any_number_of_rows_is_solved(rng, n, method):
    X = rng.standard_normal((n, min(n // 3, 3 if n > 5000 else 11)))
    y = designs.response(rng, X)
    assert_matches_numpy(np.asfortranarray(X), y, method)
    assert_matches_numpy(X.astype(np.float32), y, method, True, rng.uniform(0.5, 2, n))


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5, 7, 8, 9, 17, 40, 129, 300])
@pytest.mark.parametrize(("n", "p", "method"), [(203, 9, "auto"), (203, 9, "qr"), (19, 131, "auto")])
def test_any_number_of_targets_is_solved(rng, n, p, method, k):
    X = rng.standard_normal((n, p))
    Y = designs.response(rng, X, k)
    assert_matches_numpy(X, Y, method)
    assert_matches_numpy(X, np.asfortranarray(Y), method, True, rng.uniform(0.5, 2, n))


@pytest.mark.parametrize("n", [1, 2, 7, 8, 9, 17, 65, 129, 257])
def test_any_wide_shape_is_solved(rng, n):
    X = rng.standard_normal((n, 2 * n + 67))
    y = rng.standard_normal(n)
    assert_matches_numpy(X, y, "auto")
    assert_matches_numpy(X.astype(np.float32, order="F"), y, "auto", n > 1, rng.uniform(0.5, 2, n))


@pytest.mark.parametrize("extra_rows", [-2, -1, 0, 1, 2])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("p", [4, 16, 33])
def test_shapes_around_square_are_solved(rng, p, intercept, extra_rows):
    X = rng.standard_normal((p + extra_rows, p))
    y = rng.standard_normal(len(X))
    fit = fastls.solve(X, y, intercept=intercept)
    assert fit.rank == min(len(X) - intercept, p)
    assert fit_backward_error(fit, X, y, intercept=intercept) <= BACKWARD_STABLE
    shortest = np.linalg.pinv(X - intercept * X.mean(axis=0), 1e-10) @ y
    assert relative_error(fit.coef, shortest) < 1e-10
