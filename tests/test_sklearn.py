"""The estimators give scikit-learn's numbers and attributes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import designs
import fastls
import oracles

sklearn = pytest.importorskip("sklearn")
from scipy import sparse  # noqa: E402
from sklearn import linear_model, model_selection  # noqa: E402
from sklearn.metrics import make_scorer, mean_absolute_error  # noqa: E402

TIGHT = {"tol": 1e-13, "max_iter": 100_000}
SPLITS = model_selection.ShuffleSplit(3, test_size=0.3, train_size=0.6, random_state=0)
ATTRIBUTES = "coef_ intercept_ rank_ singular_ alpha_ alphas_ l1_ratio_ mse_path_ best_score_ cv_results_"

ONE_TARGET = [
    ("LassoCV", {"alphas": 12}),
    ("LassoCV", {"alphas": 12, "positive": True, "eps": 0.01, "cv": 3}),
    ("LassoCV", {"alphas": [0.1, 3.0, 0.01], "cv": SPLITS}),
    ("ElasticNetCV", {"alphas": 12, "l1_ratio": [0.2, 0.9], "fit_intercept": False}),
    ("ElasticNetCV", {"alphas": [0.1, 0.01], "l1_ratio": [0.2, 0.9]}),
]
ANY_TARGETS = [
    ("LinearRegression", {}),
    ("LinearRegression", {"fit_intercept": False}),
    ("LinearRegression", {"positive": True}),
    ("Ridge", {"alpha": 3}),
    ("Ridge", {"fit_intercept": False, "solver": "svd"}),
    ("Lasso", {"alpha": 0.1}),
    ("Lasso", {"alpha": 0.1, "positive": True, "selection": "random", "random_state": 0}),
    ("ElasticNet", {"alpha": 0.1, "l1_ratio": 0.3, "fit_intercept": False}),
    ("RidgeCV", {}),
    ("RidgeCV", {"alphas": [30, 0.1, 3], "store_cv_results": True, "fit_intercept": False}),
    ("RidgeCV", {"scoring": "neg_mean_absolute_error", "store_cv_results": True}),
    ("RidgeCV", {"scoring": "r2"}),
    ("RidgeCV", {"scoring": "neg_root_mean_squared_error"}),
    ("RidgeCV", {"scoring": "explained_variance"}),
    ("RidgeCV", {"cv": 3}),
    ("RidgeCV", {"cv": 3, "scoring": "explained_variance"}),
    ("RidgeCV", {"cv": SPLITS, "scoring": "neg_mean_squared_error"}),
]
SEVERAL_TARGETS = [
    ("RidgeCV", {"alphas": [0.01, 1, 100], "alpha_per_target": True}),
    ("RidgeCV", {"scoring": "neg_mean_absolute_error", "alpha_per_target": True}),
    ("RidgeCV", {"scoring": "explained_variance", "alpha_per_target": True}),
]


def pair(name, parameters):
    """Ours as given, and scikit-learn's run to convergence."""
    tight = TIGHT if name.startswith(("Lasso", "ElasticNet")) else {}
    return getattr(fastls.sklearn, name)(**parameters), getattr(linear_model, name)(**parameters, **tight)


def assert_same_model(ours, theirs, X):
    assert set(vars(ours)) == {name for name in vars(theirs) if not name.startswith("_")}
    for name in [*ATTRIBUTES.split(), "dual_gap_", "n_iter_"]:
        if getattr(theirs, name, None) is not None:
            assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
    for name in set(ATTRIBUTES.split()) & set(vars(theirs)):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-8, err_msg=name)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7, strict=True)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "parameters", "targets"),
    [(*case, None) for case in ONE_TARGET]
    + [(*case, k) for case in ANY_TARGETS for k in (None, 1, 3)]
    + [(*case, 3) for case in SEVERAL_TARGETS],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else None,
)
def test_fitted_attributes_equal_scikit_learns(rng, name, parameters, targets, weighted):
    X = rng.standard_normal((43, 6)) + 1
    y, weights = designs.response(rng, X, targets), rng.uniform(0.5, 4, 43) if weighted else None
    ours, theirs = pair(name, parameters)
    assert_same_model(ours.fit(X, y, weights), theirs.fit(X, y, weights), X)


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize(("name", "parameters"), ONE_TARGET + ANY_TARGETS)
def test_a_sparse_matrix_gives_the_dense_answer(rng, name, parameters, container):
    X = rng.standard_normal((40, 6)) * (rng.random((40, 6)) < 0.5)
    y, weights = designs.response(rng, X), rng.uniform(0.5, 4, 40)
    dense, thin = (pair(name, parameters)[0].fit(each, y, weights) for each in (X, container(X)))
    assert_allclose(thin.coef_, dense.coef_, atol=1e-8)
    assert_allclose(thin.predict(container(X)), dense.predict(X), atol=1e-8)


