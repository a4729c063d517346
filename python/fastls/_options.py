"""Checks the options of a fit, and collects for the kernels those that are not at their defaults."""

import math
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats, as_numbers
from ._frames import Names, in_column_order
from ._methods import ADMM, GD, as_count
from ._methods import as_size as as_size
from ._problem import as_flag

MethodName: TypeAlias = Literal["auto", "cholesky", "qr", "svd", "gd", "admm"]
Method: TypeAlias = MethodName | GD | ADMM
Bounds: TypeAlias = tuple[ArrayLike | None, ArrayLike | None]
_METHODS = get_args(MethodName)
_NUMBERS = (int, float)
DIRECT_METHODS = ("cholesky", "qr", "svd")


def from_alpha(alpha: float, l1_ratio: float = 1.0, *, n: float) -> dict[str, float]:
    """Return the `l1` and `l2` of scikit-learn's ``ElasticNet(alpha, l1_ratio=l1_ratio)``.

    `n` is the number of rows, or the sum of the weights. ``Lasso`` has an `l1_ratio` of 1.
    ``Ridge(alpha)`` needs no conversion: it is ``l2=alpha``.

    Examples
    --------
    >>> import fastls
    >>> fastls.from_alpha(0.1, 0.5, n=200)
    {'l1': 20.0, 'l2': 10.0}
    """
    ratio, rows = as_ratio(l1_ratio), as_size("n", n)
    if rows == 0:
        raise ValueError("n must be above 0: it is the number of rows, or the sum of the weights.")
    total = rows * as_size("alpha", alpha)
    return {"l1": 2 * total * ratio, "l2": total * (1 - ratio)}


def as_ratio(l1_ratio: object) -> float:
    ratio = as_size("l1_ratio", l1_ratio)
    if ratio > 1:
        raise ValueError(f"l1_ratio must be between 0 and 1, but is {ratio}.")
    return ratio


def as_options(
    features: int = 0,
    targets: int | None = None,
    leading: tuple[int, ...] = (),
    *,
    method: object = "auto",
    l1: object = 0.0,
    l2: object = 0.0,
    penalty_factor: object = None,
    standardize: object = False,
    bounds: object = None,
    rcond: object = None,
    tol: object = None,
    max_iter: object = None,
    init: object = None,
    names: Any = None,
) -> dict[str, Any]:
    """`coef` will have the shape (*leading, features, targets), without the last if that is None.

    With `names`, a pandas Series of one value per column is matched to them.
    """
    options: dict[str, Any]
    if isinstance(method, str) and method in _METHODS:
        options = {"method": method}
    elif isinstance(method, GD | ADMM):
        options = method._options()
    else:
        known = ", ".join(map(repr, _METHODS))
        raise ValueError(f"method must be one of {known}, a GD(...) or an ADMM(...), not {method!r}.")
    options["l2"] = as_size("l2", l2)
    if size := as_size("l1", l1):
        options["l1"] = size
    if penalty_factor is not None:
        options["penalty_factor"] = _as_factors(
            in_column_order("penalty_factor", penalty_factor, names), features
        )
    if standardize is not False and as_flag("standardize", standardize):
        options["standardize"] = True
    if bounds is not None:
        options["lower"], options["upper"] = _as_bounds(bounds, features, names)
    if rcond is not None:
        options["rcond"] = as_size("rcond", rcond)
    if tol is not None:
        options["tol"] = as_size("tol", tol)
    if max_iter is not None:
        options["max_iter"] = as_count("max_iter", max_iter)
    if init is not None:
        options["init"] = _as_init(in_column_order("init", init, names), features, targets, leading)
    if len(options) > 2:
        check_combination(options)
    return options


def is_iterative(options: dict[str, Any]) -> bool:
    return "l1" in options or "lower" in options or options["method"] in ("gd", "admm")


def check_combination(options: dict[str, Any]) -> None:
    method = options["method"]
    if method == "gd" or method in DIRECT_METHODS:
        for key, name in ("l1", "l1"), ("lower", "bounds"):
            if key in options:
                raise ValueError(f'method="{method}" cannot take {name}. Use method="auto" or method="admm".')
    if method in DIRECT_METHODS:
        for name in "tol", "max_iter", "init":
            if name in options:
                raise ValueError(f'{name} is for iterative methods, and method="{method}" is direct.')
    if options.get("tol") == 0 and not is_iterative(options):
        raise ValueError(
            'tol=0 asks for exactly max_iter steps, but without l1 or bounds "auto" solves directly. '
            'Name method="gd" or method="admm", or leave tol out.'
        )
    if "rcond" in options and is_iterative(options):
        raise ValueError('rcond is for direct methods: it does not go with l1, bounds, "gd" or "admm".')


def _per_column(name: str, value: object, features: int, *, scalar: bool) -> Floats:
    if scalar and type(value) in _NUMBERS:
        values = np.empty(features)
        values.fill(value)
        return values
    array = as_numbers(name, value)
    if array.shape != (features,) and not (scalar and array.ndim == 0):
        raise ValueError(
            f"{name} has shape {array.shape}, but X has {features} columns. Pass one value per column."
        )
    return np.full(features, array, dtype=np.float64)


def _as_factors(value: object, features: int) -> Floats:
    factors = _per_column("penalty_factor", value, features, scalar=False)
    valid = (factors >= 0) & (factors < math.inf)
    if not valid.all():
        column = valid.argmin()
        raise ValueError(
            f"penalty_factor must be finite and not negative, but is {factors[column]} for column {column}."
        )
    return factors


def _as_bounds(bounds: Any, features: int, names: Names | None) -> tuple[Floats, Floats]:
    try:
        low, high = bounds
    except (TypeError, ValueError):
        raise ValueError(
            "bounds must be a pair (lower, upper), each a number or one value per column."
        ) from None
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    lower = _per_column("bounds[0]", in_column_order("bounds[0]", low, names), features, scalar=True)
    upper = _per_column("bounds[1]", in_column_order("bounds[1]", high, names), features, scalar=True)
    # Comparing arrays takes longer than a small fit.
    if type(low) in _NUMBERS and type(high) in _NUMBERS and _leave_room(low, high):
        return lower, upper
    valid = _leave_room(lower, upper)
    if not valid.all():
        column = valid.argmin()
        raise ValueError(
            f"bounds leave no value for column {column}: lower is {lower[column]} and upper is "
            f"{upper[column]}. Each lower bound must be at most its upper bound; infinity means no bound."
        )
    return lower, upper


def _leave_room(lower: Any, upper: Any) -> Any:
    return (lower <= upper) & (lower < math.inf) & (upper > -math.inf)


def _as_init(value: object, features: int, targets: int | None, leading: tuple[int, ...]) -> Floats:
    """Return it with the axes members, targets and columns."""
    init = as_numbers("init", value)
    one = (features,) if targets is None else (features, targets)
    if init.shape not in (one, leading + one):
        raise ValueError(f"init has shape {init.shape}, but must have that of coef, {leading + one}.")
    if not np.isfinite(init).all():
        raise ValueError("init has NaN or infinity. Pass finite coefficients.")
    members = 1 if init.shape == one else math.prod(leading)
    init = init.reshape(members, features, 1 if targets is None else targets)
    return np.array(init.swapaxes(1, 2), dtype=np.float64, order="C")
