"""Hypothesis strategies for small problems, held in any dtype, layout and units."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from oracles import exact_fit

LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "strided": lambda a: np.repeat(a, 2, -1)[..., ::2],
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
}


class Small(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    intercept: bool

    @property
    def options(self):
        return {"weights": self.weights, "intercept": self.intercept}

    @property
    def shares(self):
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def rows(self, index):
        weights = None if self.weights is None else self.weights[index]
        return Small(self.X[index], self.y[index], weights, self.intercept)

    def exact(self, l2=0.0):
        return exact_fit(self.X, self.y, l2=l2, **self.options)


@st.composite
def integers(draw, shape, largest):
    """Hypothesis's own arrays are full of ties and zeros. A seed's are mostly of full rank."""
    if draw(st.booleans()):
        return draw(arrays(float, shape, elements=st.integers(-largest, largest)))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    return rng.integers(-largest, largest + 1, shape).astype(float)


@st.composite
def held(draw, values):
    """The same numbers in any layout, and in any dtype that holds them."""
    with np.errstate(all="ignore"):
        copies = [values.astype(dtype) for dtype in (np.float64, np.float32, np.int64, np.int8)]
    copy = draw(st.sampled_from([copy for copy in copies if np.array_equal(copy, values)]))
    return LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](copy)


@st.composite
def problems(draw, rows=(1, 14), columns=(1, 6), far=300):
    """Columns differ by up to 2^24 in size. X and y as wholes are scaled by up to 2^far either way."""
    n, p = draw(st.integers(*rows)), draw(st.integers(*columns))
    X, y = draw(integers((n, p), 3)), draw(integers(n, 9))
    if draw(st.booleans()):
        X = np.ldexp(X, draw(integers(p, 12)).astype(int))
    exponents = st.sampled_from([0, 0, far, -far])
    X, y = np.ldexp(X, draw(exponents)), np.ldexp(y, draw(exponents))
    weights = draw(st.none() | arrays(float, n, elements=st.sampled_from([1, 0, 0.3, 7])).filter(np.any))
    return Small(draw(held(X)), draw(held(y)), weights, draw(st.booleans()))


def size_of(values):
    return float(np.abs(np.asarray(values, float)).max()) or 1.0


def ridges(problem):
    """No penalty, or one in the problem's units."""
    return st.sampled_from([0, 0, 0.1 * size_of(problem.X) ** 2])


def assert_exact(fit, problem, l2=0.0, tolerance=1e-9):
    """Each term of the model is right to a share of the largest, or of y."""
    exact = problem.exact(l2)
    sizes = np.array([size_of(column) if column.any() else size_of(problem.X) for column in problem.X.T])
    unit = max(size_of(problem.y), np.abs(exact.coef * sizes).max())
    errors = np.r_[(fit.coef - exact.coef) * sizes, fit.intercept - exact.intercept] / unit
    assert np.abs(errors).max() <= tolerance, (fit.coef, exact.coef)
    assert abs(np.sqrt(fit.rss) - np.sqrt(exact.rss)) <= tolerance * unit
    assert fit.nobs == np.count_nonzero(problem.shares)
    assert fit.rank in (None, exact.rank)
