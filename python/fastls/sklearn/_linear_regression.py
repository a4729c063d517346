"""Ordinary least squares."""

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import linear_model

from .. import _core
from .._arrays import Floats
from .._problem import as_array
from .._solve import solve
from ._estimator import Estimator
from ._inputs import Training


class LinearRegression(Estimator, linear_model.LinearRegression):  # type: ignore[misc]
    """Ordinary least squares, as `sklearn.linear_model.LinearRegression`.

    Rank is decided without regard to the columns' units, so `tol` has no effect. Nor have `copy_X`
    and `n_jobs`.

    Examples
    --------
    >>> from fastls.sklearn import LinearRegression
    >>> model = LinearRegression().fit([[0, 1], [1, 0], [2, 2], [3, 1]], [0, 3, 3, 6])
    >>> model.coef_, model.rank_
    (array([ 2., -1.]), 2)
    """

    __module__ = "fastls.sklearn"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to y of shape (n,) or (n, k), and return the estimator."""
        with self._fitting(X, y, sample_weight) as data:
            if self.positive or issparse(data.x.values):
                fit = solve(data.x.values, data.y, **self._options(data))
                fields = vars(fit)
                for stale in "rank_", "singular_":
                    self.__dict__.pop(stale, None)
            else:
                fields, found = _core.solve_with_singular_values(
                    data.x.operand.table, data.y, data.weights, self.fit_intercept
                )
                self.rank_ = int(np.max(fields["rank"])) if data.y.ndim > 1 else fields["rank"]
                self.singular_ = self._singular_values(found, data).astype(data.x.dtype)
        self._adopt(fields["coef"], fields["intercept"], data, squeeze=False)
        return self

    def _singular_values(self, found: Floats, data: Training) -> Floats:
        """Of X, centred and weighted. The solvers leave them out where they rescale rows or deflate."""
        if not len(found):
            present = slice(None) if data.weights is None else data.weights > 0
            rows = as_array("X", data.x.values)[present].astype(np.float64)
            weights = np.ones(len(rows)) if data.weights is None else data.weights[present]
            if self.fit_intercept:
                rows -= np.average(rows, axis=0, weights=weights)
            rows *= np.sqrt(weights)[:, None]
            found = np.asarray(np.linalg.svd(rows, compute_uv=False), np.float64)
        values = np.zeros(min(data.x.operand.shape))
        values[: len(found)] = found[: len(values)]
        return values
