"""`solve` and `path` on Dask collections, with the local schedulers."""

from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import fastls
from designs import correlated, response
from fresh_python import output_of
from hard_problems import assert_same_fit


@pytest.fixture
def data(rng):
    X = correlated(rng, 200, 4)
    return X, response(rng, X), rng.uniform(0, 2, 200)


@pytest.fixture
def table(data):
    return pd.DataFrame(np.column_stack(data), columns=[*"abcd", "y", "w"])


def unknown(array, rows):
    """Chunks whose sizes Dask does not know."""
    lazy = da.from_array(array, chunks=(rows, *array.shape[1:]))
    return lazy[da.ones(len(array), chunks=rows, dtype=bool)]


CHUNKINGS = {
    "alike": lambda X, y, w: (da.from_array(X, (50, 4)), da.from_array(y, 50), da.from_array(w, 50)),
    "one chunk": lambda X, y, w: (da.from_array(X), da.from_array(y), da.from_array(w)),
    "a deep tree": lambda X, y, w: (da.from_array(X, (5, 4)), da.from_array(y, 5), w),
    "all different": lambda X, y, w: (da.from_array(X, (70, 3)), da.from_array(y, 33), da.from_array(w, 200)),
    "some empty": lambda X, y, w: (da.from_array(X, ((0, 1, 0, 199, 0), 4)), da.from_array(y, 90), w),
    "in memory": lambda X, y, w: (da.from_array(X, (64, 4)), pd.Series(y), w.tolist()),
    "unknown": lambda X, y, w: (unknown(X, 60), unknown(y, 60), unknown(w, 60)),
    "unknown and misaligned": lambda X, y, w: (unknown(X, 60), unknown(y, 55), da.from_array(w, 50)),
    "unknown and in memory": lambda X, y, w: (unknown(X, 60), y, unknown(w, 9)),
}


@pytest.mark.parametrize("chunking", CHUNKINGS)
def test_chunking_does_not_change_the_fit(data, chunking):
    X, y, weights = CHUNKINGS[chunking](*data)
    expected = fastls.solve(*data[:2], weights=data[2], intercept=True)
    assert_same_fit(fastls.solve(X, y, weights=weights, intercept=True), expected, data[0], 1e-13)


def test_shapes_follow_the_rule_of_solve(data):
    x, y = data[0][:, 0], data[0][:, 1:]
    assert_same_fit(
        fastls.solve(da.from_array(x, 70), da.from_array(y, (70, 2))), fastls.solve(x, y), x, 1e-13
    )


FRAMES = {
    "one frame": lambda f: (f[[*"abcd"]], f.y, f.w),
    "other partitions": lambda f: (f[[*"abcd"]], f.y.repartition(npartitions=2), f.w),
    "y in memory": lambda f: (f[[*"abcd"]], f.y.compute().to_numpy(), f.w),
    "as arrays": lambda f: (f[[*"abcd"]].to_dask_array(), f.y.to_dask_array(), f.w.to_dask_array()),
}


@pytest.mark.parametrize("split", FRAMES)
def test_filtered_parquet_files_are_fitted(table, tmp_path, split):
    dd.from_pandas(table, npartitions=8).to_parquet(tmp_path)
    frame, kept = dd.read_parquet(tmp_path), table[table.w > 0.5]
    X, y, weights = FRAMES[split](frame[frame.w > 0.5])
    fit = fastls.solve(X, y, weights=weights)
    assert_same_fit(fit, fastls.solve(kept[[*"abcd"]], kept.y, weights=kept.w), kept[[*"abcd"]], 1e-13)
    assert fit.names == (None if split == "as arrays" else tuple("abcd"))


def test_frames_cut_at_other_rows_are_paired_by_position_and_checked_by_index(table):
    X = dd.from_pandas(table[[*"abcd"]], chunksize=100).clear_divisions()
    y = dd.from_pandas(table.y, chunksize=130).clear_divisions()
    assert_same_fit(fastls.solve(X, y), fastls.solve(table[[*"abcd"]], table.y), table[[*"abcd"]], 1e-13)
    with pytest.raises(ValueError, match="different pandas indexes"):
        fastls.solve(X, table.y[::-1])


@pytest.mark.parametrize(
    "options",
    [{"l2": 3.0, "standardize": True}, {"l1": 30.0, "penalty_factor": [0, 1, 1, 2]}, {"bounds": (0, np.inf)}],
    ids=str,
)
def test_penalties_and_bounds_work(data, options):
    X, y, _ = data
    assert_same_fit(
        fastls.solve(unknown(X, 60), unknown(y, 60), **options), fastls.solve(X, y, **options), X, 1e-8
    )


