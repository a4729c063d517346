"""Standard errors."""

from functools import partial
from typing import Any

import numpy as np

import fastls
from bench import designs, reference
from bench.case import BEST, Call, Case, Problem

LAGS = 10
ROWS_PER_CLUSTER = 50


def problem(rng: np.random.Generator, n: int, p: int, *, kind: str, clusters: str = "large") -> Problem:
    X = designs.raw(rng, n := max(n, 3 * p, 2 * LAGS), p)
    y = designs.noisy(rng, X @ rng.standard_normal(p))
    labels = rng.integers(max(n // ROWS_PER_CLUSTER, 3), size=n)
    if clusters != "large":
        labels = (np.arange(n) if clusters == "adjacent" else rng.permutation(n)) // 5
    passes = {"classical": 1, "cluster": 1, "HC3": 3}.get(kind, 2)
    return Problem(
        (X, y, kind, labels),
        reference.distance_to(standard_errors(X, y, kind, labels)),
        tolerance=1e-8,
        flops=passes * n * p**2,
        nbytes=X.nbytes,
    )


def standard_errors(X: np.ndarray, y: np.ndarray, kind: str, labels: np.ndarray) -> np.ndarray:
    """By the definitions, from each row's influence on the coefficients."""
    n, p = X.shape
    q, r = np.linalg.qr(X)
    residuals = y - q @ (q.T @ y)
    if kind == "classical":
        return np.linalg.norm(np.linalg.inv(r), axis=1) * np.linalg.norm(residuals) / np.sqrt(n - p)
    if kind == "HC3":
        residuals /= 1 - np.sum(q**2, axis=1)
    influence = q @ np.linalg.inv(r).T * residuals[:, None]
    factor = n / (n - p) if kind == "HC1" else 1
    if kind == "cluster":
        count, sums = len(np.unique(labels)), np.zeros((labels.max() + 1, p))
        np.add.at(sums, labels, influence)
        influence, factor = sums, count / (count - 1) * (n - 1) / (n - p)
    variances = np.sum(influence**2, axis=0)
    for lag in range(1, LAGS + 1 if kind == "HAC" else 0):
        variances += 2 * (1 - lag / (LAGS + 1)) * np.einsum("ij,ij->j", influence[lag:], influence[:-lag])
    return np.sqrt(factor * variances)


def ours(X: np.ndarray, y: np.ndarray, kind: str, labels: np.ndarray) -> Call:
    cov: Any = {"HAC": fastls.HAC(LAGS), "cluster": fastls.Cluster(labels)}.get(kind, kind)
    return lambda: fastls.solve(X, y, cov=cov).inference.stderr


def statsmodels_ols(X: np.ndarray, y: np.ndarray, kind: str, labels: np.ndarray) -> Call:
    from statsmodels.regression.linear_model import OLS

    settings = {"HAC": {"maxlags": LAGS, "use_correction": False}, "cluster": {"groups": labels}}.get(kind)
    name = "nonrobust" if kind == "classical" else kind
    return lambda: OLS(y, X).fit(cov_type=name, cov_kwds=settings, use_t=True).bse


def stack_problem(rng: np.random.Generator, count: int, n: int, p: int, *, kind: str) -> Problem:
    X = rng.standard_normal((count, n := max(n, 3 * p), p))
    y, labels = X.sum(axis=-1) + rng.standard_normal((count, n)), np.arange(n) // 2
    expected = np.array([standard_errors(*member, kind, labels) for member in zip(X, y, strict=True)])
    return Problem(
        (X, y, kind, labels),
        reference.distance_to(expected),
        tolerance=1e-8,
        flops=3 * X.size * p,
        nbytes=X.nbytes,
    )


def statsmodels_loop(X: np.ndarray, y: np.ndarray, kind: str, labels: np.ndarray) -> Call:
    calls = [statsmodels_ols(*member, kind, labels) for member in zip(X, y, strict=True)]
    return lambda: np.array([call() for call in calls])


def stack_case(name: str, shape: tuple[int, int, int], kind: str) -> Case:
    peers = {"statsmodels": statsmodels_loop}
    return Case(name, shape, partial(stack_problem, kind=kind), ours, peers, {BEST: 2})


def case(name: str, shape: tuple[int, int], kind: str, target: float = 2, clusters: str = "large") -> Case:
    peers = {"statsmodels": statsmodels_ols}
    return Case(name, shape, partial(problem, kind=kind, clusters=clusters), ours, peers, {BEST: target})


TALL = (100_000, 100)

CASES = [
    case("hc1-tiny", (100, 3), "HC1"),
    case("hc1-small", (1_000, 5), "HC1"),
    case("hc1-skinny", (1_000_000, 10), "HC1"),
    case("hc1-tall", TALL, "HC1", 25),
    case("classical-tall", TALL, "classical"),
    case("hc3-tall", TALL, "HC3"),
    case("hac-tall", TALL, "HAC"),
    case("cluster-small", (1_000, 5), "cluster"),
    case("cluster-tall", TALL, "cluster"),
    case("cluster-panel", (1_000_000, 10), "cluster", clusters="adjacent"),
    case("cluster-shuffled", (1_000_000, 10), "cluster", clusters="shuffled"),
    stack_case("hc1-stack", (2_000, 30, 4), "HC1"),
    stack_case("cluster-stack", (2_000, 200, 10), "cluster"),
]
