"""The iterative methods: their settings, and how they report trouble."""

import math
import warnings
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.linalg import LinAlgError

from ._fit import Status
from ._result import Result

DEFAULT_TOL, DEFAULT_MAX_ITER = 1e-10, 10_000


class ConvergenceWarning(UserWarning):
    """An iterative method stopped before `optimality` reached `tol`."""

    __module__ = "fastls"


warning_category: ContextVar[type[Warning]] = ContextVar("warning_category", default=ConvergenceWarning)
"""What stopping short warns of. The estimators give scikit-learn's own category."""


def as_size(name: str, value: object) -> float:
    """Return a number that is finite and not negative."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if type(value) is not float and not isinstance(value, Real):
        raise TypeError(f"{name} must be one real number, not {type(value).__name__}.")
    size = float(value)
    if not 0 <= size < math.inf:
        raise ValueError(f"{name} must be finite and not negative, but is {size}.")
    return size


def as_count(name: str, value: object, least: int = 1) -> int:
    """Return an integer that the kernels can hold."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}.")
    count = int(value)
    if not least <= count < 2**63:
        raise ValueError(f"{name} must be at least {least} and below 2**63, but is {count}.")
    return count


def _unless_auto(name: str, value: object, *, positive: bool) -> dict[str, float]:
    if isinstance(value, str):
        if value != "auto":
            raise ValueError(f'{name} must be "auto" or a number, not {value!r}.')
        return {}
    size = as_size(name, value)
    if positive and size == 0:
        raise ValueError(f"{name} must be above 0.")
    return {name: size}


@dataclass(frozen=True)
class GD(Result):
    """Gradient descent, for `method`. It descends the objective over the total weight, from zero.

    Parameters
    ----------
    step : float or "auto"
        A number is in the data's own units, ``w -= step * 2/n * X.T @ (X @ w - y)``, and turns
        automatic momentum off. "auto" scales the columns and finds a stable step.
    momentum : float or "auto"
        A number from 0 to below 1 is the share of each step that carries into the next.
        "auto" is the best one for each iteration; mini-batches then also correct their noise.
    batch_size : int, optional
        Rows per step. An iteration is then a shuffled epoch, the automatic step decays, and `tol`
        defaults to 1e-3.
    seed : int
        Of the shuffle.

    Examples
    --------
    >>> import fastls
    >>> fit = fastls.solve([1, 2, 3], [2, 4, 6], method=fastls.GD(step=0.1))
    >>> fit.coef.round(6)
    array([2.])
    """

    __module__ = "fastls"

    step: float | Literal["auto"] = "auto"
    momentum: float | Literal["auto"] = "auto"
    batch_size: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self._options()

    def _options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"method": "gd", "seed": as_count("seed", self.seed, 0)}
        options |= _unless_auto("step", self.step, positive=True)
        options |= _unless_auto("momentum", self.momentum, positive=False)
        if options.get("momentum", 0) >= 1:
            raise ValueError(f"momentum must be below 1, but is {self.momentum}.")
        if self.batch_size is not None:
            options |= {"batch_size": as_count("batch_size", self.batch_size), "tol": 1e-3}
        return options


@dataclass(frozen=True)
class ADMM(Result):
    """The alternating direction method of multipliers with polishing, for `method`.

    Parameters
    ----------
    rho : float or "auto"
        The weight of the coupling term, with the columns scaled to norm 1. A number stays fixed.

    Examples
    --------
    >>> import fastls
    >>> fastls.solve([1, 2, 3], [2, 4, 6], l1=28, method=fastls.ADMM(rho=0.5)).coef.round(6)
    array([1.])
    """

    __module__ = "fastls"

    rho: float | Literal["auto"] = "auto"

    def __post_init__(self) -> None:
        self._options()

    def _options(self) -> dict[str, Any]:
        return {"method": "admm"} | _unless_auto("rho", self.rho, positive=True)


def singular_error(method: object) -> LinAlgError:
    trouble = "singular, wide or too ill-conditioned" if method == "cholesky" else "singular or wide"
    return LinAlgError(f'X is {trouble} for method="{method}". Use method="auto" or method="svd".')


def divergence_error(stable_step: float, options: dict[str, Any]) -> ValueError:
    if "step" not in options:
        return ValueError('Gradient descent diverges with this momentum. Lower it, or use momentum="auto".')
    return ValueError(
        f"Gradient descent diverges with step={options['step']:g}. "
        f'step={stable_step:.2g} is stable on this data, and step="auto" is faster.'
    )


def _advice(fields: dict[str, Any], options: dict[str, Any], sparse: bool) -> str:
    # A sparse X takes no `tol`, `max_iter` or `method`, except through the estimators.
    if sparse and "max_iter" not in options:
        return (
            "X is too ill-conditioned for it. Add or raise l2, remove columns that nearly repeat others, "
            "or set negligible weights to 0."
        )
    if np.max(fields["n_iter"]) < options.get("max_iter", DEFAULT_MAX_ITER):
        return "Rounding allows no better: X is very ill-conditioned, or tol is too small."
    return "Raise max_iter or tol" + (', or use method="auto".' if options["method"] != "auto" else ".")


def report_convergence(
    fields: dict[str, Any], options: dict[str, Any], stacklevel: int = 3, *, sparse: bool = False
) -> None:
    """Give the fields of one fit their `Status`, and warn if its method stopped short."""
    converged = fields.get("converged", True)
    if converged is True or np.all(converged):
        return
    if converged is False:
        fields["status"] = Status.NOT_CONVERGED
    tol = options.get("tol", DEFAULT_TOL)
    if tol > 0:
        optimality = np.max(fields["optimality"])
        fault = "but coefficients that may be wrong" if optimality <= tol else f"above tol={tol:g}"
        warnings.warn(
            f"The {fields['method']} method stopped after {np.max(fields['n_iter'])} iterations with "
            f"optimality {optimality:.2g}, {fault}. " + _advice(fields, options, sparse),
            warning_category.get(),
            stacklevel=stacklevel,
        )
