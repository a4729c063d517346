"""What the estimators share: the frame around a fit, prediction and pickles."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils._param_validation import validate_parameter_constraints
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._arrays import Floats, Numbers
from .._fit import Fit
from .._methods import DEFAULT_TOL, ConvergenceWarning, warning_category
from .._problem import Operand, explain_bad_value
from .._result import check_format
from .._sparse import any_option
from ._inputs import Training, as_features, as_targets, as_training
from ._scores import mean_square, score_squares

_NAN_ADVICE = "Remove such rows, or fill them in with sklearn.impute.SimpleImputer."
# Rounding can keep `optimality` above anything less.
_LEAST_TOL = 1e-13
_SKLEARN_MAX_ITER, _OWN_MAX_ITER = 1_000, 10_000
# Where a pickle keeps a subclass's attribute named "format".
_OWN_FORMAT = "attribute format"


class EstimatorConvergenceWarning(ConvergenceWarning, exceptions.ConvergenceWarning):  # type: ignore[misc]
    """Obeys a filter on either library's warning."""


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Comes before the scikit-learn class, which supplies the parameters and their constraints."""

    _format: ClassVar[int] = 1

    def predict(self, X: Any) -> Numbers:
        """Return ``X @ coef_.T + intercept_``, for an array, a frame or a sparse matrix."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        x = as_features(self, X, reset=False)
        # Users assign to these attributes, so no Fit is kept.
        coef = np.asarray(self.coef_).T
        try:
            predictions = predict_with(coef, self.intercept_, x.values)
        except ValueError as error:
            _reword(error, {"X": x.operand})
            raise
        return predictions.astype(x.dtype, copy=False) if coef.dtype == x.dtype else predictions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R^2 of the predictions, averaged over the targets."""
        predictions = self.predict(X)
        observed, weights = as_targets(self, X, y, sample_weight, len(predictions))
        if len(observed) > 1 and observed.size == np.size(predictions):
            residuals = np.subtract(observed, np.reshape(predictions, observed.shape), dtype=np.float64)
            mse = mean_square(residuals.reshape(len(observed), -1), weights)
            if mse.max() < np.inf:
                return float(score_squares("r2", mse, observed, weights).sum()) / len(mse)
        # It explains what is wrong.
        return float(r2_score(observed, predictions, sample_weight=weights))

    @contextmanager
    def _fitting(self, X: Any, y: Any, sample_weight: Any) -> Iterator[Training]:
        """Check the parameters and the data. A fit that fails leaves the estimator as it was."""
        self._validate_params()
        before, operands = self.__dict__.copy(), {}
        category, restriction = warning_category.set(EstimatorConvergenceWarning), any_option.set(True)
        try:
            data = as_training(self, X, y, sample_weight)
            operands = {"X": data.x.operand, "y": Operand(data.y, data.y.shape)}
            yield data
        except BaseException as error:
            self.__dict__ = before
            _reword(error, operands)
            raise
        finally:
            warning_category.reset(category)
            any_option.reset(restriction)

    def _validate_params(self) -> None:
        """Checking the defaults too would take longer than a small fit."""
        kind: type = type(self)
        defaults = _defaults(kind)
        changed = {
            name: value
            for name, value in vars(self).items()
            if name not in defaults or value is not defaults[name]
        }
        validate_parameter_constraints(self._parameter_constraints, changed, kind.__name__)

    def _options(self, data: Training) -> dict[str, Any]:
        """The arguments of `solve`, `path` and `cv` that the parameters decide, but for the penalties."""
        options = {"intercept": self.fit_intercept, "weights": data.weights}
        if getattr(self, "positive", False):
            options["bounds"] = (0, np.inf)
        return options

    def _stopping(self) -> dict[str, Any]:
        """scikit-learn's defaults suit its own solvers, and must not cut ours short."""
        stopping: dict[str, Any] = {}
        if self.tol < DEFAULT_TOL:
            stopping["tol"] = max(self.tol, _LEAST_TOL)
        if self.max_iter is not None and not _SKLEARN_MAX_ITER <= self.max_iter <= _OWN_MAX_ITER:
            stopping["max_iter"] = self.max_iter
        return stopping

    def _adopt(self, coef: Numbers, intercept: Any, data: Training, *, squeeze: bool = True) -> None:
        """Set `coef_` and `intercept_`. With `squeeze`, a y of one column gives a 1-D `coef_`."""
        rows = coef[:, 0] if squeeze and coef.shape[1:] == (1,) else coef.T
        self.coef_ = np.array(rows, data.x.dtype, order="C")
        self.intercept_ = np.array(intercept, data.x.dtype)[()] if self.fit_intercept else 0.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "format" in state:
            state[_OWN_FORMAT] = state.pop("format")
        return {"format": self._format, **state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        kind: type = type(self)
        values, defaults = dict(state), _defaults(kind)
        # In older pickles, a subclass's parameter took the place of the number.
        if _OWN_FORMAT in values or "format" not in defaults:
            check_format(self, values.pop("format"))
        if _OWN_FORMAT in values:
            values["format"] = values.pop(_OWN_FORMAT)
        # scikit-learn may have gained parameters since.
        super().__setstate__(defaults | values)


@cache
def _defaults(kind: type) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def predict_with(coef: Numbers, intercept: Any, X: Any) -> Floats:
    """`coef` has the shape (p,) or (p, k), and goes with X's columns by position."""
    intercepts = np.full(coef.shape[1:] or 1, intercept, np.float64)
    return Fit._of({"coef": coef, "intercept": intercepts if coef.ndim > 1 else intercepts[0]}).predict(X)


def _reword(error: BaseException, operands: dict[str, Operand]) -> None:
    """Raise afresh if the cause is a bad value: the advice of `solve` names an argument that we lack."""
    bad = error if isinstance(error, _core.BadValue) else error.__context__
    if isinstance(bad, _core.BadValue):
        raise explain_bad_value(bad, operands.get(bad.args[0]), _NAN_ADVICE) from None
