"""What an accumulator takes, what it refuses, and how it is stored."""

import copy
import pickle
import pickletools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastls
from designs import LAYOUTS, correlated, response
from hard_problems import assert_same_fit
from oracles import relative_error


@pytest.fixture
def data(rng):
    X = correlated(rng, 40, 3)
    return X, response(rng, X)


def spoiled(array, index, value):
    array = array.copy()
    array[index] = value
    return array


ONES = np.ones((6, 3))
BAD_CHUNKS = {
    "X has NaN at row 4, column 2": (spoiled(ONES, (4, 2), np.nan), ONES[:, 0]),
    "X has NaN at row 1, column 0": (spoiled(ONES, (1, 0), np.nan), ONES[:, 0], [1, 0, 1e30, 1, 1, 1]),
    "X has NaN at row 2, column 0": (spoiled(ONES, (2, 0), np.nan), ONES[:, 0], np.zeros(6)),
    "X has NaN at row 0, column 0": (np.ma.masked_equal(ONES, 1), ONES[:, 0]),
    "y has infinity at row 5": (ONES, spoiled(ONES[:, 0], 5, np.inf), [1, 1, 1e30, 1, 1, 1e-30]),
    "negative value -1 at row 3": (ONES, ONES[:, 0], [1, 1, 1, -1, 1, 1]),
    "X has 2 columns, but the earlier rows had 3": (ONES[:, :2], ONES[:, 0]),
    "X has 5 columns": (np.empty((0, 5)), []),
    r"single row as X\[None, :\]": (ONES[0], ONES[0]),
    r"y has shape \(rows, 1\), but the earlier rows had \(rows,\)": (ONES, ONES[:, :1]),
    "same number of rows": (ONES, ONES[0]),
    "at most 16,000": (np.zeros((1, 50_000)), [1]),
}


@pytest.mark.parametrize("message", BAD_CHUNKS)
def test_a_bad_chunk_raises_and_leaves_the_state_as_it_was(data, message):
    stream = fastls.Accumulator(intercept=True).update(*data)
    before = pickle.dumps(stream)
    with pytest.raises(ValueError, match=message):
        stream.update(*BAD_CHUNKS[message])
    assert pickle.dumps(stream) == before


@pytest.mark.parametrize("message", BAD_CHUNKS)
def test_a_bad_chunk_among_short_ones_loses_none_of_them(data, message):
    X, y = data
    stream = fastls.Accumulator(intercept=True)
    for first in range(0, 40, 2):
        stream.update(X[first : first + 2], y[first : first + 2])
    with pytest.raises(ValueError, match=message):
        stream.update(*BAD_CHUNKS[message])
    assert stream.nobs == 40
    assert relative_error(stream.solve().coef, fastls.solve(X, y, intercept=True).coef) < 1e-12


def test_short_chunks_keep_their_weights_and_their_precision(rng):
    celsius = (20 + 5 * rng.standard_normal(300)).astype(np.float32)
    X, y = np.column_stack([celsius, celsius * np.float32(1.8) + 32]), rng.standard_normal((300, 2))
    weights = np.where(np.arange(300) % 3, rng.integers(3, size=300), 1)
    stream = fastls.Accumulator(intercept=True)
    for i in range(300):
        row = X[i, None].astype(np.float32 if i == 198 else float)
        stream.update(row, y[i, None], weights[i, None] if i % 3 else None)
    found, expected = stream.solve(), fastls.solve(X, y, intercept=True, weights=weights)
    assert np.all(found.rank == 1) and stream.nobs == np.count_nonzero(weights)
    np.testing.assert_allclose(found.coef, expected.coef, rtol=1e-5)


def test_a_checkpoint_may_interrupt_an_update(data, monkeypatch):
    X, y = data
    stream, append, counts = fastls.Accumulator().update(X[:9], y[:9]), fastls._core.append_rows, []

    def interrupted(*arguments):
        taken = append(*arguments)
        counts.append(pickle.loads(pickle.dumps(stream)).nobs)
        return taken

    monkeypatch.setattr(fastls._core, "append_rows", interrupted)
    for i in range(9, 40):
        stream.update(X[i, None], y[i, None])
    assert set(counts) == set(range(10, 40))
    assert relative_error(stream.solve().coef, fastls.solve(X, y).coef) < 1e-12


