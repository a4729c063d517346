from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Floats, Numbers, Table

_Codes = NDArray[np.int64]
# The codes, the starts of the runs if the codes are those of runs, and the number of groups.
_Groups = tuple[_Codes | None, _Codes | None, int]

def find_runs(labels: NDArray[Any], /) -> _Codes:
    """The first row of each run of equal bytes, or none if runs are too short to be of use."""

def encode_labels(labels: NDArray[Any], /) -> tuple[_Codes, _Codes]:
    """A code for each row, by its bytes, and a row of each code."""

def encode_text(data: NDArray[np.uint8], offsets: _Codes, /) -> tuple[_Codes, _Codes]:
    """The same, of the labels that lie from each offset to the next."""

def encode_objects(labels: NDArray[np.object_], /) -> tuple[_Codes, _Codes]:
    """The same, by Python's hash and equality."""

def encode_strings(labels: NDArray[np.object_], /) -> tuple[_Codes, _Codes]:
    """The same, by the text of a str in ASCII, and by the address of anything else."""

def rank_text(labels: NDArray[Any], /) -> tuple[_Codes, _Codes] | None:
    """A row of each distinct text, sorted, and each row's place. None if an object is no well-formed str."""

def rank_integers(labels: NDArray[Any], /) -> tuple[NDArray[np.uint64], _Codes]:
    """The distinct values, sorted and modulo 2**64, and each row's place. No values if they lie far apart."""

def spread_codes(codes: _Codes, starts: _Codes, rows: int, /) -> _Codes:
    """Give each row the code of its run."""

def recode_labels(codes: _Codes, replacements: _Codes, /) -> None:
    """In place."""

def solve_members(
    arrays: tuple[Table, Table, Numbers | None, bool, bool],
    leading: tuple[int, ...],
    groups: _Groups,
    options: dict[str, Any],
    fields: dict[str, Any],
    /,
) -> str:
    """Fill the arrays in `fields`, and name the method. An array's last two axes are rows and columns."""

def solve_rolling(
    arrays: tuple[Table, Table, Numbers | None, bool, bool],
    groups: _Groups,
    options: dict[str, Any],
    fields: dict[str, Any],
    window: int,
    min_obs: int,
    halflife: float,
    /,
) -> str:
    """Likewise, with a member for each row. A window of 0 has all the rows so far."""

def predict_members(
    x: Table,
    coef: Floats,
    intercept: Floats,
    leading: int,
    nan_allowed: bool,
    by_row: bool,
    codes: _Codes | None,
    as_squares: bool,
    /,
) -> Floats | None:
    """None if the shapes do not go together. `coef` has `leading` axes before its columns.

    If `by_row`, row i has codes[i] on the first of those, or else i.
    """
