"""The README's chart: our speed-up over the fastest right peer, and over NumPy."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from bench.case import BEST
from bench.results import Row

BARS = {"NumPy": ("numpy.linalg.lstsq", "#9ecae1"), BEST: ("the fastest peer with a right answer", "#08519c")}
BAR_HEIGHT = 0.38


def draw(rows: list[Row], file: Path) -> None:
    rows = [row for row in rows if row.charted and row.speedup(BEST)]
    if not rows:
        raise SystemExit("Nothing to draw: time a charted case with its peers.")
    figure = Figure(figsize=(8, 1.1 + 0.42 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for rival, (label, colour) in BARS.items():
        places, speedups = [], []
        for index, row in enumerate(rows):
            if speedup := row.speedup(rival):
                paired = row.speedup("NumPy") is not None
                places.append(index + paired * BAR_HEIGHT * (0.5 if rival == BEST else -0.5))
                speedups.append(speedup)
        if places:
            bars = axes.barh(places, speedups, BAR_HEIGHT, color=colour, label=label)
            axes.bar_label(bars, fmt="{:.1f}×", padding=3, fontsize=8)
    axes.axvline(1, color="0.5", linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(rows)), [f"{row.name}\n{row.size}" for row in rows], fontsize=9)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.margins(x=0.08)
    axes.tick_params(left=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("speed-up")
    figure.legend(
        title="How many times faster fastls is than", loc="outside upper center", ncols=2, frameon=False
    )
    # Fixed ids and no date, so that the file changes only with the figures.
    with mpl.rc_context({"svg.hashsalt": "fastls"}):
        figure.savefig(file, dpi=150, metadata={"Date": None})
