"""Axes, labels and legends in which users' names stay text."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

# matplotlib would take "$" for mathematics, or hand the text to LaTeX.
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_MAX_LENGTH = 40
# As many as matplotlib has colours.
MAX_NAMED = 10


def labelled_axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    if ax is None:
        # Only now, so that servers which bring their own figures never start pyplot.
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    ax.set_xlabel(xlabel, **_LITERAL)
    ax.set_ylabel(ylabel, **_LITERAL)
    return ax


def add_legend(ax: Axes, entries: Sequence[tuple[Artist, str]], loc: Any = "best", columns: int = 1) -> None:
    entries = entries[:MAX_NAMED]
    # A label that starts with "_" would be left out, so the texts are filled in afterwards.
    legend = ax.legend(
        [artist for artist, _ in entries], [""] * len(entries), loc=loc, ncols=columns, fontsize="small"
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **_LITERAL)
    # The markers of a crowded plot are too faint to see alone.
    for line in legend.get_lines():
        line.set(alpha=1, markersize=max(line.get_markersize(), 4))


def name_of(names: Sequence[object] | None, place: int, symbol: str) -> str:
    """A column's own name, or one such as "x3"."""
    name = f"{symbol}{place}" if names is None else " ".join(str(names[place]).split())
    return name if len(name) <= _MAX_LENGTH else name[: _MAX_LENGTH - 1] + "…"
