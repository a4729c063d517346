"""Sparse matrices as users hold them, and what they may not be combined with."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import fastls
from fresh_python import output_of
from sparse_designs import assert_same_fit, scattered, sparse, target

CALLS = {
    "least squares": lambda X, y: fastls.solve(X, y, intercept=True).coef,
    "lasso": lambda X, y: fastls.solve(X, y, l1=2.0).coef,
    "path": lambda X, y: fastls.path(X, y, l1=[4, 1]).coef,
    "predict": lambda X, y: fastls.solve(np.eye(X.shape[1]), np.arange(X.shape[1])).predict(X),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@pytest.fixture
def X(rng):
    return scattered(rng, 60, 12, 4)


@pytest.fixture
def y(rng):
    return rng.standard_normal(60)


@each_call
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_every_format_gives_the_dense_answer(X, y, call, layout, kind):
    held = getattr(sparse, f"{layout}_{kind}")(X.copy())
    np.testing.assert_allclose(call(held, y), call(X.toarray(), y), atol=1e-12)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, np.float32, np.longdouble])
def test_every_real_dtype_gives_the_dense_answer(X, y, dtype):
    X = sparse.csr_array((np.ceil(abs(X.data) * 3).astype(dtype), X.indices, X.indptr), X.shape)
    assert_same_fit(fastls.solve(X, y), fastls.solve(X.toarray(), y), X.astype(float), 1e-13)


@each_call
@pytest.mark.parametrize("index", [np.int32, np.int64, np.uint64, ">i4"])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_unsorted_and_repeated_indices_are_read_and_left_alone(rng, y, call, layout, index):
    X = scattered(rng, 60, 12, 4) if layout == "csr" else scattered(rng, 12, 60, 80).T
    expected = call(X.toarray(), y)
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    X.data = np.repeat(X.data, 2)[::2]
    before = [array.copy() for array in (X.data, X.indices, X.indptr)]
    np.testing.assert_allclose(call(X, y), expected, atol=1e-12)
    for array, original in zip((X.data, X.indices, X.indptr), before, strict=True):
        np.testing.assert_array_equal(array, original)
    assert not {"_has_sorted_indices", "_has_canonical_format"} & set(vars(X))


@pytest.mark.parametrize("shape", [(150_000, 40, 8), (40, 150_000, 30_000)])
def test_large_matrices_give_the_same_bits_by_rows_and_by_columns(rng, shape):
    X = scattered(rng, *shape)
    X.sum_duplicates()
    y, by_columns = rng.standard_normal(shape[0]), X.tocsc()
    for options in {}, {"l1": 1.9 * abs(X.T @ y).max()}:
        np.testing.assert_array_equal(
            fastls.solve(X, y, **options).coef, fastls.solve(by_columns, y, **options).coef
        )


@pytest.mark.parametrize("order", ["rows", "columns", "none"])
def test_many_coordinates_may_come_in_any_order(rng, order):
    X = sparse.random_array((30_000, 60), density=0.1, format="csr", random_state=rng)
    y, entries = rng.standard_normal((30_000, 2)), (X.tocsc() if order == "columns" else X).tocoo()
    if order == "none":
        places = rng.permutation(X.nnz)
        entries = sparse.coo_array(
            (entries.data[places], (entries.row[places], entries.col[places])), X.shape
        )
    for targets in y, y[:, 0]:
        fit = fastls.solve(entries, targets, intercept=True)
        np.testing.assert_array_equal(fit.coef, fastls.solve(X, targets, intercept=True).coef)
        for held in entries, X, X.tocsc():
            np.testing.assert_allclose(fit.predict(held), X @ fit.coef + fit.intercept, atol=1e-14)


@pytest.mark.parametrize("layout", ["coo", "csr", "dok"])
def test_one_dimension_is_one_column(layout):
    X = sparse.coo_array(np.array([0.0, 2, 0, 1])).asformat(layout)
    fit = fastls.solve(X, [1, 5, 1, 3], intercept=True)
    np.testing.assert_allclose([*fit.coef, fit.intercept], [2, 1])
    np.testing.assert_allclose(fit.predict(X), [1, 5, 1, 3])


def test_y_may_be_sparse_too(X, y):
    np.testing.assert_array_equal(
        fastls.solve(X, sparse.csr_array(y[:, None])).coef, fastls.solve(X, y[:, None]).coef
    )


@pytest.mark.parametrize("options", [{}, {"l2": 1}, {"l1": 1}])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("p", "k"), [(0, 1), (3, 1), (3, 0)])
def test_a_matrix_with_no_entries_fits_only_the_intercept(p, k, intercept, options):
    y = np.arange(4.0)[:, None][:, :k]
    fit = fastls.solve(sparse.csr_array((4, p)), y, intercept=intercept, **options)
    np.testing.assert_array_equal(fit.coef, np.zeros((p, k)))
    np.testing.assert_allclose(fit.predict(sparse.csr_array((2, p))), np.full((2, k), 1.5 * intercept))


@pytest.mark.parametrize("options", [{}, {"l1": 1}])
def test_no_rows_is_an_error(X, y, options):
    with pytest.raises(ValueError, match="no rows"):
        fastls.solve(sparse.csr_array((0, 3)), [], **options)
    with pytest.raises(ValueError, match="no rows"):
        fastls.solve(X, y, weights=np.zeros(60), **options)


@each_call
@pytest.mark.parametrize(
    ("layout", "name", "place", "value"),
    [
        ("csr", "indices", 5, 12),
        ("csr", "indices", 0, -1),
        ("csr", "indices", 7, 2**32 + 1),
        ("csc", "indices", -1, 60),
        ("csr", "indptr", 0, 1),
        ("csr", "indptr", 9, 2**40),
        ("csc", "indptr", 3, -4),
        ("csr", "indptr", -1, 241),
        ("coo", "row", 3, 60),
        ("coo", "col", 3, -2),
    ],
)
def test_a_malformed_matrix_raises(X, y, call, layout, name, place, value):
    X = X.asformat(layout)
    getattr(X, name)[place] = value
    with pytest.raises(ValueError, match="malformed"):
        call(X, y)


@pytest.mark.parametrize(("name", "value"), [("indices", 99), ("indptr", -1)])
def test_a_malformed_matrix_of_blocks_raises(X, y, name, value):
    X = X.tobsr()
    getattr(X, name)[1] = value
    with pytest.raises(ValueError, match="malformed"):
        fastls.solve(X, y)


@pytest.mark.parametrize("name", ["data", "indices", "indptr"])
def test_arrays_of_the_wrong_length_raise(X, y, name):
    setattr(X, name, getattr(X, name)[:-1])
    with pytest.raises(ValueError, match="malformed"):
        fastls.solve(X, y)


@each_call
@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_the_first_bad_value_is_named(X, y, call, layout, value, word):
    dense = X.toarray()
    dense[17, 9] = dense[30, 2] = value
    with pytest.raises(ValueError, match=f"X has {word} at row 17, column 9"):
        call(sparse.coo_array(dense).asformat(layout), y)


@pytest.mark.parametrize("options", [{}, {"l1": 1}])
def test_bad_targets_weights_and_shapes_are_named(X, y, options):
    with pytest.raises(ValueError, match="y has NaN at row 4"):
        fastls.solve(X, np.where(np.arange(60) == 4, np.nan, y), **options)
    with pytest.raises(ValueError, match="weights has the negative value -1 at row 0"):
        fastls.solve(X, y, weights=np.arange(60) - 1, **options)
    with pytest.raises(ValueError, match=r"\(60, 12\) and y has shape \(59,\)"):
        fastls.solve(X, y[1:], **options)
    with pytest.raises(TypeError, match="complex"):
        fastls.solve(X * 1j, y, **options)
    with pytest.raises(ValueError, match="at most 2147483647"):
        fastls.solve(sparse.coo_array((60, 2**31)), y, **options)


@pytest.mark.parametrize("call", [fastls.solve, fastls.path, fastls.cv])
@pytest.mark.parametrize(
    "option",
    [
        {"method": "qr"},
        {"method": fastls.GD()},
        {"penalty_factor": np.ones(12)},
        {"standardize": True},
        {"bounds": (0, 1)},
        {"missing": "drop"},
        {"rcond": 0.0},
        {"tol": 1e-3},
        {"max_iter": 5},
        {"init": np.zeros(12)},
    ],
    ids=lambda option: next(iter(option)),
)
def test_other_options_raise(X, y, call, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} does not go with a sparse X"):
        call(X, y, **option)


def test_groups_and_covariances_raise(X, y):
    labels = np.arange(60) % 2
    for name, value in ("by", labels), ("cov", "classical"):
        with pytest.raises(ValueError, match=f"{name} does not go with a sparse X"):
            fastls.solve(X, y, **{name: value})
    with pytest.raises(ValueError, match="sparse X"):
        fastls.solve(X.toarray(), y, by=labels).predict(X, by=labels)


def test_predictions_have_a_column_for_each_target(rng, X):
    fit = fastls.solve(X, target(rng, X.copy(), 11), intercept=True)
    np.testing.assert_allclose(fit.predict(X), X @ fit.coef + fit.intercept, atol=1e-13)
    with pytest.raises(ValueError, match=r"needs \(rows, 12\)"):
        fit.predict(X[:, 1:])


def test_a_huge_matrix_is_never_made_dense(rng):
    X = scattered(rng, 2_000, 300_000, 5)
    y = rng.standard_normal(2_000)
    tracemalloc.start()
    predicted = fastls.solve(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(predicted, y, atol=1e-8)
    assert peak < 2e7


def test_a_dense_fit_does_not_import_scipy():
    code = "import fastls, sys; fastls.solve([1], [3], l1=1).predict([3]); assert 'scipy' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
@pytest.mark.unsanitized
def test_lsmr_does_without_its_sorted_copy_when_memory_is_short():
    # The entries take 72 MB.
    code = """
        import resource, numpy as np, fastls
        from scipy import sparse
        rng = np.random.default_rng(0)
        starts = np.r_[0, rng.integers(20, 41, 200_000).cumsum()].astype(np.int32)
        places = np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts))
        columns = (300 * places + rng.integers(300, size=starts[-1])).astype(np.int32)
        X = sparse.csr_array((rng.standard_normal(starts[-1]), columns, starts))
        y = X @ np.ones(X.shape[1])
        fastls.solve(X[:20_000, :300], y[:20_000])
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**25, resource.getrlimit(resource.RLIMIT_AS)[1]))
        print(abs(fastls.solve(X, y).coef - 1).max())
    """
    assert float(output_of(code, FASTLS_NUM_THREADS="2")) < 1e-8
