"""`lstsq` keeps the contract of `numpy.linalg.lstsq`."""

import inspect

import numpy as np
import pytest
from numpy.linalg.tests import test_linalg as numpy_tests
from numpy.linalg.tests import test_regression as numpy_regressions
from numpy.testing import assert_allclose, assert_array_equal

import designs
import fastls


@pytest.fixture
def swapped_in(monkeypatch):
    class Linalg:
        lstsq = staticmethod(fastls.lstsq)

        def __getattr__(self, name):
            return getattr(np.linalg, name)

    # Only the tests' view of the module changes: complex input still has to reach the real NumPy.
    monkeypatch.setattr(numpy_tests, "linalg", Linalg())
    monkeypatch.setattr(numpy_regressions, "linalg", Linalg())


@pytest.mark.usefixtures("swapped_in")
class TestNumpysOwnTestsPass(numpy_tests.TestLstsq):
    test_lstsq_complex_larger_rhs = numpy_regressions.TestRegression.test_lstsq_complex_larger_rhs


def assert_same_as_numpy(a, b, rcond=None, tolerance=1e-11):
    ours, numpys = fastls.lstsq(a, b, rcond), np.linalg.lstsq(a, b, rcond)
    assert type(ours) is tuple
    assert ours[2] == numpys[2]
    assert isinstance(ours[2], int | np.integer)
    for index in (0, 1, 3):
        found, expected = ours[index], numpys[index]
        assert (type(found), found.dtype, found.shape) == (type(expected), expected.dtype, expected.shape)
        assert found.flags.writeable
        assert_allclose(found, expected, 0, tolerance * np.abs(np.asarray(expected)).max(initial=0))


def test_the_signature_is_numpys():
    assert list(inspect.signature(fastls.lstsq).parameters) == ["a", "b", "rcond"]


@pytest.mark.parametrize("k", [None, 1, 40])
@pytest.mark.parametrize(("m", "n"), [(30, 2), (5000, 20), (17, 17), (300, 129), (20, 300)])
def test_all_four_results_are_numpys(rng, m, n, k):
    a = designs.conditioned(rng, m, n, 1e3)
    assert_same_as_numpy(a, designs.response(rng, a, k))


@pytest.mark.parametrize("b_type", ["f4", "f8", "i8", "c8"])
@pytest.mark.parametrize("a_type", ["f4", ">f4", "f8", "i1", "?", "c8", "c16"])
def test_result_dtypes_are_numpys(rng, a_type, b_type):
    a, b = rng.integers(0, 3, (30, 3)).astype(a_type), rng.integers(0, 9, 30).astype(b_type)
    assert_same_as_numpy(a, b, tolerance=1e-6)


def test_text_is_refused():
    with pytest.raises(TypeError, match=r"\ba\b"):
        fastls.lstsq(np.eye(3).astype(str), np.ones(3))


@pytest.mark.parametrize("rcond", [None, -1, 0, 1e-20, 1e-5, 0.5, 1, 2])
@pytest.mark.parametrize("small", [1e-3, 1e-9, 1e-14, 1e-18])
@pytest.mark.parametrize("wide", [False, True])
def test_the_cutoff_is_numpys_even_where_it_drops_a_real_column(rng, wide, small, rcond):
    a = rng.standard_normal((500, 3)) * [1, 0.1, small]
    a = a.T if wide else a
    b = rng.standard_normal(len(a))
    assert_same_as_numpy(a, b, rcond, 1e-8)


def test_the_cutoff_for_float32_is_numpys(rng):
    a = (rng.standard_normal((100, 2)) * [1, 1e-9]).astype(np.float32)
    assert_same_as_numpy(a, a.sum(axis=1) + 1, tolerance=1e-5)


@pytest.mark.parametrize(("m", "n", "rank"), [(200, 9, 5), (9, 9, 5), (9, 200, 5), (9, 3, 0), (300, 140, 90)])
def test_a_deficient_matrix_has_no_residuals(rng, m, n, rank):
    assert_same_as_numpy(designs.low_rank(rng, m, n, rank), rng.standard_normal(m))


@pytest.mark.parametrize("condition", 10.0 ** np.arange(0, 13, 2))
def test_singular_values_are_as_accurate_as_numpys(rng, condition):
    a = designs.conditioned(rng, 500, 12, condition)
    assert_allclose(fastls.lstsq(a, a[:, 0])[3], np.linalg.svd(a, compute_uv=False), 0, 1e-14)


