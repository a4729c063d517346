"""Cross-validation and gradient descent."""

from functools import partial

import numpy as np

import fastls
from bench import designs, reference
from bench.case import BEST, Call, Case, Problem
from bench.cases.penalised import TALL, lasso, raw, worst_gap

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


def cv(X: np.ndarray, y: np.ndarray, l1: np.ndarray, folds: int = 5) -> Call:
    def call() -> tuple[float, np.ndarray]:
        found = fastls.cv(X, y, folds=min(folds, len(y)))
        return found.path.l1[found.index], found.best.coef

    return call


def sklearn_cv(X: np.ndarray, y: np.ndarray, l1: np.ndarray, folds: int = 5) -> Call:
    from sklearn.linear_model import LassoCV

    def call() -> tuple[float, np.ndarray]:
        model = LassoCV(cv=min(folds, len(y)), fit_intercept=False).fit(X, y)
        return 2 * len(y) * model.alpha_, model.coef_

    return call


def leave_one_out(rng: np.random.Generator, n: int, p: int) -> Problem:
    """The answer is the least mean squared error."""
    X, y = raw(rng, n, p)
    u, values, _ = np.linalg.svd(X, full_matrices=False)
    lost = RIDGES / (values[:, None] ** 2 + RIDGES)
    residuals, slack = u @ (lost * (y @ u)[:, None]), u**2 @ lost
    if n > p:
        residuals += (y - u @ (y @ u))[:, None]
        slack += 1 - (u**2).sum(axis=1, keepdims=True)
    flops = n * p * ((3 * p if n > p else n) + 4 * len(RIDGES))
    least = ((residuals / slack) ** 2).mean(axis=0).min()
    return Problem((X, y), reference.distance_to(least), flops=flops, nbytes=X.nbytes)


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


def batches(rng: np.random.Generator, n: int, p: int) -> Problem:
    """The error is the loss's excess over the least, as a share of |y|^2."""
    X = designs.correlated(rng, n, p, 0.5).copy()
    y = designs.noisy(rng, X @ rng.standard_normal(p))
    best = X @ np.linalg.lstsq(X, y)[0]
    return Problem((X, y), lambda coef: np.sum((X @ coef - best) ** 2) / (y @ y), 1e-1, nbytes=X.nbytes)


def stochastic(X: np.ndarray, y: np.ndarray, epochs: int = 0) -> Call:
    stopping = {"tol": 0, "max_iter": epochs} if epochs else {}
    return lambda: fastls.solve(X, y, method=fastls.GD(batch_size=1), **stopping).coef


def sklearn_stochastic(X: np.ndarray, y: np.ndarray, epochs: int = 0) -> Call:
    from sklearn.linear_model import SGDRegressor

    stopping = {"tol": None, "max_iter": epochs} if epochs else {}
    return lambda: SGDRegressor(penalty=None, fit_intercept=False, **stopping).fit(X, y).coef_


SPARSE_TRUTH = partial(cross_validated, rho=0.6, nonzero=30)
CASES = [
    Case("cv-tall", TALL, SPARSE_TRUTH, cv, {"LassoCV": sklearn_cv}, {BEST: 20}, charted=True),
    Case("cv-wide", (200, 3_000), SPARSE_TRUTH, cv, {"LassoCV": sklearn_cv}, {BEST: 2}),
    Case(
        "cv-100-folds",
        (5_000, 300),
        SPARSE_TRUTH,
        partial(cv, folds=100),
        {"LassoCV": partial(sklearn_cv, folds=100)},
        {BEST: 2},
    ),
    Case("ridge-loo", (100_000, 100), leave_one_out, ridge_loo, {"RidgeCV": sklearn_loo}, {BEST: 20}),
    Case("ridge-loo-squarish", (1_000, 800), leave_one_out, ridge_loo, {"RidgeCV": sklearn_loo}, {BEST: 2}),
    Case("ridge-loo-wide", (500, 10_000), leave_one_out, ridge_loo, {"RidgeCV": sklearn_loo}, {BEST: 2}),
    Case("ridge-loo-few-rows", (20, 50_000), leave_one_out, ridge_loo, {"RidgeCV": sklearn_loo}, {BEST: 2}),
    Case("descent", (1_000, 5), steps, descent, {"NumPy loop": numpy_descent}, {BEST: 50}),
    Case("sgd", (100_000, 20), batches, stochastic, {"SGDRegressor": sklearn_stochastic}, {BEST: 2}),
    *(
        Case(
            name,
            shape,
            batches,
            partial(stochastic, epochs=5),
            {"SGDRegressor": partial(sklearn_stochastic, epochs=5)},
            {BEST: 2},
        )
        for name, shape in (("sgd-5-epochs", (20_000, 100)), ("sgd-squarish", (700, 400)))
    ),
]
