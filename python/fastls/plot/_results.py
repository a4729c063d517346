"""Plots that need only a result: of iterations, and of penalties."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from .._arrays import Floats, Numbers
from .._cv import CrossValidation
from .._fit import Fit
from .._path import Path
from ._axes import MAX_NAMED, add_legend, labelled_axes, name_of
from ._sample import check_result

_MAX_MARKED = 40
_BOTH = "mean loss of gd, optimality of the rest"


def convergence(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Plot `fit.history`: the loss of gradient descent, or the optimality of ADMM, at each iteration.

    Several fits can share `ax`.

    Examples
    --------
    >>> import fastls
    >>> fit = fastls.solve([0, 1, 2, 3], [1, 3, 4, 7], method="gd")
    >>> fastls.plot.convergence(fit).get_xlabel()
    'iteration'
    """
    check_result("fit", fit, Fit, "fastls.solve")
    if fit.history is None:
        raise ValueError(
            f"This fit (method {fit.method!r}) has no history. "
            'Solve one problem with method="gd" or method="admm".'
        )
    descent = fit.method == "gd"
    measure = "mean loss" if descent else "optimality"
    # A loss and an optimality that share the axes must not pass for each other.
    mixed = isinstance(ax, Axes) and ax.get_ylabel() in {"mean loss", "optimality", _BOTH} - {measure}
    ax = labelled_axes(ax, "iteration", _BOTH if mixed else measure)
    # The loss is taken before a step, and the optimality after it.
    steps = np.arange(len(fit.history)) + (not descent)
    lines = ax.plot(steps, fit.history, marker="o" if len(steps) <= _MAX_MARKED else "", markersize=4)
    for target, (line, count) in enumerate(zip(lines, np.ravel(fit.n_iter), strict=True)):
        whose = f"{fit.method}, y{target}" if len(lines) > 1 else fit.method
        line.set_label(f"{whose}: {count} iteration{'s' * int(count != 1)}")
    if (fit.history > 0).any():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    add_legend(ax, list(zip(*ax.get_legend_handles_labels(), strict=True)), "upper right")
    return ax


def path(path: Path, *, ax: Axes | None = None) -> Axes:
    """Plot each coefficient against the penalty. The ten that grow largest are named, and the rest grey.

    Examples
    --------
    >>> import fastls
    >>> fastls.plot.path(fastls.path([[1, 0], [0, 1]], [3, 1])).get_xlabel()
    'l1'
    """
    check_result("path", path, Path, "fastls.path")
    if path.coef.shape[2:] > (1,):
        raise ValueError(
            f"path has {path.coef.shape[2]} targets, but this plot shows one. Fit that one alone."
        )
    ax, penalties, order = _penalty_axes(ax, path, "coefficient")
    coef = path.coef.reshape(len(path), -1)[order]
    sizes = np.abs(coef).max(axis=0)
    ranked = np.argsort(-sizes, kind="stable")
    rest = ranked[MAX_NAMED:][sizes[ranked[MAX_NAMED:]] > 0]
    curves = [np.column_stack([penalties[order], coef[:, j]]) for j in rest]
    ax.add_collection(LineCollection(curves, colors="0.8", linewidths=0.7, zorder=1), autolim=False)
    ax.update_datalim([(penalties[0], coef.min(initial=0)), (penalties[0], coef.max(initial=0))])
    marker = "o" if len(path) == 1 else ""
    entries = [
        (ax.plot(penalties[order], coef[:, j], marker=marker)[0], name_of(path.names, j, "x"))
        for j in ranked[:MAX_NAMED]
    ]
    # Coefficients shrink towards the right, which leaves room above or below them.
    shrunk = coef[len(coef) * 2 // 3 :]
    above = coef.max(initial=0) - shrunk.max(initial=0) > shrunk.min(initial=0) - coef.min(initial=0)
    add_legend(ax, entries, "upper right" if above else "lower right", 1 + (len(entries) > 5))
    return ax


def cv(result: CrossValidation, *, ax: Axes | None = None) -> Axes:
    """Plot the held-out error against the penalty, a standard error either side, and the chosen point.

    Examples
    --------
    >>> import fastls
    >>> result = fastls.cv([0, 1, 2, 3, 4, 5], [1, 3, 4, 7, 9, 10], folds=3)
    >>> fastls.plot.cv(result).get_ylabel()
    'held-out mean squared error'
    """
    check_result("result", result, CrossValidation, "fastls.cv")
    ax, penalties, order = _penalty_axes(ax, result.path, "held-out mean squared error")
    errors, spreads = (values.reshape(len(penalties), -1).T for values in (result.mse, result.se))
    entries: list[tuple[Artist, str]] = []
    for target, (mse, se, index) in enumerate(zip(errors, spreads, np.ravel(result.index), strict=True)):
        (line,) = ax.plot(
            penalties[order], mse[order], marker="o" if len(order) <= _MAX_MARKED else "", markersize=4
        )
        color = line.get_color()
        band = ax.fill_between(
            penalties[order], (mse - se)[order], (mse + se)[order], color=color, alpha=0.2, linewidth=0
        )
        chosen = ax.axvline(penalties[index], color=color, linestyle="--", linewidth=1)
        choice = f"{ax.get_xlabel()} = {penalties[index]:.3g}"
        if len(errors) == 1:
            # One split has no standard error.
            spread = [(band, "± 1 standard error")] if np.isfinite(se).any() else []
            entries = [(line, "mean"), *spread, (chosen, f"chosen: {choice}")]
        else:
            entries.append((line, f"y{target}: {choice}"))
    add_legend(ax, entries)
    return ax


def _penalty_axes(ax: Axes | None, path: Path, ylabel: str) -> tuple[Axes, Floats, Numbers]:
    """Also return the penalty that varies, and the order in which it rises."""
    by_l1 = np.ptp(path.l1) > 0 or (np.ptp(path.l2) == 0 and path.l1.any())
    penalties = path.l1 if by_l1 else path.l2
    ax = labelled_axes(ax, "l1" if by_l1 else "l2", ylabel)
    if penalties.all():
        ax.set_xscale("log")
    elif penalties.any():
        ax.set_xscale("symlog", linthresh=penalties[penalties > 0].min())
    return ax, penalties, np.argsort(penalties, kind="stable")
