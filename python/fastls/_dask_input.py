"""Recognises Dask collections and checks their shapes, without importing Dask or computing anything."""

import math
from typing import Any

import numpy as np

from ._pieces import Columns, check_width
from ._problem import as_operand
from ._sparse_arrays import is_sparse


def is_dask(value: object) -> bool:
    """Whether it is a Dask collection."""
    return hasattr(type(value), "__dask_graph__")


def is_dask_frame(value: object) -> bool:
    """Whether it is a Dask frame or series."""
    return is_dask(value) and hasattr(type(value), "divisions")


def columns_of(X: Any, y: Any, weights: Any) -> Columns:
    """Check the shapes. A number of columns that Dask does not know is NaN."""
    x_shape, y_shape = shape_of("X", X), shape_of("y", y)
    if weights is not None and len(shape := shape_of("weights", weights)) != 1:
        raise ValueError(f"weights has shape {shape}. Pass one weight per row.")
    features = x_shape[1] if len(x_shape) == 2 else 1
    check_width(features)
    names = None
    if is_dask_frame(X):
        names = tuple(X.columns) if X.ndim == 2 else None if X.name is None else (X.name,)
    return Columns(features, y_shape[1] if len(y_shape) == 2 else None, names, None)


def shape_of(name: str, value: Any) -> tuple[Any, ...]:
    """Return it without computing anything, with NaN for what is unknown."""
    shape: tuple[Any, ...]
    if not is_dask(value):
        shape = as_operand(name, value).shape
    elif is_dask_frame(value):
        shape = (math.nan, len(value.columns))[: np.ndim(value._meta)]
    elif hasattr(type(value), "numblocks"):
        if is_sparse(value._meta):
            raise TypeError(
                f"{name} has sparse chunks, but a Dask array must have dense ones. "
                f"Pass {name}.map_blocks(lambda chunk: chunk.toarray())."
            )
        shape = value.shape
    else:
        raise TypeError(
            f"{name} is a Dask {type(value).__name__}, but must be an array, a frame or a series."
        )
    if len(shape) not in (1, 2):
        raise ValueError(f"{name} has shape {shape}, but with a Dask X must have 1 or 2 dimensions.")
    return shape
