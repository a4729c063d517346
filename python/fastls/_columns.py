"""A frame's column as numbers: viewed if it is plain, and otherwise converted through narwhals."""

from functools import cache
from typing import Any

import numpy as np

from ._arrays import Numbers, Parts, as_numbers
from ._optional import require

_INTEGERS = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
_PLAIN_IN_POLARS = frozenset([*_INTEGERS, "Float32", "Float64", "Boolean"])
_PLAIN_IN_ARROW = frozenset([*map(str.lower, _INTEGERS), "float", "double"])
# Viewing a shorter chunk takes longer than copying it.
_MIN_CHUNK_ROWS = 2048


@cache
def narwhals() -> Any:
    return require("narwhals.stable.v2", "Reading a data frame")


def is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def view_column(library: str, column: Any) -> Numbers | Parts | None:
    """None unless it has NumPy's numbers and no nulls. narwhals would take longer than a small fit."""
    if library == "pandas":
        if is_plain(dtype := column.dtype):
            return as_numbers("A column", column.to_numpy())
        if getattr(dtype, "storage", None) == "pyarrow":
            return view_column("pyarrow", column.array.__arrow_array__())
        if is_plain(getattr(dtype, "numpy_dtype", None)) and not (nullable := column.array).isna().any():
            return as_numbers("A column", nullable.to_numpy(dtype.numpy_dtype))
        return None
    if library == "polars":
        if type(column.dtype).__name__ not in _PLAIN_IN_POLARS or column.null_count():
            return None
        count = column.n_chunks()
    else:
        if str(column.type) not in _PLAIN_IN_ARROW or column.null_count:
            return None
        count = column.num_chunks
    if count > 1 and count * _MIN_CHUNK_ROWS <= len(column):
        chunks = column.get_chunks() if library == "polars" else column.chunks
        return Parts(tuple(chunk.to_numpy() for chunk in chunks if len(chunk)))
    values: Numbers = column.to_numpy()
    return values


def convert_column(name: str, column: Any) -> Numbers | None:
    """NaN stands for null. None if the column is text or categorical."""
    if hasattr(column, "iloc") and column.dtype == object:
        # narwhals goes by the first rows, and takes them for text if they are all missing.
        objects = column.to_numpy()
        return (
            None
            if any(issubclass(kind, str) for kind in set(map(type, objects)))
            else as_numbers(name, objects)
        )
    nw = narwhals()
    series = nw.from_native(column, series_only=True)
    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Binary):
        return None
    if dtype.is_temporal():
        raise TypeError(f"{name} holds dates or durations. Convert them to numbers, such as seconds.")
    if dtype.is_nested():
        raise TypeError(f"{name} holds {dtype}, but must have one number in each row.")
    # Left to themselves, the libraries make objects or float32 of these.
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128) or (
        (dtype.is_integer() or dtype == nw.Boolean) and series.null_count()
    ):
        return as_numbers(name, _as_doubles(column, series.implementation))
    return as_numbers(name, series.to_numpy())


def _as_doubles(column: Any, library: Any) -> Any:
    """narwhals' cast would refuse Arrow's integers above 2**53, such as times in nanoseconds."""
    if library.is_pandas():
        return column.to_numpy(float, na_value=np.nan)
    return (column.cast(float) if library.is_polars() else column.cast("float64", safe=False)).to_numpy()