@pytest.mark.parametrize("shape", [(50, 6), (7, 6), (10, 30)])
@pytest.mark.parametrize("trouble", ["none", "repeated column", "timestamp"])
def test_singular_values_are_those_of_the_centred_weighted_design(rng, shape, trouble):
    X, weights = rng.standard_normal(shape), 100.0 * rng.integers(1, 4, shape[0])
    weights[0] = 0
    X[:, 0] = {"none": X[:, 0], "repeated column": X[:, 1], "timestamp": 1e9 + 1e7 * X[:, 0]}[trouble]
    model = fastls.sklearn.LinearRegression().fit(X, rng.standard_normal(shape[0]), weights)
    expected = np.linalg.svd((X - np.average(X, 0, weights)) * np.sqrt(weights)[:, None], compute_uv=False)
    assert_allclose(model.singular_, expected, atol=1e-11 * expected[0])


def test_linear_regression_keeps_a_column_in_small_units(rng):
    X = rng.standard_normal((50, 2)) * [1e6, 1e-6]
    y = X @ [1e-6, 1e6] + rng.standard_normal(50)
    model = fastls.sklearn.LinearRegression().fit(X, y)
    assert model.rank_ == 2
    assert_allclose(model.coef_, oracles.exact_fit(X, y, intercept=True).coef, rtol=1e-12)


def test_ridge_takes_an_alpha_for_each_target(rng):
    X, y = rng.standard_normal((30, 4)), rng.standard_normal((30, 3))
    ours, theirs = pair("Ridge", {"alpha": np.array([5, 0.5, 5])})
    assert_same_model(ours.fit(X, y), theirs.fit(X, y), X)
    with pytest.raises(ValueError, match="alpha has 3 values"):
        ours.fit(X, y[:, :2])


def test_positive_ridge_is_non_negative_least_squares_with_extra_rows(rng):
    from scipy.optimize import nnls

    X, y = rng.standard_normal((30, 8)), rng.standard_normal(30)
    model = fastls.sklearn.Ridge(4, positive=True, fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_, nnls(np.vstack([X, 2 * np.eye(8)]), np.r_[y, np.zeros(8)])[0], atol=1e-12)


def test_a_loose_tol_does_not_loosen_the_answer(rng):
    X = designs.correlated(rng, 60, 30)
    y = designs.response(rng, X)
    loose, default = (fastls.sklearn.Lasso(0.01, **given).fit(X, y) for given in ({"tol": 0.5}, {}))
    assert_array_equal(loose.coef_, default.coef_)
    assert loose.dual_gap_ < 1e-10 * y.var()


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("category", [sklearn.exceptions.ConvergenceWarning, fastls.ConvergenceWarning])
def test_stopping_short_warns_and_the_gap_bounds_the_shortfall(rng, l1_ratio, category):
    X = designs.correlated(rng, 60, 100)
    y = designs.response(rng, X)

    def objective(model):
        penalty = l1_ratio * np.abs(model.coef_).sum() + (1 - l1_ratio) / 2 * (model.coef_**2).sum()
        return ((y - model.predict(X)) ** 2).mean() / 2 + 0.01 * penalty

    with pytest.warns(category):
        short = fastls.sklearn.ElasticNet(0.01, l1_ratio=l1_ratio, max_iter=1).fit(X, y)
    best = fastls.sklearn.ElasticNet(0.01, l1_ratio=l1_ratio).fit(X, y)
    assert 0 < objective(short) - objective(best) <= short.dual_gap_


