"""Standard errors equal statsmodels', NIST's and exact ones, and are NaN where the data say nothing."""

import mpmath
import numpy as np
import pytest
import statsmodels.api as sm

import designs
import fastls
import reference_data
from fastls import HAC, Cluster
from oracles import correct_digits

KINDS = ["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster"]
every_kind = pytest.mark.parametrize("kind", KINDS)


def covariance(kind, labels, lags=3):
    return {"HAC": HAC(lags), "cluster": Cluster(labels)}.get(kind, kind)


def data(rng, n=120, p=4):
    """Errors of unequal sizes, and labels in no order."""
    X = designs.correlated(rng, n, p)
    return (
        X,
        designs.response(rng, X) + rng.standard_normal(n) * rng.uniform(0, 2, n),
        rng.integers(9, size=n),
    )


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def peer(kind, X, y, labels, weights=1.0, lags=3):
    settings = {"HAC": {"maxlags": lags, "use_correction": False}, "cluster": {"groups": labels}}.get(kind)
    name = "nonrobust" if kind == "classical" else kind
    return sm.WLS(y, X, weights).fit(cov_type=name, cov_kwds=settings, use_t=True)


def infer(kind, X, y, labels, **options):
    return fastls.solve(X, y, cov=covariance(kind, labels), **options).inference


def assert_close(found, expected, tolerance=1e-9):
    np.testing.assert_allclose(found, expected, rtol=tolerance, strict=True)


def exact_stderr(X, y, power=None, weights=None):
    """Classical, or with each squared residual over (1 - leverage)**power."""
    with mpmath.workdps(120):
        roots = mpmath.diag([mpmath.sqrt(w) for w in (np.ones(len(y)) if weights is None else weights)])
        A, b = roots * mpmath.matrix(X.tolist()), roots * mpmath.matrix(y.tolist())
        inverse = (A.T * A) ** -1 * A.T
        residuals, hat = b - A * (inverse * b), A * inverse
        n, p = X.shape
        variances = [mpmath.norm(residuals) ** 2 / (n - p)] * n
        if power is not None:
            variances = [residuals[i] ** 2 / (1 - hat[i, i]) ** power for i in range(n)]
        return np.array(
            [float(mpmath.sqrt(sum(inverse[j, i] ** 2 * variances[i] for i in range(n)))) for j in range(p)]
        )


@every_kind
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n", "p", "intercept"), [(13, 1, False), (127, 4, True), (5003, 17, True), (1300, 150, False)]
)
def test_everything_equals_statsmodels(rng, kind, weighted, n, p, intercept):
    X, y, labels = data(rng, n, p)
    weights = rng.uniform(10, 900, n) if weighted else None
    design = with_ones(X) if intercept else X
    ours = infer(kind, X, y, labels, intercept=intercept, weights=weights)
    theirs = peer(kind, design, y, labels, 1.0 if weights is None else weights)
    assert_close(ours.params, theirs.params, 1e-8)
    assert_close(ours.stderr, theirs.bse)
    assert_close(ours.tvalues, theirs.tvalues, 1e-8)
    np.testing.assert_allclose(ours.pvalues, theirs.pvalues, rtol=1e-8, atol=1e-100)
    assert_close(ours.conf_int(0.9), theirs.conf_int(0.1), 1e-8)
    sizes = np.outer(theirs.bse, theirs.bse)
    np.testing.assert_allclose(ours.cov / sizes, theirs.cov_params() / sizes, atol=1e-9)
    assert ours.df_resid == getattr(theirs, "df_resid_inference", theirs.df_resid)
    expected = theirs.get_prediction(design[:9], weights=1.0).conf_int(obs=True, alpha=0.2)
    assert_close(ours.predict_interval(X[:9], 0.8), expected, 1e-8)


@pytest.mark.parametrize("lags", [0, 1, 7, 8, 100, 700])
def test_any_number_of_lags_equals_statsmodels(rng, lags):
    X, y, _ = data(rng, 30_000 if lags < 100 else 3000, 3)
    assert_close(fastls.solve(X, y, cov=HAC(lags)).inference.stderr, peer("HAC", X, y, None, lags=lags).bse)


