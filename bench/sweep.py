"""Times solve and lstsq beside numpy.linalg.lstsq on a seeded grid of shapes, layouts and options."""

import argparse
import math
import timeit
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import fastls
from bench import designs, machine
from bench.case import Call

ROWS = (10, 30, 100, 300, 1_000, 3_000, 10_000, 100_000, 1_000_000)
COLUMNS = (1, 2, 5, 10, 30, 100, 300, 1_000, 2_000)
MAX_ENTRIES = 32_000_000
SECONDS_PER_CALL = 0.03


@dataclass(frozen=True)
class Point:
    cell: tuple[int, int]  # Its place in the grid.
    n: int
    p: int
    layout: str
    dtype: str
    intercept: bool
    weighted: bool

    def __str__(self) -> str:
        options = " intercept" * self.intercept + " weights" * self.weighted
        return f"{self.n} x {self.p} {self.layout} {self.dtype}{options}"


def points(rng: np.random.Generator, max_entries: float) -> Iterator[Point]:
    for i, rows in enumerate(ROWS):
        for j, columns in enumerate(COLUMNS):
            n, p = (round(size * rng.uniform(0.8, 1.2)) for size in (rows, columns))
            layout, dtype = rng.choice(["C", "F", "strided"]), rng.choice(["float64", "float32", "int64"])
            point = Point((i, j), n, p, str(layout), str(dtype), rng.random() < 0.5, rng.random() < 0.5)
            if rows * columns <= max_entries:
                yield point


def best_time(call: Call) -> float:
    machine.wait_until_idle()
    first = timeit.timeit(call, number=1)
    if first > 10 * SECONDS_PER_CALL:
        return first
    number = math.ceil(5e-4 / timeit.timeit(call, number=1))
    rounds = max(2, int(SECONDS_PER_CALL / max(first, 5e-4)))
    return min(timeit.repeat(call, number=number, repeat=rounds)) / number


def speedups(point: Point, rng: np.random.Generator) -> tuple[float, float]:
    """Of solve and of lstsq. NumPy's time for solve's job includes centring and weighting the data."""
    X = designs.raw(rng, point.n, point.p)
    X = (1000 * X if point.dtype == "int64" else X).astype(
        point.dtype, order="F" if point.layout == "F" else "C"
    )
    if point.layout == "strided":
        X = np.repeat(X, 2, axis=1)[:, ::2]
    y = designs.noisy(rng, X @ rng.standard_normal(point.p))
    weights = rng.uniform(0.5, 2, point.n) if point.weighted else None

    def by_numpy() -> np.ndarray:
        a, b = X, y
        if point.intercept:
            shares = np.full(point.n, 1 / point.n) if weights is None else weights / weights.sum()
            a, b = a - shares @ a, b - shares @ b
        if weights is not None:
            root = np.sqrt(weights)
            a, b = a * root[:, None], b * root
        return np.linalg.lstsq(a, b, 1e-12)[0]

    def by_solve() -> np.ndarray:
        return fastls.solve(X, y, intercept=point.intercept, weights=weights).coef

    for ours, theirs in (by_solve(), by_numpy()), (fastls.lstsq(X, y)[0], np.linalg.lstsq(X, y)[0]):
        if not np.linalg.norm(ours - theirs) <= 1e-7 * np.linalg.norm(theirs):
            raise SystemExit(f"The answers differ at {point}.")
    solve_time, lstsq_time = best_time(by_solve), best_time(lambda: fastls.lstsq(X, y))
    plain_time = best_time(lambda: np.linalg.lstsq(X, y))
    prepared_time = best_time(by_numpy) if point.intercept or point.weighted else plain_time
    return prepared_time / solve_time, plain_time / lstsq_time


def draw(grids: np.ndarray, file: Path) -> None:
    import matplotlib as mpl
    from matplotlib.colors import LogNorm
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.4), layout="constrained")
    for axes, grid, name in zip(figure.subplots(1, 2, sharey=True), grids, ("solve", "lstsq"), strict=True):
        axes.pcolormesh(grid, cmap="RdBu", norm=LogNorm(1 / 50, 50))
        for (i, j), ratio in np.ndenumerate(grid):
            if not np.isnan(ratio):
                label = f"{ratio:.1f}" if ratio < 10 else f"{ratio:.0f}"
                axes.text(j + 0.5, i + 0.5, label, ha="center", va="center", color="w" if ratio > 8 else "k")
        axes.set_xticks(np.arange(len(COLUMNS)) + 0.5, [f"{size:,}" for size in COLUMNS])
        axes.set_yticks(np.arange(len(ROWS)) + 0.5, [f"{size:,}" for size in ROWS])
        axes.set(title=f"fastls.{name}: times faster than numpy.linalg.lstsq", xlabel="columns, within 20%")
    figure.axes[0].set_ylabel("rows, within 20%")
    with mpl.rc_context({"svg.hashsalt": "fastls", "svg.fonttype": "none"}):
        figure.savefig(file, dpi=110, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.sweep", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-entries", type=float, default=MAX_ENTRIES, help="leave out larger matrices")
    parser.add_argument("--chart", type=Path, help="draw the heat map into this .svg or .png file")
    args = parser.parse_args()

    grids = np.full((2, len(ROWS), len(COLUMNS)), np.nan)
    for point in points(np.random.default_rng(args.seed), args.max_entries):
        solve, lstsq = speedups(point, np.random.default_rng([args.seed, *point.cell]))
        grids[:, *point.cell] = solve, lstsq
        short = solve < 2 or lstsq < (2 if point.n >= 4 * point.p else 1)
        print(f"{point!s:48} solve {solve:5.1f}  lstsq {lstsq:5.1f}{'  short' * short}", flush=True)
    print(f"Worst: solve {np.nanmin(grids[0]):.1f}, lstsq {np.nanmin(grids[1]):.1f}.")
    if args.chart:
        draw(grids, args.chart)


if __name__ == "__main__":
    main()
