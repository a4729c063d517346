"""Recognises SciPy's sparse matrices, and hands their arrays to the kernels without changing them."""

import sys
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import Floats, Numbers, as_numbers

_MAX_LENGTH = 2**31 - 1


class SparseArrays(NamedTuple):
    """The kernels check the indices, and put them in order in a copy if they must."""

    format: str
    rows: int
    cols: int
    outer: Numbers
    """Where each row or column starts or, for "coo", each entry's row."""
    positions: Numbers
    values: Floats
    dtype: str


def is_sparse(value: object) -> bool:
    # Whoever holds such a matrix has imported the module.
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(value))


def shape_only(X: Any) -> Numbers:
    """An array that takes no memory, to stand for X where shapes are checked."""
    return np.broadcast_to(False, X.shape)


def as_sparse_arrays(X: Any) -> SparseArrays:
    """A 1-D X is one column."""
    if X.ndim > 2:
        raise ValueError(f"X has shape {X.shape}, but a sparse X must have 1 or 2 dimensions.")
    if max(X.shape) > _MAX_LENGTH:
        raise ValueError(
            f"X has shape {X.shape}, but a sparse X may have at most {_MAX_LENGTH} rows or columns."
        )
    if X.format not in ("csr", "csc", "coo"):
        try:
            X = X.tocoo()
        except ValueError as error:
            raise _malformed(f"SciPy cannot read it ({error})") from None
    rows, cols = X.shape if X.ndim == 2 else (X.shape[0], 1)
    layout = "csc" if X.ndim == 1 and X.format == "csr" else X.format
    values = as_numbers("X", X.data)
    if layout == "coo":
        outer, positions = (X.row, X.col) if X.ndim == 2 else (X.coords[0], X.row)
        outer_length = values.size
    else:
        outer, positions = X.indptr, X.indices
        outer_length = 1 + (rows if layout == "csr" else cols)
    outer, positions = np.asarray(outer), np.asarray(positions)
    if outer.shape != (outer_length,) or values.ndim != 1 or positions.shape != values.shape:
        raise _malformed(
            f"index arrays of shapes {outer.shape} and {positions.shape} do not fit "
            f"its shape {X.shape} and data of shape {values.shape}"
        )
    if outer.dtype.kind not in "iu" or positions.dtype.kind not in "iu":
        raise _malformed(f"its index arrays have the dtypes {outer.dtype} and {positions.dtype}")
    return SparseArrays(
        layout,
        rows,
        cols,
        np.require(outer, np.intp, ["C", "A"]),
        _as_positions(positions),
        np.require(values, np.float64, ["C", "A"]),
        values.dtype.name,
    )


def predict_sparse(X: object, coef: Floats, intercept: float | Floats, nan_allowed: bool) -> Floats:
    """Return ``X @ coef + intercept`` for one fit. Raises BadValue."""
    arrays = as_sparse_arrays(X)
    result = _core.sparse_predict(arrays, coef, np.atleast_1d(intercept), nan_allowed)
    return result.reshape(arrays.rows, *coef.shape[1:])


def _as_positions(indices: Numbers) -> Numbers:
    if indices.dtype == np.int32:
        return np.require(indices, np.int32, ["C", "A"])
    # An index that does not fit stays out of range, for the kernels to report.
    narrow = np.empty(len(indices), np.int32)
    return np.clip(indices, -1 if indices.dtype.kind == "i" else 0, _MAX_LENGTH, out=narrow, casting="unsafe")


def _malformed(fault: str) -> ValueError:
    return ValueError(f"X is a malformed sparse matrix: {fault}. Build it again from its entries.")
