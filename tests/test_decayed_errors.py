"""Standard errors under a halflife, which forgets rows but does not make them noisier."""

import mpmath
import numpy as np
import pytest

import designs
import fastls
from covariances import with_ones


def by_definition(X, y, halflife, weights=None):
    """The covariance at the last row, in as many digits as faded rows need. NaN in y marks an absent row."""
    kept = np.flatnonzero(~np.isnan(y) & (True if weights is None else weights > 0))
    with mpmath.workdps(40 + int(0.7 * len(y) / halflife)):
        X, target = (np.vectorize(mpmath.mpf)(values[kept]) for values in (X, y))
        decay = np.array([mpmath.mpf(2) ** (mpmath.mpf(int(i) + 1 - len(y)) / halflife) for i in kept])
        shares = decay * (1 if weights is None else weights[kept])
        inverse = np.array((mpmath.matrix(((X.T * shares) @ X).tolist()) ** -1).tolist())
        mixed = inverse @ ((X.T * shares * decay) @ X)
        rss = shares @ (target - X @ (inverse @ ((X.T * shares) @ target))) ** 2
        return (rss / (decay.sum() - mixed.trace()) * mixed @ inverse).astype(float)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("halflife", [0.7, 30])
def test_each_window_of_each_group_and_target_has_the_sandwich(rng, intercept, halflife):
    X, y = designs.correlated(rng, 400, 2), rng.standard_normal((400, 2))
    weights, by = rng.uniform(0.1, 30, 400) * (rng.random(400) > 0.1), rng.random(400) > 0.8
    y[rng.random(y.shape) < 0.1] = np.nan
    options = {"intercept": intercept, "weights": weights, "by": by, "missing": "drop"}
    found = fastls.rolling(X, y, None, halflife=halflife, cov="classical", **options).inference
    for end, target in (40, 0), (380, 1), (399, 0):
        rows = np.flatnonzero(by[: end + 1] == by[end])
        cov = by_definition(
            (with_ones(X) if intercept else X)[rows], y[rows, target], halflife, weights[rows]
        )
        np.testing.assert_allclose(found.cov[end, ..., target], cov, rtol=1e-8)
        np.testing.assert_allclose(found.stderr[end, :, target], np.sqrt(cov.diagonal()), rtol=1e-8)


@pytest.mark.parametrize(("halflife", "rows", "most"), [(2, 40, 0.985), (10, 8, 0.96), (10, 100, 0.96)])
def test_intervals_cover_as_often_as_they_say(rng, halflife, rows, most):
    """With only a few rows' worth of weight, Student's t errs on the wide side."""
    count = 4000
    X, y = rng.standard_normal((count * rows, 2)), rng.standard_normal(count * rows)
    by = np.arange(len(y)) // rows
    found = fastls.rolling(X, y, None, halflife=halflife, intercept=True, by=by, cov="classical").inference
    last = slice(rows - 1, None, rows)
    assert 0.94 < np.mean(np.abs(found.params[last]) < np.diff(found.conf_int()[last])[..., 0] / 2) < most
    low, high = found.predict_interval(rng.standard_normal(X.shape))[last].T
    new = rng.standard_normal(count)
    assert 0.935 < np.mean((low < new) & (new < high)) < most


def test_a_very_long_halflife_gives_the_classical_errors(rng):
    X, y = designs.correlated(rng, 600, 3), rng.standard_normal(600)
    slow, none = (fastls.rolling(X, y, None, halflife=h, cov="classical").inference for h in (1e13, None))
    np.testing.assert_allclose(slow.stderr, none.stderr, rtol=1e-8)
    assert np.array_equal(slow.df_resid, none.df_resid)


@pytest.mark.parametrize(
    ("x_unit", "y_unit", "weight"), [(1e200, 1, 1), (1e-200, 1e-200, 1), (1, 1e100, 1e-90)]
)
def test_errors_follow_the_units_and_ignore_the_origin(rng, x_unit, y_unit, weight):
    X, y = rng.integers(1000, size=(300, 2)), rng.standard_normal(300)
    options = {"halflife": 20, "intercept": True, "cov": "classical"}
    plain = fastls.rolling(X, y, None, **options).inference.stderr
    found = fastls.rolling((X + 1.7e9) * x_unit, y * y_unit, None, weights=np.full(300, weight), **options)
    np.testing.assert_allclose(found.inference.stderr[9:, 1:] * (x_unit / y_unit), plain[9:, 1:], rtol=1e-6)


def test_redundant_columns_leave_the_other_errors_alone(rng):
    X, y = designs.correlated(rng, 300, 3), rng.standard_normal(300)
    options = {"halflife": 20, "intercept": True, "cov": "classical"}
    plain, found = (fastls.rolling(x, y, None, **options).inference.stderr for x in (X, X[:, [0, 0, 1, 2]]))
    assert np.isnan(found[9:, 1:3]).all()
    np.testing.assert_allclose(found[9:, [0, 3, 4]], plain[9:, [0, 2, 3]], rtol=1e-8)


@pytest.mark.parametrize("later", [0, 1])
def test_what_only_faded_rows_decide_has_its_error_or_nan(rng, later):
    X, y = rng.standard_normal((620, 2)), rng.standard_normal(620)
    X[:, 0] = np.where(np.arange(620) < 10, 1 - later, later)
    stderr = fastls.rolling(X, y, None, halflife=1, intercept=True, cov="classical").inference.stderr
    for end in 40, 55, 70, 105, 130, 619:
        exact = np.sqrt(by_definition(with_ones(X[: end + 1]), y[: end + 1], 1).diagonal())
        known = ~np.isnan(stderr[end])
        assert known.all() if end == 40 else known[2]
        np.testing.assert_allclose(stderr[end, known], exact[known], rtol=0.02)
