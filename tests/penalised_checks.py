"""Checks of penalised fits that need no other solver."""

import numpy as np


def centred(X, y, intercept=False, weights=None):
    """Weighted, and centred if there is an intercept. Constant columns come out as exact zeros."""
    X, y = np.asarray(X, float), np.asarray(y, float)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    if intercept:
        X, y = X - X[weights.argmax()], y - y[weights.argmax()]
        X, y = X - np.average(X, 0, weights), y - np.average(y, 0, weights)
    return X * np.sqrt(weights)[:, None], y * np.sqrt(weights)


def largest_l1(X, y, intercept=False, weights=None):
    A, b = centred(X, y, intercept, weights)
    return 2 * np.abs(A.T @ b).max()


def optimality(
    coef,
    X,
    y,
    *,
    l1=0.0,
    l2=0.0,
    intercept=False,
    weights=None,
    penalty_factor=None,
    standardize=False,
    bounds=None,
):
    """The worst violation of the KKT conditions, each column's over 2 |x_j| |y|."""
    A, b = centred(X, y, intercept, weights)
    factors = np.ones(A.shape[1]) if penalty_factor is None else np.asarray(penalty_factor)
    total = len(b) if weights is None else np.sum(weights)
    sizes = np.linalg.norm(centred(X, y, True, weights)[0], axis=0) / np.sqrt(total) if standardize else 1
    lower, upper = (-np.inf, np.inf) if bounds is None else bounds
    assert np.all((lower <= coef) & (coef <= upper))
    gradient = 2 * A.T @ (b - A @ coef) - 2 * l2 * factors * sizes**2 * coef
    threshold = l1 * factors * sizes
    rising = np.where(coef < upper, gradient - np.where(coef >= 0, threshold, -threshold), 0)
    sinking = np.where(coef > lower, -gradient - np.where(coef <= 0, threshold, -threshold), 0)
    units = 2 * np.linalg.norm(A, axis=0) * np.linalg.norm(b)
    return (np.maximum(np.maximum(rising, sinking), 0) / np.where(units > 0, units, 1)).max(initial=0)


def duality_gap(coef, X, y, l1):
    """Of the lasso, over |y|^2."""
    residual = y - X @ coef
    dual = residual * min(1, l1 / (2 * np.abs(X.T @ residual).max()))
    return (residual @ residual + l1 * np.abs(coef).sum() - dual @ (2 * y - dual)) / (y @ y)


def sparse_problem(rng, n, p, correlation=0.6, raw=True):
    """Columns that follow an AR(1), in units of their own if `raw`, and a target made of a few of them."""
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    chosen = rng.permutation(p)[:8]
    y = X[:, chosen] @ rng.standard_normal(len(chosen)) + rng.standard_normal(n)
    return ((X + rng.uniform(-2, 2, p)) * 10 ** rng.uniform(-1, 1, p), y + 3) if raw else (X, y)


def random_case(seed):
    """Data and a mix of options, over every shape that takes a route of its own."""
    rng = np.random.default_rng(seed)
    shapes = [(40, 6), (200, 60), (12, 30), (30, 150), (400, 150), (20, 700), (5, 90), (70, 70)]
    n, p = shapes[seed % len(shapes)]
    X, y = sparse_problem(rng, n, p, rng.choice([0, 0.6, 0.95, 0.999]))
    if rng.random() < 0.3:
        X[:, 1], X[:, 2], X[:, 3] = X[:, 0], 0, 2.5
    options = {"intercept": bool(rng.random() < 0.6), "standardize": bool(rng.random() < 0.3)}
    if rng.random() < 0.4:
        options["weights"] = rng.exponential(size=n) * (np.arange(n) != 1) * 10 ** rng.uniform(-3, 3)
    if rng.random() < 0.4:
        options["penalty_factor"] = rng.exponential(size=p) * (rng.random(p) > 2 / p)
    top = largest_l1(X, y, options["intercept"], options.get("weights"))
    options["l1"] = top * 10 ** rng.uniform(-5, 0)
    if rng.random() < 0.4:
        options["l2"] = top * 10 ** rng.uniform(-6, 1)
    if rng.random() < 0.5:
        lower = rng.uniform(-0.3, 0.02, p)
        options["bounds"] = [(0, np.inf), (-0.01, 0.01), (lower, lower + rng.exponential(0.3, p))][
            rng.integers(3)
        ]
        options["l1"] *= rng.random() < 0.5
    return np.asarray(X, order=rng.choice(["C", "F"])), y, options
