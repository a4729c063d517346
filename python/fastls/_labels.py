"""Turns one label per row, of any sortable kind and in any container, into codes."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._frames import is_frame, library_of, unwrap

Codes: TypeAlias = NDArray[np.int64]


class Labels(NamedTuple):
    """The distinct labels, sorted, and each row's place among them."""

    values: NDArray[Any]
    codes: Codes


def as_labels(name: str, value: Any, rows: int, *, missing_allowed: bool = False) -> Labels:
    """A missing label raises, or has the code -1 if that is allowed."""
    if isinstance(value, str):
        raise ValueError(f"{name} must have one label per row. Pass the column itself, as frame[{value!r}].")
    if not library_of(value):
        value = _as_array(value)
    elif not hasattr(value, "levels") and is_frame(value := unwrap(name, value)):
        raise ValueError(
            f"{name} is a frame, but must have one label per row. Pass one of its columns or, for several "
            "keys, a pandas MultiIndex, a polars struct or a list of tuples."
        )
    shape = tuple(value.shape) if hasattr(value, "shape") else (len(value),)
    if shape != (rows,):
        raise ValueError(f"{name} has shape {shape}, but X has {rows} rows. Pass one label per row.")
    try:
        codes, seen = _encode(value)
        known = ~_is_missing(seen)
        values, places = np.unique(np.asarray(seen)[known], return_inverse=True)
    except TypeError as error:
        raise TypeError(
            f"{name} has labels that cannot be sorted ({error}). Give them all one type, such as text."
        ) from None
    replacements = np.full(len(seen), -1, np.int64)
    replacements[known] = places
    _core.recode_labels(codes, replacements)
    if not (missing_allowed or known.all()):
        raise ValueError(
            f"{name} has a missing label at row {codes.argmin()}. Give that row a label, or leave it out."
        )
    return Labels(values, codes)


def places_among(known: NDArray[Any], name: str, value: object, rows: int) -> Codes:
    """Return the place of each row's label in `known`, or raise if it has none."""
    values, codes = as_labels(name, value, rows)
    if {values.dtype.kind, known.dtype.kind} in ({"M"}, {"m"}, {"M", "O"}, {"m", "O"}):
        known, values = _in_one_unit(known, values)
    lookup = {label: place for place, label in enumerate(known.tolist())}
    places = np.array([lookup.get(label, -1) for label in values.tolist()], np.int64)
    if (places < 0).any():
        row = (places[codes] < 0).argmax()
        raise ValueError(
            f"{name} has the label {str(values[codes[row]])!r} at row {row}, which is not in fit.groups. "
            "Leave out the rows of groups that were not fitted."
        )
    _core.recode_labels(codes, places)
    return codes


def _in_one_unit(*dates: NDArray[Any]) -> list[NDArray[Any]]:
    kind = next(array.dtype.kind for array in dates if array.dtype != object)
    try:
        arrays = [array.astype(f"{kind}8") for array in dates]
    except (TypeError, ValueError):
        return list(dates)
    return [array.astype(np.result_type(*arrays)) for array in arrays]


def _as_array(value: Any) -> NDArray[Any]:
    if not isinstance(value, list | tuple):
        array: NDArray[Any] = np.asanyarray(value)
        return array
    # NumPy would make text of a mixture such as [1, "1", nan], and an axis of tuples.
    kinds = set(map(type, value))
    if len(kinds) == 1 and issubclass(next(iter(kinds)), int | float | np.generic):
        array = np.asarray(value)
        if array.dtype.kind != "f" or kinds != {int}:
            return array
    return np.fromiter(value, object, len(value))


def _encode(labels: Any) -> tuple[Codes, NDArray[Any]]:
    """Return codes, and the label of each."""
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
    codes, rows = (_core.encode_objects if plain.dtype == object else _core.encode_labels)(plain)
    seen = plain[rows]
    if plain.dtype.names or not np.any(mask := getattr(labels, "mask", False)):
        return codes, seen
    shown = ~mask
    codes[shown], seen = _encode_array(plain[shown])
    codes[mask] = len(seen)
    return codes, _masked(np.append(seen, plain[:1]), np.arange(len(seen) + 1) == len(seen))


def _masked(labels: Any, mask: Any) -> NDArray[Any]:
    masked: np.ma.MaskedArray[Any, Any] = np.asarray(labels).view(np.ma.MaskedArray)
    masked.mask = mask
    return masked


def _encode_pandas(labels: Any) -> tuple[Codes, NDArray[Any]]:
    if isinstance(labels.dtype, np.dtype) and not hasattr(labels, "levels"):
        return _encode_array(labels.to_numpy())
    codes, seen = labels.factorize(use_na_sentinel=False)
    return codes.astype(np.int64), _masked(seen, _pandas_nulls(seen))


def _pandas_nulls(labels: Any) -> Any:
    return labels.to_frame().isna().any(axis=1).to_numpy() if hasattr(labels, "levels") else labels.isna()


def _encode_polars(labels: Any) -> tuple[Codes, NDArray[Any]]:
    dtype = labels.dtype
    if labels.null_count() or str(dtype) in ("Int128", "UInt128"):
        return _encode_array(np.fromiter(map(_as_key, labels.to_list()), object, len(labels)))
    if dtype.is_numeric() or dtype.is_temporal() or dtype.is_object():
        return _encode_array(labels.to_numpy())
    codes, rows = _core.encode_labels(labels.hash().to_numpy())
    if not labels.gather(rows).gather(codes).equals(labels):  # Two labels share a hash.
        codes, rows = _core.encode_labels(labels.rank("dense").to_numpy())
    seen = labels.gather(rows)
    if not dtype.is_nested():
        return codes, seen.to_numpy()
    return codes, np.fromiter(map(_as_key, seen.to_list()), object, len(rows))


def _as_key(label: Any) -> Any:
    """A struct or a list becomes a tuple, which can be hashed."""
    if isinstance(label, dict | list):
        return tuple(map(_as_key, label.values() if isinstance(label, dict) else label))
    return label


def _encode_arrow(labels: Any) -> tuple[Codes, NDArray[Any]]:
    labels = labels.combine_chunks()
    if labels.null_count or labels.type.num_fields:
        return _encode_array(np.fromiter(map(_as_key, labels.to_pylist()), object, len(labels)))
    encoded = labels.dictionary_encode()
    codes, rows = _core.encode_labels(indices := encoded.indices.to_numpy())
    return codes, encoded.dictionary.take(indices[rows]).to_numpy(zero_copy_only=False)


def _is_missing(labels: NDArray[Any]) -> NDArray[np.bool_]:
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
