import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastls
from designs import timestamps
from fastls._cv import search_ridge
from fresh_python import output_of
from penalised_checks import sparse_problem

SHAPES = [(83, 9), (31, 150)]


@pytest.fixture
def rng():
    return np.random.default_rng(6)


def by_refitting(X, y, fits, splits, weights=None, **options):
    """Each split's mean squared error at each point."""
    weights = np.ones(len(y)) if weights is None else weights
    errors = np.empty((len(fits), len(splits)))
    for fold, (training, test) in enumerate(splits):
        share = weights[training].sum() / weights.sum()
        for point, (l1, l2) in enumerate(zip(fits.l1 * share, fits.l2 * share, strict=True)):
            fit = fastls.solve(X[training], y[training], weights=weights[training], l1=l1, l2=l2, **options)
            errors[point, fold] = np.average((y[test] - fit.predict(X[test])) ** 2, weights=weights[test])
    return errors


def contiguous(n, count):
    return [(np.setdiff1d(np.arange(n), test), test) for test in np.array_split(np.arange(n), count)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
@pytest.mark.parametrize(
    "options",
    [{}, {"intercept": True, "standardize": True}, {"standardize": True, "bounds": (0, 2)}],
    ids=str,
)
def test_errors_equal_those_of_refitting_each_fold(rng, shape, l1_ratio, options):
    X, y = sparse_problem(rng, *shape)
    X[:, 0] = np.arange(len(y)) < 4  # Constant in one training set.
    weights = rng.exponential(size=len(y)) * np.linspace(1, 50, len(y))
    found = fastls.cv(X, y, folds=4, l1_ratio=l1_ratio, count=6, weights=weights, **options)
    errors = by_refitting(X, y, found.path, contiguous(len(y), 4), weights, **options)
    assert_allclose(found.mse, errors.mean(axis=1), rtol=1e-7)
    assert_allclose(found.se, errors.std(axis=1, ddof=1) / 2, rtol=1e-6)
    assert_allclose(found._fold_mse, errors, rtol=1e-7)
    assert found.index == found.mse.argmin()
    assert_array_equal(found.best.coef, found.path.coef[found.index])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["labels", "KFold", "TimeSeriesSplit", "ShuffleSplit", "bootstrap"])
def test_folds_may_be_labels_splitters_or_pairs(rng, shape, kind):
    selection = pytest.importorskip("sklearn.model_selection")
    X, y = sparse_problem(rng, *shape)
    if kind == "labels":
        folds = rng.choice(["a", "b", "c"], len(y))
        splits = [(folds != label, folds == label) for label in "abc"]
    elif kind == "bootstrap":
        folds = splits = [(rng.integers(len(y), size=len(y)), rng.integers(len(y), size=9)) for _ in range(3)]
    else:
        settings = {"KFold": {"shuffle": True, "random_state": 0}, "ShuffleSplit": {"random_state": 0}}
        folds = getattr(selection, kind)(3, **settings.get(kind, {}))
        splits = list(folds.split(X))
    found = fastls.cv(X, y, folds=folds, l1=[100, 30, 3], intercept=True)
    assert_allclose(found.mse, by_refitting(X, y, found.path, splits, intercept=True).mean(axis=1), rtol=1e-8)


@pytest.mark.parametrize("gaps", [None, "weights", "missing"])
def test_k_fold_shares_out_all_rows_whichever_are_in_use(rng, gaps):
    folds = pytest.importorskip("sklearn.model_selection").KFold(3)
    X, y = sparse_problem(rng, 40, 4)
    used = np.arange(40) > 8
    options = {"weights": {"weights": used}, "missing": {"missing": "drop"}}.get(gaps, {})
    y = np.where(used | (gaps != "missing"), y, np.nan)
    found, listed = (fastls.cv(X, y, folds=each, l1=[9, 1], **options) for each in (folds, folds.split(X)))
    assert_allclose(found.mse, listed.mse, rtol=1e-12)


def test_long_test_sets_keep_the_digits_of_a_close_fit(rng):
    X = rng.standard_normal((900, 2))
    y = X @ [1, 2] + 1e-7 * rng.standard_normal(900)
    splits = [(np.arange(start), np.arange(start, start + 300)) for start in (300, 600)]
    found = fastls.cv(X, y, folds=splits, l2=[1, 1e-9], intercept=True)
    assert_allclose(found.mse, by_refitting(X, y, found.path, splits, intercept=True).mean(axis=1), rtol=1e-6)


