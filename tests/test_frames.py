"""A frame gives the fit of a clean array, keeps its names, and is read where it lies."""

import datetime
import pickle
from decimal import Decimal

import dask.dataframe
import narwhals
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

import fastls
import reference_data
from fastls._problem import as_operand
from fresh_python import launch

MAKERS = {
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "Arrow": pa.table,
    "Arrow batch": pa.record_batch,
    "narwhals": lambda columns: narwhals.from_native(pl.DataFrame(columns)),
}
READERS = {
    "pandas": pd.read_csv,
    "polars": lambda path: pl.read_csv(path, null_values="NA", infer_schema_length=None),
    "Arrow": pa.csv.read_csv,
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


@pytest.fixture
def columns(rng):
    return {
        "price": rng.standard_normal(50),
        "count": rng.integers(100, size=50).astype(np.int16),
        "flag": rng.random(50) < 0.5,
        "time": 1_700_000_000 * 10**9 + rng.integers(10**15, size=50),
    }


def as_array(columns):
    return np.column_stack([np.array(column, float) for column in columns.values()])


def assert_same_fit(found, expected):
    np.testing.assert_allclose(found.coef, expected.coef, rtol=1e-12, strict=True)
    assert np.all(found.nobs == expected.nobs)


def test_frames_and_series_give_the_fit_of_arrays(rng, make, columns):
    y, weights = rng.standard_normal(50), rng.uniform(1, 2, 50)
    others = make({"y": y, "w": weights})
    fit = fastls.solve(make(columns), others["y"], weights=others["w"], intercept=True, cov="HC1")
    assert_same_fit(fit, fastls.solve(as_array(columns), y, weights=weights, intercept=True))
    assert fit.names == tuple(columns)
    assert fit.inference.names == ("intercept", *columns)
    assert_same_fit(fastls.solve(make(columns), others), fastls.solve(as_array(columns), np.c_[y, weights]))


@pytest.mark.parametrize("name", ["price", "count", "flag", "time"])
def test_nulls_are_missing_values(rng, make, columns, name):
    y = rng.standard_normal(50)
    columns[name] = [*columns[name][:7].tolist(), None, *columns[name][8:].tolist()]
    with pytest.raises(ValueError, match=f"NaN at row 7, column '{name}'"):
        fastls.solve(make(columns), y)
    expected = fastls.solve(as_array(columns), y, missing="drop")
    assert_same_fit(fastls.solve(make(columns), y, missing="drop"), expected)
    assert expected.nobs == 49


@pytest.mark.parametrize(
    "series",
    [
        pl.Series([1, None, 3], dtype=pl.Int8),
        pl.Series([1, None, 3], dtype=pl.Int128),
        pl.Series([Decimal(1), None, Decimal(3)]),
        pa.array([Decimal(1), None, Decimal(3)]),
        pa.chunked_array([[1], [], [None, 3]], pa.uint8()),
        pd.array([1, None, 3], dtype="UInt8"),
        pd.Series([1, pd.NA, 3], dtype=object),
        pd.Series([1, np.nan, 3], dtype="Sparse[float]"),
        pd.Index([1, np.nan, 3]),
    ],
    ids=lambda series: type(series).__name__,
)
def test_other_numbers_become_doubles(series):
    np.testing.assert_array_equal(as_operand("y", series).table, np.array([1, np.nan, 3]), strict=True)


def test_numeric_columns_are_read_in_place(rng, make):
    frame = make({"a": rng.standard_normal(9000), "b": np.arange(9000), "c": rng.random(9000, np.float32)})
    first, second = as_operand("X", frame).table, as_operand("X", frame, ("c", "b", "a")).table
    assert all(map(np.shares_memory, first, second[::-1]))


@pytest.mark.parametrize("blocks", [1, 2])
def test_pandas_blocks_are_read_in_place(rng, blocks):
    frame = pd.DataFrame(rng.standard_normal((9000, 3)))
    if blocks == 2:
        frame[3] = rng.standard_normal(9000)
    table = as_operand("X", frame).table
    assert np.shares_memory(table[0], frame[0].to_numpy())


def test_predict_matches_by_name(rng, make, columns):
    fit = fastls.solve(make(columns), rng.standard_normal(50), intercept=True, cov="classical")
    shuffled = make({"note": ["text"] * 50} | dict(reversed(columns.items())))
    np.testing.assert_allclose(fit.predict(shuffled), fit.predict(as_array(columns)))
    intervals = fit.inference.predict_interval
    np.testing.assert_allclose(intervals(shuffled), intervals(as_array(columns)))
    del columns["flag"]
    with pytest.raises(ValueError, match="X lacks column 'flag'"):
        fit.predict(make(columns))


def test_a_series_is_one_named_column():
    fit = fastls.solve(pd.Series([1, 2], name="dose"), [2, 4])
    assert fit.names == ("dose",)
    assert fit.predict(pd.DataFrame({"age": [0], "dose": [3]})) == fit.predict(pl.Series([3])) == 6
    with pytest.raises(ValueError, match="X lacks column 'dose'"):
        fit.predict(pd.Series([3], name="age"))


def test_repeated_names_fit_but_do_not_match():
    frame = pd.DataFrame(np.eye(3), columns=["a", "a", "b"])
    fit = fastls.solve(frame, [1, 2, 3])
    assert fit.predict(frame).tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="repeated column 'a'"):
        fit.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize("argument", ["y", "weights", "by"])
