"""The result: shapes, fields, `predict` and pickles."""

import copy
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import designs
import fastls
from oracles import exact_fit

NUMBERS = ["intercept", "rank", "cond", "rss", "r2", "nobs"]


@pytest.fixture
def data(rng):
    X = designs.correlated(rng, 50, 3)
    return X, designs.response(rng, X)


def test_one_target_gives_python_scalars(data):
    fit = fastls.solve(*data)
    assert [type(getattr(fit, name)) for name in NUMBERS] == [float, int, float, float, float, int]
    assert (fit.coef.shape, fit.intercept, fit.rank, fit.nobs) == ((3,), 0, 3, 50)


def test_a_direct_method_has_nothing_iterative_to_report(data):
    fit = fastls.solve(*data)
    assert isinstance(fit, fastls.Fit)
    assert isinstance(fit.status, int)
    assert fit.status.name == "OK"
    assert fit.converged is True
    assert [fit.optimality, fit.history, fit.names, fit.groups, fit.inference] == [None] * 5


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("k", [0, 1, 2, 50])
@pytest.mark.parametrize(("n", "p"), [(50, 3), (50, 1), (50, 0), (1, 1), (1, 4), (3, 50)])
def test_shapes_follow_dimensions_and_not_sizes(rng, n, p, k, intercept):
    X = rng.standard_normal((n, p))
    fit = fastls.solve(X, rng.standard_normal((n, k)), intercept=intercept)
    assert fit.coef.shape == (p, k)
    assert {name: np.shape(getattr(fit, name)) for name in NUMBERS} == dict.fromkeys(NUMBERS, (k,))
    assert fit.predict(X).shape == (n, k)
    assert fit.predict(X[:0]).shape == (0, k)


def test_a_vector_is_one_column():
    fit = fastls.solve([0, 1, 2], [1, 3, 5], intercept=True)
    assert_allclose(fit.coef, [2])
    assert fit.coef.shape == (1,)
    assert_allclose(fit.predict([10, 20]), [21, 41])


@pytest.mark.parametrize("method", ["auto", "cholesky", "qr", "svd"])
def test_no_columns_leaves_the_mean(method):
    fit = fastls.solve(np.empty((3, 0)), [1, 2, 6], intercept=True, method=method)
    assert (fit.coef.shape, fit.rank) == ((0,), 0)
    assert [fit.intercept, fit.rss, fit.r2] == pytest.approx([3, 14, 0])
    assert fastls.solve(np.empty((3, 0)), [1, 2, 6], method=method).rss == pytest.approx(41)


def test_one_row_gets_the_minimum_norm():
    assert_allclose(fastls.solve([[3, 4]], [50]).coef, [6, 8])
    fit = fastls.solve([[3, 4]], [50], intercept=True)
    assert (*fit.coef, fit.intercept, fit.rank) == (0, 0, 50, 0)


@pytest.mark.parametrize("method", ["auto", "cholesky", "qr", "svd"])
def test_the_method_that_ran_is_reported(data, method):
    assert (
        fastls.solve(*data, method=method).method in ([method], ["cholesky", "qr", "svd"])[method == "auto"]
    )


@pytest.mark.parametrize("k", [1, 40])
@pytest.mark.parametrize("l2", [0, 3])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("constant", ["none", "intercept", "column", "zeros"])
def test_rss_is_weighted_and_r2_is_centred_beside_a_constant(rng, constant, weighted, l2, k):
    X = rng.standard_normal((50, 3))
    X[:, 1] = {"column": -0.3, "zeros": 0}.get(constant, X[:, 1])
    Y = designs.response(rng, X, k) + 5
    weights = rng.uniform(0.5, 2, 50) if weighted else np.ones(50)
    fit = fastls.solve(X, Y, intercept=constant == "intercept", weights=weights if weighted else None, l2=l2)
    rss = weights @ (Y - fit.predict(X)) ** 2
    centre = np.average(Y, 0, weights) if constant in ("intercept", "column") else 0
    assert_allclose(fit.rss, rss, 1e-11)
    assert_allclose(fit.r2, 1 - rss / (weights @ (Y - centre) ** 2), 0, 1e-11)


def test_a_column_that_changes_only_in_its_last_row_is_not_constant(rng):
    X, y = np.ones((10_000, 1)), rng.normal(5, 1, 10_000)
    X[-1] = 1.001
    fit = fastls.solve(X, y)
    assert fit.r2 == pytest.approx(1 - fit.rss / (y @ y))


