"""The lasso and the elastic net, with the penalty chosen by cross-validation."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import check_cv
from sklearn.utils.validation import column_or_1d

from .._arrays import Floats
from .._cv import CrossValidation, cv
from .._folds import simplified
from .._options import as_ratio
from .._path import path
from ._elastic_net import Sparsifier
from ._inputs import Training, as_alphas
from ._routing import routed
from ._scores import check_size

_LEAST_ALPHA = float(np.finfo(np.float64).resolution)


class PathSearch(Sparsifier):
    """Searches a grid of alphas for each `l1_ratio`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit to y of shape (n,), and return the estimator. `params` are routed to the splitter."""
        splitting = routed(self, "splitter", "split", sample_weight, params)
        with self._fitting(X, y, sample_weight) as data:
            if data.y.shape[1:] > (1,):
                raise ValueError(
                    f"For multi-task outputs, use MultiTask{type(self).__name__} of scikit-learn."
                )
            if data.y.ndim > 1:
                data.y = column_or_1d(data.y, warn=True)
            ratios = np.array([as_ratio(ratio) for ratio in np.ravel(getattr(self, "l1_ratio", 1.0))])
            if not len(ratios):
                raise ValueError("l1_ratio is empty. Pass at least one value.")
            if len(ratios) > 1:
                check_size(data.y)
            folds, count = self._folds(data, splitting), self._count()
            grids = self._given_grids(ratios) if count is None else self._default_grids(data, ratios, count)
            searches = self._search(data, folds, ratios, grids)
            if count is not None and grids[0, -1] < grids[0, 0] and not searches[0].path.coef.any():
                # No penalty is small enough to matter, and the top of the grid was a stand-in.
                grids[:] = _LEAST_ALPHA
                searches = self._search(data, folds, ratios, grids)

        winner = int(np.argmin([search.mse[search.index] for search in searches]))
        search = searches[winner]
        self.alpha_ = grids[winner, search.index]
        self.alphas_ = grids if count is not None and len(ratios) > 1 else grids[0]
        self.mse_path_ = np.squeeze(np.array([each._fold_mse for each in searches]))
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = ratios[winner]
        self._adopt_fit(search.best, data, search.path.l1[search.index], search.path.l2[search.index])
        return self

    def _search(self, data: Training, folds: Any, ratios: Floats, grids: Floats) -> list[CrossValidation]:
        options = self._options(data) | self._stopping()
        return [
            cv(data.x.values, data.y, folds=folds, l1=2 * ratio * totals, l2=(1 - ratio) * totals, **options)
            for ratio, totals in zip(ratios, grids * data.total_weight, strict=True)
        ]

    def _folds(self, data: Training, splitting: dict[str, Any]) -> Any:
        count = 5 if self.cv is None else simplified(self.cv, len(data.y))
        # fastls would share out only the rows that have weight, and KFold shares out all.
        if isinstance(count, Integral) and int(count) <= len(data.y) and data.weights is None:
            return count
        return list(check_cv(self.cv).split(data.x.values, data.y, **splitting))

    def _count(self) -> int | None:
        """The size of the default grid, or None if `alphas` is the grid."""
        if self.alphas is not None and not isinstance(self.alphas, str):
            return int(self.alphas) if isinstance(self.alphas, Integral) else None
        # Before 1.9, scikit-learn had a parameter of its own for this.
        return int(self.n_alphas) if isinstance(self.n_alphas, Integral) else 100

    def _given_grids(self, ratios: Floats) -> Floats:
        return np.tile(np.sort(as_alphas("alphas", self.alphas, zero_allowed=True))[::-1], (len(ratios), 1))

    def _default_grids(self, data: Training, ratios: Floats, count: int) -> Floats:
        if not ratios.all():
            raise ValueError(
                "Automatic alpha grid generation is not supported for l1_ratio=0. Pass the grid as alphas."
            )
        top = path(data.x.values, data.y, count=1, **self._options(data)).l1[0] / (2 * data.total_weight)
        return np.outer(top / ratios, self.eps ** np.linspace(0, 1, count))


class LassoCV(PathSearch, linear_model.LassoCV):  # type: ignore[misc]
    """`Lasso` with the best `alpha` of a grid, as `sklearn.linear_model.LassoCV`.

    `precompute`, `selection`, `random_state`, `copy_X`, `n_jobs`, `verbose` and a `tol` above 1e-10
    have no effect.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastls.sklearn import LassoCV
    >>> LassoCV().fit(*load_diabetes(return_X_y=True)).mse_path_.shape
    (100, 5)
    """

    __module__ = "fastls.sklearn"


class ElasticNetCV(PathSearch, linear_model.ElasticNetCV):  # type: ignore[misc]
    """`ElasticNet` with the best `alpha` and `l1_ratio`, as `sklearn.linear_model.ElasticNetCV`.

    `precompute`, `selection`, `random_state`, `copy_X`, `n_jobs`, `verbose` and a `tol` above 1e-10
    have no effect.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastls.sklearn import ElasticNetCV
    >>> float(ElasticNetCV(l1_ratio=[0.1, 1]).fit(*load_diabetes(return_X_y=True)).l1_ratio_)
    1.0
    """

    __module__ = "fastls.sklearn"
