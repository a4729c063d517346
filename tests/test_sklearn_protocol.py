"""The estimators as members of scikit-learn: its checks, its tools, input, pickles and threads."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import designs
import fastls
from fresh_python import launch

pytest.importorskip("sklearn")
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

NAMES = fastls.sklearn.__all__
STORED = Path(__file__).parent / "stored" / "estimators-0.1.0.pickle"


@pytest.fixture(params=NAMES)
def model(request):
    return getattr(fastls.sklearn, request.param)()


@pytest.fixture
def data(rng):
    X = 3 * rng.standard_normal((30, 3))
    return X, designs.response(rng, X)


def test_scikit_learns_checks_pass(model):
    estimator_checks.check_estimator(model, on_skip=None)
    estimator_checks.check_param_validation(type(model).__name__, model)
    estimator_checks.check_dataframe_column_names_consistency(type(model).__name__, model)


def test_parameters_and_defaults_are_scikit_learns(model):
    assert model.get_params() == getattr(linear_model, type(model).__name__)().get_params()


def test_a_grid_search_over_a_pipeline_runs_in_worker_processes(data):
    grid = {"lasso__alpha": [0.01, 0.3, 3]}
    ours = GridSearchCV(make_pipeline(StandardScaler(), fastls.sklearn.Lasso()), grid, n_jobs=2).fit(*data)
    theirs = GridSearchCV(make_pipeline(StandardScaler(), linear_model.Lasso(tol=1e-12)), grid).fit(*data)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_of_mixed_columns_gives_the_arrays_answer(model, data, library):
    frames = pytest.importorskip(library)
    X, y = data
    X[:, 1] = X[:, 1].round()
    frame = frames.DataFrame({"a": X[:, 0], "b": X[:, 1].astype(int), "c": X[:, 2]})
    expected = model.fit(X, y).predict(X)
    assert_allclose(model.fit(frame, frames.Series(y)).predict(frame), expected)
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a", "c"]])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_nan_is_reported_by_row_and_column_name(model, data):
    X, y = data
    frame = pytest.importorskip("pandas").DataFrame(X, columns=["a", "b", "c"], copy=True)
    model.fit(frame, y)
    frame.iloc[17, 1] = np.nan
    for call in model.predict, lambda X: model.fit(X, y):
        with pytest.raises(ValueError, match="NaN at row 17, column 'b'.*SimpleImputer"):
            call(frame)


def test_a_fit_that_fails_leaves_the_last_one_in_place(model, data):
    X, y = data
    expected = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match="infinity at row 0"):
        model.fit(np.full((30, 5), np.inf), y)
    assert_array_equal(model.predict(X), expected)


def test_masked_values_are_not_fitted(model, data):
    X, y = data
    with pytest.raises(ValueError, match="X has NaN"):
        model.fit(np.ma.masked_greater(X, 1), y)
    with pytest.raises(ValueError, match="y has NaN"):
        model.fit(X, np.ma.masked_equal(y, y[3]))


def test_a_shuffled_index_raises_and_an_unrelated_one_pairs_by_position(data):
    pd = pytest.importorskip("pandas")
    X, y = data
    model = fastls.sklearn.LinearRegression()
    with pytest.raises(ValueError, match="different orders"):
        model.fit(pd.DataFrame(X), pd.Series(y)[::-1])
    with pytest.raises(ValueError, match="y and sample_weight .* different orders"):
        model.fit(X, pd.Series(y), pd.Series(y**2)[::-1])
    expected = model.fit(X, y).coef_
    assert_allclose(model.fit(pd.DataFrame(X), pd.Series(y, index=2 * np.arange(30))).coef_, expected)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_weight_is_reported_by_row(model, data, bad):
    with pytest.raises(ValueError, match="sample_weight.*row 4"):
        model.fit(*data, sample_weight=np.where(np.arange(30) == 4, bad, 1))


@pytest.mark.parametrize(("dtype", "result"), [("f4", "f4"), (">f4", "f4"), ("i1", "f8"), (">f8", "f8")])
def test_results_are_float32_only_for_float32(model, data, dtype, result):
    X, y = data[0].round(), data[1]
    expected = model.fit(X, y).predict(X)
    found = model.fit(X.astype(dtype), y).predict(X.astype(dtype))
    assert found.dtype == model.coef_.dtype == result
    assert_allclose(found, expected, atol=1e-5 * np.abs(y).max())


def test_dummies_beside_float32_keep_the_results_float32(model, data):
    X, y = data
    frame = pytest.importorskip("pandas").DataFrame({"a": X[:, 0].astype("f4"), "b": X[:, 1] > 0})
    assert model.fit(frame, y).predict(frame).dtype == np.float32


def test_predict_follows_attributes_that_the_user_sets():
    model = fastls.sklearn.LinearRegression()
    model.coef_, model.intercept_ = np.array([[1, 2], [3, 4]]), 10
    assert_array_equal(model.predict([[1, 1]]), [[13, 17]])


def test_a_pickle_is_plain_and_carries_its_format(model, data):
    stored = pickle.dumps(model.fit(*data))
    assert b"fastls._" not in stored
    assert b"fastls.sklearn._" not in stored
    assert vars(pickle.loads(stored)).keys() == vars(model).keys()
    with pytest.raises(ValueError, match="later fastls"):
        model.__setstate__(model.__getstate__() | {"format": 99})


class Formatted(fastls.sklearn.Ridge):
    def __init__(self, alpha=1.0, format="csv"):
        super().__init__(alpha)
        self.format = format


@pytest.mark.parametrize("value", ["json", 7, None])
def test_a_subclass_keeps_a_parameter_named_format_in_new_pickles_and_old(value):
    model = Formatted(format=value)
    assert pickle.loads(pickle.dumps(model)).get_params() == model.get_params()
    old = Formatted()
    old.__setstate__(vars(model))
    assert old.format == value


def test_a_parameter_that_a_pickle_lacks_gets_its_default():
    state = fastls.sklearn.Ridge(2).__getstate__()
    del state["positive"]
    opened = object.__new__(fastls.sklearn.Ridge)
    opened.__setstate__(state)
    assert (opened.alpha, opened.positive) == (2, False)


def test_estimators_stored_by_the_first_release_still_open():
    # X, y, and each estimator fitted to them with its predictions. Never renew it.
    X, y, stored = pickle.loads(STORED.read_bytes())
    assert [type(model).__name__ for model, _ in stored] == NAMES
    for model, predictions in stored:
        assert_allclose(model.predict(X), predictions)
        assert_allclose(model.fit(X, y).predict(X), predictions)


def test_threadpoolctl_sees_and_limits_the_threads():
    from threadpoolctl import threadpool_info, threadpool_limits

    before = fastls.info()["threads"]
    assert [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "fastls"] == [before]
    with threadpool_limits(1):
        assert fastls.info()["threads"] == 1
    with fastls.threads(1), threadpool_limits(9999, user_api="fastls"):
        assert fastls.info()["threads"] == 1
    assert fastls.info()["threads"] == before


@pytest.mark.parametrize(
    ("module", "absent", "package"),
    [("sklearn", "sklearn", "scikit-learn"), ("plot", "matplotlib", "matplotlib")],
)
def test_a_missing_package_is_named(module, absent, package):
    finished = launch("-c", f"import sys, fastls; sys.modules[{absent!r}] = None; fastls.{module}")
    assert finished.stderr.strip().endswith(f"pip install {package}")
