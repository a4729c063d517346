"""Turns what users hold into arrays that the kernels can read, copying only when it must."""

from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Numbers: TypeAlias = NDArray[Any]


class Parts:
    """A column that lies in several contiguous arrays of one dtype. The kernels read them in place."""

    def __init__(self, parts: tuple[Numbers, ...]) -> None:
        self.parts, self.dtype = parts, parts[0].dtype

    def copy(self) -> Numbers:
        return np.concatenate(self.parts)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Numbers:
        return np.concatenate(self.parts, dtype=dtype)


Table: TypeAlias = Numbers | tuple[Numbers | Parts, ...]
"""An array of 1 or 2 dimensions, or separate columns."""

_READABLE = frozenset(np.dtype(code) for code in "?bBhHiIlLqQfd")
_CAST_BY_NUMPY = frozenset([bool, int, float, np.int64, np.float64, type(None)])


def as_numbers(name: str, value: object) -> Numbers:
    """Return a real array in native byte order, with NaN wherever a value is masked or None."""
    if type(value) is np.ndarray and value.dtype in _READABLE and value.dtype.byteorder in "=|":
        return value
    if hasattr(type(value), "toarray"):
        raise TypeError(
            f"{name} is sparse, which only the X of solve, path, cv and predict may be. "
            f"Pass {name}.toarray()."
        )
    try:
        array = np.asanyarray(_keeping_masks(value))
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: its rows must all have the same length.") from error
    mask = getattr(array, "mask", False)
    array = np.asarray(array)
    if not np.any(mask):
        return _convert(name, array)
    numbers = _convert(name, np.where(mask, np.nan, array) if array.dtype == object else array)
    return np.where(mask, np.float32(np.nan), numbers if numbers.dtype.kind == "f" else numbers.astype(float))


def as_one_array(table: Table) -> Numbers:
    return np.array(table).T if isinstance(table, tuple) else table


def place(index: tuple[int, ...]) -> str:
    """Say where an entry is, for an error message."""
    if len(index) > 2:
        return f"index {index}"
    return ", ".join(f"{axis} {position}" for axis, position in zip(("row", "column"), index, strict=False))


def _keeping_masks(value: Any) -> Any:
    """NumPy reads through the masks of arrays that stand in a list, at any depth."""
    if not isinstance(value, list | tuple) or not value:
        return value
    kinds = set(map(type, value))
    # Lists of numbers, the common case, are not searched row by row.
    if not kinds.isdisjoint((list, tuple)) and np.ndim(value[0]) > 1:
        value = [_keeping_masks(item) for item in value]
        kinds = set(map(type, value))
    if not any(issubclass(kind, np.ndarray) and hasattr(kind, "mask") for kind in kinds):
        return value
    masks = [np.broadcast_to(getattr(item, "mask", False), np.shape(item)) for item in value]
    return np.ma.MaskedArray(np.array([np.asarray(item) for item in value]), np.array(masks))


def _convert(name: str, array: Numbers) -> Numbers:
    kind = array.dtype.kind
    if kind in "biuf":
        size = min(max(array.itemsize, 4), 8) if kind == "f" else array.itemsize
        native = np.dtype(f"{kind}{size}")
        return array.astype(native, copy=False).view(native)
    if kind == "O":
        return _from_objects(name, array)
    if kind == "c":
        raise TypeError(
            f"{name} is complex, and only real numbers can be fitted. fastls.lstsq takes complex input."
        )
    if kind in "mM":
        raise TypeError(
            f"{name} holds dates or durations ({array.dtype}). Convert them to numbers, such as seconds."
        )
    if kind in "SUT" and array.size:
        _reject_text(name, array)
    raise TypeError(f"{name} has dtype {array.dtype}, but must hold real numbers.")


def _reject_text(name: str, array: Numbers) -> None:
    """Point at a word rather than at a number that NumPy made text along with it."""
    index = (0,) * array.ndim
    for position, item in np.ndenumerate(array):
        try:
            float(item)
        except ValueError:
            index = position
            break
    raise _not_a_number(name, index, str(array[index]))


def _from_objects(name: str, array: Numbers) -> Floats:
    if set(map(type, array.flat)) <= _CAST_BY_NUMPY:
        with suppress(OverflowError):
            return array.astype(np.float64)
    numbers = np.empty(array.shape)
    for index, item in np.ndenumerate(array):
        if item is None or item is np.ma.masked or type(item).__name__ == "NAType":
            numbers[index] = np.nan
        elif isinstance(item, str | bytes | np.complexfloating | np.datetime64 | np.timedelta64):
            raise _not_a_number(name, index, item)
        else:
            try:
                numbers[index] = float(item)
            except (TypeError, ValueError, OverflowError):
                raise _not_a_number(name, index, item) from None
    return numbers


def _not_a_number(name: str, index: tuple[int, ...], item: object) -> TypeError:
    if not index and isinstance(item, str):
        return TypeError(
            f"{name} must be an array of real numbers, not str. Pass frame[{item!r}] for a column."
        )
    if not index:
        return TypeError(f"{name} must be an array of real numbers, not {type(item).__name__}.")
    if isinstance(item, str | bytes):
        return TypeError(
            f"{name} has text at {place(index)}: {item!r}. "
            "Convert it to numbers, or encode categories as dummies."
        )
    return TypeError(f"{name} has a {type(item).__name__} at {place(index)}, but must hold real numbers.")