@pytest.mark.parametrize("lags", [18, 19, 20, 10**6])
def test_lags_past_the_last_row_keep_their_weights(rng, lags):
    X, y, _ = data(rng, 20, 2)
    fit = fastls.solve(X, y, cov=HAC(lags))
    influence = np.linalg.pinv(X) * (y - fit.predict(X))
    kernel = np.maximum(1 - abs(np.subtract.outer(range(20), range(20))) / (lags + 1), 0)
    assert_close(fit.inference.cov, influence @ kernel @ influence.T, 1e-7)


@pytest.mark.parametrize("count", [2, 900, 20_000])
def test_any_number_of_clusters_equals_statsmodels(rng, count):
    X, y, _ = data(rng, 20_000, 5)
    labels = rng.integers(count, size=len(y))
    assert_close(infer("cluster", X, y, labels.astype(str)).stderr, peer("cluster", X, y, labels).bse)


@pytest.mark.parametrize("name", reference_data.NIST_CEILINGS)
def test_nist_deviations_have_as_many_digits_as_statsmodels(name):
    X, y, _, certified, *_ = reference_data.nist(name)
    ours, theirs = fastls.solve(X, y, cov="classical").inference.stderr, sm.OLS(y, X).fit().bse
    if certified.any():
        # Past 14 digits, the rounding of the data decides who comes closer.
        assert correct_digits(ours, certified) >= max(min(correct_digits(theirs, certified), 14), 7)
    else:
        assert (ours <= np.maximum(theirs, 1e-15)).all()


@pytest.mark.parametrize(("kind", "power"), [("classical", None), ("HC0", 0), ("HC3", 2)])
@pytest.mark.parametrize("case", ["nanoseconds", "cubic in the year", "condition 1e6", "one quiet group"])
def test_hard_designs_have_their_exact_errors(rng, kind, power, case):
    n, noise = 30, 1
    if case == "nanoseconds":
        X = np.column_stack([designs.timestamps(rng, n, 10**9), rng.standard_normal(n)])
    elif case == "cubic in the year":
        X = np.vander(np.arange(1990.0, 1990 + n), 4)[:, :3]
    elif case == "condition 1e6":
        X = designs.conditioned(rng, n, 3, 1e6)
    else:
        X = np.arange(n)[:, None] % 2.0
        noise = np.where(X[:, 0], 1, 1e-6)
    y = noise * rng.standard_normal(n)
    found = fastls.solve(X, y, intercept=True, cov=kind).inference.stderr
    assert_close(found, exact_stderr(with_ones(X), y, power), 1e-8)


@pytest.mark.parametrize(("kind", "power"), [("classical", None), ("HC0", 0)])
@pytest.mark.parametrize("ratio", [1e8, 1e16, 1e30])
def test_a_few_heavy_rows_leave_the_errors_exact(rng, kind, power, ratio):
    X, y, _ = data(rng, 30)
    weights = designs.stiff_weights(rng, 30, 2, ratio)
    found = fastls.solve(X, y, intercept=True, weights=weights, cov=kind).inference.stderr
    assert_close(found, exact_stderr(with_ones(X), y, power, weights), 1e-8)


@every_kind
@pytest.mark.parametrize(
    ("x_unit", "y_unit", "w_unit"), [(1e200, 1e200, 1), (1e-200, 1, 1e80), (1, 1e-200, 1e-80)]
)
def test_errors_follow_the_units(rng, kind, x_unit, y_unit, w_unit):
    X, y, labels = data(rng)
    weights = rng.uniform(1, 2, len(y))
    plain = infer(kind, X, y, labels, intercept=True, weights=weights)
    scaled = infer(kind, X * x_unit, y * y_unit, labels, intercept=True, weights=weights * w_unit)
    assert_close(scaled.stderr, plain.stderr * [y_unit, *[y_unit / x_unit] * 4])


