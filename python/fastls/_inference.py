"""Standard errors, tests and intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats
from ._covariance import describe
from ._fit import Fit
from ._methods import as_size
from ._names import Names
from ._optional import require
from ._predict import predict
from ._result import Result
from ._summary import Section, Summary, summarise


@dataclass(frozen=True, eq=False, repr=False)
class Inference(Result):
    """What the data say of a fit's parameters: the intercept, if there is one, then the coefficients.

    Arrays have the shape of `Fit.coef`, with q parameters in place of its p columns. A parameter that
    the data cannot identify has NaN for everything but its entry of `params`.

    Attributes
    ----------
    params, stderr : ndarray
    df_resid : int
        The degrees of freedom of the tests: rows less rank, or clusters less 1. 0 for a fit that failed.

    Examples
    --------
    >>> import fastls
    >>> inference = fastls.solve([1, 2, 3, 4, 5], [1, 3, 2, 5, 4], intercept=True, cov="classical").inference
    >>> inference.names, inference.stderr.round(3), inference.df_resid
    (('intercept', 'x0'), array([1.149, 0.346]), 3)
    """

    __module__ = "fastls"

    params: Floats
    stderr: Floats
    df_resid: Any
    _fit: Fit
    _kind: str
    _intercept: bool
    # These always have an axis of targets, the last before any of parameters. That of the roots may be 1.
    # The covariance is sigma^2 F F'. A root's first `rank` rows are F', and the rest are null vectors
    # of the design, scaled so that a product above 1 with a row of X is more than rounding.
    _sigma: Floats
    _rank: Floats
    _roots: Floats
    _targets: Names | None = None

    @property
    def names(self) -> tuple[Any, ...]:
        """Of the parameters. An array's columns are "x0", "x1" and so on."""
        columns = self._fit.names or [f"x{j}" for j in range(self._roots.shape[-1] - self._intercept)]
        return ("intercept",) * self._intercept + tuple(columns)

    @cached_property
    def tvalues(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return _read_only(self.params / self.stderr)

    @cached_property
    def pvalues(self) -> Floats:
        """Two-sided, from Student's t distribution."""
        tail = _special().stdtr(self._per_parameter(self.df_resid), -np.abs(self.tvalues))
        return _read_only(2 * tail)

    @cached_property
    def cov(self) -> Floats:
        """Has two axes of parameters where `params` has one."""
        factors = self._part_of_roots(null=False) * self._sigma[..., None, None]
        with np.errstate(over="ignore", invalid="ignore"):
            cov = factors.swapaxes(-1, -2) @ factors
        unknown = np.isnan(self._by_target(self.stderr))
        cov[unknown[..., :, None] | unknown[..., None, :]] = np.nan
        return _read_only(cov[..., 0, :, :] if self._flat else np.moveaxis(cov, -3, -1))

    def conf_int(self, level: float = 0.95) -> Floats:
        """Return confidence intervals for the parameters, with a last axis of (lower, upper)."""
        margin = self._per_parameter(_quantile(level, self.df_resid)) * self.stderr
        return np.stack([self.params - margin, self.params + margin], axis=-1)

    def predict_interval(self, X: Any, level: float = 0.95, *, by: Any = None) -> Floats:
        """Return intervals for new observations of weight 1, with a last axis of (lower, upper).

        `X` and `by` are as in `Fit.predict`. If the design's columns were dependent, a row that breaks
        their relation gets NaN.
        """
        fit, shape = self._fit, self._rank.shape
        # The new row's own error dominates, so clusters do not change the degrees of freedom.
        freedom = np.reshape(fit.nobs, shape) - self._rank if self._kind == "clustered" else self.df_resid
        margin = np.reshape(_quantile(level, freedom), shape) * self._sigma
        centre = fit.predict(X, by)
        if fit._leading:
            # A constant for each fit reaches that fit's rows as the prediction of an intercept alone.
            zeros = np.zeros((*shape[:-1], len(self.names) - self._intercept, shape[-1]))
            margin = Fit._of(vars(fit) | {"coef": zeros, "intercept": margin}).predict(X, by)
        factors, null = self._roots, None
        if np.count_nonzero(self._rank < factors.shape[-1]):
            factors, null = self._part_of_roots(null=False), self._part_of_roots(null=True)
        spreads = []
        for target in range(factors.shape[-3]):
            spreads.append(np.sqrt(1 + self._squares(factors[..., target, :, :], X, by)))
            if null is not None:
                spreads[-1][self._squares(null[..., target, :, :], X, by) > 1] = np.nan
        margin = (margin * (spreads[0][..., None] if len(spreads) == 1 else np.stack(spreads, -1))).reshape(
            centre.shape
        )
        limits = np.empty((*centre.shape, 2))
        limits[..., 0], limits[..., 1] = centre - margin, centre + margin
        return limits

    def summary(self) -> Summary:
        """Return a table of the parameters: text that a notebook shows as HTML."""
        return summarise(self.names, self._kind, self._sigma.size, self._section)

    def __repr__(self) -> str:
        return f"Inference(cov={self._kind!r}, params=<array {self.params.shape}>)"

    @property
    def _flat(self) -> bool:
        return self.params.ndim == self._sigma.ndim

    def _per_parameter(self, values: Any) -> Any:
        return np.expand_dims(values, -1 if self._flat else -2)

    def _by_target(self, values: Floats) -> Floats:
        """Give an array shaped as `params` the last axes (targets, parameters)."""
        return values[..., None, :] if self._flat else values.swapaxes(-1, -2)

    def _part_of_roots(self, null: bool) -> Floats:
        rank = self._rank[..., : self._roots.shape[-3], None, None]
        return np.where((np.arange(self._roots.shape[-1])[:, None] >= rank) == null, self._roots, 0)

    def _squares(self, vectors: Floats, X: Any, by: Any) -> Floats:
        """Sum the squared products of each row with its fit's vectors, which `predict` takes for targets."""
        coef = np.ascontiguousarray(vectors[..., self._intercept :].swapaxes(-1, -2))
        offsets = vectors[..., 0].copy() if self._intercept else np.zeros(vectors.shape[:-1])
        return predict(
            Fit._of(vars(self._fit) | {"coef": coef, "intercept": offsets}), X, by, as_squares=True
        )

    def _section(self, number: int) -> Section:
        """Computes for one fit and target alone, since there may be millions."""
        fit, shape = self._fit, self._sigma.shape
        index = tuple(map(int, np.unravel_index(number, shape)))
        nobs, freedom, r2 = (np.reshape(value, shape)[index] for value in (fit.nobs, self.df_resid, fit.r2))
        params, stderr = self._by_target(self.params)[index], self._by_target(self.stderr)[index]
        one = self._of({"params": params, "stderr": stderr, "df_resid": freedom, "_sigma": np.empty(1)})

        title = [] if self._flat else [f"target {self._targets[index[-1]] if self._targets else index[-1]}"]
        if fit.groups is not None and not fit._rolling:
            title.insert(0, f"group {fit.groups[index[0]]}")
        elif len(index) > 1:
            title.insert(0, f"{'row' if fit._rolling else 'problem'} {', '.join(map(str, index[:-1]))}")
        table = np.column_stack([params, stderr, one.tvalues, one.pvalues, one.conf_int()])
        return Section(", ".join(title), int(nobs), int(freedom), r2, self._sigma[index], table)


def attach_inference(
    fields: dict[str, Any], cov: object, intercept: bool, flat: bool, target_names: Names | None = None
) -> None:
    """Replace the kernels' "errors" and "roots" among a Fit's fields, otherwise complete, by "inference"."""
    params, axis = fields["coef"], -1 if flat else -2
    leading, targets = params.shape[:axis], 1 if flat else params.shape[-1]
    if intercept:
        offsets = np.asarray(fields["intercept"])
        params = np.concatenate((offsets[..., None] if flat else offsets[..., None, :], params), axis)
    size = params.shape[axis]
    errors, roots = _read_only(fields.pop("errors")), _read_only(fields.pop("roots"))
    errors = errors.reshape(*leading, targets, size + 3)
    stderr = errors[..., 0, :size] if flat else errors[..., :size].swapaxes(-1, -2)
    if flat and not leading:
        freedom: Any = int(max(0, errors.item(size + 1)))
    else:
        freedom = _read_only(np.fmax(errors[..., size + 1], 0).astype(np.int64).reshape(fields["rss"].shape))
    shared = roots.size == size * size and not leading
    fields["inference"] = Inference._of(
        {
            "params": _read_only(params),
            "stderr": stderr,
            "df_resid": freedom,
            "_fit": Fit._of(fields.copy()),
            "_kind": describe(cov),
            "_intercept": intercept,
            "_sigma": errors[..., size],
            "_rank": errors[..., size + 2],
            "_roots": roots.reshape(*leading, 1 if shared else targets, size, size),
            "_targets": target_names,
        }
    )


def _quantile(level: float, freedom: Any) -> Any:
    if not 0 < as_size("level", level) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, but is {level}.")
    if isinstance(freedom, int):
        return -_special().stdtrit(freedom, (1 - level) / 2)
    distinct, places = np.unique(freedom, return_inverse=True)
    return -_special().stdtrit(distinct, (1 - level) / 2)[places].reshape(np.shape(freedom))


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.setflags(write=False)
    return array


def _special() -> Any:
    return require("scipy.special", "Computing p-values and intervals")
