"""Matches columns by name, and lists names in messages."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

Names = tuple[Any, ...]

MAX_LISTED = 8
_NAN = object()


def match(name: str, names: Names, wanted: Names) -> list[int]:
    """Return the place of each wanted name."""
    places = {_key(label): place for place, label in enumerate(names)}
    if absent := [label for label in wanted if _key(label) not in places]:
        raise ValueError(
            f"{name} lacks {columns_called(absent)}; it has {listed(names) or 'none'}. Columns are matched "
            "by name. To match them by position, pass an array."
        )
    counts = Counter(map(_key, names)) | Counter(map(_key, wanted))
    if repeated := [label for label in dict.fromkeys(wanted) if counts[_key(label)] > 1]:
        raise ValueError(
            f"{name} cannot be matched by name, because of the repeated {columns_called(repeated)}."
        )
    return [places[_key(label)] for label in wanted]


def are_same(names: Names, others: Names) -> bool:
    try:
        return names == others
    except TypeError:  # One of the two has pandas.NA, whose comparisons are neither true nor false.
        return False


def columns_called(labels: Sequence[object]) -> str:
    return f"column{'s' * (len(labels) > 1)} {listed(labels)}"


def listed(labels: Sequence[object]) -> str:
    return ", ".join(map(repr, labels[:MAX_LISTED])) + ", ..." * (len(labels) > MAX_LISTED)


def _key(label: object) -> object:
    """NaN, which names a column of get_dummies(dummy_na=True), equals nothing."""
    return _NAN if isinstance(label, float) and label != label else label
