"""Turns the ways of giving folds into the part of a native request that describes them."""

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


def as_plan(folds: Any, source: Source, X: object, y: object, weights: object) -> dict[str, Any]:
    if isinstance(folds, str) or folds is None:
        if folds != "loo":
            raise ValueError(f"folds must be {_CHOICES}, not {folds!r}.")
        return {"loo": True}
    if isinstance(folds, Number):
        plan: dict[str, Any] = {"contiguous": as_count("folds", folds, 2), "partition": True}
        if source.problem is None and weights is not None:
            plan["present"] = np.flatnonzero(np.asarray(weights))
        return plan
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
    codes = as_labels("folds", folds, source.rows).codes
    counts = np.bincount(codes)
    if len(counts) < 2:
        raise ValueError("folds has only one label, which leaves no rows to train on. Use at least two.")
    tests = np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])
    return {"splits": [(None, test) for test in tests], "partition": True}


def _from_pairs(pairs: Iterable[tuple[ArrayLike, ArrayLike]], rows: int) -> dict[str, Any]:
    splits: list[tuple[Numbers | None, Numbers]] = []
    times_tested = np.zeros(rows, np.intp)
    for training, test in pairs:
        trained, tested = _times_listed(training, rows), _times_listed(test, rows)
        times_tested += tested
        is_complement = np.all(trained + tested == 1)
        splits.append((None if is_complement else _listed(trained), _listed(tested)))
    if not splits:
        raise ValueError("folds gave no splits. A generator can be used only once.")
    is_partition = all(training is None for training, _ in splits) and np.all(times_tested == 1)
    return {"splits": splits} | ({"partition": True} if is_partition else {})


def _times_listed(selection: ArrayLike, rows: int) -> Numbers:
    chosen = np.asarray(selection)
    if chosen.dtype == bool and chosen.shape == (rows,):
        return chosen.astype(np.intp)
    if chosen.size and (
        chosen.ndim != 1 or chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= rows
    ):
        raise ValueError(f"Each split of folds must list rows by their positions, from 0 to {rows - 1}.")
    return np.bincount(chosen.astype(np.intp, copy=False), minlength=rows)


def _listed(times: Numbers) -> Numbers:
    return np.flatnonzero(times) if times.max(initial=0) <= 1 else np.repeat(np.arange(len(times)), times)
