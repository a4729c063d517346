"""Plots of the data beside a fit."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._arrays import Floats
from .._fit import Fit
from ._axes import add_legend, labelled_axes
from ._sample import Sample, as_sample

_MAX_VECTOR_POINTS = 5_000


def fit(fit: Fit, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the data with the fitted line.

    If one column of X varies, that is the horizontal axis. If several do, the fitted value is, so
    that a good fit lies along the diagonal.

    Examples
    --------
    >>> import fastls
    >>> x, y = [0, 1, 2, 3], [1, 3, 4, 7]
    >>> fastls.plot.fit(fastls.solve(x, y, intercept=True), x, y).get_xlabel()
    'x'
    """
    sample = as_sample(fit, X, y)
    place = _only_varying_column(sample)
    name = _target_label(sample)
    ax = labelled_axes(ax, f"fitted {name}" if place is None else sample.column_name(place), name)
    entries = []
    for observed, fitted, target in zip(sample.y.T, sample.fitted.T, sample.target_names, strict=True):
        across = fitted if place is None else sample.column(place)
        points = _scatter(ax, across, observed)
        known = np.flatnonzero(~np.isnan(fitted))
        ends = known[[across[known].argmin(), across[known].argmax()]] if len(known) else known
        alone = len(sample.target_names) == 1
        (line,) = ax.plot(across[ends], fitted[ends], color="black" if alone else points.get_color())
        entries += [(points, "data"), (line, "fit")] if alone else [(line, target)]
    add_legend(ax, entries, "upper left" if place is None or fit.coef[place].sum() >= 0 else "upper right")
    return ax


def residuals(fit: Fit, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Plot ``y - fit.predict(X)`` against the fitted values.

    Examples
    --------
    >>> import fastls
    >>> x, y = [0, 1, 2, 3], [1, 3, 4, 7]
    >>> fastls.plot.residuals(fastls.solve(x, y, intercept=True), x, y).get_ylabel()
    'residual'
    """
    sample = as_sample(fit, X, y)
    ax = labelled_axes(ax, f"fitted {_target_label(sample)}", "residual")
    entries = [
        (_scatter(ax, fitted, observed - fitted), target)
        for observed, fitted, target in zip(sample.y.T, sample.fitted.T, sample.target_names, strict=True)
    ]
    ax.axhline(0, color="black", linewidth=1)
    if len(entries) > 1:
        add_legend(ax, entries, "upper right")
    return ax


def _target_label(sample: Sample) -> str:
    return sample.target_names[0] if len(sample.target_names) == 1 else "y"


def _only_varying_column(sample: Sample) -> int | None:
    if sample.features == 1:
        return 0
    complete = ~np.isnan(sample.fitted[:, 0])
    varying = []
    for place in range(sample.features):
        values = sample.column(place)[complete]
        if (values != values[:1]).any():
            varying.append(place)
        if len(varying) > 1:
            return None
    return varying[0] if varying else None


def _scatter(ax: Axes, across: Floats, up: Floats) -> Line2D:
    """The more points, the smaller and fainter, so that their density shows."""
    crowding = max(len(up) / 300, 1)
    (points,) = ax.plot(
        across,
        up,
        "o",
        markersize=max(5 / crowding**0.2, 1.5),
        markeredgewidth=0,
        alpha=max(0.7 / crowding**0.3, 0.1),
        rasterized=len(up) > _MAX_VECTOR_POINTS,
    )
    return points
