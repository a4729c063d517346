"""Ridge regression, with the penalty chosen by cross-validation."""

import inspect
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, indexable

from .._arrays import Floats, Numbers
from .._cv import search_ridge
from .._fit import Fit
from .._folds import simplified
from .._path import Path, path
from ._estimator import Estimator, predict_with
from ._inputs import Training, as_alphas
from ._ridge import Ridge, solve_ridge
from ._routing import routed
from ._scores import OF_SQUARES, check_size, is_usual, score_residuals, score_squares

Search: TypeAlias = tuple[Floats, dict[str, Any]]
"""Scores, and the fields of the fits on all rows if those are known."""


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
            check_size(data.y)
            scoring = routed(self, "scorer", "score", data.weights, params)
            self.__dict__.pop("cv_results_", None)
            if self.cv is None:
                scores, found = self._search_rows(data, alphas, scoring)
            else:
                splitting = routed(self, "splitter", "split", data.weights, params)
                scores, found = self._search_folds(X, y, data, alphas, scoring, splitting)
            coef, intercept = self._final_fit(data, found, self._choose(alphas, scores))
        self._adopt(coef, intercept, data)
        return self

    def _final_fit(self, data: Training, found: dict[str, Any], best: Any) -> tuple[Numbers, Any]:
        """The search's own, if it made those that are chosen."""
        chosen = best, np.arange(data.y.shape[1]) if data.y.ndim > 1 else 0
        if found and (made := ~np.isnan(found["optimality"]))[chosen].all():
            return found["coef"][made.cumsum().reshape(made.shape)[chosen] - 1].T, found["intercept"][chosen]
        fit = solve_ridge(data, self.alpha_, self._options(data))
        return fit.coef, fit.intercept

    def _choose(self, alphas: Floats, scores: Floats) -> Any:
        """`scores` has a row for each alpha, and a column for each target or one for all."""
        apart = self.alpha_per_target and scores.shape[1] > 1
        scores = scores if apart else scores.sum(axis=1) / scores.shape[1]
        best = np.fmax(scores, -np.inf).argmax(axis=0)
        self.alpha_ = alphas[best] if apart else float(alphas[best])
        self.best_score_ = np.fmax.reduce(scores)
        return best

    def _search_rows(self, data: Training, alphas: Floats, scoring: dict[str, Any]) -> Search:
        rows, name = len(data.y), self.scoring or "neg_mean_squared_error"
        if rows == 1:
            raise ValueError("Leave-one-out needs at least 2 rows, but X has n_samples=1. Use Ridge.")
        by_sums = (
            self.scoring is None or _needs_only_squares(name, scoring, data)
        ) and not self.store_cv_results
        found = search_ridge(
            data.x.values, data.y, alphas, "loo", residuals=not by_sums, **self._options(data)
        )
        if by_sums:
            scores = score_squares(name, found["details"][:, 0], data.y, data.weights)
        else:
            scores = self._score_rows(data, found["details"].swapaxes(0, 1), name, scoring)
        # scikit-learn divides the weighted squares by the rows here, and by the weight in its scorers.
        return scores * (data.total_weight / rows) if self.scoring is None else scores, found

    def _score_rows(self, data: Training, residuals: Floats, name: Any, scoring: dict[str, Any]) -> Floats:
        """`residuals` has the axes (rows, alphas, targets)."""
        if self.store_cv_results:
            self.cv_results_ = self._results(data, residuals)
        if self.scoring is None or is_usual(name, scoring, len(data.y)):
            weights = data.weights if scoring or self.scoring is None else None
            return score_residuals(name, residuals, data.y, weights)
        scorer, echo = get_scorer(name), Echo()
        apart = self.alpha_per_target and data.y.ndim > 1
        parts = [np.s_[:, target] for target in range(data.y.shape[1])] if apart else [np.s_[...]]
        predictions = (data.y - each.reshape(data.y.shape) for each in residuals.swapaxes(0, 1))
        return np.array(
            [[scorer(echo, each[part], data.y[part], **scoring) for part in parts] for each in predictions]
        )

    def _results(self, data: Training, residuals: Floats) -> Floats:
        """Weighted squared errors or, for a scorer, predictions. The last axis is of alphas."""
        if self.scoring is not None:
            results = data.y.reshape(len(data.y), 1, -1) - residuals
        else:
            results = residuals**2 if data.weights is None else residuals**2 * data.weights[:, None, None]
        return np.ascontiguousarray(results.swapaxes(1, 2), data.x.dtype).reshape(*data.y.shape, -1)

    def _search_folds(
        self,
        X: Any,
        y: Any,
        data: Training,
        alphas: Floats,
        scoring: dict[str, Any],
        splitting: dict[str, Any],
    ) -> Search:
        """The splitter and the scorer get X and y as the user gave them, as in a grid search."""
        for flag in "store_cv_results", "alpha_per_target":
            if getattr(self, flag):
                raise ValueError(f"cv!=None and {flag}=True are incompatible. Leave one of them out.")
        rows, name = len(data.y), self.scoring or "r2"
        X, y = indexable(X, y)
        (values,) = indexable(data.x.values)
        if scoring and not _takes_weights(name):
            scoring.pop("sample_weight", None)
        by_squares = _needs_only_squares(name, scoring, data)
        # Listing the rows of KFold's runs would take a good part of the time.
        count = simplified(self.cv, rows)
        if by_squares and data.weights is None and type(count) is int and 2 <= count <= rows // 2:
            size, longer = divmod(rows, count)
            starts = [fold * size + min(fold, longer) for fold in range(count + 1)]
            return self._search_squares(values, data, alphas, count, list(map(slice, starts, starts[1:])))
        positions = np.arange(rows)
        splits = [
            (positions[train], positions[test]) for train, test in check_cv(self.cv).split(X, y, **splitting)
        ]
        splits = [split for split in splits if data.weights is None or data.weights[split[1]].any()]
        if not splits:
            raise ValueError("cv gave no test rows that have weight. A generator can be used only once.")
        if by_squares and min(len(test) for _, test in splits) > 1:
            return self._search_squares(values, data, alphas, splits, [test for _, test in splits])

        scores = []
        for train, test in splits:
            # Weights of 0 leave the other rows out, with no copy of X.
            times = np.bincount(train, minlength=rows)
            weights = times if data.weights is None else times * data.weights
            fits = path(values, data.y, l2=alphas, intercept=self.fit_intercept, weights=weights)
            held_out = {key: _of_rows(value, test, rows) for key, value in scoring.items()}
            if is_usual(name, scoring, len(test)):
                observed = data.y[test]
                residuals = _residuals(fits, _safe_indexing(values, test), observed)
                scores.append(
                    score_residuals(name, residuals, observed, held_out.get("sample_weight")).mean(axis=1)
                )
            else:
                scorer, tested = get_scorer(name), (_safe_indexing(X, test), _safe_indexing(y, test))
                models = (self._as_ridge(*each, data) for each in zip(fits, alphas, strict=True))
                scores.append([scorer(model, *tested, **held_out) for model in models])
        return np.mean(scores, axis=0)[:, None], {}

    def _search_squares(
        self, values: Any, data: Training, alphas: Floats, folds: Any, tests: list[Any]
    ) -> Search:
        found, name = search_ridge(values, data.y, alphas, folds, **self._options(data)), self.scoring or "r2"
        by_fold = [
            score_squares(name, mse, data.y[test], _of_rows(data.weights, test, len(data.y))).mean(axis=1)
            for test, mse in zip(tests, found["details"].swapaxes(0, 1), strict=True)
        ]
        return np.mean(by_fold, axis=0)[:, None], found

    def _as_ridge(self, fit: Fit, alpha: float, data: Training) -> Ridge:
        model = Ridge(alpha, fit_intercept=self.fit_intercept)
        model._adopt(fit.coef, fit.intercept, data)
        for name in vars(self).keys() & {"n_features_in_", "feature_names_in_"}:
            setattr(model, name, getattr(self, name))
        return model


class Echo(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer judge predictions that are already made."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


def _needs_only_squares(name: Any, scoring: dict[str, Any], data: Training) -> bool:
    """Whether a score follows from the mean squared error, weighted as the fit is."""
    return name in OF_SQUARES and list(scoring) == ([] if data.weights is None else ["sample_weight"])


def _residuals(fits: Path, X: Any, y: Numbers) -> Floats:
    """Of shape (rows, penalties, targets), from one pass over X."""
    coef = fits.coef.swapaxes(0, 1)
    predictions = predict_with(coef.reshape(len(coef), -1), fits.intercept.ravel(), X)
    return np.asarray(y.reshape(len(y), 1, -1) - predictions.reshape(len(y), len(fits), -1))


def _of_rows(value: Any, chosen: Any, rows: int) -> Any:
    if np.shape(value)[:1] != (rows,):
        return value
    return value[chosen] if type(value) is np.ndarray else _safe_indexing(value, chosen)


def _takes_weights(scoring: Any) -> bool:
    """A grid search leaves the weights out for a scorer that has no use for them."""
    scorer = get_scorer(scoring)
    return "sample_weight" in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
