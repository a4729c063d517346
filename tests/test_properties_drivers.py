"""Every way to a small least-squares problem gives its exact answer."""

import pickle
import warnings

import numpy as np
import scipy.sparse
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import fastls
from members import member_of
from small_problems import assert_exact, held, integers, problems, ridges, size_of


def quietly(call, *arguments, **options):
    """Members with no rows are warned of, and checked by their status."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*no (answer|rows)")
        return call(*arguments, **options)


def assert_member_exact(member, problem, l2, least=1):
    if np.count_nonzero(problem.shares) < least:
        assert member.status == fastls.Status.NO_ROWS
        assert np.isnan(member.coef).all()
    else:
        assert_exact(member, problem, l2)


@st.composite
def with_gaps(draw, problem):
    """X and y with NaN in some rows, and the problem in which those rows have weight 0."""
    X, y = problem.X.astype(float), problem.y.astype(float)
    rows = st.lists(st.integers(0, len(y) - 1), max_size=2)
    X[draw(rows), -1], y[draw(rows)] = np.nan, np.nan
    kept = ~np.isnan(X[:, -1] + y)
    if kept.all():
        return problem.X, problem.y, problem
    return X, y, problem._replace(weights=problem.shares * kept)


def labels_for(problem):
    return arrays(int, len(problem.y), elements=st.integers(0, 2))


@given(problems(), st.data())
def test_solve_is_exact_in_any_dtype_layout_and_units(problem, data):
    l2 = data.draw(ridges(problem))
    assert_exact(fastls.solve(problem.X, problem.y, l2=l2, **problem.options), problem, l2)


@given(problems(rows=(9, 45), columns=(1, 4)), st.integers(1, 9), st.data())
def test_every_member_of_a_stack_is_exact(problem, count, data):
    index = np.arange(len(problem.y) // count * count).reshape(count, -1)
    stack, l2 = problem.rows(index), data.draw(ridges(problem))
    fit = quietly(fastls.solve, data.draw(held(stack.X)), stack.y, l2=l2, **stack.options)
    for i, rows in enumerate(index):
        assert_member_exact(member_of(fit, i), problem.rows(rows), l2)


@given(problems(rows=(1, 24), columns=(1, 4)), st.data())
def test_every_group_is_exact(problem, data):
    by, l2 = data.draw(labels_for(problem)), data.draw(ridges(problem))
    X, y, usable = data.draw(with_gaps(problem))
    fit = quietly(fastls.solve, X, y, by=by, l2=l2, missing="drop", **problem.options)
    assert list(fit.groups) == sorted(set(by))
    for i, label in enumerate(fit.groups):
        assert_member_exact(member_of(fit, i), usable.rows(by == label), l2)


@given(problems(columns=(1, 4)), st.none() | st.integers(1, 8), st.data())
def test_every_window_is_exact(problem, window, data):
    by, l2 = data.draw(st.none() | labels_for(problem)), data.draw(ridges(problem))
    least = data.draw(st.integers(1, window or 4))
    halflife = None if window else data.draw(st.sampled_from([None, 1, 4]))
    X, y, usable = data.draw(with_gaps(problem))
    options = {"min_obs": least, "halflife": halflife, "by": by, "l2": l2, "missing": "drop"}
    fit = fastls.rolling(X, y, window, **options, **problem.options)
    for t in range(len(y)):
        rows = np.arange(t + 1) if by is None else np.flatnonzero(by[: t + 1] == by[t])
        part = usable.rows(rows[-window:] if window else rows)
        if halflife:
            part = part._replace(weights=part.shares * 0.5 ** (np.arange(len(rows))[::-1] / halflife))
        assert_member_exact(member_of(fit, t), part, l2, least)


@given(problems(), st.data())
def test_a_factor_is_exact_for_every_y(problem, data):
    l2 = data.draw(ridges(problem))
    factor = fastls.factor(problem.X, l2=l2, **problem.options)
    for y in problem.y, data.draw(integers(len(problem.y), 9)):
        assert_exact(factor.solve(y), problem._replace(y=y), l2)


@given(problems(), st.data())
def test_an_accumulator_is_exact_however_its_rows_arrive(problem, data):
    chunks, l2 = data.draw(labels_for(problem)), data.draw(ridges(problem))
    total = fastls.Accumulator(problem.intercept)
    for chunk in range(3):
        part = problem.rows(chunks == chunk)
        if data.draw(st.booleans()):
            total.update(part.X, part.y, part.weights)
        else:
            other = fastls.Accumulator(problem.intercept).update(part.X, part.y, part.weights)
            total = pickle.loads(pickle.dumps(other.merge(total)))
    assert_exact(total.solve(l2=l2), problem, l2)


@given(problems(), st.sampled_from(["csr", "csc", "coo"]), st.data())
def test_a_sparse_design_gets_the_shortest_minimiser(problem, kind, data):
    l2 = data.draw(ridges(problem))
    X = scipy.sparse.coo_array(problem.X.astype(problem.X.dtype.newbyteorder("="))).asformat(kind)
    assert_exact(fastls.solve(X, problem.y, l2=l2, **problem.options), problem, l2, tolerance=1e-6)


@given(
    problems(rows=(5, 20), columns=(1, 4), far=100),
    st.sampled_from(["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster"]),
    st.data(),
)
def test_every_covariance_equals_its_formula(problem, kind, data):
    labels, lags = data.draw(labels_for(problem)), data.draw(st.integers(0, 3))
    cov = {"HAC": fastls.HAC(lags), "cluster": fastls.Cluster(labels)}.get(kind, kind)
    present, exact = problem.rows(problem.shares > 0), problem.exact()
    X, labels = present.X.astype(float), labels[problem.shares > 0]
    residuals = (present.y - X @ exact.coef - exact.intercept) * np.sqrt(present.shares)
    A = (np.c_[np.ones(len(X)), X] if problem.intercept else X) * np.sqrt(present.shares)[:, None]
    (n, p), groups = A.shape, len(set(labels))
    assume(exact.rank == X.shape[1] and n > max(p, lags) and (groups > 1 or kind != "cluster"))
    sizes = np.linalg.norm(A, axis=0)
    inverse = np.linalg.pinv(A / sizes)
    slack = 1 - np.diag(A / sizes @ inverse)
    assume(slack.min() > 1e-6 or kind not in ("HC2", "HC3"))
    products, apart = np.outer(residuals, residuals), np.abs(np.subtract.outer(range(n), range(n)))
    middle = {
        "classical": lambda: np.eye(n) * exact.rss / (n - p),
        "HC0": lambda: np.diag(residuals**2),
        "HC1": lambda: np.diag(residuals**2) * n / (n - p),
        "HC2": lambda: np.diag(residuals**2 / slack),
        "HC3": lambda: np.diag(residuals**2 / slack**2),
        "HAC": lambda: products * np.maximum(1 - apart / (lags + 1), 0),
        "cluster": lambda: (
            products * np.equal.outer(labels, labels) * groups / (groups - 1) * (n - 1) / (n - p)
        ),
    }[kind]()
    found = fastls.solve(problem.X, problem.y, cov=cov, **problem.options).inference.cov
    expected = inverse @ middle @ inverse.T
    floor = 1e-9 * max(size_of(problem.y) ** 2, np.abs(expected).max())
    assert_allclose(found * np.outer(sizes, sizes), expected, 0, floor)
