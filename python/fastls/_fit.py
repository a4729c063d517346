"""The result of a fit."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats
from ._predict import predict
from ._result import Result


class Status(IntEnum):
    """How a fit ended."""

    __module__ = "fastls"

    OK = 0
    NO_ROWS = 1
    SINGULAR = 2
    NOT_CONVERGED = 3


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """Coefficients and what is known of them. Immutable, and holds no reference to the data.

    Every number but `coef` has `coef`'s shape without its axis of columns, and is a Python scalar
    when that leaves nothing.

    Attributes
    ----------
    coef : ndarray
        Of shape (p,), or (p, k) for k targets. Before p come the axes of groups and of a stack, or
        that of a rolling fit's rows.
    intercept : float
        0 without one.
    rank : int or None
        Of X, not counting the intercept. None with a penalty, bounds, an iterative method or sparse X.
    cond : float or None
        An estimate of the condition of X's independent columns, once scaled. None where `rank` is.
    rss : float
        The weighted sum of squared residuals, without penalties.
    r2 : float
        Centred when there is an intercept or a constant column.
    nobs : int
        The rows used: not those dropped, nor those of weight 0.
    method : str
        The one that ran. Where many fits differ in that, the most careful of them.
    status : Status
        One of many fits that has no answer is NaN, and this says why.
    converged : bool
    n_iter : int
        0 for a direct method.
    optimality : float or None
        The worst violation of the KKT conditions, column j's divided by ``2 |x_j| |y|``. None for a
        direct method.
    history : ndarray or None
        A value per iteration: the optimality or, for gradient descent, the mean loss before the step.
        None for a direct method, a stack or groups.
    names, groups, inference
        None unless the call gave column names, `by` or `cov`.
    forecast : ndarray or None
        Of a rolling fit: each row predicted by the window that ends just before it.
    """

    __module__ = "fastls"

    coef: Floats
    intercept: Any
    rss: Any
    r2: Any
    nobs: Any
    method: str
    rank: Any = None
    cond: Any = None
    status: Any = Status.OK
    converged: Any = True
    n_iter: Any = 0
    optimality: Any = None
    history: Floats | None = None
    names: tuple[Any, ...] | None = None
    groups: Any = None
    inference: Any = None
    forecast: Floats | None = None
    _drops_missing: bool = False
    _leading: int = 0  # The axes of `coef` before its columns.
    _rolling: bool = False

    def predict(self, X: ArrayLike, by: ArrayLike | None = None) -> Floats:
        """Return ``X @ coef + intercept``.

        A 1-D X is one column, and a frame's columns are matched by name. A row with NaN raises,
        unless the fit was made with ``missing="drop"``: then its prediction is NaN.

        The leading dimensions of X broadcast with those of a stack of fits. A fit with groups needs
        `by`, a label for each row. A rolling fit predicts row t by the window that ends there.

        Examples
        --------
        >>> import fastls
        >>> fit = fastls.solve([0, 1, 2], [1, 3, 5], intercept=True)
        >>> fit.predict([10, 20])
        array([21., 41.])
        """
        if type(X) is np.ndarray and by is None:
            try:
                # A small product takes less time than checking its arguments would.
                if not self._leading:
                    return _core.predict(X, self.coef, self.intercept, self._drops_missing)
                if self.groups is None and not self._rolling:
                    out = _core.predict_members(
                        X, self.coef, self.intercept, self._leading, self._drops_missing, False, None, False
                    )
                    if out is not None:
                        return out
            except (TypeError, ValueError, _core.BadValue):
                pass
        return predict(self, X, by)

    def __repr__(self) -> str:
        shown = {name: getattr(self, name) for name in ("groups", "coef", "intercept", "r2", "rank", "nobs")}
        parts = [f"{name}={_brief(value)}" for name, value in shown.items() if value is not None]
        return f"Fit({', '.join(parts)}, method={self.method!r})"


def _brief(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return f"{value:.6g}" if isinstance(value, float) else repr(value)
    if value.ndim != 1:
        return f"<array {value.shape}>"
    ends = [value] if len(value) <= 10 else [value[:3], value[-3:]]
    items = [item for end in ends for item in (end.astype(str) if end.dtype.kind in "mM" else end).tolist()]
    if len(ends) > 1:
        items.insert(3, ...)
    return f"[{', '.join('...' if item is ... else _brief(item) for item in items)}]"
