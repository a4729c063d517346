"""Many problems."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fastls
from bench import designs
from bench.case import BEST, Call, Case, Problem

# Answers are checked on this many members, spread evenly.
CHECKED = 40


def judge(count: int, exact: Callable[[int], np.ndarray], first: int = 0) -> Callable[[Any], float]:
    """The worst relative error among the members that are checked."""
    references = {i: exact(i) for i in np.linspace(first, count - 1, CHECKED).astype(int).tolist()}

    def error(answer: Any) -> float:
        found = np.asarray(answer).reshape(count, -1)
        return float(
            np.max([np.linalg.norm(found[i] - w) / np.linalg.norm(w) for i, w in references.items()])
        )

    return error


def lstsq(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(X, y, rcond=None)[0]


def rows(rng: np.random.Generator, n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    X = designs.raw(rng, n, p)
    return X, designs.noisy(rng, X @ rng.standard_normal(p))


def sized(data: tuple[Any, ...], error: Callable[[Any], float], tolerance: float = 1e-6) -> Problem:
    X, y = data[:2]
    return Problem(data, error, tolerance, flops=y.size * (X.shape[-1] + 1) ** 2, nbytes=X.nbytes + y.nbytes)


def stack(rng: np.random.Generator, count: int, n: int, p: int, singular: bool = False) -> Problem:
    X, y = rows(rng, count * n, p)
    if singular:
        X[:, -1] = X[:, 0]
    X, y = X.reshape(count, n, p), y.reshape(count, n)
    return sized((X, y), judge(count, lambda i: lstsq(X[i], y[i])))


def solve_stack(X: np.ndarray, y: np.ndarray) -> Call:
    return lambda: fastls.solve(X, y).coef


def torch_stack(X: np.ndarray, y: np.ndarray, driver: str) -> Call:
    import torch

    a, b = torch.from_numpy(X), torch.from_numpy(y[..., None])
    return lambda: torch.linalg.lstsq(a, b, driver=driver).solution.numpy()


def numpy_stack(X: np.ndarray, y: np.ndarray) -> Call:
    return lambda: [lstsq(a, b) for a, b in zip(X, y, strict=True)]


def lassos(rng: np.random.Generator, count: int, n: int, p: int) -> Problem:
    X = np.ascontiguousarray(designs.correlated(rng, count * n, p, 0.6)).reshape(count, n, p)
    y = designs.noisy(rng, X[..., ::4].sum(-1))
    l1 = 0.2 * n

    def violation(answer: Any) -> float:
        """Of the KKT conditions, as a share of the penalty."""
        w = np.asarray(answer)
        pull = 2 / l1 * np.einsum("mij,mi->mj", X, y - np.einsum("mij,mj->mi", X, w))
        return float(np.where(w == 0, np.abs(pull) - 1, np.abs(pull - np.sign(w))).max(initial=0))

    return sized((X, y, l1), violation, tolerance=1e-3)


def solve_lassos(X: np.ndarray, y: np.ndarray, l1: float) -> Call:
    return lambda: fastls.solve(X, y, l1=l1).coef


def sklearn_lassos(X: np.ndarray, y: np.ndarray, l1: float) -> Call:
    from sklearn.linear_model import Lasso

    model = Lasso(l1 / (2 * X.shape[1]), fit_intercept=False, tol=1e-6)
    return lambda: [model.fit(a, b).coef_ for a, b in zip(X, y, strict=True)]


def groups(rng: np.random.Generator, count: int, n: int, p: int, kind: str = "sorted") -> Problem:
    codes = np.repeat(np.arange(count), n)
    if kind == "uneven":
        codes = np.concatenate(
            [
                np.zeros(len(codes) // 2, int),
                np.repeat(
                    np.arange(count), rng.integers(min(2 * p, n), max(n - 2 * p, min(2 * p, n) + 1), count)
                ),
            ]
        )
    if kind in ("shuffled", "text", "objects"):
        codes = rng.permutation(codes)
    X, y = rows(rng, len(codes), p)
    labels = np.array([f"firm{i:06}" for i in range(count)])[codes] if kind in ("text", "objects") else codes
    if kind == "objects":
        labels = labels.astype(object)
    return sized((X, y, labels), judge(count, lambda g: lstsq(X[codes == g], y[codes == g])))


def solve_groups(X: np.ndarray, y: np.ndarray, labels: np.ndarray) -> Call:
    return lambda: fastls.solve(X, y, by=labels).coef


def as_frame(X: np.ndarray, **others: np.ndarray) -> tuple[Any, list[str]]:
    import polars

    names = [f"x{j}" for j in range(X.shape[1])]
    return polars.DataFrame(dict(zip(names, np.ascontiguousarray(X.T), strict=True)) | others), names


def as_array(lists: Any) -> np.ndarray:
    return np.asarray(lists.explode().to_numpy())


def polars_ds_groups(X: np.ndarray, y: np.ndarray, labels: np.ndarray) -> Call:
    import polars_ds

    frame, names = as_frame(X, y=y, by=labels)
    fit = polars_ds.lin_reg(*names, target="y").alias("coef")
    return lambda: as_array(frame.group_by("by").agg(fit).sort("by")["coef"])


def polars_ols_groups(X: np.ndarray, y: np.ndarray, labels: np.ndarray) -> Call:
    import polars
    import polars_ols  # noqa: F401

    frame, names = as_frame(X, y=y, by=labels)
    fit = polars.col("y").least_squares.ols(*names, mode="coefficients").alias("coef")
    return lambda: frame.group_by("by").agg(fit).sort("by")["coef"].struct.unnest().to_numpy()


def series(rng: np.random.Generator, n: int, p: int, window: int | None = 250) -> Problem:
    X, y = rows(rng, n := max(n, 20 * p), p)
    window = window and min(max(window, 3 * p), n // 2)

    def exact(t: int) -> np.ndarray:
        inside = slice(0 if window is None else t + 1 - window, t + 1)
        return lstsq(X[inside], y[inside])

    return sized((X, y, window), judge(n, exact, first=window or 10 * p))


def steps(rng: np.random.Generator, n: int, p: int) -> Problem:
    """The first column turns to 1 for good, so that later only faded rows tell it from the intercept."""
    X, y = rows(rng, n := max(n, 200 * p), p)
    X[:, 0] = np.arange(n) > 10 * p
    halflife = n / 800

    def exact(t: int) -> np.ndarray:
        weights = 0.5 ** (np.arange(t, -1, -1) / halflife)
        return fastls.solve(X[: t + 1], y[: t + 1], weights=weights, intercept=True).coef

    return sized((X, y, halflife), judge(n, exact, first=20 * p))


def solve_fading(X: np.ndarray, y: np.ndarray, halflife: float) -> Call:
    return lambda: fastls.rolling(X, y, None, halflife=halflife, intercept=True).coef


def solve_rolling(X: np.ndarray, y: np.ndarray, window: int | None) -> Call:
    return lambda: fastls.rolling(X, y, window).coef


def polars_ols_rolling(X: np.ndarray, y: np.ndarray, window: int | None) -> Call:
    import polars
    import polars_ols  # noqa: F401

    frame, names = as_frame(X, y=y)
    fit = polars.col("y").least_squares.rolling_ols(
        *names, window_size=window or len(y), min_periods=5 * len(names), mode="coefficients"
    )
    return lambda: frame.select(fit).to_series().struct.unnest().to_numpy()


def polars_ds_rolling(X: np.ndarray, y: np.ndarray, window: int | None) -> Call:
    import polars_ds

    frame, names = as_frame(X, y=y)
    if window is None:
        fit = polars_ds.recursive_lin_reg(*names, target="y", start_with=5 * len(names))
    else:
        fit = polars_ds.rolling_lin_reg(*names, target="y", window_size=window)
    return lambda: as_array(
        frame.select(fit).to_series().struct.field("coeffs").fill_null([np.nan] * len(names))
    )


def holes(rng: np.random.Generator, n: int, p: int, k: int) -> Problem:
    X = designs.raw(rng, n, p)
    y = designs.noisy(rng, X @ rng.standard_normal((p, k)))
    y[rng.random(y.shape) < 0.05] = np.nan
    return sized((X, y), judge(k, lambda t: without_holes(X, y[:, t])))


def without_holes(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    kept = ~np.isnan(y)
    return lstsq(X[kept], y[kept])


def solve_holes(X: np.ndarray, y: np.ndarray) -> Call:
    return lambda: fastls.solve(X, y, missing="drop").coef.T


def numpy_holes(X: np.ndarray, y: np.ndarray) -> Call:
    return lambda: [without_holes(X, target) for target in y.T]


STACKS = {
    "NumPy loop": numpy_stack,
    "PyTorch gels": partial(torch_stack, driver="gels"),
    "PyTorch gelsy": partial(torch_stack, driver="gelsy"),
}
GROUPS = {"polars-ds": polars_ds_groups, "polars-ols": polars_ols_groups}
ROLLING = {"polars-ds": polars_ds_rolling, "polars-ols": polars_ols_rolling}
PANEL = (20_000, 50, 5)
SERIES = (1_000_000, 5)

CASES = [
    Case("stack-tiny", (100_000, 30, 4), stack, solve_stack, STACKS, {BEST: 12}, charted=True),
    Case("stack-singular", (50_000, 30, 6), partial(stack, singular=True), solve_stack, STACKS, {BEST: 2}),
    Case("stack-small", (10_000, 200, 10), stack, solve_stack, STACKS, {BEST: 8}),
    Case("stack-few", (10, 30, 4), stack, solve_stack, STACKS, {BEST: 2}),
    Case("stack-wide", (5_000, 10, 30), stack, solve_stack, STACKS, {BEST: 2}),
    Case("stack-large", (4, 500, 300), stack, solve_stack, STACKS, {BEST: 2}),
    Case("stack-medium", (1_000, 500, 50), stack, solve_stack, STACKS, {BEST: 5}),
    Case(
        "stack-lasso",
        (2_000, 100, 20),
        lassos,
        solve_lassos,
        {"scikit-learn loop": sklearn_lassos},
        {BEST: 2},
    ),
    Case("by", PANEL, groups, solve_groups, GROUPS, {BEST: 15}, charted=True),
    Case("by-shuffled", PANEL, partial(groups, kind="shuffled"), solve_groups, GROUPS, {BEST: 2}),
    Case(
        "by-few-shuffled", (10, 100_000, 5), partial(groups, kind="shuffled"), solve_groups, GROUPS, {BEST: 2}
    ),
    Case("by-text", PANEL, partial(groups, kind="text"), solve_groups, GROUPS, {BEST: 2}),
    Case("by-objects", PANEL, partial(groups, kind="objects"), solve_groups, GROUPS, {BEST: 2}),
    Case("by-one-huge", PANEL, partial(groups, kind="uneven"), solve_groups, GROUPS, {BEST: 2}),
    Case("rolling", SERIES, series, solve_rolling, ROLLING, {BEST: 10}, charted=True),
    Case("rolling-long", SERIES, partial(series, window=50_000), solve_rolling, ROLLING, {BEST: 2}),
    Case("rolling-20-columns", (100_000, 20), series, solve_rolling, ROLLING, {BEST: 2}),
    Case("rolling-80-columns", (5_000, 80), series, solve_rolling, ROLLING, {BEST: 2}),
    Case(
        "expanding-80-columns", (5_000, 80), partial(series, window=None), solve_rolling, ROLLING, {BEST: 2}
    ),
    Case("halflife-step", (20_000, 5), steps, solve_fading, {}, {}),
    Case("expanding", SERIES, partial(series, window=None), solve_rolling, ROLLING, {BEST: 2}),
    Case(
        "targets-with-holes", (200, 10, 20_000), holes, solve_holes, {"NumPy loop": numpy_holes}, {BEST: 20}
    ),
]
