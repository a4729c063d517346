"""Tells labels apart in whatever container they come, in the way that is quickest for it."""

import re
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._frames import library_of

Codes: TypeAlias = NDArray[np.int64]

_SAMPLED = 4096
_NOT_IN_NUMPY = ("Int128", "UInt128", "Time")
_ARROW_TEXT = ("string", "large_string", "string_view")


def as_array(value: Any) -> NDArray[Any]:
    if not isinstance(value, list | tuple):
        array: NDArray[Any] = np.asanyarray(value)
        return array
    # NumPy would make text of a mixture such as [1, "1", nan], and an axis of tuples.
    if value and isinstance(value[0], int | float | np.generic) and len(kinds := set(map(type, value))) == 1:
        array = np.asarray(value)
        if array.dtype.kind != "f" or kinds != {int}:
            return array
    return np.fromiter(value, object, len(value))


def as_plain(labels: Any) -> Any:
    """A series becomes an array if NumPy has its type."""
    match library_of(labels):
        case "pyarrow" if str(labels.type).startswith(("int", "uint")) and not labels.null_count:
            return labels.to_numpy()
        case "pandas" if isinstance(labels.dtype, np.dtype) and not hasattr(labels, "levels"):
            return labels.to_numpy()
        case "polars" if not labels.null_count() and str(dtype := labels.dtype) not in _NOT_IN_NUMPY:
            if dtype.is_numeric() or dtype.is_temporal() or dtype.is_object():
                return labels.to_numpy()
    return labels


def encode(labels: Any) -> tuple[Codes, NDArray[Any]]:
    """Return codes, and the label of each. A few of those may be equal."""
    match library_of(labels):
        case "pandas":
            return _encode_pandas(labels)
        case "polars":
            return _encode_polars(labels)
        case "pyarrow":
            return _encode_arrow(labels)
    return _encode_array(np.asanyarray(labels))


def _encode_array(labels: NDArray[Any]) -> tuple[Codes, NDArray[Any]]:
    plain = np.asarray(labels)
    if plain.dtype.hasobject:
        plain = plain.astype(object, copy=False)
    codes, rows = (_encode_objects if plain.dtype == object else _core.encode_labels)(plain)
    seen = plain[rows]
    if plain.dtype.names or not np.any(mask := getattr(labels, "mask", False)):
        return codes, seen
    shown = ~mask
    codes[shown], seen = _encode_array(plain[shown])
    codes[mask] = len(seen)
    return codes, _masked(np.append(seen, plain[:1]), np.arange(len(seen) + 1) == len(seen))


def _encode_objects(labels: NDArray[Any]) -> tuple[Codes, Codes]:
    """All threads first tell them apart by address or by text, where a sample shows that this pays."""
    if len(labels) <= 8 * _SAMPLED:
        return _core.encode_objects(labels)
    sample = labels[:_SAMPLED]
    repeats = _SAMPLED - len(_core.encode_objects(sample)[1])
    for encode_quickly in _core.encode_labels, _core.encode_strings:
        if 2 * (_SAMPLED - len(encode_quickly(sample)[1])) > repeats:
            break
    else:
        if repeats or type(labels[0]) is not str:
            return _core.encode_objects(labels)
    codes, rows = encode_quickly(labels)
    if set(map(type, labels[rows])) == {str}:
        return codes, rows
    # Of equal labels, such as 1 and 1.0, the first stands for all.
    order = rows.argsort()
    merged, firsts = _core.encode_objects(labels[rows[order]])
    _core.recode_labels(codes, merged[order.argsort()])
    return codes, rows[order[firsts]]


def _masked(labels: Any, mask: Any) -> NDArray[Any]:
    masked: np.ma.MaskedArray[Any, Any] = np.asarray(labels).view(np.ma.MaskedArray)
    masked.mask = mask
    return masked


