from collections.abc import Sequence
from typing import Any

from .._arrays import Floats, Numbers, Table

def summarise(x: Table, y: Table, weights: Numbers | None, /) -> tuple[list[tuple[float, Floats]], int]:
    """A piece for each band of weights, and the number of rows that count."""

def append_rows(
    buffer: Floats, filled: int, like: tuple[object, ...], x: object, y: object, weights: object, /
) -> int:
    """The rows taken: none unless they are plain arrays that are valid and fit."""

def merge_pieces(pieces: Sequence[tuple[float, Floats]], targets: int, /) -> tuple[float, Floats]: ...
def solve_summary(
    summary: tuple[Sequence[tuple[float, Floats]], int, int],
    intercept: bool,
    options: dict[str, Any],
    flat: bool,
    /,
) -> dict[str, Any]:
    """`summary` is the pieces, heaviest first, the number of targets and the number of rows."""

def summary_path(
    summary: tuple[Sequence[tuple[float, Floats]], int, int], intercept: bool, request: dict[str, Any], /
) -> dict[str, Any]: ...

class Factored:
    def __init__(
        self, x: Table, weights: Numbers | None, intercept: bool, l2: float, no_targets: Table, /
    ) -> None: ...
    @property
    def nobs(self) -> int: ...
    def solve_plain(self, y: object, /) -> dict[str, Any] | None:
        """None unless y is an array that needs no conversion, with the rows of X."""
    def solve(self, y: Table, flat: bool, /) -> dict[str, Any]: ...
