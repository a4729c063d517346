"""Sparse X."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fastls
from bench import designs, reference
from bench.case import BEST, Call, Case, Contestant, Problem

# As for the dense lasso: the duality gap over |y|^2 at which a peer's answer counts.
MAX_GAP = 2e-5


def from_rows(values: np.ndarray, columns: np.ndarray, p: int) -> Any:
    from scipy.sparse import csr_array

    n, per_row = columns.shape
    starts = np.arange(n + 1, dtype=np.int32) * per_row
    X = csr_array((values.ravel(), columns.ravel().astype(np.int32), starts), shape=(n, p))
    X.sum_duplicates()
    return X


def zipf(rng: np.random.Generator, levels: int, size: Any) -> np.ndarray:
    """Level k has a frequency near 1 / k."""
    return ((levels + 1) ** rng.random(size)).astype(int) - 1


def uniform(rng: np.random.Generator, n: int, p: int, per_row: int = 10) -> Any:
    return from_rows(rng.standard_normal((n, per_row)), rng.integers(p, size=(n, per_row)), p)


def uneven(rng: np.random.Generator, n: int, p: int, per_row: int = 10, layout: str = "csr") -> Any:
    """Rows differ in length."""
    from scipy.sparse import csr_array

    starts = np.r_[0, rng.poisson(per_row, n).cumsum()].astype(np.int32)
    columns = rng.integers(p, size=starts[-1], dtype=np.int32)
    X = csr_array((rng.standard_normal(starts[-1]), columns, starts), shape=(n, p))
    X.sum_duplicates()
    return X.asformat(layout)


def scaled(rng: np.random.Generator, n: int, p: int) -> Any:
    X = uniform(rng, n, p)
    X.data *= (10 ** rng.uniform(-1, 1, p))[X.indices]
    return X


def words(rng: np.random.Generator, n: int, p: int) -> Any:
    """Like tf-idf: 80 words a row, and the rarer a word the more it weighs."""
    columns = zipf(rng, p, (n, 80))
    return from_rows(np.log(columns + 2) / 50, columns, p)


def one_hot(rng: np.random.Generator, n: int, p: int) -> Any:
    """Every level of four factors, so the columns are dependent."""
    few = np.array([p // 4, min(p // 5, 12), min(p // 6, 7)])
    sizes = np.r_[p - few.sum(), few[few > 0]]
    columns = np.column_stack([zipf(rng, levels, n) for levels in sizes]) + np.cumsum(sizes) - sizes
    return from_rows(np.ones(columns.shape), columns, p)


def centred(X: Any, intercept: bool) -> Any:
    from scipy.sparse.linalg import LinearOperator

    if not intercept:
        return X
    mean = X.mean(axis=0)
    return LinearOperator(
        X.shape, lambda w: X @ w - mean @ w, lambda r: X.T @ r - mean * r.sum(), dtype=float
    )


def scipy_solver(
    X: Any, y: np.ndarray, options: dict[str, Any], name: str, tol: float = 1e-10, steps: int = 10_000
) -> Call:
    from scipy.sparse import linalg

    intercept, damp = options.get("intercept", False), np.sqrt(options.get("l2", 0))
    limits = {"atol": tol, "btol": tol, "conlim": 0, "maxiter" if name == "lsmr" else "iter_lim": steps}
    return lambda: getattr(linalg, name)(centred(X, intercept), y - intercept * y.mean(), damp, **limits)[0]


def sklearn_ridge(X: Any, y: np.ndarray, options: dict[str, Any]) -> Call:
    from sklearn.linear_model import Ridge

    return lambda: (
        Ridge(options["l2"], fit_intercept=options.get("intercept", False), tol=1e-10).fit(X, y).coef_
    )


def ours(X: Any, y: np.ndarray, options: dict[str, Any]) -> Call:
    return lambda: fastls.solve(X, y, **options).coef


def least_squares(
    design: Callable[..., Any], options: dict[str, Any], rng: np.random.Generator, n: int, p: int
) -> Problem:
    X = design(rng, n, p)
    y = designs.noisy(rng, X @ rng.standard_normal(p))
    exact = scipy_solver(X, y, options, "lsqr", 1e-14, steps=1_000_000)()
    return Problem((X, y, options), reference.distance_to(exact), nbytes=12 * X.nnz)


def duality_gap(X: Any, y: np.ndarray, l1: float, w: np.ndarray) -> float:
    """Over |y|^2, with an intercept."""
    y, residual = y - y.mean(), y - X @ w
    residual -= residual.mean()
    dual = residual * min(1, l1 / (2 * abs(X.T @ residual).max()))
    return float((residual @ residual + l1 * abs(w).sum() - dual @ (2 * y - dual)) / (y @ y))


def lasso(design: Callable[..., Any], share: float, rng: np.random.Generator, n: int, p: int) -> Problem:
    X = design(rng, n, p).tocsc()
    w = np.zeros(p)
    count = min(p, 200)
    w[rng.choice(min(p, 5000), count, replace=False)] = rng.standard_normal(count)
    y = designs.noisy(rng, X @ w)
    l1 = share * 2 * abs(X.T @ (y - y.mean())).max()
    return Problem(
        (X, y, {"l1": l1, "intercept": True}), partial(duality_gap, X, y, l1), MAX_GAP, nbytes=12 * X.nnz
    )


def lasso_peer(X: Any, y: np.ndarray, options: dict[str, Any], package: str) -> Call:
    """At the loosest tolerance that passes."""
    from importlib import import_module

    from scipy.sparse import csc_matrix

    estimator, matrix = import_module(package).Lasso, csc_matrix(X)

    def fit(tol: float) -> np.ndarray:
        return estimator(options["l1"] / (2 * len(y)), tol=tol).fit(matrix, y).coef_

    tolerances = 10.0 ** -np.arange(3, 11)
    passing = (tol for tol in tolerances if duality_gap(X, y, options["l1"], fit(tol)) <= MAX_GAP)
    return partial(fit, next(passing, tolerances[-1]))


def prediction(design: Callable[..., Any], rng: np.random.Generator, n: int, p: int) -> Problem:
    X = design(rng, n, p)
    fit = fastls.solve(rng.standard_normal((2, p)), [0, 1], intercept=True)
    return Problem((X, fit), reference.distance_to(X @ fit.coef + fit.intercept), nbytes=12 * X.nnz)


def predict_case(name: str, shape: tuple[int, int], design: Callable[..., Any]) -> Case:
    peers: dict[str, Contestant] = {"X @ coef": lambda X, fit: lambda: X @ fit.coef + fit.intercept}
    return Case(name, shape, partial(prediction, design), lambda X, fit: partial(fit.predict, X), peers, {})


KRYLOV = {f"SciPy {name}": partial(scipy_solver, name=name) for name in ("lsmr", "lsqr")}
LASSOS = {
    "scikit-learn": partial(lasso_peer, package="sklearn.linear_model"),
    "celer": partial(lasso_peer, package="celer"),
}


def squares_case(name: str, shape: tuple[int, int], design: Callable[..., Any], **options: Any) -> Case:
    peers = KRYLOV | ({"scikit-learn": sklearn_ridge} if "l2" in options else {})
    return Case(name, shape, partial(least_squares, design, options), ours, peers, {BEST: 2})


def lasso_case(name: str, shape: tuple[int, int], design: Callable[..., Any], share: float) -> Case:
    return Case(name, shape, partial(lasso, design, share), ours, LASSOS, {BEST: 2})


CASES = [
    squares_case("sparse-tall", (500_000, 2_000), uniform),
    squares_case("sparse-uneven", (500_000, 2_000), uneven),
    squares_case("sparse-by-columns", (500_000, 2_000), partial(uneven, layout="csc")),
    squares_case("sparse-long-rows", (100_000, 2_000), partial(uneven, per_row=40)),
    squares_case("sparse-few-columns", (300_000, 50), partial(uneven, layout="csc")),
    squares_case("sparse-small", (2_000, 100), uniform),
    squares_case("sparse-tenth-full", (100_000, 200), partial(uniform, per_row=20), intercept=True),
    squares_case("sparse-squarish", (100_000, 10_000), uniform),
    squares_case("sparse-scaled", (100_000, 10_000), scaled),
    squares_case("sparse-one-hot", (200_000, 500), one_hot, intercept=True),
    squares_case("sparse-levels", (200_000, 20_000), one_hot, intercept=True),
    squares_case("sparse-rare-levels", (20_000, 40_000), one_hot, intercept=True),
    squares_case("sparse-wide", (10_000, 200_000), partial(uniform, per_row=100)),
    squares_case("sparse-ridge", (500_000, 2_000), uniform, l2=1.0, intercept=True),
    squares_case("sparse-ridge-levels", (200_000, 20_000), one_hot, l2=1.0, intercept=True),
    squares_case("sparse-ridge-words", (20_000, 100_000), words, l2=1.0, intercept=True),
    lasso_case("sparse-lasso", (500_000, 2_000), uniform, 0.01),
    lasso_case("sparse-lasso-one-hot", (50_000, 5_000), one_hot, 0.003),
    lasso_case("sparse-lasso-wide", (3_000, 50_000), partial(uniform, per_row=100), 0.01),
    lasso_case("sparse-lasso-few-words", (20_000, 100_000), words, 0.1),
    lasso_case("sparse-lasso-words", (20_000, 100_000), words, 0.01),
    predict_case("sparse-predict", (500_000, 2_000), uneven),
]
