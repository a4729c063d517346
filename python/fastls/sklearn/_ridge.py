"""Ridge regression."""

from typing import Any, Self

import numpy as np
from sklearn import linear_model

from .._fit import Fit
from .._solve import solve
from ._estimator import Estimator
from ._inputs import Training, as_alphas


class Ridge(Estimator, linear_model.Ridge):  # type: ignore[misc]
    """Minimises ``|y - Xw - b|^2 + alpha |w|^2``, as `sklearn.linear_model.Ridge`.

    `solver`, `copy_X` and `random_state` have no effect. `solver_` is the fastls method that ran.

    Examples
    --------
    >>> from fastls.sklearn import Ridge
    >>> Ridge(alpha=2.0).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(6)
    array([1.])
    """

    __module__ = "fastls.sklearn"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to y of shape (n,) or (n, k), and return the estimator. `alpha` may differ by target."""
        with self._fitting(X, y, sample_weight) as data:
            options = self._options(data) | (self._stopping() if self.positive else {})
            fit = solve_ridge(data, self.alpha, options)
        self._adopt(fit.coef, fit.intercept, data)
        self.solver_ = fit.method
        # check_estimator asks for at least 1 of whatever has a `max_iter`.
        self.n_iter_ = np.maximum(np.ravel(fit.n_iter), 1)
        return self


def solve_ridge(data: Training, alpha: Any, options: dict[str, Any]) -> Fit:
    """`alpha` is a number, or one for each target."""
    if isinstance(alpha, float | int):
        return solve(data.x.values, data.y, l2=alpha, **options)
    alphas = as_alphas("alpha", alpha, zero_allowed=True)
    targets = data.y.shape[1] if data.y.ndim > 1 else 1
    if len(alphas) not in (1, targets):
        raise ValueError(
            f"Number of targets and number of penalties do not correspond: alpha has {len(alphas)} values, "
            f"and y has shape {data.y.shape}. Pass one alpha, or one for each target."
        )
    distinct = np.unique(alphas)
    if len(distinct) == 1:
        return solve(data.x.values, data.y, l2=distinct[0], **options)
    coef, intercept, n_iter = (
        np.empty((data.x.operand.shape[1], targets)),
        np.empty(targets),
        np.empty(targets, int),
    )
    for l2 in distinct:
        chosen = alphas == l2
        fit = solve(data.x.values, data.y[:, chosen], l2=l2, **options)
        coef[:, chosen], intercept[chosen], n_iter[chosen] = fit.coef, fit.intercept, fit.n_iter
    return Fit._of(vars(fit) | {"coef": coef, "intercept": intercept, "n_iter": n_iter})
