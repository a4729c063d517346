"""NaN, infinity and masks: a prompt error that names the place, or rows left out on request."""

import numpy as np
import pytest

import designs
import fastls
from oracles import exact_fit, relative_error


def problem(rng, n=40, p=5):
    X = rng.standard_normal((n, p))
    return X, designs.response(rng, X)


@pytest.mark.parametrize("method", ["auto", "cholesky", "qr", "svd"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "inf"), (-np.inf, "inf")])
@pytest.mark.parametrize(
    ("n", "p", "row", "column"), [(40, 5, 17, 3), (40, 5, 0, 0), (20_001, 9, 20_000, 8), (6, 50, 5, 49)]
)
def test_a_bad_value_is_reported_with_its_place(rng, n, p, row, column, value, word, method):
    X, y = rng.standard_normal((n, p)), rng.standard_normal(n)
    spoiled = X.copy()
    spoiled[row, column] = value
    options = {"method": method, "l2": float(n < p)}
    with pytest.raises(ValueError, match=rf"X has .*{word}.* row {row}, column {column}\b"):
        fastls.solve(spoiled, y, **options)
    y[row] = value
    with pytest.raises(ValueError, match=rf"y has .*{word}.* row {row}\b"):
        fastls.solve(X, y, intercept=True, **options)


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_first_bad_row_is_the_one_reported(rng, order):
    X, y = problem(rng, 50_000)
    X[[49_000, 123, 30_000], [0, 4, 1]] = np.nan
    with pytest.raises(ValueError, match=r'row 123, column 4\b.*missing="drop"'):
        fastls.solve(np.asarray(X, np.float32, order), y)


@pytest.mark.parametrize(("n", "p"), [(40, 5), (6, 50)])
@pytest.mark.parametrize("k", [3, 300])
def test_nan_in_one_of_many_targets_is_reported_with_its_place(rng, n, p, k):
    X, Y = rng.standard_normal((n, p)), rng.standard_normal((n, k))
    Y[4, k - 1] = np.nan
    with pytest.raises(ValueError, match=rf"y has NaN at row 4, \w+ {k - 1}\b"):
        fastls.solve(X, Y)


@pytest.mark.parametrize(("n", "p"), [(40, 5), (6, 50)])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_weight_of_zero_does_not_excuse_a_bad_value(rng, n, p, value):
    X, y = problem(rng, n, p)
    X[2, 1] = value
    with pytest.raises(ValueError, match="row 2, column 1"):
        fastls.solve(X, y, weights=np.arange(n) != 2)


@pytest.mark.parametrize("l2", [0, 2])
@pytest.mark.parametrize("method", ["auto", "svd"])
@pytest.mark.parametrize("plain", [True, False], ids=["plain", "intercept and weights"])
@pytest.mark.parametrize(("n", "p"), [(300, 5), (11, 9), (10, 30)], ids=["tall", "becomes wide", "wide"])
def test_drop_leaves_out_rows_with_nan(rng, n, p, plain, method, l2):
    X, y = problem(rng, n, p)
    weights = None if plain else rng.uniform(0.5, 2, n)
    X[0, 1] = X[4] = y[4] = y[7] = X[-1, -1] = np.nan
    kept = np.delete(np.arange(n), [0, 4, 7, n - 1])
    fit = fastls.solve(X, y, missing="drop", intercept=not plain, weights=weights, l2=l2, method=method)
    exact = exact_fit(X[kept], y[kept], intercept=not plain, weights=None if plain else weights[kept], l2=l2)
    assert fit.nobs == n - 4
    assert relative_error(fit.coef, exact.coef) < 1e-12
    assert fit.intercept == pytest.approx(exact.intercept, abs=1e-12)
    assert fit.rss == pytest.approx(exact.rss, abs=1e-15, rel=1e-11)


def test_drop_copes_with_long_runs_of_missing_rows(rng):
    X, y = problem(rng, 50_000)
    X[:49_900, 2] = np.nan
    fit = fastls.solve(X, y[:, None], missing="drop", intercept=True)
    assert np.all(fit.nobs == 100)
    assert relative_error(fit.coef, exact_fit(X[49_900:], y[49_900:, None], intercept=True).coef) < 1e-13


@pytest.mark.parametrize("beside_nan", [False, True])
@pytest.mark.parametrize(("n", "p"), [(40, 5), (6, 50)])
def test_infinity_raises_even_with_drop(rng, n, p, beside_nan):
    X, y = problem(rng, n, p)
    X[3, 2] = np.inf
    X[3 if beside_nan else 1, 0] = np.nan
    with pytest.raises(ValueError, match=r"X has .*inf.* row 3, column 2"):
        fastls.solve(X, y, missing="drop")


def test_dropping_every_row_raises(rng):
    X, y = problem(rng)
    X[::2, 0] = y[1::2] = np.nan
    with pytest.raises(ValueError, match="row"):
        fastls.solve(X, y, missing="drop")


@pytest.mark.parametrize("hidden", [999, np.inf])
@pytest.mark.parametrize("argument", ["X", "y"])
def test_a_masked_value_is_missing(rng, argument, hidden):
    X, y = problem(rng)
    data = {"X": X.copy(), "y": y.copy()}
    data[argument][17] = hidden
    data[argument] = np.ma.masked_equal(data[argument], hidden)
    with pytest.raises(ValueError, match=rf"{argument} has .* row 17\b"):
        fastls.solve(data["X"], data["y"])
    fit = fastls.solve(data["X"], data["y"], missing="drop")
    assert fit.nobs == 39
    assert relative_error(fit.coef, exact_fit(np.delete(X, 17, 0), np.delete(y, 17)).coef) < 1e-13
    assert np.all(data[argument].data[17] == hidden)


def test_a_masked_integer_is_missing():
    x = np.ma.masked_equal([1, 2, -1, 4], -1)
    assert fastls.solve(x, [2, 4, 50, 8], missing="drop").coef == pytest.approx([2])


def test_none_in_a_list_is_missing():
    with pytest.raises(ValueError, match="row 2"):
        fastls.solve([1, 2, None, 4], [2, 4, 50, 8])
    assert fastls.solve([1, 2, None, 4], [2, 4, 50, 8], missing="drop").coef == pytest.approx([2])


def test_a_masked_weight_is_not_read_through_its_mask(rng):
    with pytest.raises(ValueError, match=r"weights.* row 17\b"):
        fastls.solve(*problem(rng), weights=np.ma.masked_equal(np.arange(40.0), 17))


def test_a_list_of_masked_rows_keeps_its_masks():
    rows = list(np.ma.masked_equal([[1, 2], [3, 999], [5, 7]], 999))
    with pytest.raises(ValueError, match="row 1, column 1"):
        fastls.solve(rows, [1, 2, 3])
