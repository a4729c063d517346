"""Bad input raises early, with a message that names the argument."""

import numpy as np
import pytest

import fastls

X = np.vander(np.arange(7.0), 3)
Y = np.arange(7.0) ** 3
BAD_INPUT = (ValueError, TypeError)


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("method", "lu"),
        ("method", None),
        ("method", ["qr"]),
        ("missing", "ignore"),
        ("missing", None),
        ("l2", -1),
        ("l2", -1e-300),
        ("l2", np.nan),
        ("l2", np.inf),
        ("l2", "1"),
        ("l2", 1j),
        ("l2", None),
        ("l2", [1, 2, 3]),
        ("l2", np.ones(3)),
        ("rcond", np.nan),
        ("rcond", "small"),
        ("intercept", "no"),
        ("intercept", np.ones(7)),
        ("weights", np.ones(6)),
        ("weights", np.ones((7, 2))),
        ("weights", np.ones(7, complex)),
        ("weights", ["a"] * 7),
    ],
    ids=str,
)
def test_a_bad_option_is_named(argument, value):
    with pytest.raises(BAD_INPUT, match=argument):
        fastls.solve(X, Y, **{argument: value})


def test_an_unknown_method_is_shown_beside_the_known_ones():
    with pytest.raises(ValueError, match="pivoted") as error:
        fastls.solve(X, Y, method="pivoted")
    assert all(name in str(error.value) for name in ("auto", "cholesky", "qr", "svd"))


@pytest.mark.parametrize("value", [-1, -1e-300, np.nan, np.inf])
def test_a_bad_weight_is_reported_with_its_row(value):
    with pytest.raises(ValueError, match=r"weights.* row 5\b"):
        fastls.solve(X, Y, weights=[1, 1, 0, 1, 1, value, 1])


@pytest.mark.parametrize("y", [np.ones(6), np.ones(1), np.ones((8, 2)), np.ones((1, 7))], ids=np.shape)
def test_shapes_that_do_not_match_are_shown(y):
    with pytest.raises(ValueError, match=r"\by\b") as error:
        fastls.solve(X, y)
    assert all(word in str(error.value) for word in ("X", "7", str(len(y))))


@pytest.mark.parametrize(
    "value",
    [
        ["a"] * 7,
        ["1.5"] * 7,
        np.array([b"1"] * 7),
        np.array([1, 2, "3", 4, 5, 6, 7], object),
        Y + 1j,
        Y.astype(np.complex64),
        np.array([1, 2, 3j, 4, 5, 6, 7], object),
        np.zeros(7, [("a", float), ("b", float)]),
        [[1, 2]] * 6 + [[1]],
        "text",
        None,
        3.0,
        {"a": 1},
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_is_no_real_array_is_refused_by_name(value):
    with pytest.raises(BAD_INPUT, match=r"\bX\b"):
        fastls.solve(value, Y)
    with pytest.raises(BAD_INPUT, match=r"\by\b"):
        fastls.solve(X, value)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("l2", [0, 1])
def test_a_problem_with_no_usable_rows_raises(intercept, l2):
    with pytest.raises(ValueError, match="row"):
        fastls.solve(X[:0], Y[:0], intercept=intercept, l2=l2)
    with pytest.raises(ValueError, match=r"row|weights"):
        fastls.solve(X, Y, weights=np.zeros(7), intercept=intercept, l2=l2)


def test_options_are_passed_by_name_and_none_is_ignored():
    with pytest.raises(TypeError):
        fastls.solve(X, Y, "qr")
    with pytest.raises(TypeError, match="alpha"):
        fastls.solve(X, Y, alpha=1.0)


def test_numpy_scalars_serve_as_options():
    fit = fastls.solve(X, Y, intercept=np.True_, l2=np.float32(0.5), method=np.str_("qr"))
    assert np.array_equal(fit.coef, fastls.solve(X, Y, intercept=True, l2=0.5, method="qr").coef)
