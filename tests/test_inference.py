"""Standard errors equal statsmodels', NIST's and exact ones."""

import numpy as np
import pytest
import statsmodels.api as sm

import designs
import fastls
import reference_data
from covariances import assert_close, data, every_kind, exact_stderr, infer, peer, with_ones
from fastls import HAC
from oracles import correct_digits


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


@pytest.mark.parametrize("weighted", [False, True])
def test_adjacent_clusters_of_any_sizes_equal_statsmodels(rng, weighted):
    labels = np.repeat(
        rng.permutation(2000), np.where(np.arange(2000) == 700, 9000, rng.integers(1, 9, 2000))
    )
    X, y, _ = data(rng, len(labels), 9)
    kept = rng.random(len(y)) > 0.3 * weighted
    found = infer("cluster", X, y, labels, weights=kept if weighted else None)
    assert_close(found.stderr, peer("cluster", X[kept], y[kept], labels[kept]).bse)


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


@every_kind
def test_the_bits_do_not_depend_on_threads(rng, kind):
    X, y, labels = data(rng, 20_000, 12)
    with fastls.threads(1):
        serial = infer(kind, X, y, labels).cov
    assert (infer(kind, X, y, labels).cov == serial).all()
