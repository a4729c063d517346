"""Each target, member, group and window has the inference of its own fit."""

import numpy as np
import pytest

import designs
import fastls
from covariances import assert_close, data, every_kind, infer


def assert_same(many, index, one):
    """`index` picks a fit's part of an array shaped as `params`."""
    for name in "params", "stderr", "pvalues":
        assert_close(getattr(many, name)[index], getattr(one, name))
    assert_close(many.conf_int()[index], one.conf_int())


@every_kind
@pytest.mark.parametrize("targets", [1, 20])
def test_each_target_has_the_inference_of_its_own_fit(rng, kind, targets):
    X, _, labels = data(rng)
    Y = designs.response(rng, X, targets)
    many = infer(kind, X, Y, labels, intercept=True)
    for t in {0, targets - 1}:
        one = infer(kind, X, Y[:, t], labels, intercept=True)
        assert_same(many, np.s_[:, t], one)
        assert_close(many.cov[..., t], one.cov)
        assert_close(many.predict_interval(X)[:, t], one.predict_interval(X))
        assert many.df_resid[t] == one.df_resid


@every_kind
def test_each_problem_of_a_stack_has_its_own_inference(rng, kind):
    X, Y, labels = rng.standard_normal((2, 9, 40, 3)), rng.standard_normal((2, 9, 40, 2)), np.arange(40) % 7
    X[1, 2, :, 0] = X[1, 2, :, 1]
    weights = rng.uniform(1, 2, (2, 9, 40))
    many = infer(kind, X, Y, labels, intercept=True, weights=weights)
    for i, j in (0, 0), (1, 2), (1, 8):
        one = infer(kind, X[i, j], Y[i, j, :, 1], labels, intercept=True, weights=weights[i, j])
        assert_same(many, np.s_[i, j, :, 1], one)
        assert_close(many.cov[i, j, :, :, 1], one.cov)
        assert_close(many.predict_interval(X)[i, j, :, 1], one.predict_interval(X[i, j]))


@every_kind
def test_each_group_has_its_own_inference(rng, kind):
    X, y, _ = data(rng, 2000, 2)
    groups = rng.integers(50, size=len(y))
    labels = groups * 100 + rng.integers(30, size=len(y))
    y[groups == 3] = np.nan
    with pytest.warns(Warning, match="1 "):
        many = infer(kind, X, y, labels, intercept=True, by=groups, missing="drop")
    intervals = many.predict_interval(X, by=groups)
    assert np.isnan(many.stderr[3]).all()
    assert np.isnan(intervals[groups == 3]).all()
    for group in 0, 49:
        rows = groups == group
        one = infer(kind, X[rows], y[rows], labels[rows], intercept=True)
        assert_same(many, group, one)
        assert_close(intervals[rows], one.predict_interval(X[rows]))
        assert many.df_resid[group] == one.df_resid


@every_kind
def test_a_target_with_holes_has_the_inference_of_its_own_rows(rng, kind):
    X, _, labels = data(rng)
    Y = designs.response(rng, X, 3)
    Y[rng.random(Y.shape) < 0.2] = np.nan
    many = infer(kind, X, Y, labels, missing="drop")
    one = infer(kind, X, Y[:, 2], labels, missing="drop")
    assert_same(many, np.s_[:, 2], one)
    assert_close(many.predict_interval(X)[:, 2], one.predict_interval(X))


def test_each_window_has_its_own_inference(rng):
    X, y, _ = data(rng, 300, 2)
    X[100:200, 1] = 0
    many = fastls.rolling(X, y, 25, intercept=True, cov="classical").inference
    intervals = many.predict_interval(X)
    assert np.isnan(many.stderr[:24]).all()
    for end in 24, 150, 299:
        rows = slice(end - 24, end + 1)
        one = infer("classical", X[rows], y[rows], None, intercept=True)
        assert_same(many, end, one)
        assert_close(many.cov[end], one.cov)
        assert_close(intervals[end], one.predict_interval(X[rows])[-1])
    assert "row 299" in many.summary()


@every_kind
@pytest.mark.parametrize("absent", [None, "weights", "holes"])
@pytest.mark.parametrize(("p", "intercept"), [(1, True), (3, False), (13, True)])
def test_small_problems_side_by_side_equal_each_alone(rng, kind, absent, p, intercept):
    """Groups of unequal sizes, some with a row of leverage 1, tiny errors or correlated columns."""
    groups = rng.permutation(np.repeat(np.arange(11), 60 + 3 * np.arange(11)))
    X, Y = rng.standard_normal((len(groups), p)), rng.standard_normal((len(groups), 2))
    labels, weights = rng.integers(40, size=len(groups)), None
    X[groups == 2, 0] = np.arange(66) == 5
    X[groups == 3] += 20 * rng.standard_normal((69, 1))
    Y[groups == 4] *= 1e-30
    if absent == "weights":
        weights = rng.uniform(0.1, 9, len(groups)) * (rng.random(len(groups)) < 0.9)
    if absent == "holes":
        Y[rng.random(Y.shape) < 0.1] = np.nan
    options = {"intercept": intercept, "missing": "drop" if absent == "holes" else "raise"}
    many = infer(kind, X, Y, labels, by=groups, weights=weights, **options)
    for group in range(11):
        rows = groups == group
        own = None if weights is None else weights[rows]
        one = infer(kind, X[rows], Y[rows, 1], labels[rows], weights=own, **options)
        assert_same(many, np.s_[group, :, 1], one)
        assert many.df_resid[group, 1] == one.df_resid
        np.testing.assert_allclose(
            many.cov[group, ..., 1], one.cov, atol=1e-9 * np.nanmax([0, *one.stderr]) ** 2
        )


@every_kind
def test_a_problem_has_the_same_bits_whatever_is_beside_it(rng, kind):
    X, y, _ = data(rng, 900, 3)
    groups, labels = np.sort(rng.integers(12, size=900)), rng.integers(30, size=900)
    every, few = (
        infer(kind, X[rows], y[rows], labels[rows], by=groups[rows], intercept=True)
        for rows in (groups >= 0, groups < 2)
    )
    np.testing.assert_array_equal(every.stderr[:2], few.stderr)
