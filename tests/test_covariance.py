"""A request for a covariance is checked, and its result is immutable data that can be stored."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastls
from covariances import assert_close, infer, peer
from fastls import HAC, Cluster
from fresh_python import launch

X, Y = np.arange(1.0, 6), np.array([1.0, 3, 2, 5, 4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov": "hc1"}, "cov must be one of 'classical', 'HC0'"),
        ({"cov": True}, "cov must be one of"),
        ({"cov": np.eye(2)}, "cov must be one of"),
        ({"cov": "HC1", "l2": 1}, "cov cannot be combined with a penalty"),
        ({"cov": "classical", "l1": 1}, "cov cannot be combined with a penalty"),
        ({"cov": "HC1", "bounds": (0, 1)}, "cov cannot be combined with bounds"),
        ({"cov": Cluster([1, 2])}, r"labels has shape \(2,\), but X has 5 rows"),
        ({"cov": Cluster([1] * 5)}, "at least 2 clusters"),
    ],
)
def test_a_bad_request_says_what_is_wrong(options, message):
    with pytest.raises(ValueError, match=message):
        fastls.solve(X, Y, **options)


@pytest.mark.parametrize("lags", [-1, 1.5, "3", True, 2**70])
def test_lags_are_a_count(lags):
    with pytest.raises((TypeError, ValueError), match="lags must be"):
        HAC(lags)


@pytest.mark.parametrize("level", [0, 1, 95, np.nan])
def test_a_level_is_a_probability(level):
    inference = fastls.solve(X, Y, cov="HC0").inference
    with pytest.raises(ValueError, match="level must be"):
        inference.conf_int(level)
    with pytest.raises(ValueError, match="level must be"):
        inference.predict_interval(X, level)


def test_very_wide_data_is_refused():
    with pytest.raises(ValueError, match="more columns than rows"):
        fastls.solve(np.ones((5, 50_000)), Y, cov="classical")


def test_one_cluster_with_rows_gives_nan():
    fit = fastls.solve(X, Y, weights=[1, 1, 1, 0, 0], cov=Cluster([1, 1, 1, 2, 2]))
    assert np.isnan(fit.inference.stderr).all()


def test_cluster_labels_must_share_the_index():
    with pytest.raises(ValueError, match="y and labels have different pandas indexes"):
        fastls.solve(X, pd.Series(Y), cov=Cluster(pd.Series([1, 1, 2, 2, 3])[::-1]))


def test_the_result_is_immutable_and_the_labels_are_not_touched():
    labels = np.array([5, 5, 7, 7, 9])
    inference = fastls.solve(X, Y, intercept=True, cov=Cluster(labels)).inference
    assert labels.flags.writeable
    assert labels.tolist() == [5, 5, 7, 7, 9]
    for result in inference, pickle.loads(pickle.dumps(inference)):
        for name in "params", "stderr", "tvalues", "pvalues", "cov":
            assert not getattr(result, name).flags.writeable
            with pytest.raises(AttributeError):
                setattr(result, name, 0)


def test_only_distributions_need_scipy():
    program = """
import sys, fastls
sys.modules["scipy"] = None
inference = fastls.solve([1, 2, 3], [1, 3, 2], cov="HC1").inference
print(inference.stderr, inference.tvalues, inference.cov)
inference.pvalues
"""
    run = launch("-c", program)
    assert run.stdout
    assert run.stderr.endswith("pip install scipy\n")


def test_what_the_first_release_stored_still_opens():
    # The classical fit of Y on a frame of X, with an intercept. Never renew it.
    fit, hac, cluster = pickle.loads(
        (Path(__file__).parent / "stored" / "inference-0.1.0.pickle").read_bytes()
    )
    stored, fresh = fit.inference, fastls.solve(X, Y, intercept=True, cov="classical").inference
    assert (stored.names, stored.df_resid, hac.lags, cluster.labels) == (("intercept", "dose"), 3, 3, [1, 2])
    for name in "params", "stderr", "pvalues", "cov":
        np.testing.assert_allclose(getattr(stored, name), getattr(fresh, name))
    np.testing.assert_allclose(stored.predict_interval(X), fresh.predict_interval(X))
    assert "0.34641" in stored.summary()


def test_threads_that_share_the_sums_of_many_clusters_give_the_same_bits(rng):
    X, y, labels = (
        rng.standard_normal((50_000, 3)),
        rng.standard_normal(50_000),
        rng.integers(10**5, size=50_000),
    )
    found = infer("cluster", X, y, labels).stderr
    with fastls.threads(1):
        assert (infer("cluster", X, y, labels).stderr == found).all()
    assert_close(found, peer("cluster", X, y, labels).bse)