def test_a_warm_start_begins_at_the_last_answer(rng):
    X = designs.correlated(rng, 60, 100)
    y = designs.response(rng, X)
    model = fastls.sklearn.Lasso(0.01, warm_start=True).fit(X, y)
    cold = model.n_iter_
    assert model.fit(X, y).n_iter_ < cold
    assert model.fit(X[:, :5], y).coef_.shape == (5,)


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV"])
def test_a_constant_target_gives_zeros(rng, name):
    model = getattr(fastls.sklearn, name)(alphas=3).fit(rng.standard_normal((20, 3)), np.full(20, 5.0))
    assert_array_equal([*model.coef_, model.intercept_], [0, 0, 0, 5])
    assert_array_equal(model.alphas_, [1e-15] * 3)


def test_errors_are_those_of_the_grid_when_no_positive_coefficient_helps(rng):
    X = rng.standard_normal((20, 1))
    y = -X[:, 0]
    X[0], y[0] = 3, -30
    y[1:] += 1.2 * X[1:, 0]
    ours, theirs = pair("LassoCV", {"alphas": 3, "positive": True})
    assert_same_model(ours.fit(X, y), theirs.fit(X, y), X)


@pytest.mark.parametrize("cv", [None, 3])
def test_r2_of_a_constant_target_is_scikit_learns(rng, cv):
    X = rng.standard_normal((24, 3))
    y = np.column_stack([designs.response(rng, X), np.full(24, 2.0)])
    ours, theirs = pair("RidgeCV", {"scoring": "r2", "cv": cv, "fit_intercept": False})
    assert_same_model(ours.fit(X, y), theirs.fit(X, y), X)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize(("name", "parameters"), [("RidgeCV", {}), ("ElasticNetCV", {"l1_ratio": [0.1, 1]})])
def test_no_penalty_is_chosen_by_errors_that_overflow(rng, name, parameters, scale):
    with pytest.raises(ValueError, match="Rescale y"):
        pair(name, parameters)[0].fit(rng.standard_normal((20, 2)), scale * rng.standard_normal(20))


@pytest.mark.parametrize("name", ["RidgeCV", "LassoCV"])
def test_splits_may_be_ranges_or_masks_of_a_record_batch(rng, name):
    X, y, rows = rng.standard_normal((30, 2)), rng.standard_normal(30), np.arange(30)
    batch = pytest.importorskip("pyarrow").record_batch({"a": X[:, 0], "b": X[:, 1]})
    ours = pair(name, {"cv": [(range(15, 30), range(15)), (rows < 15, rows >= 15)]})[0].fit(batch, y)
    assert_allclose(ours.coef_, pair(name, {"cv": 2})[0].fit(X, y).coef_)


def test_ridge_cvs_splitter_and_scorer_get_the_users_frame(rng):
    pd = pytest.importorskip("pandas")
    X = pd.DataFrame(rng.standard_normal((30, 2)), pd.date_range("2020-01-20", periods=30), ["a", "b"])
    y = X.a + rng.standard_normal(30)

    class ByMonth(model_selection.LeaveOneGroupOut):
        def split(self, X, y=None, groups=None):
            return super().split(X, y, X.index.month)

        def get_n_splits(self, X=None, y=None, groups=None):
            return 2

    def on_odd_days(model, X, y):
        return -(y - model.predict(X))[X.index.day % 2 == 1].abs().mean()

    ours, theirs = pair("RidgeCV", {"cv": ByMonth(), "scoring": on_odd_days})
    assert_same_model(ours.fit(X, y), theirs.fit(X, y), X)