def test_options_in_a_series_are_matched_by_name(table):
    frame, limits = dd.from_pandas(table, npartitions=3), pd.Series({"d": 9.0, "b": 0.0, "a": 5.0})
    for call in fastls.solve, fastls.path:
        found = call(frame[["a", "b"]], frame.y, bounds=(-limits, limits))
        expected = call(table[["a", "b"]], table.y, bounds=(-limits, limits))
        np.testing.assert_allclose(found.coef, expected.coef, atol=1e-9)


@pytest.mark.parametrize("method", ["disk", "p2p"])
def test_arrays_that_dask_would_shuffle_apart_are_refused(table, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        frame = dd.from_pandas(table, npartitions=4)
        for mixed in frame.shuffle("w"), frame[["a", "w"]].merge(frame[["y", "w"]], on="w"):
            X = mixed[["a"]]
            for pair in (X.values, mixed.y.values), (X.values, mixed.y), (X, mixed.y.values):
                with pytest.raises(ValueError, match="rows would not correspond"):
                    fastls.solve(*pair)


def test_what_is_shuffled_once_is_fitted(table):
    frame, expected = dd.from_pandas(table, npartitions=4), fastls.solve(table.a, table.y)
    mixed = frame[["a", "w"]].merge(frame[["y", "w"]], on="w")
    both, kept = mixed[["a", "y"]].values, mixed.persist()
    for X, y in (mixed.a, mixed.y), (both[:, 0], both[:, 1]), (kept.a.values, kept.y.values):
        assert_same_fit(fastls.solve(X, y), expected, table.a, 1e-13)


def test_partitions_of_one_length_at_other_rows_are_not_paired(table):
    def cut(value, ends):
        return dd.from_map(lambda rows: value.iloc[rows], [slice(*pair) for pair in pairwise(ends)])

    X, y = cut(table[["a"]], [0, 1, *range(11, 200, 10), 200]), cut(table.y, [*range(0, 200, 10), 199, 200])
    with dask.config.set(scheduler="synchronous"):
        assert_same_fit(fastls.solve(X, y), fastls.solve(table[["a"]], table.y), table[["a"]], 1e-13)


def test_chunks_that_are_not_as_declared_raise(data):
    X, y = da.from_array(data[0], (50, 4)), da.from_array(data[1], 50)
    with pytest.raises(ValueError, match="chunk of X has 100 rows where Dask expects 50"):
        fastls.solve(X.map_blocks(lambda block: np.vstack([block, block])), y)
    with pytest.raises(TypeError, match="sparse chunks"):
        fastls.solve(X.map_blocks(csr_array), y)
    with pytest.raises(ValueError, match=r"y has shape \(\)"):
        fastls.solve(X, dd.from_dask_array(y).sum())


def test_classical_errors_work(table):
    frame = dd.from_pandas(table, npartitions=3)
    found = fastls.solve(frame[["a", "b"]], frame.y, intercept=True, cov="classical").inference
    expected = fastls.solve(table[["a", "b"]], table.y, intercept=True, cov="classical").inference
    assert found.names == expected.names
    np.testing.assert_allclose(found.stderr, expected.stderr, rtol=1e-12)


@pytest.mark.parametrize(
    "options",
    [{"count": 9}, {"count": 9, "l1_ratio": 0.0}, {"l1": [3.0, 30.0], "standardize": True}],
    ids=str,
)
def test_a_path_is_that_of_the_rows_in_memory(data, options):
    X, y, weights = data
    found = fastls.path(unknown(X, 60), y, weights=weights, intercept=True, **options)
    expected = fastls.path(X, y, weights=weights, intercept=True, **options)
    for name in "l1", "l2", "coef", "intercept":
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-7, atol=1e-10)


def test_a_path_that_ends_at_no_penalty_ends_at_the_shortest_fit(data):
    X, y = np.column_stack([data[0], 2 * data[0][:, 0]]), data[1]
    found = fastls.path(da.from_array(X, (60, -1)), y, l1=[9.0, 0.0])
    np.testing.assert_allclose(found.coef[1], fastls.solve(X, y).coef, rtol=1e-11)