@pytest.mark.parametrize("step", ["append_rows", "summarise", "merge_pieces"])
def test_a_handler_may_update_the_accumulator_that_it_interrupted(data, monkeypatch, step):
    X, y = data
    stream, native = fastls.Accumulator().update(X[:9], y[:9]), getattr(fastls._core, step)
    late = list(range(30, 40))

    def interrupted(*arguments):
        result = native(*arguments)
        # Each handler is itself interrupted, if it comes by this step.
        if late:
            i = late.pop()
            stream.update(X[i, None], y[i, None])
            with pytest.raises(ValueError, match="columns"):
                stream.update(X[:2, 1:], y[:2])
        return result

    monkeypatch.setattr(fastls._core, step, interrupted)
    for i in range(9, 30):
        stream.update(X[i, None], y[i, None])
    monkeypatch.undo()
    assert len(late) < 10
    stream.update(X[late], y[late])
    assert stream.nobs == 40
    assert relative_error(stream.solve().coef, fastls.solve(X, y).coef) < 1e-12


def test_a_bad_or_empty_first_chunk_does_not_fix_the_columns(data):
    stream = fastls.Accumulator().update([], [])
    with pytest.raises(ValueError, match="NaN"):
        stream.update([[np.nan]], [1])
    assert stream.update(*data).update([], []).update(pd.DataFrame(), []).nobs == 40


def test_without_rows_there_is_no_fit():
    with pytest.raises(ValueError, match="no rows to fit: none has been given"):
        fastls.Accumulator().merge(fastls.Accumulator()).solve()
    with pytest.raises(ValueError, match="no rows to fit: every row has weight 0"):
        fastls.Accumulator().update([1], [1], [0]).solve()


def test_merge_refuses_what_does_not_match(data):
    stream = fastls.Accumulator().update(*data)
    with pytest.raises(ValueError, match="intercept=True"):
        stream.merge(fastls.Accumulator(intercept=True))
    with pytest.raises(ValueError, match="X has 1 columns"):
        stream.merge(fastls.Accumulator().update([1], [1]))
    with pytest.raises(TypeError, match="must be an Accumulator"):
        stream.merge(data)
    assert stream.nobs == 40


def test_merging_copying_and_solving_change_nothing_else(data):
    stream = fastls.Accumulator().update(*data)
    before = pickle.dumps(stream)
    stream.solve(l2=1)
    copy.copy(stream).update(*data)
    total = fastls.Accumulator().merge(stream).update(*data)
    assert total.merge(total).nobs == 160
    assert pickle.dumps(stream) == before


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_does_not_matter(rng, data, layout):
    weights = 10 ** rng.uniform(-4, 4, 40)
    found = fastls.Accumulator().update(*(LAYOUTS[layout](array) for array in (*data, weights))).solve()
    assert relative_error(found.coef, fastls.solve(*data, weights=weights).coef) < 1e-11


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_frames_are_matched_by_name(rng, data, frame):
    X, y = data[0], rng.normal(size=(40, 2))

    def chunk(rows, x_names, y_names):
        return (
            frame({name: X[rows, "abc".index(name)] for name in x_names}),
            frame({name: y[rows, "uv".index(name)] for name in y_names}),
        )

    stream = fastls.Accumulator(intercept=True).update(X[:5], y[:5]).update(*chunk(slice(5, 9), "abc", "uv"))
    stream.update(*chunk(slice(9, 20), "cab", "vu"))
    stream.merge(fastls.Accumulator(intercept=True).update(*chunk(slice(20, 40), "bca", "uv")))
    assert stream.solve().names == ("a", "b", "c")
    assert_same_fit(stream.solve(), fastls.solve(X, y, intercept=True), X, 1e-13)
    with pytest.raises(ValueError, match="lacks column 'c'; it has 'a', 'b', 'd'"):
        stream.update(frame({"a": [1], "b": [1], "d": [1]}), y[:1])
    with pytest.raises(ValueError, match="column 'd', which the earlier rows did not have"):
        stream.update(frame({"a": [1], "b": [1], "c": [1], "d": [1]}), y[:1])


@pytest.mark.parametrize("absent", [np.nan, pd.NA])
def test_a_column_named_by_a_missing_value_is_matched(data, absent):
    X, y = pd.DataFrame(data[0], columns=pd.Index(["a", absent, "b"], object)), data[1]
    stream = pickle.loads(pickle.dumps(fastls.Accumulator().update(X[:9], y[:9])))
    stream.update(X.iloc[9:20, [1, 2, 0]], y[9:20]).update(X[20:], y[20:])
    assert_same_fit(stream.solve(), fastls.solve(X, y), X, 1e-13)


