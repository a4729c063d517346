"""Ridge regression, with the penalty chosen by cross-validation."""

import inspect
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer, r2_score
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, indexable

from .._arrays import Floats
from .._cv import cv
from .._fit import Fit
from .._folds import LOO_WITH_RESIDUALS
from .._path import path
from ._estimator import Estimator
from ._inputs import Training
from ._ridge import Ridge, as_alphas, solve_ridge
from ._routing import routed


class RidgeCV(Estimator, linear_model.RidgeCV):  # type: ignore[misc]
    """`Ridge` with the best of `alphas`, as `sklearn.linear_model.RidgeCV`.

    By exact leave-one-out, unless `cv` is given. Each training set gets `alpha` unscaled.
    `gcv_mode` has no effect.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastls.sklearn import RidgeCV
    >>> RidgeCV().fit(*load_diabetes(return_X_y=True)).alpha_
    0.1
    """

    __module__ = "fastls.sklearn"
    alpha_: Any
    best_score_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit to y of shape (n,) or (n, k), and return the estimator. `params` are routed as metadata."""
        with self._fitting(X, y, sample_weight) as data:
            alphas = as_alphas("alphas", self.alphas, zero_allowed=self.cv is not None)
            scoring = routed(self, "scorer", "score", data.weights, params)
            self.__dict__.pop("cv_results_", None)
            if self.cv is None:
                self._search_rows(data, alphas, scoring)
            else:
                self._search_folds(
                    data, alphas, scoring, routed(self, "splitter", "split", data.weights, params)
                )
            fit = solve_ridge(data, self.alpha_, self._options(data))
        self._adopt(fit.coef, fit.intercept, data)
        return self

    def _search_rows(self, data: Training, alphas: Floats, scoring: dict[str, Any]) -> None:
        if len(data.y) == 1:
            raise ValueError("Leave-one-out needs at least 2 rows, but X has n_samples=1. Use Ridge.")
        apart = self.alpha_per_target and data.y.shape[1:] > (1,)
        plain = self.scoring is None and data.weights is None and not self.store_cv_results
        folds = "loo" if plain else LOO_WITH_RESIDUALS
        search = cv(data.x.values, data.y, folds=folds, l2=alphas, **self._options(data))
        scores = -search.mse.reshape(len(alphas), -1)
        if search._loo_residuals is not None:
            # As in `cv_results_`, the last axis is of alphas.
            residuals = np.moveaxis(search._loo_residuals, 1, -1)
            if self.scoring is None:
                results = residuals**2 if data.weights is None else (residuals.T**2 * data.weights).T
                scores = -results.mean(axis=0).T.reshape(scores.shape)
            else:
                results = data.y[..., None] - residuals
                scores = self._score_predictions(results, data.y, apart, scoring)
            if self.store_cv_results:
                self.cv_results_ = np.ascontiguousarray(results, data.x.dtype)

        if apart:
            best = _first_best(scores)
            self.alpha_, self.best_score_ = alphas[best], scores[best, np.arange(len(best))]
        else:
            self._choose(alphas, scores.mean(axis=1))

    def _choose(self, alphas: Floats, scores: Floats) -> None:
        best = _first_best(scores)
        self.alpha_, self.best_score_ = float(alphas[best]), scores[best]

    def _score_predictions(
        self, predictions: Floats, y: Floats, apart: bool, scoring: dict[str, Any]
    ) -> Floats:
        """Return a row for each alpha, with a score for each target if they are `apart`."""
        scorer, echo = get_scorer(self.scoring), Echo()
        parts = [np.s_[:, target] for target in range(y.shape[1])] if apart else [np.s_[...]]
        return np.array(
            [
                [scorer(echo, each[part], y[part], **scoring) for part in parts]
                for each in np.moveaxis(predictions, -1, 0)
            ]
        )

    def _search_folds(
        self, data: Training, alphas: Floats, scoring: dict[str, Any], splitting: dict[str, Any]
    ) -> None:
        for name in "store_cv_results", "alpha_per_target":
            if getattr(self, name):
                raise ValueError(f"cv!=None and {name}=True are incompatible. Leave one of them out.")
        rows = len(data.y)
        (X,) = indexable(data.x.values)
        if not _takes_weights(self.scoring):
            scoring.pop("sample_weight", None)
        scores = []
        for train, test in check_cv(self.cv).split(X, data.y, **splitting):
            if data.weights is not None and not data.weights[test].any():
                continue
            # Weights of 0 leave the other rows out, with no copy of X.
            times = np.bincount(np.arange(rows)[train], minlength=rows)
            weights = times if data.weights is None else times * data.weights
            fits = path(X, data.y, l2=alphas, intercept=self.fit_intercept, weights=weights)
            held_out = {name: _of_rows(value, test, rows) for name, value in scoring.items()}
            X_test, y_test = _safe_indexing(X, test), data.y[test]
            scores.append(
                [
                    self._score_fit(fit, alpha, data, X_test, y_test, held_out)
                    for fit, alpha in zip(fits, alphas, strict=True)
                ]
            )
        if not scores:
            raise ValueError("cv gave no test rows that have weight. A generator can be used only once.")
        self._choose(alphas, np.mean(scores, axis=0))

    def _score_fit(
        self, fit: Fit, alpha: float, data: Training, X: Any, y: Floats, scoring: dict[str, Any]
    ) -> Any:
        if self.scoring is None:
            return r2_score(y, fit.predict(X), **scoring)
        model = Ridge(alpha, fit_intercept=self.fit_intercept)
        model._adopt(fit.coef, fit.intercept, data)
        model.n_features_in_ = self.n_features_in_
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            model.feature_names_in_ = self.feature_names_in_
        return get_scorer(self.scoring)(model, X, y, **scoring)


class Echo(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer judge predictions that are already made."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


def _first_best(scores: Floats) -> Any:
    return np.where(np.isnan(scores), -np.inf, scores).argmax(axis=0)


def _of_rows(value: Any, chosen: Any, rows: int) -> Any:
    return _safe_indexing(value, chosen) if np.shape(value)[:1] == (rows,) else value


def _takes_weights(scoring: Any) -> bool:
    """A grid search leaves the weights out for a scorer that has no use for them."""
    scorer = get_scorer(scoring or "r2")
    return "sample_weight" in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