@pytest.mark.parametrize("k", [1, 5, 40])
@pytest.mark.parametrize("noise", [1e-3, 1e-6, 1e-10])
def test_rss_of_a_close_fit_does_not_cancel(rng, noise, k):
    X = rng.standard_normal((100, 4))
    Y = designs.response(rng, X, k, noise)
    assert_allclose(fastls.solve(X, Y, intercept=True).rss, exact_fit(X, Y, intercept=True).rss, 1e-4)


@pytest.mark.parametrize("value", [0, 0.1])
def test_a_constant_target_is_all_intercept(data, value):
    fit = fastls.solve(data[0], np.full(50, value), intercept=True)
    assert_allclose([*fit.coef, fit.intercept, fit.rss], [0, 0, 0, value, 0], 0, 1e-16)
    assert not np.isinf(fit.r2)


def test_predict_applies_the_coefficients_and_the_intercept(rng, data):
    fit = fastls.solve(*data, intercept=True)
    new = rng.standard_normal((7, 3)).astype(np.float32)
    assert_allclose(fit.predict(new), new.astype(float) @ fit.coef + fit.intercept, 0, 1e-13)


@pytest.mark.parametrize(
    "new", [np.ones((5, 2)), np.ones(3), [["a"] * 3], np.ones((5, 3), complex)], ids=np.shape
)
def test_predict_refuses_what_does_not_match_the_fit(data, new):
    with pytest.raises((ValueError, TypeError), match=r"\bX\b"):
        fastls.solve(*data).predict(new)


def test_predict_does_not_read_through_a_mask(data):
    new = np.ma.masked_equal([[1, 2, 3], [4, -1, 6]], -1)
    with pytest.raises(ValueError, match="row 1, column 1"):
        fastls.solve(*data).predict(new)
    assert_array_equal(np.isnan(fastls.solve(*data, missing="drop").predict(new)), [False, True])


@pytest.mark.parametrize(
    "route", [lambda fit: fit, copy.deepcopy, lambda fit: pickle.loads(pickle.dumps(fit))]
)
def test_a_fit_is_immutable(data, route):
    fit = route(fastls.solve(data[0], data[0], intercept=True))
    for name in ["coef", *NUMBERS]:
        with pytest.raises(AttributeError):
            setattr(fit, name, 0)
        with pytest.raises(ValueError, match="read-only"):
            getattr(fit, name)[0] = 0


def test_a_fit_holds_no_reference_to_its_data(rng):
    X, y, weights = rng.standard_normal((5000, 2)), rng.standard_normal(5000), np.ones(5000)
    references = [weakref.ref(part) for part in (X, y, weights)]
    fit = fastls.solve(X, y, weights=weights)
    del X, y, weights
    assert all(reference() is None for reference in references)
    assert len(pickle.dumps(fit)) < 2000


@pytest.mark.parametrize(("p", "k"), [(3, None), (900, None), (30, 30), (2, 900)])
def test_a_fit_prints_briefly(rng, p, k):
    X = rng.standard_normal((10, p))
    text = repr(fastls.solve(X, designs.response(rng, X, k)))
    assert text.startswith("Fit")
    assert len(text) < 1500


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("l2", [0, 1])
def test_a_fit_survives_pickling(data, l2, protocol):
    fit = fastls.solve(*data, intercept=True, l2=l2)
    loaded = pickle.loads(pickle.dumps(fit, protocol))
    for name in ["coef", "method", "status", "converged", *NUMBERS]:
        assert_array_equal(getattr(loaded, name), getattr(fit, name))
        assert type(getattr(loaded, name)) is type(getattr(fit, name))


def test_a_pickle_names_no_private_module(data):
    assert b"fastls._" not in pickle.dumps(fastls.solve(*data))


def test_a_fit_stored_by_the_first_release_still_opens():
    # Written by fastls.solve([[0, 1], [1, 0], [2, 2], [3, 1]], [0, 3, 3, 6], intercept=True). Never renew it.
    fit = pickle.loads((Path(__file__).parent / "stored" / "fit-0.1.0.pickle").read_bytes())
    assert isinstance(fit, fastls.Fit)
    assert_allclose([*fit.coef, fit.intercept, fit.r2], [2, -1, 1, 1])
    assert (fit.rank, fit.nobs, fit.method, fit.status.name) == (2, 4, "cholesky", "OK")
    assert_allclose(fit.predict([[10, 1]]), [20])
    assert repr(fit).startswith("Fit")
    assert not fit.coef.flags.writeable
