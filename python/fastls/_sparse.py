"""Fits on a SciPy sparse X."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._fit import Fit
from ._methods import ConvergenceWarning, report_convergence
from ._options import as_options
from ._problem import Problem, as_problem, explain_bad_value
from ._sparse_arrays import SparseArrays, as_sparse_arrays, is_sparse, shape_only

_SUPPORTED = ("l2",)
_DEFAULTS = {"method": "auto", "missing": "raise", "standardize": False, "l1": 0.0}
_NAN_ADVICE = "Remove such rows: a sparse X takes no missing values."


def solve_sparse(X: object, y: object, weights: object, intercept: object, **given: Any) -> Fit:
    """`given` are the other arguments of `solve`."""
    _check_supported(given)
    options = as_options(**{name: given[name] for name in _SUPPORTED})
    return fit_sparse(X, y, weights, intercept, options)


def fit_sparse(X: object, y: object, weights: object, intercept: object, options: dict[str, Any]) -> Fit:
    """The estimators' entry, whose `options` may also have bounds, `tol`, `max_iter` and `init`."""
    arrays, problem = _as_sparse_problem(X, y, weights, intercept)
    fields = _run(_core.sparse_solve, arrays, problem, options, problem.flat)
    if "coef" not in fields:
        raise problem.no_rows_error()
    # The usual warning advises options that a sparse X does not take.
    report_convergence(fields, options | {"tol": 0})
    if not np.all(fields.get("converged", True)):
        warnings.warn(
            f"The {fields['method']} method stopped short after {np.max(fields['n_iter'])} iterations, with "
            f"optimality {np.max(fields['optimality']):.2g}: X is too ill-conditioned for it. "
            "Add or raise l2, or remove columns that nearly repeat others.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return Fit._of(fields)


def _check_supported(given: dict[str, Any]) -> None:
    for name, value in given.items():
        default = _DEFAULTS.get(name)
        is_default = value is default or (isinstance(value, str | float | np.bool_) and value == default)
        if name not in _SUPPORTED and not is_default:
            raise ValueError(
                f"{name} does not go with a sparse X, which takes intercept, weights, l1 and l2. "
                "Leave it out, or pass X.toarray()."
            )


def _as_sparse_problem(X: Any, y: Any, weights: object, intercept: object) -> tuple[SparseArrays, Problem]:
    """The problem's X has only the shape."""
    arrays = as_sparse_arrays(X)
    targets = y.toarray() if is_sparse(y) else y
    problem = as_problem(shape_only(X), targets, weights, intercept, "raise")
    problem.check_single()
    return arrays, problem


def _run(
    kernel: Callable[..., dict[str, Any]], arrays: SparseArrays, problem: Problem, *request: object
) -> dict[str, Any]:
    try:
        return kernel(arrays, problem.y.table, problem.weights, problem.intercept, *request)
    except _core.BadValue as bad:
        operand = {"X": problem.x, "y": problem.y}.get(bad.args[0])
        raise explain_bad_value(bad, operand, _NAN_ADVICE) from None
