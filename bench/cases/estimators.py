"""scikit-learn's estimators and ours, with the same parameters."""

import importlib
from functools import partial
from typing import Any

import numpy as np

from bench import designs, reference
from bench.case import BEST, Call, Case, Problem

TALL = (100_000, 100)
DIABETES = (442, 10)
ESTIMATORS: dict[str, dict[str, Any]] = {
    "LinearRegression": {},
    "Ridge": {},
    "RidgeCV": {},
    "RidgeCV-r2": {"scoring": "r2"},
    "RidgeCV-folds": {"cv": 5},
    # The default alpha of 1 leaves little to fit on the diabetes data.
    "Lasso": {"alpha": 0.1},
    "ElasticNet": {"alpha": 0.1},
    "LassoCV": {},
    "ElasticNetCV": {},
}


def estimator(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name.partition("-")[0])(**ESTIMATORS[name])


def fitting(module: str, name: str, X: np.ndarray, y: np.ndarray) -> Call:
    model = estimator(module, name)
    return lambda: model.fit(X, y)


def predicting(module: str, X: np.ndarray, y: np.ndarray) -> Call:
    model = estimator(module, "Ridge").fit(X, y)
    return lambda: model.predict(X)


def scoring(module: str, X: np.ndarray, y: np.ndarray) -> Call:
    model = estimator(module, "Ridge").fit(X, y)
    return lambda: model.score(X, y)


def diabetes(rng: np.random.Generator, n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.datasets import load_diabetes

    return load_diabetes(return_X_y=True)


def tall(rng: np.random.Generator, n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    X = designs.raw(rng, n, p)
    return X, designs.noisy(rng, X @ rng.standard_normal(p))


def sparse(rng: np.random.Generator, n: int, p: int) -> tuple[Any, np.ndarray]:
    from scipy.sparse import random_array

    X = random_array((n, p), density=min(10 / p, 1), format="csr", rng=rng)
    return X, designs.noisy(rng, X @ rng.standard_normal(p))


def violation(X: np.ndarray, y: np.ndarray, model: Any) -> float:
    """The worst violation of the KKT conditions at the model's own penalty, as in `Fit.optimality`."""
    name, alpha = type(model).__name__, getattr(model, "alpha_", getattr(model, "alpha", 0))
    ratio = 1 if name.startswith("Lasso") else getattr(model, "l1_ratio", 0)
    total = alpha if name.startswith("Ridge") else alpha * len(y)
    pull = X.T @ (y - X @ model.coef_ - model.intercept_) - total * (1 - ratio) * model.coef_
    excess = np.where(
        model.coef_ == 0, np.abs(pull) - total * ratio, np.abs(pull - total * ratio * np.sign(model.coef_))
    )
    spread = X.std(axis=0)
    return float(np.max(excess[spread > 0] / (len(y) * spread[spread > 0] * y.std()), initial=0))


def fit_problem(data: Any, rng: np.random.Generator, n: int, p: int) -> Problem:
    X, y = data(rng, n, p)
    # The pass mark lets scikit-learn stop at its default tolerance.
    if not isinstance(X, np.ndarray):
        return Problem((X, y), partial(violation, X.toarray(), y), 1e-2, nbytes=X.data.nbytes)
    return Problem((X, y), partial(violation, X, y), 1e-2, flops=X.size * min(X.shape), nbytes=X.nbytes)


def predict_problem(data: Any, rng: np.random.Generator, n: int, p: int, scored: bool = False) -> Problem:
    X, y = data(rng, n, p)
    centred = X - X.mean(axis=0)
    exact = centred @ reference.least_squares(centred, y - y.mean(), 1.0) + y.mean()
    answer = 1 - np.mean((y - exact) ** 2) / y.var() if scored else exact
    return Problem((X, y), reference.distance_to(answer), nbytes=X.nbytes)


def case(
    name: str, shape: tuple[int, int], build: Any, contestant: Any, *arguments: str, target: float = 2
) -> Case:
    ours, theirs = (
        partial(contestant, module, *arguments) for module in ("fastls.sklearn", "sklearn.linear_model")
    )
    return Case(name, shape, build, ours, {"scikit-learn": theirs}, {BEST: target})


CASES = []
for data, shape in (diabetes, DIABETES), (tall, TALL):
    for name in ESTIMATORS:
        target = 12 if (name, data) == ("LinearRegression", tall) else 2
        CASES.append(
            case(f"{name}-{data.__name__}", shape, partial(fit_problem, data), fitting, name, target=target)
        )
    CASES.append(case(f"predict-{data.__name__}", shape, partial(predict_problem, data), predicting))
    CASES.append(case(f"score-{data.__name__}", shape, partial(predict_problem, data, scored=True), scoring))
for label, data, shape in (
    ("wide", tall, (500, 10_000)),
    ("few-rows", tall, (20, 100_000)),
    ("squarish", tall, (1_000, 800)),
    ("sparse", sparse, (20_000, 500)),
):
    CASES.append(case(f"RidgeCV-{label}", shape, partial(fit_problem, data), fitting, "RidgeCV"))
