from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Floats, Numbers, Table

_Codes = NDArray[np.int64]

def encode_labels(labels: NDArray[Any], /) -> tuple[_Codes, _Codes]:
    """A code for each row, by its bytes, and the first row of each code."""

def encode_objects(labels: NDArray[np.object_], /) -> tuple[_Codes, _Codes]:
    """The same, by Python's hash and equality."""

def recode_labels(codes: _Codes, replacements: _Codes, /) -> None:
    """In place."""

def solve_members(
    arrays: tuple[Table, Table, Numbers | None, bool, bool],
    leading: tuple[int, ...],
    codes: _Codes | None,
    groups: int,
    options: dict[str, Any],
    fields: dict[str, Any],
    /,
) -> str:
    """Fill the arrays in `fields`, and name the method. An array's last two axes are rows and columns."""

def solve_rolling(
    arrays: tuple[Table, Table, Numbers | None, bool, bool],
    codes: _Codes | None,
    groups: int,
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
    nan_allowed: bool,
    leading: tuple[int, ...],
    fits: _Codes,
    codes: _Codes | None,
    code_step: int,
    coef: Floats,
    intercept: Floats,
    out: Floats,
    /,
) -> None:
    """Row i of member m takes the fit numbered fits[m] + codes[i] * code_step."""
