"""Predictions, beside the same product in NumPy."""

from functools import partial
from typing import Any

import numpy as np

import fastls
from bench import designs, reference
from bench.case import BEST, Call, Case, Problem

# Both sides are bound by memory, and NumPy checks nothing.
TARGET = {BEST: 1}


def sized(fit: fastls.Fit, X: np.ndarray, by: Any, expected: np.ndarray) -> Problem:
    error = reference.distance_to(expected)
    return Problem(
        (fit, X, by), error, flops=2 * expected.size * X.shape[-1], nbytes=X.nbytes + expected.nbytes
    )


def single(
    rng: np.random.Generator, n: int, p: int, *k: int, order: Any = "C", dtype: Any = float
) -> Problem:
    X = np.asarray(designs.raw(rng, n, p), dtype, order)
    fit = fastls.solve(X[:50], rng.standard_normal((n, *k))[:50], intercept=True, l2=1.0)
    return sized(fit, X, None, numpy_product(fit, X, None)())


def stack(rng: np.random.Generator, count: int, n: int, p: int, *k: int) -> Problem:
    X = rng.standard_normal((count, n, p))
    fit = fastls.solve(X, rng.standard_normal((count, n, *k)), intercept=True, l2=1.0)
    return sized(fit, X, None, numpy_stack(fit, X, None)())


def groups(rng: np.random.Generator, count: int, n: int, p: int) -> Problem:
    X, by = rng.standard_normal((count * n, p)), rng.permutation(np.repeat(np.arange(count), n))
    fit = fastls.solve(X, rng.standard_normal(len(X)), intercept=True, l2=1.0, by=by)
    return sized(fit, X, by, numpy_groups(fit, X, by)())


def ours(fit: fastls.Fit, X: np.ndarray, by: Any) -> Call:
    return lambda: fit.predict(X, by)


def numpy_product(fit: fastls.Fit, X: np.ndarray, by: None) -> Call:
    return lambda: X @ fit.coef + fit.intercept


def numpy_stack(fit: fastls.Fit, X: np.ndarray, by: None) -> Call:
    if fit.coef.ndim == 3:
        return lambda: X @ fit.coef + fit.intercept[:, None]
    return lambda: (X @ fit.coef[..., None])[..., 0] + fit.intercept[:, None]


def numpy_groups(fit: fastls.Fit, X: np.ndarray, by: np.ndarray) -> Call:
    """The labels are their own places, which spares NumPy the search."""
    return lambda: np.einsum("ij,ij->i", X, fit.coef[by]) + fit.intercept[by]


def intervals(rng: np.random.Generator, n: int, p: int) -> Problem:
    from scipy.special import stdtrit

    X, rows = designs.raw(rng, n + 10 * p, p), 10 * p
    seen, y, new = X[:rows], rng.standard_normal(rows), X[rows:]
    q, r = np.linalg.qr(seen)
    whitened = new @ np.linalg.inv(r)
    sigma = np.linalg.norm(y - q @ (q.T @ y)) / np.sqrt(rows - p)
    margin = stdtrit(rows - p, 0.975) * sigma * np.sqrt(1 + np.sum(whitened**2, axis=1))
    expected = (whitened @ (q.T @ y))[:, None] + np.outer(margin, [-1, 1])
    return Problem((seen, y, new), reference.distance_to(expected), flops=n * p**2, nbytes=new.nbytes)


def our_intervals(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> Call:
    return partial(fastls.solve(X, y, cov="classical").inference.predict_interval, new)


def statsmodels_intervals(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> Call:
    from statsmodels.regression.linear_model import OLS

    results = OLS(y, X).fit()
    return lambda: results.get_prediction(new).conf_int(obs=True)


def case(name: str, shape: tuple[int, ...], build: Any = single, peer: Any = numpy_product) -> Case:
    return Case(f"predict-{name}", shape, build, ours, {"NumPy": peer}, TARGET)


TALL = (100_000, 100)
INTERVALS = {"statsmodels": statsmodels_intervals}

CASES = [
    case("small", (100, 5)),
    case("skinny", (1_000_000, 10)),
    case("short-rows", (400_000, 12)),
    case("rows", TALL),
    case("fortran", TALL, partial(single, order="F")),
    case("float32", TALL, partial(single, dtype=np.float32)),
    case("targets", (10_000, 100, 100)),
    case("stack-few", (10, 30, 4), stack, numpy_stack),
    case("stack-tiny", (100_000, 30, 4), stack, numpy_stack),
    case("stack-medium", (1_000, 500, 50), stack, numpy_stack),
    case("stack-targets", (2_000, 200, 20, 10), stack, numpy_stack),
    case("by", (20_000, 50, 5), groups, numpy_groups),
    Case("intervals-small", (100, 3), intervals, our_intervals, INTERVALS, {BEST: 2}),
    Case("intervals-tall", (100_000, 30), intervals, our_intervals, INTERVALS, {BEST: 2}),
]
