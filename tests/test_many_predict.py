"""Predictions from stacks, groups and windows."""

import pickle

import numpy as np
import pytest

import fastls
from members import stack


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


@pytest.mark.parametrize("shape", [(1, 3), (301, 3), (300, 1, 3), (300, 50, 3), (2, 1, 5, 3)])
def test_a_stack_predicts_each_x_by_its_own_fits(rng, shape):
    fit = fastls.solve(rng.standard_normal((300, 9, 3)), rng.standard_normal(9), intercept=True)
    X = rng.standard_normal(shape).astype(np.float32)
    expected = (X @ fit.coef[..., None])[..., 0] + fit.intercept[:, None]
    np.testing.assert_allclose(fit.predict(X), expected, atol=1e-12)
    X[..., -1, 2] = np.nan
    with pytest.raises(ValueError, match=f"NaN at row {shape[-2] - 1}, column 2"):
        fit.predict(X)


LAYOUTS = {
    "rows": lambda X: X,
    "columns": lambda X: X.swapaxes(-1, -2).copy().swapaxes(-1, -2),
    "float32": lambda X: X.astype(np.float32),
    "int16": lambda X: X.astype(np.int16),
    "strided": lambda X: np.repeat(X[:, ::-1], 2, -1)[:, ::-1, ::2],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("n", "p", "k"), [(1, 1, 1), (10, 3, 1), (13, 9, 3), (131, 17, 1), (700, 21, 19)])
def test_predictions_do_not_depend_on_the_layout(rng, layout, n, p, k):
    clean, y = rng.integers(-99, 99, (7, n, p)).astype(float), rng.standard_normal((7, n, k))
    X, by = LAYOUTS[layout](clean), rng.integers(3, size=n)
    fit = fastls.solve(clean, y, intercept=True, l2=1)
    np.testing.assert_allclose(fit.predict(X), clean @ fit.coef + fit.intercept[:, None], atol=1e-11)
    fit = fastls.solve(clean, y, intercept=True, l2=1, by=by)
    places = np.searchsorted(fit.groups, by)
    expected = np.einsum("mij,imjk->imk", clean, fit.coef[places]) + fit.intercept[places]
    np.testing.assert_allclose(fit.predict(X, by), expected.swapaxes(0, 1), atol=1e-11)
    if X.dtype.kind == "f":
        X[6, -1, -1] = np.inf
        with pytest.raises(ValueError, match=rf"X\[6\] has infinity at row {n - 1}"):
            fastls.solve(np.ones(X.shape), y).predict(X)