def test_the_summary_names_the_targets(data):
    stream = fastls.Accumulator().update(data[0], pd.DataFrame({"units": data[1], "cost": -data[1]}))
    assert "cost" in str(stream.solve(cov="classical").inference.summary())


def test_options_in_a_series_are_matched_by_name(data):
    X, y = pd.DataFrame(data[0], columns=[*"abc"]), data[1]
    values = pd.Series({"c": 0.0, "a": 0.1, "b": 50.0})
    for options in {"bounds": (-values, values)}, {"l2": 9.0, "penalty_factor": values}:
        found = fastls.Accumulator().update(X, y).solve(**options)
        assert_same_fit(found, fastls.solve(X, y, **options), X, 1e-9)


def test_a_row_given_flat_is_told_how_to_pass_it(data):
    for target in data[1][0], data[1][:1]:
        with pytest.raises(ValueError, match=r"update\(\[x\], \[y\]\)"):
            fastls.Accumulator().update(data[0][0], target)


def test_rows_that_wait_for_a_merge_count_everywhere_and_take_bounded_memory(rng):
    X = correlated(rng, 3000, 30)
    y, stream = response(rng, X), fastls.Accumulator()
    tracemalloc.start()
    for row in range(len(X)):
        stream.update(X[row, None], y[row, None])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.nbytes / 8
    for twin in stream, pickle.loads(pickle.dumps(stream)), fastls.Accumulator().merge(stream):
        assert_same_fit(twin.solve(), fastls.solve(X, y), X, 1e-12)


@pytest.mark.parametrize("step", ["summarise", "merge_pieces"])
def test_an_interrupt_leaves_the_state_as_it_was(data, monkeypatch, step):
    weights = np.resize([1, 1e12], 40)
    stream = fastls.Accumulator().update(*data, weights)
    before, native = pickle.dumps(stream), getattr(fastls._core, step)
    # The first band is merged, and the second is not.
    calls = iter([native] if step == "merge_pieces" else [])

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fastls._core, step, lambda *arguments: next(calls, interrupt)(*arguments))
        stream.update(*data, weights)
    assert pickle.dumps(stream) == before


def test_updates_from_many_threads_all_count(rng):
    X = correlated(rng, 6400, 40)
    y, stream = response(rng, X), fastls.Accumulator()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(stream.update, np.split(X, 64), np.split(y, 64)))
    assert_same_fit(stream.solve(), fastls.solve(X, y), X, 1e-12)


def test_the_stored_state_does_not_grow_with_the_rows(data):
    stream, sizes = fastls.Accumulator(), set()
    for _ in range(3):
        for _ in range(300):
            stream.update(*data)
        sizes.add(len(pickle.dumps(stream)))
    assert len(sizes) == 1


def test_a_pickle_is_plain_arrays_and_a_format_number(data):
    stream = fastls.Accumulator().update(*data)
    texts = {text for _, text, _ in pickletools.genops(pickle.dumps(stream)) if isinstance(text, str)}
    assert {text for text in texts if "fastls" in text} == {"fastls"}
    assert np.array_equal(pickle.loads(pickle.dumps(stream)).solve().coef, stream.solve().coef)
    assert pickle.loads(pickle.dumps(fastls.Accumulator(True))).update(*data).solve().intercept != 0
    with pytest.raises(ValueError, match="format 2, by a later fastls"):
        fastls.Accumulator().__setstate__(stream.__getstate__() | {"format": 2})


def test_a_stored_one_opens_and_takes_more_rows():
    """It was given the first 6 rows as a frame, with `a` in float32."""
    X = np.column_stack([[0, 1, 2, 3, 5, 8, 4], np.multiply([1, 0, 2, 1, 7, 3, 3], 1e200)])
    y, weights = np.array([0, 3, 3, 7, 1, 9, 2]), [1, 2, 3, 1e20, 1, 2, 1]
    stream = pickle.loads((Path(__file__).parent / "stored" / "accumulator-0.1.0.pickle").read_bytes())
    fit = stream.update(X[6:], y[6:]).solve()
    assert fit.names == ("a", "b")
    assert_same_fit(fit, fastls.solve(X, y, intercept=True, weights=weights), X, 1e-13)
