"""Turns the ways of giving folds into the part of a native request that describes them."""

import sys
from collections.abc import Iterable
from numbers import Number
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Numbers
from ._labels import as_labels
from ._methods import as_count
from ._path_source import Source


class Splitter(Protocol):
    """Such as scikit-learn's KFold."""

    def split(self, X: Any, y: Any) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


Folds: TypeAlias = int | str | ArrayLike | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]

_CHOICES = 'a count, one label per row, a scikit-learn splitter, (train, test) pairs or "loo"'


def simplified(folds: Any, rows: int) -> Any:
    """Return the count for a KFold that does not shuffle, whose rows take longer to list than to fit."""
    is_k_fold = type(folds) is getattr(sys.modules.get("sklearn.model_selection"), "KFold", None)
    return int(folds.n_splits) if is_k_fold and not folds.shuffle and folds.n_splits <= rows else folds


def as_plan(folds: Any, source: Source, X: object, y: object) -> dict[str, Any]:
    # A count shares out only the rows in use, and KFold shares out all.
    if source.problem and source.problem.weights is None and not source.drops_missing:
        folds = simplified(folds, source.rows)
    weights = source.problem.weights if source.problem and source.sparse else None
    # A sparse design has only the rows that have weight.
    present = {} if weights is None else {"present": np.flatnonzero(weights)}
    if isinstance(folds, str) or folds is None:
        if folds != "loo":
            raise ValueError(f"folds must be {_CHOICES}, not {folds!r}.")
        return {"loo": True} | present
    if isinstance(folds, Number):
        return {"contiguous": as_count("folds", folds, 2), "partition": True} | present
    if hasattr(folds, "split"):
        return _from_pairs(folds.split(X, y), source.rows)
    if isinstance(folds, Iterable) and not hasattr(folds, "__len__"):
        folds = list(folds)
    if isinstance(folds, list | tuple) and folds and _is_pair(folds[0]):
        return _from_pairs(folds, source.rows)
    return _from_labels(folds, source)


def _is_pair(item: object) -> bool:
    if isinstance(item, np.ndarray):
        return item.ndim == 2
    return isinstance(item, list | tuple) and len(item) == 2 and np.ndim(item[1]) > 0


def _from_labels(folds: object, source: Source) -> dict[str, Any]:
    if source.problem is not None:
        source.problem.check_index("folds", folds)
    values, codes = as_labels("folds", folds, source.rows)
    if len(values) < 2:
        raise ValueError("folds has only one label, which leaves no rows to train on. Use at least two.")
    return {"labels": codes, "count_of_labels": len(values), "partition": True}


def _from_pairs(pairs: Iterable[tuple[ArrayLike, ArrayLike]], rows: int) -> dict[str, Any]:
    splits: list[tuple[Numbers | None, Numbers]] = []
    for pair in pairs:
        training, test = (_as_positions(selection, rows) for selection in pair)
        splits.append((None if _are_partition([training, test], rows) else _rising(training), _rising(test)))
    if not splits:
        raise ValueError("folds gave no splits. A generator can be used only once.")
    complements = all(training is None for training, _ in splits)
    is_partition = complements and _are_partition([test for _, test in splits], rows)
    return {"splits": splits} | ({"partition": True} if is_partition else {})


def _are_partition(parts: list[Numbers], rows: int) -> bool:
    if sum(map(len, parts)) != rows:
        return False
    seen = np.zeros(rows, bool)
    for part in parts:
        seen[part] = True
    return bool(seen.all())


def _as_positions(selection: ArrayLike, rows: int) -> Numbers:
    chosen = np.asarray(selection)
    if chosen.dtype == bool and chosen.shape == (rows,):
        return np.flatnonzero(chosen)
    if chosen.size and (
        chosen.ndim != 1 or chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= rows
    ):
        raise ValueError(f"Each split of folds must list rows by their positions, from 0 to {rows - 1}.")
    return chosen.astype(np.intp, copy=False).reshape(-1)


def _rising(positions: Numbers) -> Numbers:
    return np.sort(positions) if (positions[1:] < positions[:-1]).any() else positions.copy()
