"""Predictions of one fit, by each of the routes that shapes and layouts choose."""

import numpy as np
import pytest

import fastls


@pytest.mark.parametrize("targets", [(), (3,), (7,), (21,)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("n", "p"), [(1, 300), (33, 7), (2049, 9), (65, 1001), (2100, 131)])
def test_predictions_are_the_product_on_any_number_of_threads(rng, n, p, order, targets):
    fit = fastls.solve(rng.standard_normal((5, p)), rng.standard_normal((5, *targets)), intercept=True)
    X = np.asarray(rng.standard_normal((n, p)), order=order)
    found = fit.predict(X)
    np.testing.assert_allclose(found, X @ fit.coef + fit.intercept, rtol=0, atol=1e-13)
    with fastls.threads(1):
        np.testing.assert_array_equal(fit.predict(X), found)
    X[-1, -1] = np.inf
    with pytest.raises(ValueError, match=f"row {n - 1}, column {p - 1}"):
        fit.predict(X)
