"""Reads the frames and series of pandas, polars and Arrow, leaving numeric columns where they lie."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ._arrays import Numbers, Table, as_numbers
from ._optional import require

Names = tuple[Any, ...]

_LIBRARIES = ("pandas", "polars", "pyarrow", "narwhals")
_ENCODERS = {
    "pandas": "pandas.get_dummies({name}, columns={labels}, drop_first=True)",
    "polars": "{name}.to_dummies({labels}, drop_first=True)",
    "pyarrow": "polars.from_arrow({name}).to_dummies({labels}, drop_first=True)",
}
_MAX_LISTED = 8


def library_of(value: object) -> str | None:
    """The frame library that a value's class, or one that it derives from, belongs to."""
    kind: type = type(value)
    return _library_of_class(kind)


@lru_cache(maxsize=256)
def _library_of_class(kind: type) -> str | None:
    homes = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((home for home in homes if home in _LIBRARIES), None)


def narwhals() -> Any:
    require("narwhals", "Reading a data frame")
    return require("narwhals.stable.v2", "Reading a data frame")


def unwrap(name: str, value: Any) -> Any:
    """Return a pandas or polars frame or series, or Arrow's equivalent, for anything of those libraries."""
    if library_of(value) == "narwhals":
        value = value.to_native()
    library, kind = library_of(value), type(value)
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


def read_frame(name: str, frame: Any, wanted: Names | None) -> tuple[Table, Names]:
    """Return the columns, which are those `wanted` if that is given, and their names."""
    nw, library = narwhals(), library_of(frame)
    names = tuple(frame.columns.tolist() if library == "pandas" else nw.from_native(frame).columns)
    places: Sequence[int] = range(len(names))
    if wanted is not None and wanted != names:
        places, names = _match(name, names, wanted), wanted
    elif library == "pandas" and _is_one_array(frame):
        return as_numbers(name, frame.to_numpy()), names
    if not names:
        return np.empty((len(frame), 0)), names

    if library == "pandas":
        series = [column for _, column in frame.items()]
    else:
        series = frame.columns if library == "pyarrow" else frame.get_columns()
    columns = [
        _read_column(f"{name}'s column {label!r}", series[place])
        for label, place in zip(names, places, strict=True)
    ]
    if labels := [label for label, column in zip(names, columns, strict=True) if column is None]:
        encoder = _ENCODERS[str(library)].format(name=name, labels=_listed(labels, brackets=True))
        raise TypeError(
            f"{name} has text or categories in {_columns(labels)}. Leave out what is no predictor, convert "
            f"numbers stored as text, and encode categories as dummies: {encoder}."
        )
    return tuple(column for column in columns if column is not None), names


def read_series(name: str, series: Any, wanted: Names | None) -> tuple[Numbers, Names | None]:
    """Return the values, and the name of a series that has one."""
    label = getattr(series, "name", None)
    names = None if label is None or (isinstance(label, str) and not label) else (label,)
    if names is not None and wanted is not None and len(wanted) == 1:
        _match(name, names, wanted)
    values = _read_column(name, series)
    if values is None:
        raise TypeError(
            f"{name}{'' if names is None else f' (column {label!r})'} holds text or categories. "
            "Convert it to numbers, or encode categories as dummies."
        )
    return values, names


def _is_one_array(frame: Any) -> bool:
    """Whether pandas holds all the numbers in one array, which `to_numpy` then views."""
    dtypes = set(frame.dtypes.to_numpy())
    if len(dtypes) != 1 or not _is_plain(dtypes.pop()):
        return False
    head = frame.iloc[:1]
    return np.may_share_memory(head.to_numpy(), head.to_numpy())


def _is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _read_column(name: str, column: Any) -> Numbers | None:
    """NaN stands for null. None if the column is text or categorical."""
    if _is_plain(getattr(column, "dtype", None)):
        return as_numbers(name, column.values)
    nw = narwhals()
    series = nw.from_native(column, series_only=True)
    dtype = series.dtype
    if dtype.is_float():
        return as_numbers(name, series.to_numpy())
    if dtype.is_numeric() or dtype == nw.Boolean:
        # Left to themselves, the libraries make objects or float32 of these.
        converted = series.null_count() or dtype in (nw.Decimal, nw.Int128, nw.UInt128)
        return as_numbers(name, _as_doubles(column) if converted else series.to_numpy())
    if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Binary):
        return None
    if dtype.is_temporal():
        raise TypeError(f"{name} holds dates or durations. Convert them to numbers, such as seconds.")
    if dtype.is_nested():
        raise TypeError(f"{name} holds {dtype}, but must have one number in each row.")
    return as_numbers(name, series.to_numpy())


def _as_doubles(column: Any) -> Any:
    """narwhals' cast would refuse Arrow's integers above 2**53, such as times in nanoseconds."""
    if library_of(column) == "pandas":
        return column.to_numpy(float, na_value=np.nan)
    return (
        column.cast(float) if library_of(column) == "polars" else column.cast("float64", safe=False)
    ).to_numpy()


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


def _listed(labels: Sequence[object], brackets: bool = False) -> str:
    text = ", ".join(map(repr, labels[:_MAX_LISTED])) + ", ..." * (len(labels) > _MAX_LISTED)
    return f"[{text}]" if brackets else text
