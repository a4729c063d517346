"""Takes data as scikit-learn does, without its copies and its pass in search of NaN."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, validate_data

from .._arrays import Floats, Numbers, as_numbers
from .._frames import index_of, is_frame, library_of, unwrap
from .._problem import Operand, as_array, as_operand

_FLOAT32 = np.dtype(np.float32)


@dataclass(slots=True)
class Features:
    """A checked X."""

    values: Any
    """An array, a sparse matrix or a frame."""
    operand: Operand
    """A sparse matrix has no table."""
    dtype: type[np.floating[Any]]
    """Of results: as in scikit-learn, float32 if that is the common type of X's columns."""


@dataclass(slots=True)
class Training:
    """The checked arguments of `fit`."""

    x: Features
    y: Numbers
    weights: Floats | None
    total_weight: float


def as_features(estimator: Any, X: Any, *, reset: bool) -> Features:
    """Record the count and the names of the columns with `reset`, and otherwise compare them."""
    if _is_plain_matrix(X) and "feature_names_in_" not in vars(estimator):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == getattr(estimator, "n_features_in_", X.shape[1]):
            return _of_matrix(X)

    if _is_dense_frame(X):
        operand = as_operand("X", X)
        _check_names(estimator, X, list(operand.names or ()), reset)
        if isinstance(operand.table, tuple):
            common = np.result_type(*{part.dtype for part in operand.table})
            return Features(unwrap("X", X), operand, _precision(common))
        return Features(operand.table, operand, _precision(operand.table.dtype))
    unmasked = as_numbers("X", X) if isinstance(X, np.ma.MaskedArray) else X
    return _of_matrix(
        validate_data(estimator, unmasked, reset=reset, accept_sparse=True, ensure_all_finite=False)
    )


def _of_matrix(X: Any) -> Features:
    if type(X) is not np.ndarray and issparse(X):
        return Features(X, Operand((), X.shape), _precision(X.dtype))
    X = as_numbers("X", X)
    return Features(X, Operand(X, X.shape), _precision(X.dtype))


def _precision(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    return np.float32 if dtype == _FLOAT32 else np.float64


def as_training(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Training:
    x = as_features(estimator, X, reset=True)
    targets, weights = as_targets(estimator, X, y, sample_weight, x.operand.shape[0])
    return Training(x, targets, weights, len(targets) if weights is None else float(weights.sum()))


def as_targets(
    estimator: Any, X: Any, y: Any, sample_weight: Any, rows: int
) -> tuple[Numbers, Floats | None]:
    """Return y and the weights."""
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    targets = _as_values("y", y, rows, X=X)
    if sample_weight is None:
        return targets, None

    if isinstance(sample_weight, Real):
        sample_weight = np.full(rows, sample_weight)
    weights = _as_values("sample_weight", sample_weight, rows, X=X, y=y).astype(np.float64, copy=False)
    if weights.ndim != 1:
        raise ValueError(f"Sample weights must be 1D array or scalar, but have shape {weights.shape}.")
    valid = (weights >= 0) & (weights < np.inf)
    if not valid.all():
        row = valid.argmin()
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weights[row]} at row {row}."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. At least one weight must be non-zero.")
    return targets, weights


def as_alphas(name: str, value: Any, *, zero_allowed: bool) -> Floats:
    alphas = np.array(as_numbers(name, value), np.float64).ravel()
    if not len(alphas):
        raise ValueError(f"{name} is empty. Pass at least one penalty.")
    valid = (alphas >= 0 if zero_allowed else alphas > 0) & (alphas < np.inf)
    if not valid.all():
        place = valid.argmin()
        raise ValueError(
            f"{name}[{place}] == {alphas[place]}, must be {'>=' if zero_allowed else '>'} 0.0 and finite."
        )
    return alphas


def _check_names(estimator: Any, X: Any, names: list[Any], reset: bool) -> None:
    """scikit-learn's check takes longer than a small fit, so it gets only the unusual cases."""
    if reset and set(map(type, names)) == {str} and len(set(names)) == len(names):
        estimator.feature_names_in_, estimator.n_features_in_ = np.array(names, object), len(names)
    elif reset or list(getattr(estimator, "feature_names_in_", ())) != names:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        # Older releases of scikit-learn see no names in a newer polars frame.
        if not reset and hasattr(estimator, "feature_names_in_") and set(map(type, names)) == {str}:
            raise ValueError(
                "X must have the feature names of the fit, in the same order. "
                "Pass X[list(model.feature_names_in_)]."
            )


def _is_plain(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind in "biuf" and value.size > 0


def _is_plain_matrix(X: Any) -> bool:
    if type(X) is np.ndarray:
        return X.ndim == 2 and _is_plain(X)
    return bool(issparse(X) and X.ndim == 2 and X.dtype.kind in "biuf" and 0 not in X.shape)


def _is_dense_frame(X: Any) -> bool:
    """Empty frames, and pandas' sparse ones, are for scikit-learn to refuse and to convert."""
    library = library_of(X)
    if not library or not is_frame(X) or 0 in getattr(X, "shape", ()):
        return False
    return library != "pandas" or not hasattr(X, "sparse")


def _as_values(name: str, value: Any, rows: int, **earlier: Any) -> Numbers:
    """Convert y or the weights, whose rows go with those of the `earlier` arguments."""
    if library_of(value) or isinstance(value, np.ma.MaskedArray):
        for other, given in earlier.items():
            _check_order(name, index_of(value), other, index_of(given))
        value = as_array(name, value)
    if not (_is_plain(value) and value.ndim in (1, 2)):
        value = check_array(value, ensure_2d=False, ensure_all_finite=False, input_name=name)
    if len(value) != rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {rows} and {len(value)}. "
            "They need the same rows."
        )
    return as_numbers(name, value)


def _check_order(name: str, index: Any, other: str, labels: Any) -> None:
    """Unrelated indexes pass, since transformers drop X's. The same labels in another order do not."""
    if index is None or labels is None or len(index) != len(labels) or index.equals(labels):
        return
    if index.nlevels == labels.nlevels and index.isin(labels).all() and labels.isin(index).all():
        raise ValueError(
            f"{other} and {name} have pandas indexes with the same labels in different orders. Align them "
            f"with {name}.reindex({other}.index), or pass {name}.to_numpy() to pair rows by position."
        )
