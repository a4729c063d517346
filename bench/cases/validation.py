"""Cross-validation and gradient descent."""

from functools import partial

import numpy as np

import fastls
from bench import designs, reference
from bench.case import BEST, Call, Case, Problem
from bench.cases.penalised import TALL, lasso, raw, worst_gap

FOLDS = 5
RIDGES = np.geomspace(1e-2, 1e6, 50)
STEP, STEPS = 0.01, 500


def cross_validated(rng: np.random.Generator, n: int, p: int, **settings: float) -> Problem:
    """The answer is the chosen l1 and its coefficients."""
    problem = lasso(rng, n, p, **settings)
    X, y, _ = problem.data
    return Problem(
        problem.data,
        lambda found: worst_gap(X, y, np.array([found[0]]), found[1]),
        1e-3,
        problem.flops,
        X.nbytes,
    )


def cv(X: np.ndarray, y: np.ndarray, l1: np.ndarray) -> Call:
    def call() -> tuple[float, np.ndarray]:
        found = fastls.cv(X, y, folds=FOLDS)
        return found.path.l1[found.index], found.best.coef

    return call


def sklearn_cv(X: np.ndarray, y: np.ndarray, l1: np.ndarray) -> Call:
    from sklearn.linear_model import LassoCV

    def call() -> tuple[float, np.ndarray]:
        model = LassoCV(cv=FOLDS, fit_intercept=False).fit(X, y)
        return 2 * len(y) * model.alpha_, model.coef_

    return call


def leave_one_out(rng: np.random.Generator, n: int, p: int) -> Problem:
    """The answer is the least mean squared error."""
    X, y = raw(rng, n, p)
    u, values, _ = np.linalg.svd(X, full_matrices=False)
    kept = values[:, None] ** 2 / (values[:, None] ** 2 + RIDGES)
    errors = (y[:, None] - u @ (kept * (y @ u)[:, None])) / (1 - u**2 @ kept)
    flops = n * p * (3 * p + 4 * len(RIDGES))
    return Problem(
        (X, y), reference.distance_to((errors**2).mean(axis=0).min()), flops=flops, nbytes=X.nbytes
    )


def ridge_loo(X: np.ndarray, y: np.ndarray) -> Call:
    return lambda: fastls.cv(X, y, l2=RIDGES, folds="loo").mse.min()


def sklearn_loo(X: np.ndarray, y: np.ndarray) -> Call:
    from sklearn.linear_model import RidgeCV

    return lambda: -RidgeCV(RIDGES, fit_intercept=False).fit(X, y).best_score_


def numpy_descent(X: np.ndarray, y: np.ndarray) -> Call:
    def call() -> np.ndarray:
        w, losses = np.zeros(X.shape[1]), []
        for _ in range(STEPS):
            residual = X @ w - y
            losses.append(residual @ residual / len(y))
            w -= STEP * 2 / len(y) * (X.T @ residual)
        return w

    return call


def steps(rng: np.random.Generator, n: int, p: int) -> Problem:
    X = rng.standard_normal((n, p))
    y = designs.noisy(rng, X @ rng.standard_normal(p))
    return Problem((X, y), reference.distance_to(numpy_descent(X, y)()), 1e-10, n * p**2, X.nbytes)


def descent(X: np.ndarray, y: np.ndarray) -> Call:
    return lambda: fastls.solve(X, y, method=fastls.GD(step=STEP), tol=0, max_iter=STEPS).coef


CASES = [
    Case(
        "cv-tall",
        TALL,
        partial(cross_validated, rho=0.6, nonzero=30),
        cv,
        {"LassoCV": sklearn_cv},
        {BEST: 20},
        charted=True,
    ),
    Case("ridge-loo", (100_000, 100), leave_one_out, ridge_loo, {"RidgeCV": sklearn_loo}, {BEST: 20}),
    Case("descent", (1_000, 5), steps, descent, {"NumPy loop": numpy_descent}, {BEST: 50}),
]
