"""Turns one label per row, of any sortable kind and in any container, into codes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._encoding import Codes as Codes
from ._encoding import as_array, as_plain, encode, is_missing
from ._frames import is_frame, library_of, unwrap

_SORTED_BY_NUMPY = "biufmMSU"


class Labels(NamedTuple):
    """The distinct labels, sorted, and each row's place among them."""

    values: NDArray[Any]
    codes: Codes


class Groups(NamedTuple):
    """As Labels. But if there are `starts`, each label is one run of rows, and the codes are the runs'."""

    values: NDArray[Any]
    codes: Codes
    starts: Codes | None = None


def as_labels(name: str, value: Any, rows: int, *, missing_allowed: bool = False) -> Labels:
    """A missing label raises, or has the code -1 if that is allowed."""
    values, codes, starts = as_groups(name, value, rows, missing_allowed=missing_allowed)
    return Labels(values, codes if starts is None else _core.spread_codes(codes, starts, rows))


def as_groups(name: str, value: Any, rows: int, *, missing_allowed: bool = False) -> Groups:
    """Reads only the first label of each run, where equal ones are adjacent."""
    labels = _one_per_row(name, value, rows)
    if type(labels) is np.ndarray and labels.dtype.kind != "T" and len(starts := _core.find_runs(labels)) > 1:
        runs = labels[starts]
        if runs.dtype.kind in _SORTED_BY_NUMPY and (runs[1:] > runs[:-1]).all():
            return Groups(runs, np.arange(len(runs), dtype=np.int64), starts)
        values, codes = _number(name, runs, missing_allowed=True)
        if len(values) == len(runs):
            return Groups(values, codes, starts)
    return Groups(*_number(name, labels, missing_allowed))


def _one_per_row(name: str, value: Any, rows: int) -> Any:
    if isinstance(value, str):
        raise ValueError(f"{name} must have one label per row. Pass the column itself, as frame[{value!r}].")
    if not library_of(value):
        value = as_array(value)
    elif not hasattr(value, "levels") and is_frame(value := unwrap(name, value)):
        raise ValueError(
            f"{name} is a frame, but must have one label per row. Pass one of its columns or, for several "
            "keys, a pandas MultiIndex, a polars struct or a list of tuples."
        )
    shape = tuple(value.shape) if hasattr(value, "shape") else (len(value),)
    if shape != (rows,):
        raise ValueError(f"{name} has shape {shape}, but X has {rows} rows. Pass one label per row.")
    return as_plain(value)


def _number(name: str, labels: Any, missing_allowed: bool) -> Labels:
    if type(labels) is np.ndarray and labels.dtype.kind in "iu" and labels.dtype.isnative:
        integers, codes = _core.rank_integers(labels)
        if len(integers):
            return Labels(integers.astype(labels.dtype), codes)
    try:
        codes, seen = encode(labels)
        is_text = type(seen) is np.ndarray and seen.dtype.kind in "OSU" and seen.dtype.isnative
        if is_text and (ranked := _core.rank_text(seen)):
            _core.recode_labels(codes, ranked[1])
            return Labels(seen[ranked[0]], codes)
        known = ~is_missing(seen)
        values, places = _sort(np.asarray(seen)[known])
    except TypeError as error:
        raise TypeError(
            f"{name} has labels that cannot be sorted ({error}). Give them all one type, such as text."
        ) from None
    replacements = np.full(len(seen), -1, np.int64)
    replacements[known] = places
    _core.recode_labels(codes, replacements)
    if len(places) < len(seen) and not missing_allowed:
        raise ValueError(
            f"{name} has a missing label at row {codes.argmin()}. Give that row a label, or leave it out."
        )
    return Labels(values, codes)


def _sort(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """As np.unique with the inverse. Few labels repeat, but some do, as in an Arrow dictionary."""
    if labels.dtype == object:
        # Python compares its own objects several times faster than NumPy does.
        order = np.array(sorted(range(len(labels)), key=labels.tolist().__getitem__), np.intp)
    else:
        order = labels.argsort()
    ordered = labels[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    places = np.empty_like(order)
    places[order] = is_new.cumsum() - 1
    return ordered[is_new], places


def places_among(known: NDArray[Any], name: str, value: object, rows: int) -> Codes:
    """Return the place of each row's label in `known`, or raise if it has none."""
    values, codes = as_labels(name, value, rows)
    if {values.dtype.kind, known.dtype.kind} in ({"M"}, {"m"}, {"M", "O"}, {"m", "O"}):
        known, values = _in_one_unit(known, values)
    if values.dtype == known.dtype and np.array_equal(values, known):
        return codes
    if values.dtype == known.dtype and known.dtype.kind in _SORTED_BY_NUMPY and len(known):
        places = known[:-1].searchsorted(values)
        places[known[places] != values] = -1
    else:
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