@pytest.mark.parametrize("sizes_known", [True, False])
def test_each_chunk_is_computed_once_and_summarised_on_one_thread(data, monkeypatch, sizes_known):
    made, limits = [], []
    summarise = fastls._core.summarise
    monkeypatch.setattr(
        fastls._core, "summarise", lambda *chunk: limits.append(fastls.info()["threads"]) or summarise(*chunk)
    )
    source = da.from_array(data[0], (50, 4)) if sizes_known else unknown(data[0], 50)
    X = source.map_blocks(lambda block: made.append(len(block)) or block, meta=data[0][:0])
    with dask.config.set(scheduler="synchronous"):
        fit = fastls.solve(2 * X, X[:, 0] - X[:, 3])
    np.testing.assert_allclose(fit.coef, [0.5, 0, 0, -0.5], atol=1e-13)
    assert (made, limits) == ([50] * 4, [1] * 4)


def test_a_bad_value_is_placed(data, table):
    X, y, _ = data
    X[137, 2] = table.loc[137, "c"] = np.nan
    frame = dd.from_pandas(table, chunksize=100)
    with pytest.raises(ValueError, match="X has NaN at row 137, column 2"):
        fastls.solve(da.from_array(X, (60, 4)), y)
    with pytest.raises(ValueError, match="row 17, column 2.* within chunk 2"):
        fastls.solve(unknown(X, 60), unknown(y, 60))
    with pytest.raises(ValueError, match="row 37, column 'c'.* index starts at 100"):
        fastls.solve(frame[["a", "c"]], frame.y)


def test_rows_that_differ_in_number_or_are_absent_raise(data):
    X, y, _ = data
    with pytest.raises(ValueError, match="X has 200 rows and y has 199"):
        fastls.solve(unknown(X, 60), unknown(y[1:], 60))
    with pytest.raises(ValueError, match="no rows to fit"):
        fastls.solve(da.from_array(X[:0]), y[:0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "qr"}, "method does not go with a Dask X"),
        ({"missing": "drop"}, "missing does not go with"),
        ({"rcond": 1e-9}, "rcond does not go with"),
        ({"by": [0] * 8}, "by does not go with"),
        ({"cov": "HC1"}, 'cov must be "classical"'),
        ({"l1": -1}, "l1 must be"),
        ({"penalty_factor": [1]}, "X has 2 columns"),
        ({"weights": np.ones((8, 1))}, "one weight per row"),
    ],
)
def test_bad_options_raise_before_any_chunk_is_computed(options, message):
    X = da.ones((8, 2)).map_blocks(lambda block: 1 / 0, meta=np.empty((0, 2)))
    with pytest.raises(ValueError, match=message):
        fastls.solve(X, np.ones(8), **options)


@pytest.mark.parametrize("options", [{"count": 0}, {"l1": [1, -1]}, {"l1_ratio": 2}, {"progress": "yes"}])
def test_a_bad_grid_raises_before_any_chunk_is_computed(options):
    X = da.ones((8, 2)).map_blocks(lambda block: 1 / 0, meta=np.empty((0, 2)))
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        fastls.path(X, np.ones(8), **options)


@pytest.mark.parametrize("call", [lambda X, y: fastls.cv(X, y), lambda X, y: fastls.factor(X)])
def test_calls_that_need_rows_in_memory_do_not_fetch_them(call):
    X = da.ones((8, 2)).map_blocks(lambda block: 1 / 0, meta=np.empty((0, 2)))
    with pytest.raises((TypeError, ValueError), match="Dask"):
        call(X, np.ones(8))


def test_an_accumulator_takes_a_collection_beside_other_rows(data):
    X, y, _ = data
    stream = fastls.Accumulator().update(X[:9], y[:9]).update(unknown(X[9:], 60), y[9:])
    assert_same_fit(stream.solve(), fastls.solve(X, y), X, 1e-13)


@pytest.mark.parametrize("targets", ["y", ["y", "w"]], ids=str)
def test_predictions_stay_lazy(table, targets):
    X = table[[*"abcd"]]
    fit, line = fastls.solve(X, table[targets], intercept=True), fastls.solve(X.a, table[targets])
    for model, lazy, eager in (
        (fit, dd.from_pandas(table[[*"ydcba"]], npartitions=3), X),
        (fit, da.from_array(X.to_numpy(), (70, 3)), X),
        (fit, unknown(X.to_numpy(), 70), X),
        (line, unknown(X.a.to_numpy(), 70), X.a),
    ):
        found = model.predict(lazy)
        assert isinstance(found, da.Array)
        np.testing.assert_allclose(found.compute(), model.predict(eager), atol=1e-12)
    with pytest.raises(ValueError, match="the fit needs"):
        fit.predict(da.ones((5, 3)))


def test_other_inputs_do_not_import_dask():
    code = "import sys, fastls; fastls.solve([1, 2], [1, 2], l2=1); print('dask' in sys.modules)"
    assert output_of(code) == "False"
