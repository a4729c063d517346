"""What the data cannot identify gets NaN, and nothing else does."""

import numpy as np
import pytest

import designs
import fastls
import reference_data
from covariances import assert_close, data, every_kind, exact_stderr, infer, peer


@every_kind
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n", [100, 4000])
def test_only_identified_coefficients_get_errors(rng, kind, dtype, n):
    X, y, labels = data(rng, n, 3)
    X = X * [1e-12, 1e6, 1]
    levels = designs.dummies(rng, n, 3)
    full = np.column_stack([X, 1.8 * X[:, 2] + 32, levels, np.zeros(n)]).astype(dtype)
    reduced = full[:, [0, 1, 2, 4, 5]]
    found, expected = (infer(kind, design, y, labels, intercept=True) for design in (full, reduced))
    tolerance = 1e-9 if dtype is np.float64 else 1e-4
    known = np.isin(range(9), [1, 2])
    for values in found.stderr, found.tvalues, found.pvalues, found.conf_int()[:, 0], found.cov[1]:
        assert (np.isnan(values) == ~known).all()
    assert_close(found.stderr[1:3], expected.stderr[1:3], tolerance)
    assert found.df_resid == expected.df_resid
    assert_close(
        np.diff(found.predict_interval(full)), np.diff(expected.predict_interval(reduced)), tolerance
    )
    for column in 3, 4, 7:
        assert np.isnan(found.predict_interval(full[:3] + np.eye(8)[column])).all()


def test_bikeshare_identifies_all_but_its_dummies():
    X, y = reference_data.bikeshare()
    found = fastls.solve(X, y, cov="HC1").inference.stderr
    assert np.flatnonzero(~np.isnan(found)).tolist() == [40, 41]
    assert_close(found[40:42], peer("HC1", np.delete(X, [0, 12, 36], 1), y, None).bse[-3:-1])


@every_kind
@pytest.mark.parametrize("n", [2, 4, 5])
def test_without_a_spare_row_every_error_is_nan(rng, kind, n):
    X, y, _ = data(rng, n)
    found = infer(kind, X, y, np.arange(n), intercept=True)
    assert np.isnan([found.stderr, found.pvalues, *found.cov, *found.conf_int().T]).all()
    assert np.isnan(found.predict_interval(X)).all()


@pytest.mark.parametrize("kind", ["HC2", "HC3"])
def test_a_row_of_leverage_one_voids_only_what_it_decides(rng, kind):
    X, y, _ = data(rng)
    found = infer(kind, np.column_stack([X, np.arange(len(y)) == 0]), y, None, intercept=True).stderr
    assert np.isnan(found[-1])
    assert_close(found[:-1], infer(kind, X[1:], y[1:], None, intercept=True).stderr)


def test_rcond_keeps_errors_unless_it_cuts_a_real_direction(rng):
    X, y, _ = data(rng)
    doubled = np.column_stack([X, X[:, 0]])
    found = fastls.solve(doubled, y, rcond=1e-10, cov="HC1").inference.stderr
    assert_close(found, np.array([np.nan, *peer("HC1", X, y, None).bse[1:], np.nan]))
    cut = fastls.solve(X, y, rcond=0.9, cov="HC1").inference
    assert np.isnan(cut.stderr).all()
    assert np.isnan(cut.predict_interval(X)).all()


def test_heavy_rows_hide_no_dependence(rng):
    X, y, _ = data(rng, 30, 2)
    levels, weights = designs.dummies(rng, 30, 3), designs.stiff_weights(rng, 30, 2, 1e30)
    found = fastls.solve(np.c_[X, levels], y, intercept=True, weights=weights, cov="classical").inference
    assert np.isnan(found.stderr[[0, 3, 4, 5]]).all()
    assert_close(found.stderr[1:3], exact_stderr(np.c_[X, levels], y, None, weights)[:2], 1e-8)


@every_kind
@pytest.mark.parametrize("intercept", [False, True])
def test_weights_far_apart_void_only_the_dependent_columns(rng, kind, intercept):
    X, y, labels = data(rng, 400, 4)
    options = {"intercept": intercept, "weights": 10 ** rng.uniform(-6, 6, 400)}
    found, expected = (infer(kind, A, y, labels, **options).stderr for A in (np.c_[X, 2 * X[:, -1]], X))
    assert np.isnan(found[-2:]).all()
    assert_close(found[:-2], expected[:-1], 1e-8)


@pytest.mark.parametrize("spread", [1e10, 1e20])
@pytest.mark.parametrize("intercept", [False, True])
def test_two_levels_of_weight_void_only_the_dummies_and_no_interval(rng, spread, intercept):
    for _ in range(20):
        X, y, _ = data(rng, 40, 3)
        full = np.c_[X * [1e-3, 1, 1e3], np.eye(3)[np.arange(40) % 3], np.ones((40, 1 - intercept))]
        weights = np.where(rng.random(40) < 0.5, spread, 1)
        found = fastls.solve(full, y, intercept=intercept, weights=weights, cov="classical").inference
        assert np.flatnonzero(~np.isnan(found.stderr)).tolist() == [intercept + j for j in range(3)]
        assert np.isfinite(found.predict_interval(full)).all()


@pytest.mark.parametrize("kind", ["classical", "HC1"])
def test_a_faint_share_in_a_relation_voids_that_column_and_no_other(rng, kind):
    a, b, other, y = rng.standard_normal((4, 200))
    found = infer(kind, np.c_[other, a, a + 1e-6 * b, b], y, None, intercept=True).stderr
    assert np.isnan(found).tolist() == [False, False, True, True, True]
