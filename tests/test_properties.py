"""Facts that hold for every small problem, searched for counter-examples with a fixed seed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fastls
from oracles import exact_fit


@st.composite
def problems(draw):
    """Small integers, which make ties, zero columns and exact dependence common."""
    n, p = draw(st.integers(1, 9)), draw(st.integers(1, 6))
    X = draw(arrays(float, (n, p), elements=st.integers(-3, 3)))
    y = draw(arrays(float, n, elements=st.integers(-9, 9)))
    weights = draw(st.none() | arrays(float, n, elements=st.sampled_from([1, 0, 0.3, 7])).filter(np.any))
    return (
        X,
        y,
        {"weights": weights, "intercept": draw(st.booleans()), "l2": draw(st.sampled_from([0, 0, 0.1]))},
    )


@given(problems(), st.sampled_from(["auto", "svd"]), st.sampled_from([np.float64, np.float32]))
def test_every_small_problem_gets_its_exact_answer(problem, method, dtype):
    X, y, options = problem
    fit, exact = fastls.solve(X.astype(dtype), y, method=method, **options), exact_fit(X, y, **options)
    assert fit.rank == (None if options["l2"] else exact.rank)
    expected = [*exact.coef, exact.intercept, exact.rss]
    assert [*fit.coef, fit.intercept, fit.rss] == pytest.approx(expected, rel=1e-10, abs=1e-10)


@given(problems(), st.sampled_from(["cholesky", "qr"]))
def test_a_named_method_raises_exactly_when_the_answer_is_not_unique(problem, method):
    X, y, options = problem
    exact = exact_fit(X, y, **options)
    if exact.rank < X.shape[1]:
        with pytest.raises(np.linalg.LinAlgError):
            fastls.solve(X, y, method=method, **options)
    else:
        assert fastls.solve(X, y, method=method, **options).coef == pytest.approx(exact.coef, abs=1e-10)


@given(problems(), arrays(int, 6, elements=st.integers(-300, 300)))
def test_rank_and_residuals_do_not_depend_on_units(problem, exponents):
    X, y, options = problem
    options["l2"] = 0
    fit, exact = fastls.solve(np.ldexp(X, exponents[: X.shape[1]]), y, **options), exact_fit(X, y, **options)
    assert fit.rank == exact.rank
    assert fit.rss == pytest.approx(exact.rss, abs=1e-9)


@given(arrays(float, st.tuples(st.integers(1, 6), st.integers(2, 5)), elements=st.floats()), st.booleans())
def test_any_floats_give_an_answer_or_a_clear_error(table, intercept):
    X, y = table[:, 1:], table[:, 0]
    if np.isfinite(table).all():
        assert fastls.solve(X, y, intercept=intercept).rank <= min(X.shape)
    else:
        with pytest.raises(ValueError, match=r"[Xy] has .* row \d"):
            fastls.solve(X, y, intercept=intercept)