@pytest.mark.parametrize("name", ["RidgeCV", "LassoCV"])
def test_a_fold_without_weight_is_left_out(rng, name):
    X = rng.standard_normal((40, 3))
    y = designs.response(rng, X)
    weighted = pair(name, {"cv": 4})[0].fit(X, y, np.arange(40) >= 10)
    assert_same_model(weighted, pair(name, {"cv": 3})[0].fit(X[10:], y[10:]), X)


def test_ridge_cv_ends_with_ridges_own_fit_even_at_a_tiny_alpha(rng):
    X, y = rng.standard_normal((20, 20)), rng.standard_normal(20)
    expected = np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ y
    assert_allclose(fastls.sklearn.RidgeCV([1e-16]).fit(X, y).coef_, expected, atol=1e-10)


@pytest.mark.parametrize("name", ["RidgeCV", "LassoCV"])
def test_groups_are_routed_to_the_splitter(rng, name):
    X, groups = rng.standard_normal((40, 4)), rng.integers(6, size=40)
    y = designs.response(rng, X)
    ours, theirs = pair(name, {"cv": model_selection.GroupKFold(3)})
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        ours.fit(X, y, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        assert_same_model(ours.fit(X, y, groups=groups), theirs.fit(X, y, groups=groups), X)


@pytest.mark.parametrize("cv", [None, 3])
def test_weights_are_routed_to_a_scorer_that_asks(rng, cv):
    X, weights = rng.standard_normal((40, 4)), rng.uniform(1, 5, 40)
    y = designs.response(rng, X)
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(mean_absolute_error, greater_is_better=False).set_score_request(
            sample_weight=True
        )
        for scoring in scorer, None:
            ours, theirs = pair("RidgeCV", {"cv": cv, "scoring": scoring})
            assert_same_model(ours.fit(X, y, weights), theirs.fit(X, y, weights), X)


@pytest.mark.parametrize("shape", [(150, 40), (40, 150)])
@pytest.mark.parametrize("alphas", [[0.1, 1], np.geomspace(0.01, 100, 30)])
def test_leave_one_out_on_a_sparse_matrix_heeds_rows_of_weight_zero(rng, shape, alphas):
    X = rng.random(shape) * (rng.random(shape) < 0.05)
    y = X @ rng.standard_normal((shape[1], 2)) + rng.random((len(X), 2))
    weights = rng.integers(3, size=len(X))
    ours, theirs = (
        kind(alphas, store_cv_results=True).fit(data, y, weights)
        for kind, data in ((fastls.sklearn.RidgeCV, sparse.csr_array(X)), (linear_model.RidgeCV, X))
    )
    assert_allclose(ours.cv_results_, theirs.cv_results_, atol=1e-10)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)


@pytest.mark.parametrize("shape", [(90, 30), (30, 90)])
@pytest.mark.parametrize("parameters", [{}, {"alpha_per_target": True}, {"scoring": "r2"}])
def test_ridge_cv_ends_with_the_fit_of_its_choice_for_unlike_targets(rng, shape, parameters):
    X = rng.standard_normal(shape)
    y = X @ rng.standard_normal((shape[1], 60)) + rng.standard_normal((len(X), 60)) * np.geomspace(1, 99, 60)
    model = fastls.sklearn.RidgeCV(np.geomspace(0.1, 1e4, 20), **parameters).fit(X, y)
    assert_allclose(model.coef_, linear_model.Ridge(model.alpha_).fit(X, y).coef_, atol=1e-9)


@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("weighted", [False, True])
def test_score_is_scikit_learns(rng, targets, weighted):
    X, y = rng.random((30, 3)), rng.random((30, *targets))
    weights = rng.integers(3, size=30) if weighted else None
    model = fastls.sklearn.Ridge().fit(X, y)
    for observed in y, y.tolist(), np.ones_like(y), (y * 200).astype(np.uint8):
        expected = linear_model.Ridge.score(model, X, observed, weights)
        assert model.score(X, observed, weights) == pytest.approx(expected, rel=1e-12)
    with pytest.raises(ValueError, match="NaN"):
        model.score(X, y * np.nan, weights)
    with pytest.raises(ValueError, match="different number of output"):
        model.score(X, rng.random((30, 2)), weights)
