"""One design, factored once for many y."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Table
from ._dask_input import is_dask
from ._fit import Fit
from ._options import as_size
from ._problem import Operand, Problem, as_array, as_flag, as_operand, explain_bad_value
from ._result import check_format

_NAN_ADVICE = 'Remove such rows, or use fastls.solve with missing="drop".'


def factor(
    X: ArrayLike, *, intercept: bool = False, weights: ArrayLike | None = None, l2: float = 0.0
) -> "Factor":
    """Factor a design once, to fit it to one y after another in O(np) each.

    The result keeps a private copy of X and of the weights, so it takes as much memory as they do,
    and later changes to them do not affect it. Each fit is as accurate as that of `fastls.solve`.

    Parameters
    ----------
    X : array_like or frame of shape (n, p) or (n,)
    intercept, weights, l2
        As in `fastls.solve`.

    Returns
    -------
    Factor
        Its ``solve(y)`` gives a `Fit`.

    Examples
    --------
    >>> import fastls
    >>> line = fastls.factor([0, 1, 2], intercept=True)
    >>> line.solve([1, 3, 5]).coef, line.solve([4, 3, 2]).coef
    (array([2.]), array([-1.]))
    """
    if is_dask(X):
        raise TypeError("factor needs X in memory. Pass X.compute(), or give the Dask X to fastls.solve.")
    x = as_operand("X", X)
    design = Problem(
        x,
        _no_targets(x),
        None if weights is None else as_array("weights", weights),
        as_flag("intercept", intercept),
        drop_missing=False,
    )
    design.check_single()
    design.check_index("X", X)
    design.check_index("weights", weights)
    return Factor(design, as_size("l2", l2))


class Factor:
    """What `fastls.factor` returns. Threads may share it.

    Its pickle holds the data, which is factored again on opening.
    """

    __module__ = "fastls"
    _format: ClassVar[int] = 1

    def __init__(self, design: Problem, l2: float) -> None:
        # A solve reads a tall X by rows, and a wide one by columns.
        wide = design.rows < design.features + design.intercept
        x = replace(design.x, table=_copy(design.x, "F" if wide else "C"))
        weights = None if design.weights is None else design.weights.copy()
        self._design, self._l2 = replace(design, x=x, weights=weights), l2
        try:
            self._factored = _core.Factored(x.table, weights, design.intercept, l2, design.y.table)
        except _core.BadValue as bad:
            raise explain_bad_value(bad, x if bad.args[0] == "X" else None, _NAN_ADVICE) from None
        if self._factored.nobs == 0:
            raise design.no_rows_error()

    def solve(self, y: ArrayLike) -> Fit:
        """Fit y, of shape (n,), or (n, k) for k targets."""
        design = self._design
        try:
            # A small fit takes less time than checking y would.
            if (fields := self._factored.solve_plain(y)) is None:
                problem = Problem(design.x, as_operand("y", y), None, design.intercept, False, design.indexed)
                problem.check_single()
                problem.check_index("y", y)
                fields = self._factored.solve(problem.y.table, problem.flat)
        except _core.BadValue as bad:
            raise explain_bad_value(bad, as_operand("y", y), _NAN_ADVICE) from None
        fields["names"] = design.x.names
        return Fit._of(fields)

    def __repr__(self) -> str:
        design = self._design
        return f"Factor(shape={design.x.shape}, intercept={design.intercept}, l2={self._l2:g})"

    def __getstate__(self) -> dict[str, Any]:
        design = self._design
        return {
            "format": self._format,
            "X": design.x.table,
            "shape": design.x.shape,
            "names": design.x.names,
            "indexed": design.indexed,
            "weights": design.weights,
            "intercept": design.intercept,
            "l2": self._l2,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(self, state["format"])
        x = Operand(state["X"], state["shape"], state["names"])
        design = Problem(x, _no_targets(x), state["weights"], state["intercept"], False, state["indexed"])
        Factor.__init__(self, design, state["l2"])


def _no_targets(x: Operand) -> Operand:
    return as_operand("y", np.empty((x.shape[0], 0)))


def _copy(x: Operand, order: Literal["C", "F"]) -> Table:
    """Keep the dtypes, which decide how far each column is trusted."""
    if not isinstance(x.table, tuple):
        return x.table.copy(order)
    if len({column.dtype for column in x.table}) == 1:
        return np.stack(x.table, axis=1, out=np.empty(x.shape, x.table[0].dtype, order))
    return tuple(column.copy() for column in x.table)
