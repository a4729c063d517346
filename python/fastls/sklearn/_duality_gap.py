"""The `dual_gap_` of an elastic net: a bound on how far its objective is above the least."""

import numpy as np

from .. import _core
from .._arrays import Floats
from .._fit import Fit
from ._estimator import predict_with
from ._inputs import Features, Training


def duality_gap(fit: Fit, data: Training, l1: float, l2: float, positive: bool) -> Floats:
    """For each target, in the units of scikit-learn's objective. Reads X twice."""
    rows, features = data.x.operand.shape
    coef = fit.coef.reshape(features, -1)
    residuals = predict_with(fit.coef, fit.intercept, data.x.values).reshape(rows, -1)
    np.subtract(data.y.reshape(rows, -1), residuals, out=residuals)
    weighted = residuals if data.weights is None else residuals * data.weights[:, None]
    with np.errstate(all="ignore"):
        pull = 2 * (_transposed_product(data.x, weighted) - l2 * coef)
        excess = np.maximum(pull, 0) if positive else np.abs(pull)
        if l1 > 0:
            # The dual point is the residual, shrunk until no column pulls harder than l1.
            shrink = l1 / np.maximum(excess.max(axis=0), l1)
            squares = np.einsum("ij,ij->j", weighted, residuals) + l2 * (coef**2).sum(axis=0)
            gap = (1 - shrink) ** 2 * squares + (l1 * np.abs(coef) - shrink * pull * coef).sum(axis=0)
        else:
            # Without any penalty there is no gap, and scikit-learn reports the gradient's square.
            gap = (excess**2).sum(axis=0) / (4 * l2 if l2 else 2)
    gaps: Floats = np.maximum(gap, 0) / (2 * data.total_weight)
    return gaps


def _transposed_product(x: Features, vectors: Floats) -> Floats:
    """X' vectors. NumPy's product would copy an X that is not float64, and leave BLAS threads spinning."""
    table, zeros = x.operand.table, np.zeros(vectors.shape[1])
    if not isinstance(table, tuple):
        return _core.predict(table.T, vectors, zeros, True)
    if not table:
        return np.asarray(x.values.T @ vectors)
    return np.vstack([_core.predict(np.asarray(column)[None, :], vectors, zeros, True) for column in table])
