"""The Dask graph of a fit: each chunk becomes an accumulator, and those are merged in a tree.

It imports Dask, so it is itself imported only for a Dask input. No task changes its arguments, so
the scheduler may run any of them again after losing a worker.
"""

import math
import uuid
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from ._accumulator import Accumulator
from ._dask_input import columns_of, is_dask, is_dask_frame
from ._frames import index_of
from ._runtime import threads

# A merge is as a rule shorter than a task's overhead, so a wide tree is the quicker.
_FAN_IN = 16
_NAMES = "X", "y", "weights"
# The tasks of the shuffles that put a partition's rows in the order of their arrival.
_UNORDERED = "diskshuffle", "p2pshuffle", "hashjoinp2p"

Call = tuple[Any, ...]
"""A function and its arguments."""


class Misaligned(ValueError):
    """Chunks that were paired in the hope that they hold the same rows do not."""


@dataclass
class Chunked:
    """An argument's chunks of rows, with NaN for each length that is unknown."""

    chunks: Sequence[Any]
    lengths: Sequence[Any]

    @classmethod
    def of(cls, value: Any) -> "Chunked":
        if not is_dask(value):
            return cls([value], [len(value)])
        # Optimised apart, frames would each join their files in another way, and shuffle twice.
        chunks = value.to_delayed(optimize_graph=False)
        if is_dask_frame(value):
            return cls(chunks, [math.nan] * len(chunks))
        return cls(list(chunks.ravel()), value.chunks[0])

    @property
    def is_lazy(self) -> bool:
        return isinstance(self.chunks[0], Delayed)

    @property
    def is_measured(self) -> bool:
        return not math.isnan(sum(self.lengths))

    def part(self, name: str, index: int, rows: slice) -> Any:
        """Return what a task is given for these rows of a chunk. Data in memory is cut before it is sent."""
        chunk, length = self.chunks[index], self.lengths[index]
        if self.is_lazy:
            return Task(None, _cut, TaskRef(chunk.key), rows, length, name)
        return _cut(chunk, rows, length, name)


def accumulate(X: Any, y: Any, weights: Any, intercept: bool) -> Any:
    """Run on the active scheduler, and return the one Accumulator, which is all that comes back."""
    columns_of(X, y, weights)
    values = [X, y] if weights is None else [X, y, weights]
    if all(is_dask_frame(value) and value.divisions == X.divisions for value in values):
        with suppress(Misaligned):
            return _from_partitions(values, intercept)
    _check_shuffles(values)
    arguments = [Chunked.of(value) for value in _as_whole_rows(values)]
    if not all(argument.is_measured for argument in arguments):
        if all(
            argument.is_lazy and len(argument.chunks) == len(arguments[0].chunks) for argument in arguments
        ):
            with suppress(Misaligned):
                return _reduce(arguments, _paired_calls(arguments, intercept), _merge)
        _measure([argument for argument in arguments if not argument.is_measured])
    return _reduce(arguments, _aligned_calls(arguments, intercept), _merge)


def _from_partitions(frames: list[Any], intercept: bool) -> Any:
    """As one expression, so that Dask reads each file once, and only the columns in use."""
    parts = frames[0].map_partitions(
        _summarise_partition,
        *frames[1:],
        intercept=intercept,
        meta=(None, object),
        enforce_metadata=False,
        transform_divisions=False,
        align_dataframes=False,
    )
    chunks = parts.to_delayed()
    return _reduce([Chunked(chunks, [])], _calls_on_groups(_merge, [chunk.key for chunk in chunks]), _merge)


def _check_shuffles(values: list[Any]) -> None:
    """A frame's `.values` gets a shuffle of its own, and has no index to show that its rows moved."""
    graphs = [value.__dask_graph__() for value in values if is_dask(value) and not is_dask_frame(value)]
    if not graphs or not (shuffles := [found for graph in graphs if (found := _shuffles_in(graph))]):
        return
    frames = [value.to_delayed(optimize_graph=False)[0] for value in values if is_dask_frame(value)]
    shuffles += [found for frame in frames if (found := _shuffles_in(frame.__dask_graph__()))]
    if len(set(shuffles)) > 1:
        raise ValueError(
            "X, y and weights come from a merge or shuffle that Dask would run apart for each, so their rows "
            "would not correspond. Pass the frame's columns themselves, not their values as arrays, or "
            "persist() the frame first."
        )


def _shuffles_in(graph: Any) -> frozenset[str]:
    names = {key[0] for key in graph if isinstance(key, tuple)}
    return frozenset(name for name in names if str(name).startswith(_UNORDERED))


