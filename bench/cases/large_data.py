"""Reused factors, streams and Dask."""

from collections.abc import Callable
from functools import partial

import numpy as np

import fastls
from bench import designs, reference
from bench.case import BEST, Call, Case, Problem

CHUNK_ROWS = 10_000
DASK_CHUNKS = 20
STREAM_CHUNK_ROWS = 100_000


def in_memory(rng: np.random.Generator, n: int, p: int, by_qr: bool = True) -> Problem:
    X = designs.raw(rng, n, p)
    y = designs.noisy(rng, X @ rng.standard_normal(p))
    judge = reference.distance_to(reference.least_squares(X, y))
    return Problem((X, y), judge, flops=2 * n * p * (p if by_qr else 1), nbytes=X.nbytes)


def factor_solve(X: np.ndarray, y: np.ndarray) -> Call:
    design = fastls.factor(X)
    return lambda: design.solve(y).coef


def scipy_kept_qr(X: np.ndarray, y: np.ndarray) -> Call:
    """One pass over an explicit Q, and no refinement."""
    from scipy.linalg import qr, solve_triangular

    q, r = qr(X, mode="economic")
    return lambda: solve_triangular(r, y @ q, check_finite=False)


def solve_afresh(X: np.ndarray, y: np.ndarray, method: str = "auto") -> Call:
    return lambda: fastls.solve(X, y, method=method).coef


def accumulate(X: np.ndarray, y: np.ndarray, rows: int = CHUNK_ROWS) -> Call:
    def call() -> np.ndarray:
        stream = fastls.Accumulator()
        for first in range(0, len(X), rows):
            stream.update(X[first : first + rows], y[first : first + rows])
        return stream.solve().coef

    return call


def lapack_updates(X: np.ndarray, y: np.ndarray, rows: int) -> Call:
    from scipy.linalg import lapack, solve_triangular

    def call() -> np.ndarray:
        r = np.zeros((X.shape[1] + 1,) * 2, order="F")
        for first in range(0, len(X), rows):
            chunk = np.column_stack([X[first : first + rows], y[first : first + rows]])
            lapack.dtpqrt(0, min(len(r), 32), r, chunk, overwrite_a=True)
        return solve_triangular(r[:-1, :-1], r[:-1, -1])

    return call


def short_chunks(name: str, shape: tuple[int, int], rows: int) -> Case:
    peers = {"SciPy tpqrt": partial(lapack_updates, rows=rows)}
    return Case(name, shape, in_memory, partial(accumulate, rows=rows), peers, {BEST: 2})


def on_dask(X: np.ndarray, y: np.ndarray, fit: Callable[..., np.ndarray]) -> Call:
    import dask.array as da

    rows = -(-len(X) // DASK_CHUNKS)
    return partial(fit, da.from_array(X, (rows, -1), name=False), da.from_array(y, rows, name=False))


def our_coef(X: object, y: object) -> np.ndarray:
    return fastls.solve(X, y).coef


def dask_lstsq(X: object, y: object) -> np.ndarray:
    import dask.array as da

    return da.linalg.lstsq(X, y)[0].compute()


class Stream:
    """Rows that are made on demand, as a reader would: each chunk is a new array, with values of its own.

    Chunk i is one block times a factor, so the whole has the block's solution when y is scaled alike.
    """

    def __init__(self, rng: np.random.Generator, n: int, p: int) -> None:
        self.X = designs.raw(rng, STREAM_CHUNK_ROWS, p)
        self.y = designs.noisy(rng, self.X @ rng.standard_normal(p))
        self.factors = rng.uniform(0.5, 2, max(n // STREAM_CHUNK_ROWS, 1))


def stream(rng: np.random.Generator, n: int, p: int) -> Problem:
    rows = Stream(rng, n, p)
    judge = reference.distance_to(reference.least_squares(rows.X, rows.y))
    return Problem((rows,), judge, flops=2 * n * p**2, nbytes=8 * n * p)


def accumulate_stream(rows: Stream) -> Call:
    def call() -> np.ndarray:
        total = fastls.Accumulator()
        for factor in rows.factors:
            total.update(factor * rows.X, factor * rows.y)
        return total.solve().coef

    return call


def dask_stream(rows: Stream) -> Call:
    import dask.array as da

    def lazy(block: np.ndarray) -> da.Array:
        return da.map_blocks(
            lambda block_id: rows.factors[block_id[0]] * block,
            name=f"stream-{block.ndim}",
            chunks=((len(block),) * len(rows.factors), *block.shape[1:]),
            meta=block[:0],
        )

    return partial(our_coef, lazy(rows.X), lazy(rows.y))


one_pass = partial(in_memory, by_qr=False)
REUSE = {"SciPy, kept QR": scipy_kept_qr, "fastls.solve": solve_afresh}
WHOLE = {"fastls.solve, qr": partial(solve_afresh, method="qr")}
DASK = {"dask.array.linalg.lstsq": partial(on_dask, fit=dask_lstsq)}

CASES = [
    Case("factor-skinny", (1_000_000, 20), one_pass, factor_solve, REUSE, {}),
    Case("factor-tall", (100_000, 100), one_pass, factor_solve, REUSE, {}),
    Case("factor-large", (20_000, 1_000), one_pass, factor_solve, REUSE, {}),
    Case("accumulator-skinny", (1_000_000, 20), in_memory, accumulate, WHOLE, {BEST: 0.77}),
    Case("accumulator-tall", (100_000, 100), in_memory, accumulate, WHOLE, {BEST: 0.77}),
    short_chunks("accumulator-by-1", (10_000, 20), 1),
    short_chunks("accumulator-by-100", (20_000, 100), 100),
    Case("dask-array", (2_000_000, 50), in_memory, partial(on_dask, fit=our_coef), DASK, {BEST: 20}),
    Case("stream-accumulator", (100_000_000, 20), stream, accumulate_stream, {}, {}),
    Case("stream-dask", (100_000_000, 20), stream, dask_stream, {}, {}),
]
