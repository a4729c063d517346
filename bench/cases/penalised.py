"""The lasso, the elastic net and bounds."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

import fastls
from bench import designs
from bench.case import BEST, Call, Case, Contestant, Problem

# A lasso peer gets the loosest of these tolerances at which its duality gap is within MAX_GAP of |y|^2.
TOLERANCES = [10.0**-power for power in range(4, 13)]
MAX_GAP = 2e-5
POINTS = 100


def worst_gap(X: np.ndarray, y: np.ndarray, l1: np.ndarray, coef: np.ndarray, l1_ratio: float = 1) -> float:
    """The largest duality gap over |y|^2, for a row of `coef` for each `l1`."""
    coef = np.reshape(coef, (len(l1), -1))
    residuals = y - coef @ X.T
    pulls = l1[:, None] * (1 - l1_ratio) / (2 * l1_ratio) * coef
    shrink = np.minimum(1, l1 / (2 * np.abs(residuals @ X - pulls).max(axis=1)))
    squares = (residuals**2).sum(axis=1) + (pulls * coef).sum(axis=1)
    gaps = (1 + shrink**2) * squares - 2 * shrink * (residuals @ y) + l1 * np.abs(coef).sum(axis=1)
    return float(np.abs(gaps).max() / (y @ y))


def lasso(
    rng: np.random.Generator,
    n: int,
    p: int,
    *,
    rho: float,
    nonzero: float,
    share: float = 0,
    l1_ratio: float = 1,
    noise: float = 1 / 3,
) -> Problem:
    """At `share` of the largest useful penalty, or else along the default grid."""
    X = designs.correlated(rng, n, p, rho)
    X -= X.mean(axis=0)
    X /= X.std(axis=0)
    used = rng.permutation(p)[: int(min(nonzero, p))]
    y = designs.noisy(rng, X[:, used] @ rng.standard_normal(len(used)), noise)
    y -= y.mean()
    shares = np.array([share]) if share else np.geomspace(1, 1e-2 if n < p else 1e-3, POINTS)
    l1 = 2 * np.abs(y @ X).max() * shares
    flops = n * p**2 if n > p and not share else 0
    return Problem((X, y, l1), partial(worst_gap, X, y, l1, l1_ratio=l1_ratio), MAX_GAP, flops, X.nbytes)


def tightened(peer: Callable[..., Call], **settings: float) -> Contestant:
    l1_ratio = settings.get("l1_ratio", 1)

    def contestant(X: np.ndarray, y: np.ndarray, l1: np.ndarray) -> Call:
        warnings.filterwarnings("ignore", module="sklearn|celer|skglm")
        for tol in TOLERANCES:
            call = peer(X, y, l1 / (2 * len(y) * l1_ratio), tol, **settings)
            if worst_gap(X, y, l1, call(), l1_ratio) <= MAX_GAP:
                break
        return call

    return contestant


def sklearn_lasso(
    X: np.ndarray, y: np.ndarray, alphas: np.ndarray, tol: float, l1_ratio: float = 1, gram: bool = True
) -> Call:
    from sklearn.linear_model import ElasticNet, enet_path

    settings = {"l1_ratio": l1_ratio, "tol": tol, "max_iter": 100_000}
    if len(alphas) > 1:
        return lambda: enet_path(X, y, alphas=alphas, **settings)[1].T
    precompute = gram and len(y) > X.shape[1]
    model = ElasticNet(alphas[0], fit_intercept=False, copy_X=False, precompute=precompute, **settings)
    return lambda: model.fit(X, y).coef_


def celer_lasso(X: np.ndarray, y: np.ndarray, alphas: np.ndarray, tol: float) -> Call:
    from celer import celer_path

    return lambda: celer_path(X, y, "lasso", alphas=alphas, tol=tol, max_iter=100, prune=True)[1].T


def skglm_lasso(X: np.ndarray, y: np.ndarray, alphas: np.ndarray, tol: float) -> Call:
    from skglm import Lasso

    model = Lasso(alphas[0], fit_intercept=False, tol=tol, max_iter=100)
    return (lambda: model.path(X, y, alphas)[1].T) if len(alphas) > 1 else lambda: model.fit(X, y).coef_


def adelie_lasso(X: np.ndarray, y: np.ndarray, alphas: np.ndarray, tol: float) -> Call:
    from adelie import glm, grpnet

    settings = {
        "intercept": False,
        "early_exit": False,
        "progress_bar": False,
        "n_threads": fastls.info()["threads"],
    }
    return lambda: grpnet(X, glm.gaussian(y), lmda_path=alphas, tol=tol**2, **settings).betas.toarray()


def solve(X: np.ndarray, y: np.ndarray, l1: np.ndarray, method: str = "auto", l1_ratio: float = 1) -> Call:
    size, ridge = l1[0], l1[0] * (1 - l1_ratio) / (2 * l1_ratio)
    return lambda: fastls.solve(X, y, l1=size, l2=ridge, method=method).coef


def path(X: np.ndarray, y: np.ndarray, l1: np.ndarray, l1_ratio: float = 1) -> Call:
    return lambda: fastls.path(X, y, l1_ratio=l1_ratio).coef


def raw(rng: np.random.Generator, n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    X = designs.raw(rng, n, p)
    return X, designs.noisy(rng, X @ rng.standard_normal(p))


def non_negative(rng: np.random.Generator, n: int, p: int) -> Problem:
    X, y = raw(rng, n, p)
    units = np.linalg.norm(X, axis=0) * np.linalg.norm(y)

    def violation(coef: np.ndarray) -> float:
        slopes = (y - X @ coef) @ X / units
        return float(np.where(coef > 0, np.abs(slopes), slopes).max()) if coef.min() >= 0 else 1.0

    return Problem((X, y), violation, 1e-10, n * p**2, X.nbytes)


def bounded(X: np.ndarray, y: np.ndarray) -> Call:
    return lambda: fastls.solve(X, y, bounds=(0, np.inf)).coef


def scipy_nnls(X: np.ndarray, y: np.ndarray) -> Call:
    from scipy.optimize import nnls

    return lambda: nnls(X, y)[0]


PEERS = {"scikit-learn": sklearn_lasso, "celer": celer_lasso, "skglm": skglm_lasso, "adelie": adelie_lasso}
LASSO = {name: tightened(peer) for name, peer in PEERS.items()}
# A large case times only the peers that can come first in it: the others take twice as long or more.
BY_GRAM = {name: LASSO[name] for name in ("scikit-learn", "adelie")}
BY_WORKING_SET = {name: LASSO[name] for name in ("celer", "skglm", "adelie")}
FOR_WIDE_PATH = {name: LASSO[name] for name in ("celer", "adelie")}
BY_SWEEPS = {"scikit-learn": tightened(sklearn_lasso, gram=False), "adelie": LASSO["adelie"]}
NNLS = {"SciPy nnls": scipy_nnls}
TALL, BROAD, WIDE = (100_000, 200), (1_500, 5_000), (500, 20_000)
tall = partial(lasso, rho=0.6, nonzero=30)
broad = partial(lasso, rho=0, nonzero=100)
wide = partial(lasso, rho=0.6, nonzero=50)
small = partial(lasso, rho=0.6, nonzero=5)
full = partial(lasso, rho=0, nonzero=np.inf)
admm = partial(solve, method="admm")


def net(
    name: str,
    shape: tuple[int, int],
    build: Callable[..., Problem],
    ours: Contestant,
    l1_ratio: float,
    target: float = 2,
) -> Case:
    peers = {"scikit-learn": tightened(sklearn_lasso, l1_ratio=l1_ratio)}
    return Case(
        name,
        shape,
        partial(build, l1_ratio=l1_ratio),
        partial(ours, l1_ratio=l1_ratio),
        peers,
        {BEST: target},
    )


CASES = [
    Case("lasso-small", (442, 10), partial(small, share=0.01), solve, LASSO, {BEST: 2}),
    Case("lasso-tall", TALL, partial(tall, share=0.01), solve, BY_GRAM, {BEST: 2}),
    Case("lasso-tall-strong", TALL, partial(tall, rho=0, share=0.1), solve, BY_SWEEPS, {BEST: 2}),
    Case("lasso-tall-dense", (10_000, 2_000), partial(full, share=0.01), solve, BY_SWEEPS, {BEST: 2}),
    Case("lasso-no-noise", (9_600, 377), partial(tall, share=1e-5, noise=0), solve, BY_GRAM, {BEST: 2}),
    Case("lasso-squarish", (1_000, 800), partial(full, rho=0.6, share=0.01), solve, LASSO, {BEST: 2}),
    Case("lasso-sparse", BROAD, partial(broad, share=0.1), solve, LASSO, {BEST: 2}),
    Case("lasso-dense", BROAD, partial(broad, share=0.01), solve, BY_WORKING_SET, {BEST: 2}),
    Case("lasso-wide", WIDE, partial(wide, share=0.01), solve, BY_WORKING_SET, {BEST: 3}, charted=True),
    Case("lasso-wide-admm", WIDE, partial(wide, share=0.01), admm, BY_WORKING_SET, {BEST: 1}),
    net("elastic-net-wide", (500, 5_000), partial(full, share=0.05), solve, 0.1),
    net("elastic-net-wide-admm", (500, 5_000), partial(full, share=0.05), admm, 0.1, target=1),
    Case("path-small", (442, 10), small, path, LASSO, {BEST: 2}),
    Case("path-tall", TALL, tall, path, BY_GRAM, {BEST: 2}),
    Case("path-wide", WIDE, wide, path, FOR_WIDE_PATH, {BEST: 4}, charted=True),
    Case("path-correlated", (5_000, 500), partial(lasso, rho=0.99, nonzero=50), path, BY_GRAM, {BEST: 4}),
    net("path-elastic-net", (3_000, 1_000), partial(full, rho=0.6), path, 0.5),
    Case("non-negative", (100_000, 100), non_negative, bounded, NNLS, {BEST: 10}),
    Case("non-negative-small", (50, 10), non_negative, bounded, NNLS, {BEST: 2}),
]
