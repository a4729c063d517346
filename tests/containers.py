"""The ways in which users hold a matrix, a column or labels. None changes the values."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from designs import LAYOUTS

# What lies outside a view or under a mask, to spoil any result that reads it.
JUNK = 99


def padded(a):
    """With junk rows: three before and two after."""
    return np.concatenate([np.full_like(a[:3], JUNK), a, np.full_like(a[:2], JUNK)])


def masked(a):
    return np.ma.MaskedArray(np.where(a != a, JUNK, a).astype(a.dtype), a != a)


def chunked(a, seed=0):
    """Uneven chunks, one empty and one of a single row. Each has an offset and its own buffer."""
    cuts = np.random.default_rng(seed).integers(len(a) // 5, len(a), 2)
    parts = np.split(a, np.sort([*cuts, cuts[0], cuts[1] + 1]))
    return pa.chunked_array(
        pa.array(np.concatenate([a[-3:], part, a[:2]]), from_pandas=True).slice(3, len(part))
        for part in parts
    )


def narrowed(a, j):
    """The j-th of several dtypes, if that holds the values."""
    with np.errstate(invalid="ignore"):
        narrow = a.astype(["f8", "i2", "f4", "i8", "u1"][j % 5])
    return narrow if np.array_equal(narrow, a, equal_nan=True) else a


def columns(a, convert=lambda column, j: column):
    return {f"x{j}": convert(np.ascontiguousarray(column), j) for j, column in enumerate(a.T)}


def arrow_table(a):
    return pa.table(columns(a, chunked))


def mixed_table(a):
    return pa.table(columns(a, lambda column, j: chunked(narrowed(column, j), j)))


def filtered(a):
    frame = pd.DataFrame(columns(np.repeat(a, 2, axis=0), narrowed))
    return frame[frame.index % 2 == 0].reset_index(drop=True)


_LAYOUTS = "spaced", "reversed fortran", "window fortran", "unaligned", "record field", "byte-swapped"
ARRAYS = {name: LAYOUTS[name] for name in _LAYOUTS} | {"masked": masked}
COLUMNS = ARRAYS | {
    "pandas": lambda a: pd.Series(np.flip(a).copy())[::-1].reset_index(drop=True),
    "pandas nullable": lambda a: pd.Series(a).convert_dtypes(),
    "pandas on Arrow": lambda a: pd.Series(pd.arrays.ArrowExtensionArray(chunked(a))),
    "polars": lambda a: pl.from_arrow(chunked(a), rechunk=False),
    "Arrow": chunked,
    "Arrow slice": lambda a: pa.array(np.concatenate([a[-3:], a]), from_pandas=True)[3:],
}
MATRICES = ARRAYS | {
    "pandas block": lambda a: pd.DataFrame(padded(a)).iloc[3:-2].reset_index(drop=True),
    "pandas columns": lambda a: pd.DataFrame(
        columns(a, lambda c, j: LAYOUTS["reversed rows"](c)), copy=False
    ),
    "pandas filtered": filtered,
    "pandas nullable": lambda a: pd.DataFrame(columns(a, narrowed)).convert_dtypes(),
    "pandas on Arrow": lambda a: mixed_table(a).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda a: pl.from_arrow(arrow_table(a), rechunk=False),
    "polars slice": lambda a: pl.from_arrow(mixed_table(padded(a)), rechunk=False)[3:-2],
    "Arrow": arrow_table,
    "Arrow slice": lambda a: mixed_table(padded(a)).slice(3, len(a)),
}
