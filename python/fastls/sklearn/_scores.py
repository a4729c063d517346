"""The usual scorers for all penalties at once: one call of scikit-learn's takes longer than a small fit."""

from typing import Any

import numpy as np

from .. import _core
from .._arrays import Floats, Numbers

OF_SQUARES = ("r2", "neg_mean_squared_error", "neg_root_mean_squared_error")
_ABSOLUTE = "neg_mean_absolute_error"
# Past these, sums of squared errors leave float64's range, and all penalties would seem to tie.
_LEAST_SIZE, _GREATEST_SIZE = 1e-140, 1e140


def check_size(y: Numbers) -> None:
    size = max(float(y.max()), -float(y.min()))
    if 0 < size < _LEAST_SIZE or _GREATEST_SIZE < size < np.inf:
        raise ValueError(
            f"y has values of size {size:.1e}, whose squared errors float64 cannot hold. Rescale y."
        )


def is_usual(scoring: Any, metadata: dict[str, Any], rows: int) -> bool:
    """A single row has no R^2, which is for scikit-learn to say."""
    named = isinstance(scoring, str) and scoring in (*OF_SQUARES, _ABSOLUTE)
    return named and metadata.keys() <= {"sample_weight"} and rows > 1


def score_residuals(scoring: str, residuals: Floats, y: Numbers, weights: Floats | None) -> Floats:
    """From the axes (rows, penalties, targets) to the last two."""
    if scoring == _ABSOLUTE:
        return -_mean(np.abs(residuals), weights)
    return score_squares(scoring, mean_square(residuals, weights), y, weights)


def score_squares(scoring: str, mse: Floats, y: Numbers, weights: Floats | None) -> Floats:
    """`mse` has the axes (penalties, targets), and so has the result."""
    if scoring != "r2":
        return -mse if scoring == "neg_mean_squared_error" else -np.sqrt(mse)
    with np.errstate(all="ignore"):
        variance = _core.deviations(y, weights) ** 2
        return np.where(variance > 0, 1 - mse / variance, mse == 0)


def mean_square(values: Floats, weights: Floats | None) -> Floats:
    if weights is None:
        return np.asarray(np.einsum("i...,i...->...", values, values) / len(values))
    return _mean(values**2, weights)


def _mean(values: Floats, weights: Floats | None) -> Floats:
    # A BLAS product would leave its threads spinning beside ours.
    if weights is None:
        return np.asarray(np.einsum("i...->...", values) / len(values))
    return np.asarray(np.einsum("i,i...->...", weights, values) / weights.sum())
