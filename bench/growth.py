"""Measures whether memory creeps over many small calls, and how a call grows with ten times the rows."""

import argparse
import gc
import pickle
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from scipy import sparse

import fastls
from bench.case import Call
from bench.machine import _resident, with_peak_memory


def working_calls(n: int, p: int) -> dict[str, Call]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    y = X[:, : p // 2].sum(1) + rng.standard_normal(n)
    labels, doubled = rng.integers(max(2, n // 200), size=n), X[:, [0, *range(p - 1)]]
    thin = sparse.csr_array(X * (np.abs(X) > (1.5 if n > 100 else 0.5)))
    fit, factor, l1 = fastls.solve(X, y), fastls.factor(X), 0.1 * n
    solve = partial(fastls.solve, X, y, intercept=True)
    return {
        "solve": solve,
        "qr": partial(solve, method="qr", weights=rng.random(n)),
        "singular": lambda: fastls.solve(doubled, y),
        "wide": lambda: fastls.solve(X.T, y[:p]),
        "lstsq": lambda: fastls.lstsq(X, y),
        "lasso": partial(solve, l1=l1),
        "admm": partial(solve, l1=l1, method="admm"),
        "bounds": partial(solve, bounds=(0, np.inf)),
        "gd": partial(solve, method="gd"),
        "path": lambda: fastls.path(X, y, count=5),
        "cv": lambda: fastls.cv(X, y, folds=2, l1=[l1, l1 / 10]),
        "loo": lambda: fastls.cv(X, y, folds="loo", l2=[1, 10]),
        "stack": lambda: fastls.solve(X.reshape(-1, 2 * p, p), y.reshape(-1, 2 * p)),
        "by": partial(solve, by=labels),
        "rolling": lambda: fastls.rolling(X, y, 3 * p),
        "hc3": partial(solve, cov="HC3"),
        "cluster": partial(solve, cov=fastls.Cluster(labels)),
        "factor": lambda: fastls.factor(X),
        "factor.solve": lambda: factor.solve(y),
        "accumulator": lambda: fastls.Accumulator().update(X, y).solve(),
        "sparse": lambda: fastls.solve(thin, y),
        "sparse-lasso": lambda: fastls.solve(thin, y, l1=l1),
        "predict": lambda: fit.predict(X),
        "pickle": lambda: pickle.loads(pickle.dumps(fit)),
    }


def failing_calls() -> dict[str, Call]:
    X = np.random.default_rng(0).standard_normal((16, 4))
    y, holed = X.sum(1), np.where(X > 1, np.nan, X)
    thin, factor = sparse.csr_array(holed), fastls.factor(X)
    return {
        "bad-shape": lambda: fastls.solve(X, y[1:]),
        "bad-value": lambda: fastls.solve(holed, y),
        "bad-method": lambda: fastls.solve(X.T, y[:4], method="cholesky"),
        "bad-step": lambda: fastls.solve(X, y, method=fastls.GD(step=1e9)),
        "unconverged": lambda: fastls.solve(X, y, method="gd", max_iter=1),
        "bad-lstsq": lambda: fastls.lstsq(holed, y),
        "bad-cv": lambda: fastls.cv(holed, y),
        "bad-by": lambda: fastls.solve(holed, y, by=y > 0),
        "bad-rolling": lambda: fastls.rolling(holed, y, 8),
        "bad-factor": lambda: factor.solve(holed),
        "bad-update": lambda: fastls.Accumulator().update(holed, y),
        "bad-sparse": lambda: fastls.solve(thin, y),
    }


def resident_after(call: Call, count: int) -> int:
    for _ in range(count):
        with suppress(ValueError, fastls.ConvergenceWarning):
            call()
    gc.collect()
    return _resident()["RssAnon"]


def creep(is_chosen: Callable[[str], bool]) -> None:
    print("| call | kB gained over 100,000 calls |\n|---|--:|")
    warnings.simplefilter("error")
    for name, call in (working_calls(16, 4) | failing_calls()).items():
        if is_chosen(name):
            warm = resident_after(call, 2000)
            print(f"| {name} | {(resident_after(call, 100_000) - warm) // 1024} |", flush=True)


def cost(call: Call) -> tuple[float, float]:
    """The best of three times in ms, and the peak of extra memory in MB."""
    extra, times = with_peak_memory(call)[1] or 0, []
    for _ in range(3):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * min(times), extra / 1e6


def rows(is_chosen: Callable[[str], bool]) -> None:
    print("| call | ms, 200,000 × 10 | ms, 2,000,000 × 10 | extra MB | extra MB |\n|---|--:|--:|--:|--:|")
    usual, tenfold = working_calls(200_000, 10), working_calls(2_000_000, 10)
    for name in filter(is_chosen, usual):
        (ms, megabytes), (more_ms, more_megabytes) = cost(usual[name]), cost(tenfold[name])
        print(f"| {name} | {ms:.1f} | {more_ms:.1f} | {megabytes:.1f} | {more_megabytes:.1f} |", flush=True)


if __name__ == "__main__":
    measures = {"creep": creep, "rows": rows}
    parser = argparse.ArgumentParser("python -m bench.growth", description=__doc__ + " Needs Linux.")
    parser.add_argument("measure", choices=measures)
    parser.add_argument("names", nargs="*", metavar="call", help="by default, all")
    options = parser.parse_args()
    measures[options.measure](lambda name: not options.names or name in options.names)
