"""Short chunks wait in a buffer, since summarising takes as long for one row as for dozens."""

import numpy as np

from . import _core
from ._arrays import Numbers
from ._pieces import Columns, Piece

_MIN_ENTRIES, _MAX_ENTRIES = 5000, 2**22
_ROWS_PER_COLUMN = 4
# A buffer this many times as large is faster still, and is worth its memory if that is only a few chunks'.
_GROWTH, _CHUNKS = 4, 16


def capacity(columns: Columns, chunk_rows: int) -> int:
    """The rows that make a merge worth its cost."""
    width = columns.features + columns.target_count + 1
    least = max(_MIN_ENTRIES // width, _ROWS_PER_COLUMN * columns.features)
    return min(max(least, min(_GROWTH * least, _CHUNKS * chunk_rows)), _MAX_ENTRIES // width)


class WaitingRows:
    """Takes only arrays like a chunk that was summarised, and so brings no new names or precision."""

    def __init__(self, columns: Columns, X: Numbers, y: Numbers, rows_so_far: int) -> None:
        self.count, self._capacity = 0, capacity(columns, len(X))
        self._features, self._width = columns.features, columns.features + columns.target_count + 1
        self._like = (columns.features, y.ndim == 1, X.dtype == np.float32, y.dtype == np.float32)
        self._buffer = np.empty((0, self._width), order="F")
        self.reserve(rows_so_far)

    def reserve(self, rows_so_far: int) -> None:
        """Grow while empty, but not past the rows seen: some programs keep many small accumulators."""
        # A cache line to spare for the kernel, and an odd number, so that columns fall in different sets.
        height = ((min(self._capacity, rows_so_far) + 15) // 8 | 1) * 8
        if height > len(self._buffer):
            self._buffer = np.empty((height, self._width), order="F")

    def take(self, X: object, y: object, weights: object) -> bool:
        """Refuse what is bad, unlike the rest or too long."""
        rows = _core.append_rows(self._buffer, self.count, self._like, X, y, weights)
        self.count += rows
        return rows > 0

    def summarise(self) -> tuple[list[Piece], int]:
        rows = self._buffer[: self.count]
        weights = rows[:, -1] if (rows[:, -1] != 1).any() else None
        return _core.summarise(rows[:, : self._features], rows[:, self._features : -1], weights)
