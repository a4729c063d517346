"""Fits scikit-learn's diabetes data, and times fastls beside NumPy."""

import timeit

import numpy as np
from sklearn.datasets import load_diabetes

import fastls


def race(title: str, X: np.ndarray, y: np.ndarray, repeat: int) -> None:
    # Ours goes first: NumPy's threads spin for a while after a call.
    ours = min(timeit.repeat(lambda: fastls.solve(X, y), number=1, repeat=repeat))
    theirs = min(timeit.repeat(lambda: np.linalg.lstsq(X, y, rcond=None), number=1, repeat=repeat))
    gap = np.abs(fastls.solve(X, y).coef - np.linalg.lstsq(X, y, rcond=None)[0]).max()
    print(f"\n{title}, {X.shape[0]:,} x {X.shape[1]}")
    print(f"  numpy.linalg.lstsq {1e3 * theirs:9.3f} ms")
    print(f"  fastls.solve       {1e3 * ours:9.3f} ms   {theirs / ours:.1f} times as fast")
    print(f"  The coefficients differ by at most {gap:.0e}.")


diabetes = load_diabetes(scaled=False)
fit = fastls.solve(diabetes.data, diabetes.target, intercept=True)

print(f"Progress of diabetes in {fit.nobs} patients (Efron, Hastie, Johnstone and Tibshirani, 2004)")
for name, value in [("intercept", fit.intercept), *zip(diabetes.feature_names, fit.coef, strict=True)]:
    print(f"  {name:<10}{value:10.4f}")
print(f"  R^2 {fit.r2:.4f}, rank {fit.rank}, solved by {fit.method}")

ones = np.ones(len(diabetes.data))
race("The same data with a column of ones", np.column_stack([ones, diabetes.data]), diabetes.target, 1000)

rng = np.random.default_rng(0)
X = rng.standard_normal((100_000, 100))
race("Random data", X, X @ rng.standard_normal(100) + rng.standard_normal(len(X)), 5)