@pytest.mark.parametrize(("m", "n"), [(0, 0), (0, 3), (3, 0)])
def test_empty_shapes_with_one_target_are_numpys(m, n):
    assert_same_as_numpy(np.ones((m, n)), np.ones(m))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_lists_and_matrices_are_taken_as_numpy_takes_them():
    a, b = [[1, 2], [3, 4], [5, 7]], [[1], [0], [2]]
    assert_same_as_numpy(a, b)
    assert_same_as_numpy(np.matrix(a), np.matrix(b))
    assert_same_as_numpy(np.matrix(a), b)


@pytest.mark.parametrize(
    ("a", "b"), [((3,), (3,)), ((2, 3, 2), (3,)), ((3, 2), (4,)), ((3, 2), ()), ((3, 2), (3, 1, 1))]
)
def test_bad_shapes_raise_linalgerror(a, b):
    with pytest.raises(np.linalg.LinAlgError):
        fastls.lstsq(np.ones(a), np.ones(b))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(("m", "n"), [(50, 4), (4, 50)])
def test_a_bad_value_in_a_raises_with_its_place(rng, m, n, value):
    a = rng.standard_normal((m, n))
    a[3, 2] = value
    with pytest.raises(np.linalg.LinAlgError, match=r"\ba\b.* row 3, column 2"):
        fastls.lstsq(a, np.ones(m))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("k", [3, 40])
@pytest.mark.parametrize(("m", "n", "rank"), [(50, 4, 4), (50, 4, 3), (4, 50, 4)])
def test_a_bad_value_in_b_spoils_only_its_own_column(rng, m, n, rank, k, value):
    a, b = designs.low_rank(rng, m, n, rank), rng.standard_normal((m, k))
    expected, residuals, *_ = np.linalg.lstsq(a, np.delete(b, 1, axis=1), rcond=None)
    b[2, 1] = value
    before = b.copy()
    x, found_residuals, found_rank, _ = fastls.lstsq(a, b)
    assert found_rank == rank
    assert not np.isfinite(x[:, 1]).any()
    assert_allclose(np.delete(x, 1, axis=1), expected, 0, 1e-13)
    assert_allclose(found_residuals[np.isfinite(found_residuals)], residuals, 1e-12)
    assert_array_equal(b, before)
    assert not np.isfinite(fastls.lstsq(a, b[:, 1])[0]).any()


def test_singular_values_of_sparse_whole_numbers():
    # Bisection lands exactly on a value of a leading block, beside a diagonal entry of exactly 0.
    a = np.isin(np.arange(81), [4, 23, 29, 34, 50, 51, 65, 70, 72, 75]).reshape(9, 9).astype(float)
    values = fastls.lstsq(a, np.ones(9))[3]
    np.testing.assert_allclose(values, np.linalg.svd(a, compute_uv=False), rtol=0, atol=1e-14)


def clustered(size):
    return np.diag(np.abs(np.arange(size) % 21 - 10.0)) + np.diag(
        np.where(np.arange(1, size) % 21, 1, 1e-8), 1
    )


@pytest.mark.parametrize("size", [5, 17, 64, 211])
@pytest.mark.parametrize(
    "make",
    [
        clustered,
        lambda size: np.eye(size) + np.eye(size, k=1),
        lambda size: 1 / (1 + np.add.outer(np.arange(size), np.arange(size))),
        lambda size: np.kron(np.eye(size)[:, : (size + 1) // 2], [1, 1])[:, :size],
    ],
    ids=["clustered", "bidiagonal", "hilbert", "repeated"],
)
def test_a_cutoff_in_the_midst_of_the_values_gives_numpys_answer(make, size):
    a, b = make(size), np.random.default_rng(size).standard_normal((size, 7))
    for targets in b[:, 0], b:
        x, _, rank, values = fastls.lstsq(a, targets, 0.123)
        expected, _, expected_rank, expected_values = np.linalg.lstsq(a, targets, 0.123)
        assert rank == expected_rank
        np.testing.assert_allclose(values, expected_values, rtol=0, atol=1e-14 * values[0])
        np.testing.assert_allclose(x, expected, rtol=0, atol=1e-12 * np.abs(expected).max())
