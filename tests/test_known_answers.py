"""Published answers: NIST, textbooks and public data sets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastls
import reference_data
from oracles import correct_digits, exact_fit, relative_error

METHODS = ["auto", "cholesky", "qr", "svd"]


@pytest.mark.parametrize("method", ["auto", "qr", "svd"])
@pytest.mark.parametrize(("name", "ceiling"), reference_data.NIST_CEILINGS.items())
def test_nist_is_within_half_a_digit_of_the_ceiling(name, ceiling, method):
    problem = reference_data.nist(name)
    fit = fastls.solve(problem.X, problem.y, method=method)
    assert correct_digits(fit.coef, problem.coef) >= ceiling - 0.5
    assert fit.rank == len(problem.coef)
    assert fit.r2 == pytest.approx(problem.r2, rel=1e-8)
    assert fit.rss == pytest.approx(problem.rss, rel=1e-7, abs=1e-15)


@pytest.mark.parametrize("name", [name for name in reference_data.NIST_CEILINGS if "NoInt" not in name])
def test_nist_is_as_accurate_with_an_intercept_as_with_a_column_of_ones(name):
    problem = reference_data.nist(name)
    fit = fastls.solve(problem.X[:, 1:], problem.y, intercept=True)
    found = np.append(fit.intercept, fit.coef)
    assert correct_digits(found, problem.coef) >= reference_data.NIST_CEILINGS[name] - 0.5


@pytest.mark.parametrize("method", METHODS)
def test_the_textbook_example_reproduces(method):
    fit = fastls.solve(*reference_data.textbook(), method=method)
    assert_allclose(fit.coef, [1.47612739, 2.30745411, -1.11689565, 0.74980284, -0.52184311], 0, 5e-9)


@pytest.mark.parametrize("method", METHODS)
def test_prostate_reproduces_table_3_2(method):
    printed = reference_data.columns("prostate/esl_table_3_2.csv")["coefficient"].astype(float)
    fit = fastls.solve(*reference_data.prostate(), intercept=True, method=method)
    assert_allclose(np.append(fit.intercept, fit.coef), printed, 0, 0.0051)


@pytest.mark.parametrize("method", ["auto", "svd"])
def test_bikeshare_with_every_dummy_gets_the_minimum_norm(method):
    X, y = reference_data.bikeshare()
    fit = fastls.solve(X, y, method=method)
    assert fit.rank == 40
    assert relative_error(fit.coef, np.linalg.pinv(X, 1e-10) @ y) < 1e-11


@pytest.mark.parametrize(("name", "norm"), [("well1033", 0.7521578692), ("illc1033", 0.7521578687)])
def test_harwell_boeing_residual_norms_reproduce(name, norm):
    X, y = reference_data.harwell_boeing(name)
    fit = fastls.solve(X, y)
    assert np.linalg.norm(y - X @ fit.coef) == pytest.approx(norm, abs=1e-10)
    assert np.sqrt(fit.rss) == pytest.approx(norm, abs=1e-10)


@pytest.mark.parametrize("l2", [0, 1e-3])
def test_wide_gasoline_spectra_get_the_exact_fit(l2):
    X, y = (part[:16] for part in reference_data.gasoline())
    fit, exact = fastls.solve(X, y, intercept=True, l2=l2), exact_fit(X, y, intercept=True, l2=l2)
    assert relative_error(fit.coef, exact.coef) < 1e-11
    assert fit.intercept == pytest.approx(exact.intercept, rel=1e-11)