def test_prediction_intervals_do_not_depend_on_the_origin(rng):
    seconds = np.arange(100.0)
    y = rng.standard_normal(100) + seconds / 10
    near, far = (
        fastls.solve(x, y, intercept=True, cov="HC1").inference.predict_interval(x)
        for x in (seconds, seconds + 1.7e9)
    )
    assert_close(np.diff(far), np.diff(near), 1e-7)


@every_kind
@pytest.mark.parametrize("how", ["weight 0", "NaN"])
def test_absent_rows_count_in_nothing(rng, kind, how):
    X, y, labels = data(rng, 700)
    kept = (rng.random(len(y)) < 0.7) & (labels != 0)
    expected = infer(kind, X[kept], y[kept], labels[kept], intercept=True)
    if how == "NaN":
        X[~kept, 1] = np.nan
    options = {"missing": "drop"} if how == "NaN" else {"weights": kept}
    found = infer(kind, X, y, labels, intercept=True, **options)
    assert_close(found.stderr, expected.stderr)
    assert found.df_resid == expected.df_resid


def test_a_missing_cluster_label_raises_or_drops_its_row(rng):
    X, y, labels = data(rng)
    with pytest.raises(ValueError, match="missing label at row 0"):
        infer("cluster", X, y, [None, *labels[1:]])
    found = infer("cluster", X, y, [None, *labels[1:]], missing="drop")
    assert_close(found.stderr, infer("cluster", X[1:], y[1:], labels[1:]).stderr)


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


@every_kind
def test_a_model_may_be_only_an_intercept_or_fit_exactly(rng, kind):
    X, y, labels = data(rng)
    assert_close(
        infer(kind, X[:, :0], y, labels, intercept=True).stderr, peer(kind, X[:, 0] ** 0, y, labels).bse
    )
    assert infer(kind, X[:, :0], y, labels).stderr.shape == (0,)
    assert not infer(kind, X, 0 * y + 3, labels, intercept=True).stderr.any()


@pytest.mark.parametrize("method", ["cholesky", "qr", "svd", "gd", "admm"])
def test_every_method_gives_the_same_errors(rng, method):
    X, y, _ = data(rng)
    found = fastls.solve(X, y, intercept=True, method=method, cov="HC3").inference
    assert_close(found.stderr, peer("HC3", with_ones(X), y, None).bse, 1e-7)


def test_cholesky_does_not_pass_its_rounding_to_the_errors(rng):
    X, y = designs.conditioned(rng, 30, 3, 1e6), rng.standard_normal(30)
    assert_close(fastls.solve(X, y, method="cholesky", cov="classical").inference.stderr, exact_stderr(X, y))


def test_rcond_keeps_errors_unless_it_cuts_a_real_direction(rng):
    X, y, _ = data(rng)
    doubled = np.column_stack([X, X[:, 0]])
    found = fastls.solve(doubled, y, rcond=1e-10, cov="HC1").inference.stderr
    assert_close(found, np.array([np.nan, *peer("HC1", X, y, None).bse[1:], np.nan]))
    cut = fastls.solve(X, y, rcond=0.9, cov="HC1").inference
    assert np.isnan(cut.stderr).all()
    assert np.isnan(cut.predict_interval(X)).all()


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
def test_the_bits_do_not_depend_on_threads(rng, kind):
    X, y, labels = data(rng, 20_000, 12)
    with fastls.threads(1):
        serial = infer(kind, X, y, labels).cov
    assert (infer(kind, X, y, labels).cov == serial).all()


def test_heavy_rows_hide_no_dependence(rng):
    X, y, _ = data(rng, 30, 2)
    levels, weights = designs.dummies(rng, 30, 3), designs.stiff_weights(rng, 30, 2, 1e30)
    found = fastls.solve(np.c_[X, levels], y, intercept=True, weights=weights, cov="classical").inference
    assert np.isnan(found.stderr[[0, 3, 4, 5]]).all()
    assert_close(found.stderr[1:3], exact_stderr(np.c_[X, levels], y, None, weights)[:2], 1e-8)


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