def test_the_choice_is_that_of_lasso_cv(rng):
    linear_model = pytest.importorskip("sklearn.linear_model")
    X, y = sparse_problem(rng, 103, 20, raw=False)
    theirs = linear_model.LassoCV(tol=1e-12, max_iter=100_000).fit(X, y)
    ours = fastls.cv(X, y, intercept=True)
    assert_allclose(ours.mse, theirs.mse_path_.mean(axis=1), rtol=1e-8)
    assert_allclose(ours.best.coef, theirs.coef_, atol=1e-8)


def test_the_1se_rule_takes_the_largest_penalty_within_a_standard_error(rng):
    X, y = sparse_problem(rng, 100, 20, raw=False)
    l1 = rng.permutation(np.geomspace(0.1, 300, 40))
    found = fastls.cv(X, y, l1=l1, rule="1se")
    best = found.mse.argmin()
    assert l1[found.index] == l1[found.mse <= found.mse[best] + found.se[best]].max() > l1[best]


@pytest.mark.parametrize("shape", [(25, 5), (12, 40), (12, 90)])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("awkward", [False, True])
def test_leave_one_out_is_exact(rng, shape, intercept, awkward):
    X, y = sparse_problem(rng, *shape)
    n, p = shape
    weights, factors = np.ones(n), None
    if awkward:
        weights, factors = (
            rng.exponential(size=n) * (np.arange(n) != 2),
            rng.uniform(0.5, 2, p) * (np.arange(p) > 0),
        )
        X[:, 1], X[:, 2] = timestamps(rng, n), 0
    options = {"intercept": intercept, "penalty_factor": factors}
    l2 = [1e-3, 1e12, 1, 50]
    found = fastls.cv(X, y, folds="loo", l2=l2, weights=weights, **options)
    rows = np.flatnonzero(weights)
    fits = [
        [fastls.solve(X, y, l2=size, weights=weights * (np.arange(n) != row), **options) for size in l2]
        for row in rows
    ]
    residuals = np.array(
        [[y[row] - fit.predict(X)[row] for fit in each] for row, each in zip(rows, fits, strict=True)]
    )
    each = search_ridge(X, y, l2, "loo", weights=weights, residuals=True, **options)["details"]
    assert_allclose(each[:, rows, 0].T, residuals, atol=1e-7)
    assert_allclose(found.mse, (residuals**2).mean(axis=0), rtol=1e-7)
    assert_allclose(found.se, (residuals**2).std(axis=0, ddof=1) / np.sqrt(len(rows)), rtol=1e-6)
    assert_allclose(
        found.best.coef, fastls.solve(X, y, l2=l2[found.index], weights=weights, **options).coef, atol=1e-8
    )


def test_the_grid_is_extended_until_it_holds_the_best_penalty(rng):
    X = rng.standard_normal((300, 30))
    y = 1e3 * X[:, 0] + 0.3 * X[:, 1] + 0.1 * rng.standard_normal(300)
    found = fastls.cv(X, y)
    assert 100 < found.index < len(found.path) - 1
    assert_allclose(np.diff(np.log10(found.path.l1)), -3 / 99)
    assert found.best.coef[1] == pytest.approx(0.3, abs=0.05)
    assert len(fastls.cv(X, y, l1=found.path.l1[:100]).path) == 100


def test_a_perfect_fit_ends_the_extension_with_accurate_errors(rng):
    X = rng.standard_normal((60, 4))
    y = X @ [1, 2, 0, -1]
    found = fastls.cv(X, y, count=4)
    assert 1e-10 < found.path.l1[-1] / found.path.l1[0] < 1e-7
    assert_allclose(found.mse, by_refitting(X, y, found.path, contiguous(60, 5)).mean(axis=1), rtol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "options", [{"l1": [300, 30, 3, 0.3]}, {"l2": [1e4, 10, 0.1], "folds": "loo"}], ids=str
)
def test_each_target_gets_its_own_point(rng, shape, options):
    X, y = sparse_problem(rng, *shape, raw=False)
    Y = np.column_stack([y, rng.standard_normal(len(y)), X[:, 0]])
    found = fastls.cv(X, Y, intercept=True, **options)
    assert len(set(found.index)) > 1 and "index=[" in repr(found)
    for target in range(3):
        alone = fastls.cv(X, Y[:, target], intercept=True, **options)
        assert_allclose(found.mse[:, target], alone.mse, rtol=1e-8)
        assert_allclose(found.best.predict(X)[:, target], alone.best.predict(X), atol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_absent_rows_take_no_place_in_the_folds(rng, shape):
    X, y = sparse_problem(rng, *shape)
    clean = fastls.cv(X[7:], y[7:], count=8, intercept=True)
    X[:3, 0] = np.nan
    found = fastls.cv(
        X,
        y,
        count=8,
        intercept=True,
        missing="drop",
        weights=(np.arange(len(y)) // 4 != 0) & (np.arange(len(y)) >= 7),
    )
    assert_allclose(found.mse, clean.mse, rtol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e200, 1), (1e-200, 1), (1, 1e200), (1, 1e-200)])
