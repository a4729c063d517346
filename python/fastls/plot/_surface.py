"""The loss over two coefficients."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._arrays import Floats
from .._fit import Fit
from .._solve import solve
from ._axes import add_legend, labelled_axes
from ._sample import Sample, as_sample

_INTERCEPT = -1
_GRID = 201
# The valley between correlated coefficients is shown to this many times its width, or the grid would miss it.
_MAX_ELONGATION = 10


def loss_surface(
    fit: Fit,
    X: Any,
    y: Any,
    *,
    over: tuple[Any, Any] | None = None,
    weights: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the mean squared error over two coefficients, with the others held at the fit's.

    An intercept that is not one of the two takes its best value at each point. The optimum is
    marked. So is the fit if it lies elsewhere, as with a penalty, bounds or an unfinished descent.

    Parameters
    ----------
    over : pair, optional
        Column names, column numbers or "intercept". By default the first two columns, or the only
        one and the intercept.
    weights : array_like of shape (n,), optional
        Those of the fit, which does not keep them.
    ax : Axes, optional
        Gets contours, or a surface if it has ``projection="3d"``.

    Examples
    --------
    >>> import fastls
    >>> x, y = [0, 1, 2, 3], [1, 3, 4, 7]
    >>> fastls.plot.loss_surface(fastls.solve(x, y, intercept=True), x, y).get_ylabel()
    'intercept'
    """
    sample = as_sample(fit, X, y, weights)
    if sample.y.shape[1] != 1:
        raise ValueError(
            f"y has {sample.y.shape[1]} targets, but a loss surface shows one. Fit that one alone."
        )
    places = _places(sample, over)
    observed = sample.y[:, 0]
    columns = np.column_stack(
        [np.ones(len(observed)) if j == _INTERCEPT else sample.column(j) for j in places]
    )
    current = np.array([np.ravel(fit.intercept if j == _INTERCEPT else fit.coef[j])[0] for j in places])
    missing: Any = "drop" if fit._drops_missing else "raise"
    # Held still, an intercept would hide the columns' correlation behind that of their means.
    follows = _INTERCEPT not in places and bool(np.any(fit.intercept))
    step = solve(
        columns, observed - sample.fitted[:, 0], intercept=follows, weights=sample.weights, missing=missing
    )

    used = ~np.isnan(observed) & (sample.weights > 0)
    total = sample.weights[used].sum()
    shares = sample.weights[used] / total
    directions = columns[used] - follows * (shares @ columns[used])
    curvature = directions.T @ (directions * shares[:, None])
    reach = _reach(curvature, np.sqrt(step.rss / total + observed[used].var()) or 1.0)
    apart = bool((np.abs(step.coef) > reach / _GRID).any())
    reach *= max(1, 1.3 * np.max(np.abs(step.coef) / reach))

    def loss(offsets: Floats) -> Any:
        return step.rss / total + np.einsum("i...,ij,j...", offsets, curvature, offsets)

    optimum = current + step.coef
    offsets = np.array(np.meshgrid(*np.linspace(-reach, reach, _GRID).T))
    marks = [("optimum", "*", optimum, loss(np.zeros(2)))] + [("fit", "o", current, loss(step.coef))] * apart
    labels = ["intercept" if j == _INTERCEPT else f"coefficient of {sample.column_name(j)}" for j in places]
    ax = labelled_axes(ax, *labels)
    _draw(ax, optimum[:, None, None] + offsets, loss(offsets), marks)
    return ax


def _places(sample: Sample, over: Any) -> list[int]:
    if over is None:
        if not sample.features:
            raise ValueError("X has no columns, but a loss surface needs two coefficients.")
        return [0, 1 if sample.features > 1 else _INTERCEPT]
    if isinstance(over, str) or not hasattr(over, "__len__") or len(over) != 2:
        raise ValueError(f'over must be a pair of column names, column numbers or "intercept", not {over!r}.')
    places = [_place(sample, key) for key in over]
    if places[0] == places[1]:
        raise ValueError(f"over must name two different coefficients, not {over!r}.")
    return places


def _place(sample: Sample, key: Any) -> int:
    if sample.x.names is not None and key in sample.x.names:
        return sample.x.names.index(key)
    if key == "intercept":
        return _INTERCEPT
    if isinstance(key, Integral) and 0 <= int(key) < sample.features:
        return int(key)
    raise ValueError(
        f'over has {key!r}, which is not "intercept" or one of the {sample.features} columns of X.'
    )


def _reach(curvature: Floats, spread: float) -> Floats:
    """How far each coefficient can go from the optimum before the predictions move by `spread`."""
    norms = np.sqrt(np.diag(curvature))
    norms[norms == 0] = 1
    independence = 1 - (curvature[0, 1] / norms[0] / norms[1]) ** 2
    reach: Floats = spread / norms / np.sqrt(max(independence, _MAX_ELONGATION**-2))
    return reach


def _draw(ax: Any, grid: Floats, loss: Floats, marks: list[tuple[str, str, Floats, float]]) -> None:
    solid = ax.name == "3d"
    if solid:
        ax.plot_surface(*grid, loss, cmap="viridis", alpha=0.7)
        ax.set_zlabel("mean squared error")
    else:
        # The first ring lies within the lowest point of the frame, so that even a long valley has one.
        rise = loss - loss.min()
        first = max(min(rise[0].min(), rise[:, 0].min()) / 25, rise.max() / 600)
        levels = np.unique(loss.min() + np.linspace(first**0.25, (0.7 * rise.max()) ** 0.25, 7) ** 4)
        contours = ax.contour(*grid, loss, levels, colors="C0", linewidths=1)
        ax.clabel(contours, fmt=lambda level: f"{float(f'{level:.3g}'):g}", fontsize="x-small")
        ax.set_title("mean squared error", fontsize="medium")
    entries = []
    for label, marker, point, height in marks:
        color, size = ("crimson", 13) if marker == "*" else ("black", 6)
        position = [[value] for value in ([*point, height] if solid else point)]
        entries.append((ax.plot(*position, marker, color=color, markersize=size, zorder=5)[0], label))
    add_legend(ax, entries, "upper right")