def _as_whole_rows(values: list[Any]) -> list[Any]:
    """Join arrays' chunks of columns, and optimise the arrays as one graph.

    dask.optimize would fuse each apart, and so compute twice what they share.
    """
    arrays = {
        i: value.rechunk({1: -1}) if value.numblocks[1:] > (1,) else value
        for i, value in enumerate(values)
        if is_dask(value) and not is_dask_frame(value)
    }
    if not arrays:
        return values
    graph = next(iter(arrays.values())).__dask_optimize__(
        HighLevelGraph.merge(*(array.__dask_graph__() for array in arrays.values())),
        [array.__dask_keys__() for array in arrays.values()],
    )
    for i, array in arrays.items():
        rebuild, arguments = array.__dask_postpersist__()
        arrays[i] = rebuild(graph, *arguments)
    return [arrays.get(i, value) for i, value in enumerate(values)]


def _measure(arguments: list[Chunked]) -> None:
    calls = [(_length_as_list, TaskRef(chunk.key)) for argument in arguments for chunk in argument.chunks]
    lengths = iter(_reduce(arguments, calls, _join_lists))
    for argument in arguments:
        argument.lengths = [next(lengths) for _ in argument.chunks]


def _paired_calls(arguments: list[Chunked], intercept: bool) -> list[Call]:
    return [
        (
            _summarise_pair,
            intercept,
            f"chunk {i}",
            *(TaskRef(argument.chunks[i].key) for argument in arguments),
        )
        for i in range(len(arguments[0].chunks))
    ]


def _aligned_calls(arguments: list[Chunked], intercept: bool) -> list[Call]:
    """Return one for each run of rows that lies within a chunk of every argument."""
    starts = [np.cumsum([0, *argument.lengths]).tolist() for argument in arguments]
    for name, own in zip(_NAMES[1:], starts[1:], strict=False):
        if own[-1] != starts[0][-1]:
            raise ValueError(
                f"X has {starts[0][-1]} rows and {name} has {own[-1]}, but they need the same number."
            )
    calls = []
    for first, end in pairwise(sorted(set().union(*starts))):
        parts = []
        for name, argument, own in zip(_NAMES, arguments, starts, strict=False):
            index = bisect_right(own, first) - 1
            parts.append(argument.part(name, index, slice(first - own[index], end - own[index])))
        calls.append((_summarise_run, intercept, first, *parts))
    return calls or [(Accumulator, intercept)]


def _calls_on_groups(combine: Callable[..., Any], keys: list[Any]) -> list[Call]:
    return [(combine, *map(TaskRef, keys[i : i + _FAN_IN])) for i in range(0, len(keys), _FAN_IN)]


def _reduce(arguments: list[Chunked], calls: list[Call], combine: Callable[..., Any]) -> Any:
    """Compute the calls, which read the arguments' chunks, and combine their results in order."""
    name = f"fastls-{uuid.uuid4().hex}"
    layer: dict[Any, Task] = {}

    def add(level: list[Call]) -> list[Any]:
        keys = [(name, len(layer) + i) for i in range(len(level))]
        layer.update({key: Task(key, *call) for key, call in zip(keys, level, strict=True)})
        return keys

    keys = add(calls)
    while len(keys) > 1:
        keys = add(_calls_on_groups(combine, keys))
    sources = [argument.chunks[0] for argument in arguments if argument.is_lazy]
    graph = HighLevelGraph.from_collections(name, layer, sources)
    return Delayed(keys[0], graph, layer=name).compute()  # type: ignore[no-untyped-call]


def _cut(chunk: Any, rows: slice, length: int, name: str) -> Any:
    if len(chunk) != length:
        raise ValueError(
            f"A chunk of {name} has {len(chunk)} rows where Dask expects {length}. After a map_blocks that "
            "changes the rows, call compute_chunk_sizes(); if they change at random, persist()."
        )
    return getattr(chunk, "iloc", chunk)[rows]


# The scheduler runs a task on each core already, so every task keeps to its own thread.
def _summarise_run(intercept: bool, first_row: int, *parts: Any) -> Accumulator:
    with threads(1):
        return Accumulator(intercept)._update(*parts, first_row=first_row)


def _summarise_pair(intercept: bool, place: str, *chunks: Any) -> Accumulator:
    indexes = [index for index in map(index_of, chunks) if index is not None]
    if len(set(map(len, chunks))) > 1 or not all(index.equals(indexes[0]) for index in indexes[1:]):
        raise Misaligned(f"The arguments differ in the rows of {place}; fastls will count them all.")
    with threads(1):
        return Accumulator(intercept)._update(*chunks, place=place)


def _summarise_partition(*frames: Any, intercept: bool) -> Accumulator:
    index = index_of(frames[0])
    start = "" if index is None or len(index) == 0 else f" whose index starts at {index[0]}"
    return _summarise_pair(intercept, f"the partition{start}", *frames)


def _merge(*parts: Accumulator) -> Accumulator:
    total = Accumulator(parts[0].intercept)
    with threads(1):
        for part in parts:
            total.merge(part)
    return total


def _length_as_list(chunk: Any) -> list[int]:
    return [len(chunk)]


def _join_lists(*lists: list[int]) -> list[int]:
    return [item for items in lists for item in items]
