"""The kinds of covariance, and the request for one that the kernels take."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from ._labels import as_labels
from ._methods import as_count
from ._problem import Problem
from ._result import Result

# Wide data makes the covariance larger than X, and leaves nothing to estimate it from.
_MAX_WIDE_COLUMNS = 2000


@dataclass(frozen=True)
class HAC(Result):
    """Newey and West's covariance, for errors that are correlated over up to `lags` rows.

    It has Bartlett's weights and no small-sample correction, and takes the rows in the order given.

    Examples
    --------
    >>> import fastls
    >>> fit = fastls.solve([1, 2, 3, 4, 5], [1, 3, 2, 5, 4], intercept=True, cov=fastls.HAC(1))
    >>> fit.inference.stderr.round(3)
    array([0.402, 0.144])
    """

    __module__ = "fastls"

    lags: int

    def __post_init__(self) -> None:
        as_count("lags", self.lags, least=0)


@dataclass(frozen=True, eq=False, repr=False)
class Cluster(Result):
    """The covariance for errors that are correlated among rows with the same label.

    It has statsmodels' small-sample correction, and G - 1 degrees of freedom for G clusters.

    Examples
    --------
    >>> import fastls
    >>> firms = fastls.Cluster(["a", "a", "b", "b", "c", "c"])
    >>> fastls.solve([1, 2, 3, 4, 5, 6], [1, 3, 2, 5, 4, 7], cov=firms).inference.df_resid
    2
    """

    __module__ = "fastls"

    labels: Any

    def __post_init__(self) -> None:
        """The labels are the user's, and stay writeable."""
        if isinstance(self.labels, str):
            raise TypeError(f"Cluster takes a label for each row, not a name. Pass frame[{self.labels!r}].")

    def __repr__(self) -> str:
        return f"Cluster(<{type(self.labels).__name__}>)"


CovarianceName: TypeAlias = Literal["classical", "HC0", "HC1", "HC2", "HC3"]
Covariance: TypeAlias = CovarianceName | HAC | Cluster

# The values of the kernels' CovarianceRequest::Kind.
_NAMED = {name: (kind, 0, None, 0) for kind, name in enumerate(get_args(CovarianceName), start=1)}
_HAC, _CLUSTER = 6, 7


def request_covariance(cov: object, options: dict[str, Any], problem: Problem | None) -> None:
    """Check `cov` against the other options, and add it to them. Only a Cluster needs the problem."""
    if options.get("l1") or options.get("l2") or "lower" in options:
        raise ValueError(
            f"cov cannot be combined with {'bounds' if 'lower' in options else 'a penalty'}: the "
            "coefficients are then biased, and these standard errors do not hold. Leave out one of the two."
        )
    if isinstance(cov, str) and cov in _NAMED:
        options["cov"] = _NAMED[cov]
    elif isinstance(cov, HAC):
        options["cov"] = (_HAC, int(cov.lags), None, 0)
    elif isinstance(cov, Cluster) and problem is not None:
        options["cov"] = _request_clusters(cov.labels, problem)
    else:
        raise ValueError(
            f"cov must be one of {', '.join(map(repr, _NAMED))}, a fastls.HAC(lags) or a "
            f"fastls.Cluster(labels), not {cov!r}."
        )
    if problem is not None and problem.features > max(_rows_of(problem), _MAX_WIDE_COLUMNS):
        raise ValueError(
            f"X has shape {problem.x.shape}, with more columns than rows, so the data cannot give "
            "standard errors. Leave out cov, or use fewer columns."
        )


def describe(cov: object) -> str:
    if isinstance(cov, HAC):
        return f"HAC({cov.lags})"
    return "clustered" if isinstance(cov, Cluster) else str(cov)


def _rows_of(problem: Problem) -> int:
    return problem.x.shape[-2:][0]


def _request_clusters(labels: object, problem: Problem) -> tuple[object, ...]:
    name = "Cluster's labels"
    values, codes = as_labels(name, labels, _rows_of(problem), missing_allowed=problem.drop_missing)
    problem.check_index("labels", labels)
    if problem.drop_missing and (unlabelled := codes < 0).any():
        # A missing weight is how the kernels learn that a row is to be dropped.
        weights = np.float64(1) if problem.weights is None else problem.weights
        problem.weights, codes = np.where(unlabelled, np.nan, weights), np.maximum(codes, 0)
    if len(values) == 1:
        raise ValueError("Cluster's labels are all the same, but a covariance needs at least 2 clusters.")
    return _CLUSTER, 0, codes, max(len(values), 1)