def test_pandas_indexes_that_differ_raise(argument):
    series = pd.Series([1.0, 2, 2], index=[5, 6, 7])
    arguments = {"X": series.to_frame(), "y": series.copy(), "weights": series, "by": series}
    assert fastls.solve(**arguments).nobs.tolist() == [1, 2]
    with pytest.raises(ValueError, match=f"X and {argument} have different pandas indexes"):
        fastls.solve(**arguments | {argument: series[::-1]})


def test_columns_that_are_not_numbers_are_named(make):
    with pytest.raises(TypeError, match=r"text or categories in columns 'city', 'sex'.*dummies\("):
        fastls.solve(make({"city": ["a", "b"], "x": [1, 2], "sex": ["f", "m"]}), [1, 2])
    with pytest.raises(TypeError, match="column 'day' holds dates"):
        fastls.solve(make({"day": [datetime.datetime(2020, 1, 1)] * 2}), [1, 2])
    with pytest.raises(TypeError, match="y.* holds text"):
        fastls.solve([1, 2], make({"city": ["a", "b"]})["city"])


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"level": pd.Categorical([1, 2])}),
        pl.DataFrame({"level": pl.Series(["a", "b"], dtype=pl.Categorical)}),
        pa.table({"level": pa.array([1, 2]).dictionary_encode()}),
    ],
)
def test_codes_of_categories_are_not_taken_for_numbers(frame):
    with pytest.raises(TypeError, match="categories in column 'level'"):
        fastls.solve(frame, [1, 2])


def test_empty_and_lazy_frames():
    assert fastls.solve(pd.DataFrame(index=range(2)), [1, 3], intercept=True).intercept == 2
    with pytest.raises(ValueError, match="no rows"):
        fastls.solve(pl.DataFrame({"a": []}), [])
    with pytest.raises(TypeError, match="collect"):
        fastls.solve(pl.LazyFrame({"a": [1]}), [1])


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    ("file", "target", "text", "rows"),
    [
        ("auto-mpg", "mpg", ["horsepower", "name"], 398),
        ("Hitters", "Salary", ["League", "Division", "NewLeague"], 263),
    ],
)
def test_files_fit_as_read_csv_returns_them(reader, file, target, text, rows):
    path = reference_data.locate(f"csv/{file}.csv")
    frame = narwhals.from_native(READERS[reader](path))
    with pytest.raises(TypeError, match=", ".join(map(repr, text))):
        fastls.solve(frame.drop(target).to_native(), frame[target].to_native())
    fit = fastls.solve(frame.drop(target, *text).to_native(), frame[target].to_native(), missing="drop")
    clean = pd.read_csv(path).drop(columns=text).dropna()
    expected = np.linalg.lstsq(clean.drop(columns=target).to_numpy(), clean[target].to_numpy(), rcond=None)[0]
    np.testing.assert_allclose(fit.coef, expected, rtol=1e-9)
    assert fit.nobs == rows


def test_the_word_that_made_numbers_text_is_shown(make):
    with pytest.raises(TypeError, match=r"'power' has numbers mixed with text such as '\?'"):
        fastls.solve(make({"power": ["130", "?", "1.5", None]}), [1, 2, 3, 4])


@pytest.mark.parametrize("holes", [1, 150, 200])
def test_missing_objects_do_not_make_a_column_text(rng, holes):
    x = rng.standard_normal(200)
    frame = pd.DataFrame({"x": pd.Series([None] * holes + list(x[holes:]), dtype=object)})
    x[:holes] = np.nan
    np.testing.assert_array_equal(as_operand("X", frame).table[0], x)


@pytest.mark.parametrize("dtype", ["Int64", "int32[pyarrow]", "category", float])
def test_an_index_is_its_labels_whatever_their_dtype(dtype):
    X, y = pd.DataFrame({"x": [1, 2, 3]}), pd.Series([2, 4, 6], pd.Index([0, 1, 2], dtype=dtype))
    assert fastls.solve(X, y).coef == pytest.approx([2])
    with pytest.raises(ValueError, match="different pandas indexes"):
        fastls.solve(X, y[::-1])


