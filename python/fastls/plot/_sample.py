"""The rows that a plot shows, beside a fit's predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Floats
from .._fit import Fit
from .._problem import Operand, as_problem
from .._sparse_arrays import is_sparse, shape_only
from ._axes import name_of


@dataclass(frozen=True)
class Sample:
    """`y` and `fitted` have a column for each target, and are NaN where a row has no X."""

    x: Operand
    sparse: Any
    """X by columns if it is sparse. `x` then has only its shape."""
    y: Floats
    fitted: Floats
    weights: Floats
    target_names: list[str]

    @property
    def features(self) -> int:
        return self.x.shape[1] if len(self.x.shape) > 1 else 1

    def column(self, place: int) -> Floats:
        if self.sparse is not None:
            return np.asarray(self.sparse[:, [place]].toarray().ravel(), np.float64)
        table = self.x.table
        return np.asarray(
            table[place] if isinstance(table, tuple) else table.reshape(len(table), -1)[:, place], np.float64
        )

    def column_name(self, place: int) -> str:
        return "x" if self.x.names is None and self.features == 1 else name_of(self.x.names, place, "x")


def as_sample(fit: Fit, X: Any, y: Any, weights: Any = None) -> Sample:
    check_result("fit", fit, Fit, "fastls.solve")
    if fit._leading:
        raise ValueError(
            f"fit holds many fits (coef has shape {fit.coef.shape}), but a plot shows one. "
            "Solve for the group, window or member that you want to see."
        )
    sparse = X.reshape(X.shape[0], -1).tocsc() if is_sparse(X) else None
    problem = as_problem(X if sparse is None else shape_only(X), y, weights, False, "raise", fit.names)
    problem.check_single()
    if not problem.rows:
        raise problem.no_rows_error()
    table = problem.y.table
    observed = np.array(np.transpose(table) if isinstance(table, tuple) else table, np.float64).reshape(
        problem.rows, -1
    )
    fitted = fit.predict(X).reshape(problem.rows, -1)
    if observed.shape != fitted.shape:
        raise ValueError(f"y has shape {problem.y.shape}, but the fit predicts {fitted.shape[1]} per row.")
    bad = np.isinf(observed) if fit._drops_missing else ~np.isfinite(observed)
    if bad.any():
        row, target = np.argwhere(bad)[0]
        raise ValueError(f"y has {observed[row, target]} at row {row}. Remove that row or correct the value.")
    observed[np.isnan(fitted)] = np.nan
    names = problem.y.names
    count = observed.shape[1]
    target_names = ["y"] if names is None and count == 1 else [name_of(names, t, "y") for t in range(count)]
    row_weights = np.ones(problem.rows) if problem.weights is None else problem.weights.astype(np.float64)
    x = problem.x if fit.names is None else Operand(problem.x.table, problem.x.shape, fit.names)
    return Sample(x, sparse, observed, fitted, row_weights, target_names)


def check_result(name: str, value: object, kind: type, maker: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(
            f"{name} must be the {kind.__name__} that {maker} returns, not {type(value).__name__}."
        )
