"""The SVD of a triangle too large for Jacobi's method, which the kernels call back for."""

from concurrent.futures import Future
from threading import Thread
from typing import Any

import numpy as np

from ._arrays import Floats

# Up to this order, LAPACK returns well within a second.
_MAX_UNINTERRUPTIBLE_ORDER = 800


def _decompose(matrix: Floats) -> Any:
    # A wide ridge's kernel is symmetric, which halves the time.
    return np.linalg.svd(matrix, hermitian=np.array_equal(matrix, matrix.T))


def svd(matrix: Floats) -> Any:
    if len(matrix) <= _MAX_UNINTERRUPTIBLE_ORDER:
        return _decompose(matrix)
    # LAPACK cannot be stopped, but the wait for it can. An executor's thread would delay exit.
    outcome: Future[Any] = Future()

    def decompose() -> None:
        try:
            outcome.set_result(_decompose(matrix))
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=decompose, daemon=True).start()
    return outcome.result()