def _encode_pandas(labels: Any) -> tuple[Codes, NDArray[Any]]:
    if getattr(labels.dtype, "storage", None) == "pyarrow":
        column = getattr(labels, "array", labels).__arrow_array__()
        if str(column.type) in _ARROW_TEXT and not column.null_count:
            return _encode_arrow(column)
    if labels.dtype.name == "category" and len(labels.dtype.categories):
        column = getattr(labels, "array", labels)
        codes, rows = _core.encode_labels(column.codes)
        seen = labels.dtype.categories.take(np.maximum(places := column.codes[rows], 0))
        return codes, _masked(seen, places < 0)
    codes, seen = labels.factorize(use_na_sentinel=False)
    nulls = _pandas_nulls(seen)
    if nulls.any():
        # Beside a null, NumPy would make floats of integers, which merges large ones.
        seen = seen.take(np.where(nulls, nulls.argmin(), np.arange(len(seen))))
    return codes.astype(np.int64), _masked(seen, nulls)


def _pandas_nulls(labels: Any) -> Any:
    return labels.to_frame().isna().any(axis=1).to_numpy() if hasattr(labels, "levels") else labels.isna()


def _encode_polars(labels: Any) -> tuple[Codes, NDArray[Any]]:
    dtype = labels.dtype
    if labels.null_count() or str(dtype) in _NOT_IN_NUMPY:
        return _encode_array(_polars_objects(labels))
    codes, rows = _core.encode_labels(labels.hash().to_numpy())
    if not labels.gather(rows).gather(codes).equals(labels):  # Two labels share a hash.
        codes, rows = _core.encode_labels(labels.rank("dense").to_numpy())
    seen = labels.gather(rows)
    return codes, _polars_objects(seen) if dtype.is_nested() else seen.to_numpy()


def _polars_objects(labels: Any) -> NDArray[Any]:
    objects = np.fromiter(map(_as_key, labels.to_list()), object, len(labels))
    if re.search("Time|'ns'", str(labels.dtype)) and len(set(objects)) < labels.n_unique():
        raise ValueError(
            "Some labels differ by less than a microsecond, which Python's times cannot hold. "
            "Cast them to integers."
        )
    return objects


def _as_key(label: Any) -> Any:
    """A struct or a list becomes a tuple, which can be hashed."""
    if isinstance(label, dict | list):
        return tuple(map(_as_key, label.values() if isinstance(label, dict) else label))
    return label


def _encode_arrow(labels: Any) -> tuple[Codes, NDArray[Any]]:
    labels = labels.combine_chunks()
    if labels.null_count or labels.type.num_fields:
        return _encode_array(np.fromiter(map(_as_key, labels.to_pylist()), object, len(labels)))
    if str(labels.type) in _ARROW_TEXT and len(labels):
        labels = labels.cast("large_string")
        _, offsets, data = labels.buffers()
        offsets = np.frombuffer(offsets, np.int64, len(labels) + 1, 8 * labels.offset)
        codes, rows = _core.encode_text(np.frombuffer(data or b"", np.uint8), offsets)
        return codes, labels.take(rows).to_numpy(zero_copy_only=False)
    encoded = labels.dictionary_encode()
    codes, rows = _core.encode_labels(indices := encoded.indices.to_numpy())
    return codes, encoded.dictionary.take(indices[rows]).to_numpy(zero_copy_only=False)


def is_missing(labels: NDArray[Any]) -> NDArray[np.bool_]:
    plain = np.asarray(labels)
    if plain.dtype.names:
        return np.zeros(len(plain), bool)
    if plain.dtype != object:
        missing = plain != plain
    elif set(map(type, plain)) <= {str, int}:
        missing = np.zeros(len(plain), bool)
    else:
        missing = np.fromiter(map(_is_null, plain), bool, len(plain))
    return np.asarray(missing | getattr(labels, "mask", False))


def _is_null(label: Any) -> bool:
    if isinstance(label, tuple):
        return any(map(_is_null, label))
    return label is None or label is np.ma.masked or type(label).__name__ == "NAType" or bool(label != label)
