"""Fits at many penalties."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats, Numbers
from ._fit import Fit, Status
from ._options import Bounds, Method
from ._path_request import DEFAULT_COUNT, as_request, given, run_request
from ._path_source import Source, as_source
from ._result import Result

_OF_EACH_TARGET = ("coef", "intercept", "optimality", "rss", "r2", "nobs", "n_iter", "status")


@dataclass(frozen=True, eq=False, repr=False)
class Path(Result):
    """Fits of one design at many penalties. ``path[i]`` is the `Fit` at point i.

    Attributes
    ----------
    l1, l2 : ndarray of shape (points,)
    coef : ndarray
        Of shape (points, p), or (points, p, k) for k targets.
    intercept, optimality, rss, r2, nobs, n_iter, status : ndarray
        As in `Fit`, of shape (points,) or (points, k).
    names : tuple or None
        Of X's columns, if it was a frame.
    """

    __module__ = "fastls"

    l1: Floats
    l2: Floats
    coef: Floats
    intercept: Floats
    optimality: Floats
    rss: Floats
    r2: Floats
    nobs: Numbers
    n_iter: Numbers
    status: Numbers
    _methods: tuple[str, ...]
    names: tuple[Any, ...] | None = None
    _drops_missing: bool = False

    def __len__(self) -> int:
        return len(self.l1)

    def __iter__(self) -> Iterator[Fit]:
        return (self[point] for point in range(len(self)))

    def __getitem__(self, point: SupportsIndex) -> Fit:
        index = operator.index(point)
        if not -len(self) <= index < len(self):
            raise IndexError(f"The path has {len(self)} points, and so no point {index}.")
        return self._fit({name: getattr(self, name)[index] for name in _OF_EACH_TARGET}, index)

    def _fit_of_each_target(self, points: Numbers) -> Fit:
        targets = np.arange(len(points))
        values = {name: getattr(self, name)[points, ..., targets].T for name in _OF_EACH_TARGET}
        return self._fit(values, points.max(initial=0))

    def _fit(self, values: dict[str, Any], point: int) -> Fit:
        # Copies, so that a fit does not keep the whole path alive.
        values = {name: value.copy() if value.ndim else value.item() for name, value in values.items()}
        values["converged"] = values["status"] == 0
        if self.coef.ndim == 2:
            values["status"] = Status(values["status"])
        return Fit(
            **values, method=self._methods[point], names=self.names, _drops_missing=self._drops_missing
        )

    def __repr__(self) -> str:
        ranges = [
            f"{name}={values[0]:.6g}" + (f" to {values[-1]:.6g}" if values[0] != values[-1] else "")
            for name, values in (("l1", self.l1), ("l2", self.l2))
        ]
        return f"Path({len(self)} points, {', '.join(ranges)}, coef=<array {self.coef.shape}>)"


def as_path(source: Source, fields: dict[str, Any]) -> Path:
    values = {
        name: fields[name][..., 0] if source.targets is None else fields[name] for name in _OF_EACH_TARGET
    }
    return Path(
        l1=fields["l1"],
        l2=fields["l2"],
        **values,
        _methods=fields["methods"],
        names=source.names,
        _drops_missing=source.drops_missing,
    )


def path(
    X: ArrayLike,
    y: ArrayLike,
    *,
    l1: ArrayLike | None = None,
    l2: ArrayLike | None = None,
    l1_ratio: float = 1.0,
    count: int = DEFAULT_COUNT,
    progress: bool = False,
    method: Method = "auto",
    intercept: bool = False,
    weights: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
    standardize: bool = False,
    bounds: Bounds | None = None,
    missing: Literal["raise", "drop"] = "raise",
    rcond: float | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    init: ArrayLike | None = None,
) -> Path:
    """Fit the lasso, the elastic net or ridge at many penalties, each from the one before.

    Parameters
    ----------
    X, y, method, intercept, weights, penalty_factor, standardize, bounds, missing, rcond, tol, max_iter
        As in `solve`, for one design.
    l1, l2 : sequence of float, optional
        The penalties, broadcast together and kept in this order. Given one, the other is 0.
    l1_ratio : float
        The mix of the default grid, as in `from_alpha`: 1 is the lasso and 0 is ridge.
    count : int
        The default grid's points. They fall from the smallest `l1` that zeroes every penalised
        coefficient to 0.001 of it, or to 0.01 if X is wide. For ridge they span the squared
        singular values of X, and two decades more each way.
    progress : bool
        Whether to show a progress bar, which needs tqdm.
    init : array_like of shape (p,) or (p, k), optional
        Where the fit at the largest penalty starts.

    Returns
    -------
    Path

    Examples
    --------
    >>> import fastls
    >>> fits = fastls.path([[1, 0], [0, 1]], [3, 1], l1=[6, 4, 1])
    >>> fits.coef
    array([[0. , 0. ],
           [1. , 0. ],
           [2.5, 0.5]])
    """
    options = given(
        method=method,
        penalty_factor=penalty_factor,
        standardize=standardize,
        bounds=bounds,
        rcond=rcond,
        tol=tol,
        max_iter=max_iter,
        init=init,
    )
    source = as_source(X, y, weights, intercept, missing, options)
    return as_path(
        source, run_request(source, as_request(source, l1, l2, l1_ratio, count, options), progress)
    )
