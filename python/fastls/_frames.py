"""Reads the frames and series of pandas, polars and Arrow, leaving numeric columns where they lie."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Numbers, Table, as_numbers
from ._columns import convert_column, is_plain, narwhals, view_column
from ._names import MAX_LISTED, are_same, columns_called, listed, match
from ._names import Names as Names
from ._optional import require

_LIBRARIES = ("pandas", "polars", "pyarrow", "narwhals")
_ENCODERS = {
    "pandas": "pandas.get_dummies({name}, columns={labels}, drop_first=True)",
    "polars": "{name}.to_dummies({labels}, drop_first=True)",
    "pyarrow": "polars.from_arrow({name}).to_dummies({labels}, drop_first=True)",
}
_SAMPLED_ROWS = 10_000
_NUMBER = re.compile(r"[-+.\deE ]*\d[. ]*")
# Copying a column of this many rows takes pandas less time than handing it out. The copy stays small.
_MAX_COPIED_ROWS, _MAX_COPIED = 8192, 2**20


class Container(NamedTuple):
    """What a class is. Asking that of each value would take as long as a small fit."""

    library: str | None
    is_frame: bool
    is_indexed: bool
    is_unwrapped: bool


@lru_cache(maxsize=256)
def container(kind: type) -> Container:
    homes = (base.__module__.partition(".")[0] for base in kind.__mro__)
    library = next((home for home in homes if home in _LIBRARIES), None)
    is_indexed = library == "pandas" and hasattr(kind, "iloc")
    is_chunked = library == "pyarrow" and kind.__name__ in ("Table", "ChunkedArray")
    is_eager = library == "polars" and hasattr(kind, "__len__")
    return Container(library, hasattr(kind, "columns"), is_indexed, is_indexed or is_chunked or is_eager)


def library_of(value: object) -> str | None:
    """The frame library that a value's class, or one that it derives from, belongs to."""
    kind: type = type(value)
    return container(kind).library


def unwrap(name: str, value: Any) -> Any:
    """Return a pandas or polars frame or series, or Arrow's equivalent, for anything of those libraries."""
    kind: type = type(value)
    library, _, _, is_unwrapped = container(kind)
    if is_unwrapped:
        return value
    if library == "narwhals":
        return unwrap(name, value.to_native())
    if library == "pandas":
        return (
            value.to_frame() if hasattr(kind, "levels") else require(library, name).Series(value, copy=False)
        )
    if library == "pyarrow" and kind.__name__.endswith("Array"):
        return require(library, name).chunked_array([value])
    if library == "pyarrow" and kind.__name__ == "RecordBatch":
        return require(library, name).table(value)
    if not hasattr(kind, "__len__"):
        advice = " Call .collect() on it." if hasattr(kind, "collect") else ""
        raise TypeError(f"{name} is a {kind.__name__}, but must be a frame or a series in memory.{advice}")
    return value


def is_frame(value: Any) -> bool:
    """Of an unwrapped value."""
    return hasattr(type(value), "columns")


def index_of(value: Any) -> Any:
    """The pandas index of a frame or series, or None."""
    kind: type = type(value)
    library, _, is_indexed, _ = container(kind)
    return value.index if is_indexed else index_of(value.to_native()) if library == "narwhals" else None


def check_same_index(first_name: str, first: Any, name: str, index: Any) -> None:
    """Either may be None. Lengths that differ are left to be reported with the shapes."""
    if first is None or index is None or index is first:
        return
    if len(index) != len(first) or index.equals(first):
        return
    # To pandas, the same labels differ if only one side is nullable or on Arrow.
    if index.dtype == first.dtype or not index.astype(object).equals(first.astype(object)):
        raise ValueError(
            f"{first_name} and {name} have different pandas indexes, so their rows may not correspond. "
            f"Align them with {name}.reindex({first_name}.index), or pass {name}.to_numpy() to pair "
            "rows by position."
        )


def read_table(name: str, value: Any) -> Table:
    """Of a frame, a series or anything like an array, where names do not matter."""
    if type(value) is np.ndarray or not library_of(value):
        return as_numbers(name, value)
    value = unwrap(name, value)
    return (read_frame if is_frame(value) else read_series)(name, value, None)[0]