@pytest.mark.parametrize("dtype", [float, "Int64"])
def test_the_dummy_of_missing_values_is_matched_by_its_name(dtype):
    X = pd.get_dummies(pd.Series([1, 2, None, 2], dtype=dtype), dummy_na=True)
    fit = pickle.loads(pickle.dumps(fastls.solve(X, [1, 2, 3, 2])))
    for frame in X, X.iloc[:, ::-1]:
        np.testing.assert_allclose(fit.predict(frame), [1, 2, 3, 2])


def test_a_row_or_a_name_in_place_of_data_says_what_to_pass(columns):
    X = pd.DataFrame(columns)
    with pytest.raises(ValueError, match=r"iloc\[\[0\]\]"):
        fastls.solve(X, X["price"]).predict(X.iloc[0])
    for call in lambda: fastls.solve(X, "price"), lambda: fastls.Cluster("price"):
        with pytest.raises(TypeError, match=r"frame\['price'\]"):
            call()


def test_a_dask_series_beside_a_frame_must_share_its_index():
    X, y = pd.DataFrame({"x": [1, 2, 3]}), dask.dataframe.from_pandas(pd.Series([2, 4, 6]), 2)
    assert fastls.solve(X, y).coef == pytest.approx([2])
    with pytest.raises(ValueError, match="different pandas indexes"):
        fastls.solve(X[::-1], y)


def test_the_levels_of_an_index_are_columns():
    X = pd.MultiIndex.from_product([[1, 2], [1, 3]], names=["a", "b"])
    fit = fastls.solve(X, [3, 7, 4, 8])
    assert (fit.names, fit.coef) == (("a", "b"), pytest.approx([1, 2]))


def test_the_absence_of_narwhals_is_named():
    program = (
        "import sys, fastls, polars; sys.modules['narwhals'] = None; fastls.solve(polars.DataFrame([1]), [1])"
    )
    run = launch("-c", program)
    assert run.stderr.endswith("pip install narwhals\n")


@pytest.mark.parametrize(
    "convert",
    [
        pa.table,
        lambda table: pl.from_arrow(table, rechunk=False),
        lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
@pytest.mark.parametrize("options", [{"cov": "HC1"}, {"l1": 50.0}, {"by": np.arange(20_000) % 3}])
def test_chunked_columns_are_read_in_place(rng, convert, options):
    columns = {
        "a": rng.standard_normal(20_000),
        "b": rng.integers(9, size=20_000, dtype=np.int8),
        "c": rng.random(20_000),
    }
    cuts = {"a": [1, 1, 4099, 4100], "b": [10_001], "c": [256, 19_999]}
    chunks = {name: [part.copy() for part in np.split(columns[name], cuts[name])] for name in columns}
    frame = convert(pa.table({name: pa.chunked_array(parts) for name, parts in chunks.items()}))
    X = as_array(columns)
    y = X @ [1, 2, 3] + rng.standard_normal(len(X))
    fit = fastls.solve(frame, y, intercept=True, **options)
    assert_same_fit(fit, fastls.solve(X, y, intercept=True, **options))
    np.testing.assert_array_equal(fit.predict(frame, options.get("by")), fit.predict(X, options.get("by")))
    for column, parts in zip(as_operand("X", frame).table, chunks.values(), strict=True):
        assert np.shares_memory(column.parts[-1], parts[-1])


def test_a_float32_column_is_trusted_only_so_far(rng, make):
    celsius = rng.uniform(0, 30, 50)
    frame = make({"celsius": celsius, "fahrenheit": (1.8 * celsius + 32).astype(np.float32)})
    assert fastls.solve(frame, rng.standard_normal(50), intercept=True).rank == 1


def accumulated(X, y):
    accumulator = fastls.Accumulator()
    accumulator.update(X, y)
    return accumulator.solve()


CALLS = {
    "lasso": lambda X, y: fastls.solve(X, y, l1=1.0),
    "by": lambda X, y: fastls.solve(X, y, by=np.arange(50) % 2),
    "path": lambda X, y: fastls.path(X, y, count=5)[-1],
    "cv": lambda X, y: fastls.cv(X, y, count=5).best,
    "rolling": lambda X, y: fastls.rolling(X, y, 20),
    "factor": lambda X, y: fastls.factor(X).solve(y),
    "Accumulator": accumulated,
}


@pytest.mark.parametrize("call", CALLS)
def test_every_call_takes_frames(rng, make, columns, call):
    y = rng.standard_normal(50)
    fit, expected = CALLS[call](make(columns), make({"y": y})["y"]), CALLS[call](as_array(columns), y)
    np.testing.assert_allclose(fit.coef, expected.coef, rtol=1e-9)
    assert fit.names == tuple(columns)


@pytest.mark.parametrize("call", CALLS)
def test_every_call_checks_indexes(columns, call):
    with pytest.raises(ValueError, match="different pandas indexes"):
        CALLS[call](pd.DataFrame(columns), pd.Series(columns["price"])[::-1])
