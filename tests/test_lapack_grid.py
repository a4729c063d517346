"""The grid on which LAPACK tests its own least-squares drivers, against NumPy."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import designs
import fastls

SIZES = [0, 1, 2, 3, 5, 10, 50]

pytestmark = [
    pytest.mark.parametrize("scale", [1, 2.0**969, 2.0**-969], ids=["ordinary", "huge", "tiny"]),
    pytest.mark.parametrize("share", [1, 0.75], ids=["full rank", "deficient"]),
]


def grid(rng, share, sizes):
    for m, n, k in itertools.product(sizes, sizes, [1, 2, 15]):
        rank = int(share * min(m, n))
        a = designs.low_rank(rng, m, n, rank) if rank < min(m, n) else designs.conditioned(rng, m, n, 10)
        yield f"{m} x {n}, {k} targets", a, rng.standard_normal((m, k)), rank


def test_lstsq_agrees_with_numpy(rng, share, scale):
    for case, a, b, rank in grid(rng, share, SIZES):
        x, residuals, found_rank, s = fastls.lstsq(a * scale, b * scale, rcond=1e-12)
        numpy_x, numpy_residuals, _, numpy_s = np.linalg.lstsq(a, b, rcond=1e-12)
        assert found_rank == rank, case
        assert_allclose(x, numpy_x, 0, 1e-12 * np.abs(numpy_x).max(initial=0), err_msg=case)
        assert_allclose(s / scale, numpy_s, 0, 1e-13 * numpy_s.max(initial=0), err_msg=case)
        assert (x.shape, residuals.shape, s.shape) == (numpy_x.shape, numpy_residuals.shape, numpy_s.shape)
        if scale == 1:
            assert_allclose(residuals, numpy_residuals, 1e-9, err_msg=case)


@pytest.mark.parametrize("method", ["auto", "svd"])
def test_solve_agrees_with_numpy(rng, share, scale, method):
    for case, a, b, rank in grid(rng, share, SIZES[1:]):
        fit = fastls.solve(a * scale, b * scale, method=method)
        expected = np.linalg.lstsq(a, b, rcond=1e-12)[0]
        assert np.all(fit.rank == rank), case
        assert fit.coef.shape == expected.shape
        assert_allclose(fit.coef, expected, 0, 1e-12 * np.abs(expected).max(), err_msg=case)
