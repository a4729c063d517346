"""Predictions from one fit, or from each of many."""

from typing import TYPE_CHECKING

import numpy as np

from . import _core
from ._arrays import Floats
from ._batch import first_bad_value
from ._dask_input import is_dask
from ._dask_predict import predict_dask
from ._labels import Codes, places_among
from ._problem import Operand, Problem, as_operand, explain_bad_value
from ._sparse_arrays import is_sparse, predict_sparse, shape_only

if TYPE_CHECKING:
    from ._fit import Fit

_NAN_ADVICE = 'Remove such rows, or fit with missing="drop" to get NaN for them.'


def predict(fit: "Fit", X: object, by: object, as_squares: bool = False) -> Floats:
    """With `as_squares`, return for each row the sum of the squares of its targets' predictions."""
    plain = type(X) is np.ndarray
    if as_squares and not plain and (is_dask(X) or is_sparse(X)):
        return (predict(fit, X, by) ** 2).sum(axis=-1)  # type: ignore[no-any-return]
    if not plain and is_dask(X):
        return predict_dask(fit, X, by)  # type: ignore[no-any-return]
    sparse = not plain and is_sparse(X)
    x = as_operand("X", shape_only(X) if sparse else X, fit.names)
    features = fit.coef.shape[fit._leading]
    if (x.shape[-1] if len(x.shape) > 1 else 1) != features:
        raise ValueError(
            f"X has shape {x.shape}, but the fit needs (rows, {features}). "
            "A 1-D X counts as one column; pass a single row as X[None, :]."
        )
    try:
        if sparse:
            if fit._leading > 0 or by is not None:
                raise ValueError(
                    "A sparse X goes with one fit, not with a stack, groups or windows. Pass X.toarray()."
                )
            return predict_sparse(X, fit.coef, fit.intercept, fit._drops_missing)
        if fit._leading == 0 and len(x.shape) <= 2 and by is None and not as_squares:
            return _core.predict(x.table, fit.coef, fit.intercept, fit._drops_missing)
        return _predict_members(fit, x, _fits_of_rows(fit, x, X, by), as_squares)
    except _core.BadValue as bad:
        if isinstance(x.table, np.ndarray) and x.table.ndim > 2:
            raise explain_bad_value(
                *first_bad_value("X", x.table, 2, fit._drops_missing), _NAN_ADVICE
            ) from None
        raise explain_bad_value(bad, x, _NAN_ADVICE) from None


def _rows_of(x: Operand) -> int:
    return x.shape[-2] if len(x.shape) > 1 else x.shape[0]


def _fits_of_rows(fit: "Fit", x: Operand, X: object, by: object) -> Codes | None:
    """Each row's place among the fit's groups, if it has those."""
    rows = _rows_of(x)
    if fit._rolling:
        if by is not None or rows != len(fit.coef):
            raise ValueError(
                f"A rolling fit predicts row t by the window that ends there, so X needs {len(fit.coef)} "
                "rows and no `by`. For new rows, use X @ fit.coef[-1] + fit.intercept[-1]."
            )
        return None
    if fit.groups is None:
        if by is not None:
            raise ValueError("by was given, but the fit has no groups. Leave it out, or fit with by=.")
        return None
    if by is None:
        raise ValueError("The fit has one model per group. Pass by=, with a label for each row of X.")
    pair = Problem(x, x, None, False, False)
    pair.check_index("X", X)
    pair.check_index("by", by)
    return places_among(fit.groups, "by", by, rows)


def _predict_members(fit: "Fit", x: Operand, codes: Codes | None, as_squares: bool) -> Floats:
    by_row = fit._rolling or codes is not None
    out = _core.predict_members(
        x.table, fit.coef, fit.intercept, fit._leading, fit._drops_missing, by_row, codes, as_squares
    )
    if out is None:
        raise ValueError(
            f"X has shape {x.shape}, but its leading dimensions must broadcast with the fit's, "
            f"{fit.coef.shape[by_row : fit._leading]}."
        )
    return out
