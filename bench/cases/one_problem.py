"""One problem."""

from collections.abc import Callable
from functools import partial

import numpy as np

import fastls
from bench import designs, reference
from bench.case import BEST, Call, Case, Problem

TALL = (100_000, 100)
WIDE = (500, 20_000)
L2 = 1.0


def solve(X: np.ndarray, y: np.ndarray) -> Call:
    return lambda: fastls.solve(X, y).coef


def solve_by(X: np.ndarray, y: np.ndarray, method: str) -> Call:
    return lambda: fastls.solve(X, y, method=method).coef


def solve_ridge(X: np.ndarray, y: np.ndarray) -> Call:
    return lambda: fastls.solve(X, y, l2=L2).coef


def drop_in(X: np.ndarray, y: np.ndarray) -> Call:
    return lambda: fastls.lstsq(X, y)[0]


def numpy_lstsq(X: np.ndarray, y: np.ndarray) -> Call:
    return lambda: np.linalg.lstsq(X, y, rcond=None)[0]


def scipy_gelsy(X: np.ndarray, y: np.ndarray) -> Call:
    from scipy.linalg import lstsq

    return lambda: lstsq(X, y, lapack_driver="gelsy", check_finite=False)[0]


def torch_lstsq(X: np.ndarray, y: np.ndarray, driver: str) -> Call:
    import torch

    a, b = torch.from_numpy(X), torch.from_numpy(y.reshape(len(y), -1))
    return lambda: torch.linalg.lstsq(a, b, driver=driver).solution


def sklearn_ridge(X: np.ndarray, y: np.ndarray) -> Call:
    from sklearn.linear_model import Ridge

    return lambda: Ridge(L2, fit_intercept=False).fit(X, y).coef_


def fortran(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    return np.asfortranarray(designs.raw(rng, n, p))


def single(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    return designs.raw(rng, n, p).astype(np.float32)


def ill_conditioned(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    """Condition 1e9, rotated so that scaling the columns does not help."""
    if n < p:
        return np.ascontiguousarray(ill_conditioned(rng, p, n).T)
    rotation = np.linalg.qr(rng.standard_normal((p, p)))[0]
    return rng.standard_normal((n, p)) @ (np.geomspace(1, 1e-9, p)[:, None] * rotation)


def low_rank(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    rank = (min(n, p) + 1) // 2
    return rng.standard_normal((n, rank)) @ rng.standard_normal((rank, p))


def near_twins(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    """Two columns agree to 8 digits."""
    X = designs.raw(rng, n, p)
    X[:, 0] = X[:, -1] + 1e-8 * rng.standard_normal(n)
    return X


def centred(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    """When wide, its rows are dependent."""
    X = designs.raw(rng, n, p)
    return X - X.mean(axis=0)


def with_dummies(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    """A fifth of the columns are all the dummies of a category, and one is ones."""
    levels = max(p // 5, 1)
    dummies = np.eye(levels)[rng.integers(levels, size=n)]
    return np.column_stack([designs.raw(rng, n, p - levels - 1), dummies, np.ones(n)])


def problem(
    rng: np.random.Generator,
    n: int,
    p: int,
    *targets: int,
    design: Callable[..., np.ndarray] = designs.raw,
    l2: float = 0.0,
    by_qr: bool = False,
    tolerance: float = 1e-6,
) -> Problem:
    X = design(rng, n, p)
    y = designs.noisy(rng, X @ rng.standard_normal((p, *targets))).astype(X.dtype)
    short, long = sorted((n, p))
    factoring = 2 * (long - short / 3) * short**2 if by_qr else (long + short / 3) * short**2
    return Problem(
        data=(X, y),
        error=reference.distance_to(reference.least_squares(X, y, l2)),
        tolerance=tolerance,
        flops=factoring + 2 * p * y.size,
        nbytes=X.nbytes + y.nbytes,
    )


by_column = partial(problem, design=fortran)
deficient = partial(problem, design=with_dummies)
triangle = partial(problem, by_qr=True)
half_rank = partial(triangle, design=low_rank)
ridge = partial(problem, l2=L2)
# These allow what a backward-stable solver loses on such data.
float32 = partial(problem, design=single, tolerance=1e-2)
twins = partial(problem, design=near_twins, tolerance=1e-3)
cond_1e9 = partial(triangle, design=ill_conditioned, tolerance=1e-3)

LAPACK = {
    "NumPy": numpy_lstsq,
    "SciPy gelsy": scipy_gelsy,
    "PyTorch gels": partial(torch_lstsq, driver="gels"),
    "PyTorch gelsy": partial(torch_lstsq, driver="gelsy"),
}
RIDGE = {"scikit-learn": sklearn_ridge}

CASES = [
    Case("tiny", (30, 2), problem, solve, LAPACK, {"NumPy": 2, BEST: 2}, charted=True),
    Case("small", (1_000, 5), problem, solve, LAPACK, {"NumPy": 3, BEST: 2}, charted=True),
    Case("medium", (10_000, 20), problem, solve, LAPACK, {"NumPy": 7, BEST: 4}, charted=True),
    Case("skinny", (1_000_000, 20), problem, solve, LAPACK, {"NumPy": 15, BEST: 10}, charted=True),
    Case("tall", TALL, problem, solve, LAPACK, {"NumPy": 15, BEST: 6}, charted=True),
    Case("tall-fortran", TALL, by_column, solve, LAPACK, {"NumPy": 12, BEST: 5}),
    Case("tall-float32", TALL, float32, solve, LAPACK, {"NumPy": 15, BEST: 3}),
    Case("tall-cond-1e9", TALL, cond_1e9, solve, LAPACK, {"NumPy": 5, BEST: 2}, charted=True),
    Case("tall-deficient", TALL, deficient, solve, LAPACK, {"NumPy": 8, BEST: 3}),
    Case("tall-qr", TALL, triangle, partial(solve_by, method="qr"), LAPACK, {"NumPy": 6, BEST: 2}),
    Case("tall-svd", TALL, triangle, partial(solve_by, method="svd"), LAPACK, {"NumPy": 5}),
    Case("tall-lstsq", TALL, problem, drop_in, LAPACK, {"NumPy": 6}),
    Case("large", (20_000, 1_000), problem, solve, LAPACK, {"NumPy": 4, BEST: 3}, charted=True),
    Case("squarish", (3_000, 1_500), problem, solve, LAPACK, {"NumPy": 6, BEST: 2}),
    Case("wide", WIDE, problem, solve, LAPACK, {"NumPy": 10, BEST: 5}, charted=True),
    Case("wide-centred", (400, 5_000), partial(problem, design=centred), solve, LAPACK, {BEST: 2}),
    Case("wide-cond-1e9", (400, 5_000), cond_1e9, solve, LAPACK, {BEST: 2}),
    Case("squarish-cond-1e9", (1_500, 600), cond_1e9, solve, LAPACK, {BEST: 2}),
    Case("near-twins", (3_000, 500), twins, solve, LAPACK, {BEST: 2}),
    Case("half-rank", (3_000, 500), half_rank, solve, LAPACK, {BEST: 2}),
    Case("half-rank-lstsq", (3_000, 500), half_rank, drop_in, {"NumPy": numpy_lstsq}, {"NumPy": 2}),
    Case("many-targets", (10_000, 100, 1_000), problem, solve, LAPACK, {"NumPy": 4, BEST: 2}),
    Case("ridge-tall", TALL, ridge, solve_ridge, RIDGE, {BEST: 2}),
    Case("ridge-wide", WIDE, ridge, solve_ridge, RIDGE, {BEST: 2}),
]