def read_frame(name: str, frame: Any, wanted: Names | None) -> tuple[Table, tuple[int, int], Names]:
    """Return the columns, which are those `wanted` if that is given, their shape and their names."""
    library, rows = str(library_of(frame)), len(frame)
    if library == "pandas":
        names = _pandas_names(frame.columns)
    else:
        names = tuple(frame.columns if library == "polars" else frame.schema.names)
    places: Sequence[int] = range(len(names))
    if wanted is not None and not are_same(wanted, names):
        places, names = match(name, names, wanted), wanted
    elif library == "pandas" and (array := _as_one_array(frame, rows, len(names))) is not None:
        return as_numbers(name, array), (rows, len(names)), names
    if not names:
        return np.empty((rows, 0)), (rows, 0), names

    if library == "pandas":
        series = [column for _, column in frame.items()]
    else:
        series = frame.get_columns() if library == "polars" else frame.columns
    if wanted is not None:
        series = [series[place] for place in places]
    columns, text = [], []
    for label, source in zip(names, series, strict=True):
        column = view_column(library, source)
        if column is None and (column := convert_column(f"{name}'s column {label!r}", source)) is None:
            text.append((label, source))
        else:
            columns.append(column)
    if text:
        raise _text_error(name, library, text)
    return tuple(columns), (rows, len(names)), names


def read_series(name: str, series: Any, wanted: Names | None) -> tuple[Numbers, Names | None]:
    """Return the values, and the name of a series that has one."""
    label = getattr(series, "name", None)
    names = None if label is None or (isinstance(label, str) and not label) else (label,)
    if wanted is not None and len(wanted) > 1:
        raise ValueError(
            f"{name} is a series, which counts as one column, but needs {columns_called(wanted)}. "
            "Pass a single row as a frame, such as frame.iloc[[0]]."
        )
    if names is not None and wanted is not None and len(wanted) == 1:
        match(name, names, wanted)
    values = view_column(str(library_of(series)), series)
    if values is None:
        values = convert_column(name, series)
    if values is None:
        raise TypeError(
            f"{name}{'' if names is None else f' (column {label!r})'} holds text or categories. "
            "Convert it to numbers, or encode categories as dummies."
        )
    return np.asarray(values), names


def in_column_order(name: str, value: Any, names: Names | None) -> Any:
    """Order a value for each column, such as a bound, by the names in its pandas index, if it has those."""
    index = index_of(value)
    if index is None or names is None or are_same(labels := tuple(index), names):
        return value
    if labels == tuple(range(len(labels))) and set(labels) != set(names):
        return value
    if absent := [label for label in names if label not in index]:
        raise ValueError(
            f"{name} has no value for {columns_called(absent)}. To go by position, pass an array."
        )
    return value.iloc[match(name, labels, names)]


def _pandas_names(labels: Any) -> Names:
    """Arrow lists its text five times as fast as pandas does."""
    if getattr(labels.dtype, "storage", None) == "pyarrow" and labels.dtype.type is str:
        text = labels.array.__arrow_array__()
        if not text.null_count:
            return tuple(text.to_pylist())
    return tuple(labels.tolist())


def _as_one_array(frame: Any, rows: int, columns: int) -> Numbers | None:
    """Of a pandas frame of plain numbers, if it holds them in one array or is small."""
    dtypes = set(frame.dtypes.to_numpy())
    if not all(map(is_plain, dtypes)):
        return None
    if rows > _MAX_COPIED_ROWS or rows * columns > _MAX_COPIED:
        if len(dtypes) > 1:
            return None
        # Taking a row of many separate columns is slow, and the first two mostly tell.
        if columns > 32 and len({id(column.values.base) for _, column in list(islice(frame.items(), 2))}) > 1:
            return None
        head = frame.iloc[:1]
        return frame.to_numpy() if np.may_share_memory(head.to_numpy(), head.to_numpy()) else None
    if len(dtypes) == 1:
        return np.asarray(frame.values)
    # A float32 column stays one, since its dtype says how far it can be trusted.
    return None if any(dtype.char in "ef" for dtype in dtypes) else frame.to_numpy(float)


def _text_error(name: str, library: str, columns: list[tuple[object, Any]]) -> TypeError:
    labels = [label for label, _ in columns]
    message = (
        f"{name} has text or categories in {columns_called(labels)}. Leave out what is no predictor, and "
        f"encode categories as dummies: {_ENCODERS[library].format(name=name, labels=f'[{listed(labels)}]')}."
    )
    for label, column in columns[:MAX_LISTED]:
        values = narwhals().from_native(column, series_only=True).head(_SAMPLED_ROWS).drop_nulls().to_list()
        words = [value for value in values if isinstance(value, str) and not _NUMBER.fullmatch(value)]
        if 0 < len(words) < len(values) / 2:
            message += (
                f" Column {label!r} has numbers mixed with text such as {words[0]!r}: convert it, or tell "
                "read_csv which text marks a missing value."
            )
    return TypeError(message)
