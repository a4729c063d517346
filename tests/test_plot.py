"""Each plot shows the numbers that it should, and renders."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import designs
import fastls

matplotlib = pytest.importorskip("matplotlib")
from matplotlib.figure import Figure  # noqa: E402

AWKWARD = [r"cost in $ \nonsense{ per $", "_hidden", "a$b$"]


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def data(rng):
    X = rng.standard_normal((40, 3)) + 2
    return X, designs.response(rng, X)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def svg_of(ax):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.StringIO(), format="svg")
    return file.getvalue()


def test_without_axes_a_plot_makes_its_own_figure(data):
    matplotlib.use("Agg")
    from matplotlib import pyplot

    first, second = (fastls.plot.residuals(fastls.solve(*data), *data) for _ in range(2))
    assert first.figure is not second.figure
    pyplot.close("all")


@pytest.mark.parametrize("ones", [False, True])
def test_the_line_runs_along_the_only_column_that_varies(ax, ones):
    x = np.array([3.0, 0, 1, 2])
    X = np.column_stack([np.ones(4), x]) if ones else x
    assert fastls.plot.fit(fastls.solve(X, 2 * x + 1, intercept=not ones), X, 2 * x + 1, ax=ax) is ax
    points, line = ax.lines
    assert_array_equal(points.get_xdata(), x)
    assert_allclose(line.get_xydata(), [[0, 1], [3, 7]])


def test_with_several_columns_y_stands_against_the_fitted_value(ax, data):
    X, y = data
    fit = fastls.solve(X, y)
    points, line = fastls.plot.fit(fit, X, y, ax=ax).lines
    assert_allclose(points.get_xydata(), np.column_stack([X @ fit.coef, y]))
    assert_array_equal(line.get_xdata(), line.get_ydata())


def test_residuals_are_shown_for_each_target(ax, rng, data):
    X, y = data[0], rng.standard_normal((40, 2))
    fit = fastls.solve(X, y)
    fastls.plot.residuals(fit, X, y, ax=ax)
    assert_allclose(np.transpose([line.get_ydata() for line in ax.lines[:2]]), y - X @ fit.coef)
    assert legend_of(ax) == ["y0", "y1"]


@pytest.mark.parametrize("weighted", [False, True])
def test_the_contours_are_of_the_mean_squared_error_around_the_fit(ax, rng, data, weighted):
    X, y = data
    weights = rng.uniform(0, 5, 40) if weighted else None
    fit = fastls.solve(X, y, intercept=True, weights=weights)
    fastls.plot.loss_surface(fit, X, y, over=(2, "intercept"), weights=weights, ax=ax)
    assert legend_of(ax) == ["optimum"]
    assert_allclose(ax.lines[0].get_xydata(), [[fit.coef[2], fit.intercept]])
    (contours,) = ax.collections
    slope, intercept = contours.get_paths()[5].vertices[0]
    errors = y - X @ [*fit.coef[:2], slope] - intercept
    assert_allclose(np.average(errors**2, weights=weights), contours.levels[5], rtol=0.01)


def test_an_intercept_that_is_not_an_axis_follows_the_others(ax, data):
    X, y = data[0][:, :2], data[1]
    (contours,) = fastls.plot.loss_surface(fastls.solve(X, y, intercept=True), X, y, ax=ax).collections
    assert_allclose(np.var(y - X @ contours.get_paths()[5].vertices[0]), contours.levels[5], rtol=0.01)


def test_a_penalised_fit_is_marked_apart_from_the_optimum(ax, data):
    X, y = data[0][:, :2], data[1]
    fit = fastls.solve(X, y, l2=1e3)
    optimum, marked = fastls.plot.loss_surface(fit, X, y, ax=ax).lines
    assert_allclose(optimum.get_xydata()[0], np.linalg.lstsq(X, y, rcond=None)[0])
    assert_allclose(marked.get_xydata()[0], fit.coef)


@pytest.mark.parametrize("projection", [None, "3d"])
@pytest.mark.parametrize("X", [[[1, 2], [2, 4], [3, 6]], [[0, 1], [0, 2], [0, 4]], [[0, 0]] * 3, [1, 2, 3]])
def test_a_degenerate_surface_has_finite_limits(X, projection):
    ax = Figure().add_subplot(projection=projection)
    fastls.plot.loss_surface(fastls.solve(X, [2, 4, 6]), X, [2, 4, 6], ax=ax)
    assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()


@pytest.mark.parametrize("plot", ["fit", "residuals", "loss_surface"])
def test_dropped_rows_are_left_out_and_otherwise_raise(ax, data, plot):
    X, y = data
    strict = fastls.solve(X, y)
    y[5] = np.nan
    with pytest.raises(ValueError, match="row 5"):
        getattr(fastls.plot, plot)(strict, X, y, ax=ax)
    X[3, 1] = np.nan
    getattr(fastls.plot, plot)(fastls.solve(X, y, missing="drop"), X, y, ax=ax)
    assert np.isfinite(ax.lines[0].get_ydata()).sum() == (1 if plot == "loss_surface" else 38)


@pytest.mark.parametrize(
    ("options", "label"), [({"method": "gd"}, "mean loss"), ({"method": "admm", "l1": 1}, "optimality")]
)
def test_convergence_shows_the_history(ax, data, options, label):
    fit = fastls.solve(*data, **options)
    assert_array_equal(fastls.plot.convergence(fit, ax=ax).lines[0].get_ydata(), fit.history)
    assert ax.get_ylabel() == label


def test_fits_that_share_a_convergence_plot_are_told_apart(ax, data):
    fastls.plot.convergence(fastls.solve(*data, method="gd", tol=0, max_iter=7), ax=ax)
    fastls.plot.convergence(fastls.solve(*data, method="admm", l1=1, tol=0, max_iter=1), ax=ax)
    assert legend_of(ax) == ["gd: 7 iterations", "admm: 1 iteration"]
    assert "mean loss" in ax.get_ylabel()
    assert "optimality" in ax.get_ylabel()


@pytest.mark.parametrize("plot", ["fit", "residuals", "loss_surface"])
@pytest.mark.parametrize("columns", [1, 3])
def test_a_sparse_matrix_is_drawn_as_its_dense_copy(data, plot, columns):
    X, y = data[0][:, :columns] * (data[0][:, :columns] > 2), data[1]
    fit = fastls.solve(X, y, intercept=True)
    dense, thin = (
        getattr(fastls.plot, plot)(fit, each, y, ax=Figure().subplots()).lines[0].get_xydata()
        for each in (X, pytest.importorskip("scipy.sparse").coo_array(X))
    )
    assert_allclose(thin, dense)


@pytest.mark.parametrize("plot", ["fit", "residuals"])
def test_a_legend_names_no_more_targets_than_there_are_colours(ax, rng, data, plot):
    X, y = data[0], rng.standard_normal((40, 25))
    assert len(legend_of(getattr(fastls.plot, plot)(fastls.solve(X, y), X, y, ax=ax))) == 10


def test_an_array_takes_the_names_of_the_fit(ax, data):
    X, y = data
    fit = fastls.solve(pytest.importorskip("pandas").DataFrame(X, columns=["a", "b", "c"]), y)
    assert fastls.plot.loss_surface(fit, X, y, over=("c", "a"), ax=ax).get_xlabel() == "coefficient of c"


def test_one_split_has_no_band_in_the_legend(ax, data):
    fastls.plot.cv(fastls.cv(*data, folds=[(np.arange(30), np.arange(30, 40))]), ax=ax)
    assert not any("standard error" in text for text in legend_of(ax))


@pytest.mark.parametrize(
    ("penalty", "values", "scale"), [("l1", [1, 9, 3], "log"), ("l2", [0, 9, 3], "symlog")]
)
def test_a_path_is_drawn_in_the_order_of_its_penalty(ax, data, penalty, values, scale):
    path = fastls.path(*data, **{penalty: values})
    fastls.plot.path(path, ax=ax)
    assert (ax.get_xlabel(), ax.get_xscale()) == (penalty, scale)
    for line, name in zip(ax.lines, legend_of(ax), strict=True):
        assert_array_equal(line.get_xydata().T, [sorted(values), path.coef[[0, 2, 1], int(name[1:])]])


def test_a_path_of_many_columns_names_the_ten_largest(ax):
    fastls.plot.path(fastls.path(np.eye(30), np.arange(30.0)), ax=ax)
    assert legend_of(ax) == [f"x{j}" for j in range(29, 19, -1)]
    assert len(ax.collections[0].get_segments()) == 19


def test_the_cross_validation_curve_marks_the_chosen_penalty(ax, data):
    result = fastls.cv(*data, rule="1se")
    curve, chosen = fastls.plot.cv(result, ax=ax).lines
    assert_array_equal(curve.get_ydata(), result.mse[::-1])
    assert chosen.get_xdata()[0] == result.path.l1[result.index]
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == (result.mse + result.se).max()


def test_column_names_stay_text(data):
    pd = pytest.importorskip("pandas")
    X, y = pd.DataFrame(data[0], columns=AWKWARD), pd.Series(data[1], name=AWKWARD[2])
    one = X[AWKWARD[:1]]
    for names, draw in [
        (AWKWARD, lambda ax: fastls.plot.path(fastls.path(X, y), ax=ax)),
        (AWKWARD[::2], lambda ax: fastls.plot.fit(fastls.solve(one, y), one, y, ax=ax)),
        (AWKWARD[2:], lambda ax: fastls.plot.residuals(fastls.solve(X, y), X, y, ax=ax)),
        (
            AWKWARD[::2],
            lambda ax: fastls.plot.loss_surface(fastls.solve(X, y), X, y, over=AWKWARD[::2], ax=ax),
        ),
    ]:
        svg = svg_of(draw(Figure().subplots()))
        assert all(f"{name}</text>" in svg for name in names)


def test_what_cannot_be_plotted_is_explained(ax, data):
    X, y = data
    fit = fastls.solve(X, y)
    for error, message, call in [
        (ValueError, "no history", lambda: fastls.plot.convergence(fit, ax=ax)),
        (TypeError, "the Path that fastls.path returns", lambda: fastls.plot.path(fit, ax=ax)),
        (ValueError, "many fits", lambda: fastls.plot.fit(fastls.solve(X, y, by=y > 0), X, y, ax=ax)),
        (ValueError, "same number of rows", lambda: fastls.plot.residuals(fit, X, y[1:], ax=ax)),
        (ValueError, "over has 7", lambda: fastls.plot.loss_surface(fit, X, y, over=(0, 7), ax=ax)),
        (ValueError, "two different", lambda: fastls.plot.loss_surface(fit, X, y, over=(1, 1), ax=ax)),
        (ValueError, "3 targets", lambda: fastls.plot.path(fastls.path(X, X), ax=ax)),
        (TypeError, "one matplotlib Axes", lambda: fastls.plot.fit(fit, X, y, ax=[ax])),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert not ax.lines
