"""Checks the options of a fit, and collects for the kernels those that are not at their defaults."""

import math
from numbers import Real
from typing import Any, Literal, TypeAlias, get_args

Method: TypeAlias = Literal["auto", "cholesky", "qr", "svd"]
_METHODS = get_args(Method)


def as_size(name: str, value: object) -> float:
    """Return a number that is finite and not negative."""
    if type(value) is not float and not isinstance(value, Real):
        raise TypeError(f"{name} must be one real number, not {type(value).__name__}.")
    size = float(value)
    if not 0 <= size < math.inf:
        raise ValueError(f"{name} must be finite and not negative, but is {size}.")
    return size


def as_options(*, method: object, l2: object, rcond: object) -> dict[str, Any]:
    if not isinstance(method, str) or method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, _METHODS))}, not {method!r}.")
    options: dict[str, Any] = {"method": method, "l2": as_size("l2", l2)}
    if rcond is not None:
        options["rcond"] = as_size("rcond", rcond)
    return options
