"""Every small penalised problem reaches its optimum, however degenerate."""

import numpy as np
import scipy.sparse
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import fastls
from penalised_checks import optimality
from small_problems import problems, ridges, size_of


@st.composite
def penalties(draw, problem):
    """Round numbers in the problem's units, so that the optimum is often at a kink."""
    l1 = draw(st.sampled_from([2, 0, 1e-4, 0.3, 24])) * size_of(problem.X) * size_of(problem.y)
    return {"l1": l1, "l2": draw(ridges(problem))}


@st.composite
def column_options(draw, problem):
    def for_each_column(*values):
        return arrays(float, problem.X.shape[1], elements=st.sampled_from(values))

    options = {"standardize": draw(st.booleans())}
    options["penalty_factor"] = draw(st.none() | for_each_column(1, 0, 0.5, 30))
    if draw(st.booleans()):
        ends = draw(for_each_column(0, -np.inf, -1, 0.5)), draw(for_each_column(np.inf, 0, 1, 0.5))
        options["bounds"] = tuple(np.sort(ends, 0) * size_of(problem.y) / size_of(problem.X))
    return options


def assert_optimal(fit, problem, **options):
    X, y = problem.X.astype(float), problem.y.astype(float)
    assert fit.converged
    # Bounds can force terms far larger than y, and their rounding with them.
    terms = max(size_of(y), (np.abs(X) @ np.abs(fit.coef)).max())
    assert optimality(fit.coef, X, y, **problem.options, **options) <= 1e-9 * terms / size_of(y)
    residuals = y - X @ fit.coef
    offset = np.average(residuals, weights=problem.shares) if problem.intercept else 0
    assert abs(fit.intercept - offset) <= 1e-10 * terms
    assert abs(np.sqrt(fit.rss) - np.sqrt(problem.shares @ (residuals - offset) ** 2)) <= 1e-7 * terms


def has_signal(problem):
    """Optimality is measured against y's spread."""
    y = problem.y[problem.shares > 0].astype(float)
    return np.ptp(y) > 0 if problem.intercept else y.any()


fittable = problems(far=100).filter(has_signal)


@given(fittable, st.sampled_from(["auto", "admm"]), st.data())
def test_any_penalties_and_bounds_meet_the_kkt_conditions(problem, method, data):
    options = data.draw(penalties(problem)) | data.draw(column_options(problem))
    fit = fastls.solve(problem.X, problem.y, method=method, **problem.options, **options)
    assert_optimal(fit, problem, **options)


@given(fittable, st.sampled_from([1, 0.5, 0]), st.data())
def test_every_point_of_a_default_path_is_optimal(problem, l1_ratio, data):
    options = data.draw(column_options(problem))
    assume(options["penalty_factor"] is None or options["penalty_factor"].any())
    path = fastls.path(problem.X, problem.y, l1_ratio=l1_ratio, count=5, **problem.options, **options)
    for i in range(5):
        assert_optimal(path[i], problem, l1=path.l1[i], l2=path.l2[i], **options)


@given(problems(rows=(4, 14), far=100), st.integers(2, 4), st.data())
def test_cross_validation_equals_fitting_each_training_set(problem, count, data):
    # With a ridge on every column, each training set has one answer.
    l1 = data.draw(penalties(problem))["l1"] * np.array([1, 0.1])
    l2 = size_of(problem.X) ** 2 * np.array([1, 0.01])
    options = {"bounds": data.draw(column_options(problem)).get("bounds")}
    labels = np.array(data.draw(st.permutations(range(len(problem.y))))) % count
    assume(np.bincount(labels, problem.shares).all())
    found = fastls.cv(problem.X, problem.y, folds=labels, l1=l1, l2=l2, **problem.options, **options)
    errors = np.empty((count, 2))
    for fold, point in np.ndindex(errors.shape):
        train, test = problem.rows(labels != fold), problem.rows(labels == fold)
        share = train.shares.sum() / problem.shares.sum()
        penalty = {"l1": l1[point] * share, "l2": l2[point] * share}
        fit = fastls.solve(train.X, train.y, **train.options, **penalty, **options)
        residuals = test.y - test.X.astype(float) @ fit.coef - fit.intercept
        errors[fold, point] = np.average(residuals**2, weights=test.shares)
    assert_allclose(found.mse, errors.mean(0), 1e-6, 1e-8 * size_of(problem.y) ** 2)


@given(problems(rows=(2, 9), far=100), st.sampled_from([1, 1e-6]))
def test_leave_one_out_equals_exact_refits(problem, ridge):
    l2 = ridge * size_of(problem.X) ** 2
    found = fastls.cv(problem.X, problem.y, folds="loo", l2=[l2], intercept=problem.intercept)
    problem = problem._replace(weights=None)
    fits = [problem.rows(np.arange(len(problem.y)) != row).exact(l2) for row in range(len(problem.y))]
    predicted = [x @ fit.coef + fit.intercept for x, fit in zip(problem.X.astype(float), fits, strict=True)]
    assert_allclose(found.mse, np.mean((problem.y - predicted) ** 2), 1e-7, 1e-9 * size_of(problem.y) ** 2)


@given(fittable, st.sampled_from(["csr", "csc", "coo"]), st.data())
def test_a_sparse_design_meets_the_kkt_conditions(problem, kind, data):
    options = data.draw(penalties(problem))
    X = scipy.sparse.coo_array(problem.X.astype(problem.X.dtype.newbyteorder("="))).asformat(kind)
    assert_optimal(fastls.solve(X, problem.y, **problem.options, **options), problem, **options)


@given(fittable, st.data())
def test_an_accumulator_meets_the_kkt_conditions(problem, data):
    options = data.draw(penalties(problem)) | data.draw(column_options(problem))
    total = fastls.Accumulator(problem.intercept)
    for part in problem.rows(slice(0, None, 2)), problem.rows(slice(1, None, 2)):
        total.update(part.X, part.y, part.weights)
    assert_optimal(total.solve(**options), problem, **options)
