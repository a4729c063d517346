"""The lasso and the elastic net."""

from typing import Any, Self

import numpy as np
from sklearn import linear_model

from .._arrays import Floats
from .._fit import Fit
from .._options import from_alpha
from .._solve import solve
from ._duality_gap import duality_gap
from ._estimator import Estimator
from ._inputs import Training


class Sparsifier(Estimator):
    """An estimator with an l1 penalty."""

    dual_gap_: Any
    n_iter_: Any

    def _adopt_fit(self, fit: Fit, data: Training, l1: float, l2: float) -> None:
        self._adopt(fit.coef, fit.intercept, data)
        gaps: Floats = duality_gap(fit, data, l1, l2, self.positive).astype(data.x.dtype)
        steps = np.ravel(fit.n_iter).tolist()
        self.dual_gap_, self.n_iter_ = (gaps[0], steps[0]) if len(gaps) == 1 else (gaps, steps)


class ElasticNet(Sparsifier, linear_model.ElasticNet):  # type: ignore[misc]
    """As `sklearn.linear_model.ElasticNet`, solved to the optimum.

    Minimises ``|y - Xw - b|^2 / (2n) + alpha l1_ratio |w|_1 + alpha (1 - l1_ratio) |w|^2 / 2``.
    `precompute`, `selection`, `random_state`, `copy_X` and a `tol` above 1e-10 have no effect.

    Examples
    --------
    >>> from fastls.sklearn import ElasticNet
    >>> ElasticNet(alpha=2 / 3).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(6)
    array([1.])
    """

    __module__ = "fastls.sklearn"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit to y of shape (n,) or (n, k), and return the estimator. The input is always checked."""
        with self._fitting(X, y, sample_weight) as data:
            penalties = from_alpha(self.alpha, self.l1_ratio, n=data.total_weight)
            options: dict[str, Any] = self._options(data) | penalties
            if penalties["l1"] or self.positive:
                options |= self._stopping() | self._start(data)
            fit = solve(data.x.values, data.y, **options)
        self._adopt_fit(fit, data, **penalties)
        return self

    def _start(self, data: Training) -> dict[str, Any]:
        """Coefficients of another shape, from other data, are no start."""
        shape = (data.x.operand.shape[1], *data.y.shape[1:])
        if not self.warm_start or np.size(getattr(self, "coef_", ())) != np.prod(shape):
            return {}
        return {"init": np.transpose(self.coef_).reshape(shape)}


class Lasso(ElasticNet, linear_model.Lasso):  # type: ignore[misc]
    """Minimises ``|y - Xw - b|^2 / (2n) + alpha |w|_1``, as `sklearn.linear_model.Lasso`.

    `precompute`, `selection`, `random_state`, `copy_X` and a `tol` above 1e-10 have no effect.

    Examples
    --------
    >>> from fastls.sklearn import Lasso
    >>> Lasso(alpha=2 / 3).fit([[0, 1], [1, 0], [2, 1]], [1, 3, 5]).coef_.round(6)
    array([1., 0.])
    """

    __module__ = "fastls.sklearn"
