"""scikit-learn's linear regressors, fitted by fastls.

Each is a subclass of its namesake in `sklearn.linear_model`, with the same parameters and fitted attributes.

Examples
--------
>>> from fastls.sklearn import Ridge
>>> Ridge(alpha=2.0).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(6)
array([5.])
"""

from .._optional import require

require("sklearn", "fastls.sklearn")

from . import _threadpool  # noqa: E402
from ._elastic_net import ElasticNet, Lasso  # noqa: E402
from ._elastic_net_cv import ElasticNetCV, LassoCV  # noqa: E402
from ._linear_regression import LinearRegression  # noqa: E402
from ._ridge import Ridge  # noqa: E402
from ._ridge_cv import RidgeCV  # noqa: E402

__all__ = ["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV", "LinearRegression", "Ridge", "RidgeCV"]

_threadpool.register()
