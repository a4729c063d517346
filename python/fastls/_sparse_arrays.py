"""Recognises SciPy's sparse matrices, and hands their arrays to the kernels without changing them."""

import sys
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import Floats, Numbers, as_numbers

_MAX_LENGTH = 2**31 - 1
_LAYOUTS = ("csr", "csc", "coo")


class SparseArrays(NamedTuple):
    """The kernels check the indices, and put them in order in a copy if they must."""

    layout: int
    """Its place in `_LAYOUTS`."""
    rows: int
    cols: int
    outer: Numbers
    """Where each row or column starts or, for "coo", each entry's row."""
    positions: Numbers
    values: Numbers
    logical: bool


def is_sparse(value: object) -> bool:
    # Whoever holds such a matrix has imported the module.
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(value))


def shape_only(X: Any) -> Numbers:
    """An array that takes no memory, to stand for X where shapes are checked."""
    return np.ndarray(X.shape, bool, b"\0", 0, (0,) * X.ndim)


def as_sparse_arrays(X: Any) -> SparseArrays:
    """A 1-D X is one column."""
    if X.ndim > 2:
        raise ValueError(f"X has shape {X.shape}, but a sparse X must have 1 or 2 dimensions.")
    if max(X.shape) > _MAX_LENGTH:
        raise ValueError(
            f"X has shape {X.shape}, but a sparse X may have at most {_MAX_LENGTH} rows or columns."
        )
    if X.format not in _LAYOUTS:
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
    outer, positions = as_numbers("X", outer), as_numbers("X", positions)
    return SparseArrays(_LAYOUTS.index(layout), rows, cols, outer, positions, values, values.dtype == bool)


def predict_sparse(X: object, coef: Floats, intercept: float | Floats, nan_allowed: bool) -> Floats:
    """Return ``X @ coef + intercept`` for one fit. Raises BadValue."""
    return _core.sparse_predict(as_sparse_arrays(X), coef, intercept, nan_allowed)


def _malformed(fault: str) -> ValueError:
    return ValueError(f"X is a malformed sparse matrix: {fault}. Build it again from its entries.")
