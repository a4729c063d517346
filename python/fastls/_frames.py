"""Reads the frames and series of pandas, polars and Arrow, leaving numeric columns where they lie."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ._arrays import Numbers, Table, as_numbers
from ._columns import convert_column, is_plain, narwhals, view_column
from ._optional import require

Names = tuple[Any, ...]

_LIBRARIES = ("pandas", "polars", "pyarrow", "narwhals")
_ENCODERS = {
    "pandas": "pandas.get_dummies({name}, columns={labels}, drop_first=True)",
    "polars": "{name}.to_dummies({labels}, drop_first=True)",
    "pyarrow": "polars.from_arrow({name}).to_dummies({labels}, drop_first=True)",
}
_MAX_LISTED, _SAMPLED_ROWS = 8, 10_000
_NUMBER = re.compile(r"[-+.\deE ]*\d[. ]*")
# Copying this many numbers takes pandas less time than handing out their columns.
_MAX_COPIED = 16_384


def library_of(value: object) -> str | None:
    """The frame library that a value's class, or one that it derives from, belongs to."""
    kind: type = type(value)
    return _library_of_class(kind)


@lru_cache(maxsize=256)
def _library_of_class(kind: type) -> str | None:
    homes = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((home for home in homes if home in _LIBRARIES), None)


def unwrap(name: str, value: Any) -> Any:
    """Return a pandas or polars frame or series, or Arrow's equivalent, for anything of those libraries."""
    library, kind = library_of(value), type(value)
    if library == "narwhals":
        return unwrap(name, value.to_native())
    if library == "pandas":
        return value if hasattr(kind, "iloc") else require(library, name).Series(value, copy=False)
    if library == "pyarrow" and kind.__name__.endswith("Array") and kind.__name__ != "ChunkedArray":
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
    library = library_of(value)
    if library == "narwhals":
        return index_of(value.to_native())
    return value.index if library == "pandas" and hasattr(type(value), "iloc") else None


def read_frame(name: str, frame: Any, wanted: Names | None) -> tuple[Table, tuple[int, int], Names]:
    """Return the columns, which are those `wanted` if that is given, their shape and their names."""
    # Plain numbers would do without it, but a program must not start to need it when its data get a null.
    narwhals()
    library, rows = str(library_of(frame)), len(frame)
    if library == "pandas":
        names = tuple(frame.columns.tolist())
    else:
        names = tuple(frame.columns if library == "polars" else frame.schema.names)
    places: Sequence[int] = range(len(names))
    if wanted is not None and wanted != names:
        places, names = _match(name, names, wanted), wanted
    elif library == "pandas" and (array := _as_one_array(frame, rows * len(names))) is not None:
        return as_numbers(name, array), (rows, len(names)), names
    if not names:
        return np.empty((rows, 0)), (rows, 0), names

    if library == "pandas":
        series = [column for _, column in frame.items()]
    else:
        series = frame.get_columns() if library == "polars" else frame.columns
    columns, text = [], []
    for label, place in zip(names, places, strict=True):
        column = view_column(library, series[place])
        if column is None:
            column = convert_column(f"{name}'s column {label!r}", series[place])
        if column is None:
            text.append((label, series[place]))
        else:
            columns.append(column)
    if text:
        raise _text_error(name, library, text)
    return tuple(columns), (rows, len(names)), names


def read_series(name: str, series: Any, wanted: Names | None) -> tuple[Numbers, Names | None]:
    """Return the values, and the name of a series that has one."""
    label = getattr(series, "name", None)
    names = None if label is None or (isinstance(label, str) and not label) else (label,)
    if names is not None and wanted is not None and len(wanted) == 1:
        _match(name, names, wanted)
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
    if index is None or names is None or (labels := tuple(index)) == names:
        return value
    if labels == tuple(range(len(labels))) and set(labels) != set(names):
        return value
    if absent := [label for label in names if label not in index]:
        raise ValueError(f"{name} has no value for {_columns(absent)}. To go by position, pass an array.")
    return value.iloc[_match(name, labels, names)]


def _as_one_array(frame: Any, size: int) -> Numbers | None:
    """Of a pandas frame of plain numbers, if it holds them in one array or is small."""
    dtypes = set(frame.dtypes.values)
    if not all(map(is_plain, dtypes)):
        return None
    if size > _MAX_COPIED:
        head = frame.iloc[:1]
        return frame.to_numpy() if np.may_share_memory(head.to_numpy(), head.to_numpy()) else None
    if len(dtypes) == 1:
        return np.asarray(frame.values)
    # A float32 column stays one, since its dtype says how far it can be trusted.
    return None if any(dtype.char in "ef" for dtype in dtypes) else frame.to_numpy(float)


def _text_error(name: str, library: str, columns: list[tuple[object, Any]]) -> TypeError:
    labels = [label for label, _ in columns]
    message = (
        f"{name} has text or categories in {_columns(labels)}. Leave out what is no predictor, and encode "
        f"categories as dummies: {_ENCODERS[library].format(name=name, labels=f'[{_listed(labels)}]')}."
    )
    for label, column in columns[:_MAX_LISTED]:
        values = narwhals().from_native(column, series_only=True).head(_SAMPLED_ROWS).drop_nulls().to_list()
        words = [value for value in values if isinstance(value, str) and not _NUMBER.fullmatch(value)]
        if 0 < len(words) < len(values) / 2:
            message += (
                f" Column {label!r} has numbers mixed with text such as {words[0]!r}: convert it, or tell "
                "read_csv which text marks a missing value."
            )
    return TypeError(message)


def _match(name: str, names: Names, wanted: Names) -> list[int]:
    places = {label: place for place, label in enumerate(names)}
    if absent := [label for label in wanted if label not in places]:
        raise ValueError(
            f"{name} lacks {_columns(absent)}; it has {_listed(names) or 'none'}. Columns are matched by "
            "name. To match them by position, pass an array."
        )
    counts = Counter(names) | Counter(wanted)
    if repeated := [label for label in dict.fromkeys(wanted) if counts[label] > 1]:
        raise ValueError(f"{name} cannot be matched by name, because of the repeated {_columns(repeated)}.")
    return [places[label] for label in wanted]


def _columns(labels: Sequence[object]) -> str:
    return f"column{'s' * (len(labels) > 1)} {_listed(labels)}"


def _listed(labels: Sequence[object]) -> str:
    return ", ".join(map(repr, labels[:_MAX_LISTED])) + ", ..." * (len(labels) > _MAX_LISTED)