def test_the_choice_does_not_depend_on_units(rng, shape, x_unit, y_unit):
    X, y = sparse_problem(rng, *shape)
    plain, scaled = (fastls.cv(X * a, y * b, count=12, intercept=True) for a, b in ((1, 1), (x_unit, y_unit)))
    assert scaled.index == plain.index
    assert_allclose(scaled.best.coef * x_unit / y_unit, plain.best.coef, atol=1e-9)


@pytest.mark.parametrize("shape", [(3000, 40), (100, 3000)])
def test_bits_do_not_depend_on_the_number_of_threads(rng, shape):
    X, y = sparse_problem(rng, *shape)
    with fastls.threads(1):
        serial = fastls.cv(X, y, count=15, folds=3)
    threaded = fastls.cv(X, y, count=15, folds=3)
    assert_array_equal(threaded.mse, serial.mse)
    assert_array_equal(threaded.path.coef, serial.path.coef)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 7}, "folds is 7, but only 6 rows"),
        ({"folds": 1}, "folds must be at least 2"),
        ({"folds": "all"}, "folds must be a count"),
        ({"folds": [0, 1]}, "one label per row"),
        ({"folds": np.zeros(6)}, "only one label"),
        ({"folds": [([0, 1], [6])]}, "from 0 to 5"),
        ({"folds": [([], [1])]}, "no rows to train on"),
        ({"folds": "loo"}, "is for ridge"),
        ({"folds": "loo", "l1_ratio": 0, "standardize": True}, "cannot take standardize"),
        ({"folds": "loo", "l1_ratio": 0, "bounds": (0, 1)}, "cannot take bounds"),
        ({"rule": "best"}, "rule must be"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        fastls.cv(np.eye(6, 2), np.arange(6), **options)


@pytest.mark.parametrize("shape", [(40, 6), (20, 19), (20, 20)])
@pytest.mark.parametrize("l2", [[1, 1e-9, 1e-13, 1e-17, 0], [1e-14], [0]])
def test_leave_one_out_is_exact_where_a_leverage_tends_to_1(rng, shape, l2):
    X, y = sparse_problem(rng, *shape)
    rows = np.arange(len(y))
    X[:, 0], X[:, 1], X[:, 2] = rows == 3, (rows != 3) & (rows < 10), rows >= 10
    errors = [
        [y[i] - fastls.solve(X, y, l2=size, intercept=True, weights=rows != i).predict(X)[i] for i in rows]
        for size in l2
    ]
    found = fastls.cv(X, y, l2=l2, folds="loo", intercept=True)
    assert_allclose(found.mse, np.mean(np.square(errors), axis=1), rtol=1e-5)


def test_a_split_may_be_an_array_of_two_rows(rng):
    X, y = sparse_problem(rng, 40, 4)
    halves = np.arange(40).reshape(2, 20)
    assert_allclose(fastls.cv(X, y, folds=[halves[::-1], halves]).mse, fastls.cv(X, y, folds=2).mse)


@pytest.mark.parametrize("penalty", [{"l2": [30]}, {"l1": [300]}], ids=str)
def test_more_folds_than_can_each_keep_a_gram_equal_refits(rng, penalty):
    X, y = sparse_problem(rng, 500, 170)
    labels, weights = rng.permutation(500) % 330, rng.exponential(size=500)
    found = fastls.cv(X, y, folds=labels, intercept=True, weights=weights, **penalty)
    some = [0, 1, 5, 6, 7, 200, 328, 329]
    splits = [(labels != label, labels == label) for label in some]
    errors = by_refitting(X, y, found.path, splits, weights, intercept=True)
    assert_allclose(found._fold_mse[:, some], errors, rtol=1e-7)


def test_ridge_folds_may_be_wide_where_the_whole_is_tall(rng):
    X, y = sparse_problem(rng, 60, 55)
    found = fastls.cv(X, y, folds=3, l1_ratio=0, count=12, intercept=True)
    errors = by_refitting(X, y, found.path, contiguous(60, 3), intercept=True)
    assert_allclose(found._fold_mse, errors, rtol=1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
@pytest.mark.unsanitized
def test_a_search_too_large_for_memory_is_refused_before_it_starts():
    # Had they started, the calls would have found the NaN.
    code = """
        import resource, numpy as np, fastls
        X = np.random.default_rng(0).standard_normal((500, 300))
        view = lambda *shape: np.broadcast_to(np.nan, shape)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, resource.getrlimit(resource.RLIMIT_AS)[1]))
        for x, y, options in [
            (X, view(500, 9000), {}),
            (view(6000, 9000), view(6000), {"l1_ratio": 0, "folds": "loo"}),
            (view(9000, 6000), view(9000), {}),
        ]:
            try:
                fastls.cv(x, y, **options)
            except MemoryError:
                print(fastls.cv(X, X[:, 7], count=5).best.coef.argmax())
    """
    assert output_of(code, FASTLS_NUM_THREADS="2").split() == ["7"] * 3


@pytest.mark.parametrize("shape", [(30, 8), (12, 40)])
@pytest.mark.parametrize("kind", ["huge", "sparse", "unpenalised"])
@pytest.mark.parametrize("points", [1, 3, 20])
def test_leave_one_out_is_exact_for_a_row_that_alone_has_a_column_free_of_penalty(rng, shape, kind, points):
    X, y = sparse_problem(rng, *shape, raw=False)
    X[:, 0] = (np.arange(len(y)) == 5) * (1 if kind == "unpenalised" else 1.7e9)
    options = {"intercept": True, "weights": np.arange(len(y)) != 2}
    if kind == "unpenalised":
        options["penalty_factor"] = np.arange(shape[1]) > 0
    data = pytest.importorskip("scipy.sparse").csr_array(X) if kind == "sparse" else X
    found = fastls.cv(data, y, l2=np.geomspace(0.1, 10, points), folds="loo", **options)
    assert found.mse[0] == pytest.approx(left_out_error(X, y, 0.1, **options), rel=1e-7)


def test_leave_one_out_is_exact_on_barely_wide_columns_in_far_apart_units(rng):
    X = rng.standard_normal((40, 43)).cumsum(axis=1) * np.geomspace(1e-4, 1e4, 43)
    y, options = rng.standard_normal(40), {"weights": np.ones(40), "intercept": True}
    found = fastls.cv(X, y, l2=[1e-7], folds="loo", **options)
    assert found.mse[0] == pytest.approx(left_out_error(X, y, 1e-7, **options), rel=1e-6)


def left_out_error(X, y, l2, weights, **options):
    rows = np.flatnonzero(weights)
    fits = (fastls.solve(X, y, l2=l2, weights=weights * (np.arange(len(y)) != i), **options) for i in rows)
    return np.mean([(y[i] - fit.predict(X)[i]) ** 2 for i, fit in zip(rows, fits, strict=True)])


def test_a_sparse_matrix_shares_out_only_the_rows_that_have_weight(rng):
    X, y = sparse_problem(rng, 60, 5, raw=False)
    options = {"weights": np.arange(60) > 20, "folds": 3, "l1": [9, 1]}
    found = fastls.cv(pytest.importorskip("scipy.sparse").csr_array(X), y, **options)
    assert_allclose(found.mse, fastls.cv(X, y, **options).mse, rtol=1e-8)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kind", ["plain", "fortran", "ones", "repeated", "timestamp", "weighted"])
def test_wide_ridge_has_the_fits_and_errors_of_solve(rng, kind, intercept):
    X, y = rng.standard_normal((11, 301)) + 2, rng.standard_normal((11, 2)) + 5
    X[:, 7] = {"ones": 1, "timestamp": timestamps(rng, 11)}.get(kind, X[:, 7])
    X[4] = X[1 if kind == "repeated" else 4]
    options = {"intercept": intercept, "weights": np.arange(11) % 4 if kind == "weighted" else np.ones(11)}
    found = fastls.cv(
        np.asfortranarray(X) if kind == "fortran" else X, y, l2=[300, 2], folds="loo", **options
    )
    for fit, l2 in zip(found.path, found.path.l2, strict=True):
        expected = fastls.solve(X, y, l2=l2, **options)
        for field in "coef", "intercept", "rss", "r2":
            assert_allclose(getattr(fit, field), getattr(expected, field), rtol=1e-7, atol=1e-12)
    assert found.mse[1, 1] == pytest.approx(left_out_error(X, y[:, 1], 2, **options), rel=1e-8)


def test_wide_ridge_names_a_bad_value(rng):
    X = rng.standard_normal((11, 301))
    X[5, 200] = np.nan
    with pytest.raises(ValueError, match="row 5, column 200"):
        fastls.cv(X, np.arange(11), l2=[1], folds="loo")
