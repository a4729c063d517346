"""The result of a fit."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats
from ._problem import as_operand, explain_bad_value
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
        Of shape (p,), or (p, k) for k targets.
    intercept : float
        0 without one.
    rank : int or None
        Of X, not counting the intercept. None with a penalty.
    cond : float or None
        An estimate of the condition of X's independent columns, once scaled. None with a penalty.
    rss : float
        The weighted sum of squared residuals, without penalties.
    r2 : float
        Centred when there is an intercept or a constant column.
    nobs : int
        The rows used: not those dropped, nor those of weight 0.
    method : str
        The one that ran.
    status : Status
    converged : bool
    n_iter : int
        0 for a direct method.
    optimality, history
        None for a direct method.
    names, groups, inference
        None unless the call gave column names, `by` or `cov`.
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
    _drops_missing: bool = False

    def predict(self, X: ArrayLike) -> Floats:
        """Return ``X @ coef + intercept``.

        A 1-D X is one column. A row with NaN raises, unless the fit was made with
        ``missing="drop"``: then its prediction is NaN.

        Examples
        --------
        >>> import fastls
        >>> fit = fastls.solve([0, 1, 2], [1, 3, 5], intercept=True)
        >>> fit.predict([10, 20])
        array([21., 41.])
        """
        x = as_operand("X", X)
        if len(x.shape) > 2 or (x.shape[1] if len(x.shape) == 2 else 1) != len(self.coef):
            raise ValueError(
                f"X has shape {x.shape}, but the fit needs (rows, {len(self.coef)}). "
                "A 1-D X counts as one column; pass a single row as X[None, :]."
            )
        try:
            return _core.predict(x.table, self.coef, self.intercept, self._drops_missing)
        except _core.BadValue as bad:
            raise explain_bad_value(
                bad, x, 'Remove such rows, or fit with missing="drop" to get NaN for them.'
            ) from None

    def __repr__(self) -> str:
        shown = {name: getattr(self, name) for name in ("coef", "intercept", "r2", "rank", "nobs")}
        parts = [f"{name}={_brief(value)}" for name, value in shown.items() if value is not None]
        return f"Fit({', '.join(parts)}, method={self.method!r})"


def _brief(value: Any) -> str:
    if np.ndim(value) > 1:
        return f"<array {value.shape}>"
    if np.ndim(value) == 0:
        return str(value) if isinstance(value, int) else f"{value:.6g}"
    items = value.tolist() if len(value) <= 10 else [*value[:3].tolist(), ..., *value[-3:].tolist()]
    return f"[{', '.join('...' if item is ... else _brief(item) for item in items)}]"
