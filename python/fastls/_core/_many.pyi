from typing import Any

import numpy as np
from numpy.typing import NDArray

_Codes = NDArray[np.int64]

def encode_labels(labels: NDArray[Any], /) -> tuple[_Codes, _Codes]:
    """A code for each row, by its bytes, and a row for each code. Equal labels may have several codes."""

def encode_objects(labels: NDArray[np.object_], /) -> tuple[_Codes, _Codes]:
    """The same, by Python's hash and equality."""

def recode_labels(codes: _Codes, replacements: _Codes, /) -> None:
    """In place."""
