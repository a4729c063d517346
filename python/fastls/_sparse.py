"""Fits on a SciPy sparse X."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from . import _core
from ._fit import Fit
from ._methods import report_convergence
from ._options import as_options
from ._problem import Problem, as_problem, explain_bad_value
from ._sparse_arrays import SparseArrays, as_sparse_arrays, is_sparse, shape_only

_SUPPORTED = ("l1", "l2")
_FOR_ESTIMATORS = ("bounds", "tol", "max_iter", "init")
_DEFAULTS = {"method": "auto", "missing": "raise", "standardize": False}
_NAN_ADVICE = "Remove such rows: a sparse X takes no missing values."

any_option: ContextVar[bool] = ContextVar("any_option", default=False)
"""Set by the estimators, whose `positive`, `tol`, `max_iter` and `warm_start` also hold for a sparse X."""


def solve_sparse(X: object, y: object, weights: object, intercept: object, **given: Any) -> Fit:
    """`given` are the other arguments of `solve`."""
    settings = _supported(given)
    arrays, problem = _as_sparse_problem(X, y, weights, intercept)
    options = as_options(problem.features, None if problem.flat else problem.y.shape[1], **settings)
    fields = _run(_core.sparse_solve, arrays, problem, options, problem.flat)
    if "coef" not in fields:
        raise problem.no_rows_error()
    report_convergence(fields, options, stacklevel=4, sparse=True)
    return Fit._of(fields)


def sparse_paths(
    X: object, y: object, weights: object, intercept: object, given: dict[str, Any]
) -> tuple[Problem, Callable[[dict[str, Any]], dict[str, Any]]]:
    """Return the shapes, and what runs a request of `path` or `cv`."""
    _supported({name: value for name, value in given.items() if name != "folds"})
    arrays, problem = _as_sparse_problem(X, y, weights, intercept)
    return problem, partial(_run, _core.sparse_path, arrays, problem)


def _supported(given: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that a sparse X takes, and raise if another is not at its default."""
    names = _SUPPORTED + _FOR_ESTIMATORS if any_option.get() else _SUPPORTED
    for name, value in given.items():
        default = _DEFAULTS.get(name)
        is_default = value is default or (isinstance(value, str | np.bool_) and value == default)
        if name not in names and not is_default:
            raise ValueError(
                f"{name} does not go with a sparse X, which takes intercept, weights, l1 and l2. "
                "Leave it out, or pass X.toarray()."
            )
    return {name: given[name] for name in names if name in given}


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
