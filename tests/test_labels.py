import datetime

import numpy as np
import pytest

from fastls import _core, solve
from fastls._labels import as_groups, as_labels, places_among

WORDS = ["pear", "fig", "pear", "apple", "fig", "a much longer label", "pear"]


def library(name):
    return pytest.importorskip(name)


CONTAINERS = {
    "list": list,
    "objects": lambda items: np.array(items, object),
    "pandas": lambda items: library("pandas").Series(items),
    "pandas index": lambda items: library("pandas").Index(items),
    "pandas nullable": lambda items: library("pandas").Series(items).convert_dtypes(),
    "pandas category": lambda items: library("pandas").Series(items, dtype="category"),
    "pandas categorical": lambda items: library("pandas").Categorical(items),
    "polars": lambda items: library("polars").Series(items),
    "arrow": lambda items: library("pyarrow").array(items),
    "arrow chunks": lambda items: library("pyarrow").chunked_array([items[:3], items[3:]]),
    "arrow dictionary": lambda items: library("pyarrow").array(items).dictionary_encode(),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("items", [WORDS, [7, -2, 7, 2**60 + 1, 2**60, 0], [0.5, -0.0, 0.0, 0.5, -3.0]])
def test_every_container_gives_sorted_labels_and_their_places(container, items):
    values, codes = as_labels("by", CONTAINERS[container](items), len(items))
    assert values.tolist() == sorted(set(items))
    assert values[codes].tolist() == items


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("items", [["b", "a", "b", None, "a"], [2, 1, 2, None, 1]])
def test_a_missing_label_is_reported_with_its_row(container, items):
    labels = CONTAINERS[container](items)
    with pytest.raises(ValueError, match="by has a missing label at row 3"):
        as_labels("by", labels, 5)
    assert as_labels("by", labels, 5, missing_allowed=True).codes.tolist() == [1, 0, 1, -1, 0]


@pytest.mark.parametrize(
    "labels",
    [
        np.array([1.0, np.nan, 2.0]),
        ["a", float("nan"), "b"],
        np.array(["2020", "NaT", "2021"], "M8[Y]"),
        np.ma.masked_array([1, 1, 2], [False, True, False]),
    ],
)
def test_nan_nat_and_masks_are_missing_labels(labels):
    with pytest.raises(ValueError, match="missing label at row 1"):
        as_labels("by", labels, 3)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u2", ">i4", "i8", "f4", "g", "S3", "U2", "U9", "T", "M8[D]", "m8[s]"]
)
@pytest.mark.parametrize("rows", [0, 1, 70_001])
def test_codes_agree_with_numpy(rng, dtype, rows):
    labels = rng.integers(-3000, 3000, 2 * rows).astype(dtype)[::-2]
    expected, places = np.unique(labels, return_inverse=True)
    values, codes = as_labels("by", labels, rows)
    assert values.tolist() == expected.tolist()
    assert np.array_equal(codes, places)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "i8", "u8"])
def test_integers_at_the_ends_of_their_range_keep_their_values(rng, dtype):
    limits, steps = np.iinfo(dtype), rng.integers(100, size=300).astype(dtype)
    for labels in limits.min + steps, limits.max - steps, np.r_[limits.min + steps, limits.max - steps]:
        values, codes = as_labels("by", labels, len(labels))
        assert values.dtype == dtype
        assert np.array_equal(values, np.unique(labels))
        assert np.array_equal(values[codes], labels)


def test_polars_labels_that_share_a_hash_stay_apart(monkeypatch):
    polars = library("polars")
    monkeypatch.setattr(polars.Series, "hash", lambda labels: polars.Series([0] * len(labels)))
    values, codes = as_labels("by", polars.Series(WORDS), len(WORDS))
    assert values[codes].tolist() == WORDS


def test_several_keys_make_one_label():
    pairs = [("b", 1), ("a", 2), ("b", 1), ("a", 1)]
    polars_pairs = library("polars").DataFrame(pairs, orient="row").to_struct()
    for labels in (
        pairs,
        library("pandas").MultiIndex.from_tuples(pairs),
        polars_pairs,
        np.array(pairs, "U1,i4"),
    ):
        values, codes = as_labels("by", labels, 4)
        assert values.tolist() == [("a", 1), ("a", 2), ("b", 1)]
        assert codes.tolist() == [2, 1, 2, 0]


@pytest.mark.parametrize("entries", [["b", "a", "b"], [7, 3, 7]])
def test_entries_that_repeat_in_an_arrow_dictionary_are_one_label(entries):
    labels = library("pyarrow").DictionaryArray.from_arrays([0, 1, 2, 0], entries)
    assert as_labels("by", labels, 4).codes.tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]"])
def test_large_integers_stay_apart_beside_a_null(dtype):
    labels = library("pandas").Series([None, 2**60 + 1, 2**60], dtype=dtype)
    assert as_labels("by", labels, 3, missing_allowed=True).codes.tolist() == [-1, 1, 0]


def test_polars_times_that_python_would_merge_are_refused():
    polars = library("polars")
    for make in (
        lambda ticks: ticks.cast(polars.Time),
        lambda ticks: ticks.cast(polars.Datetime("ns")).to_frame().to_struct(),
    ):
        ticks = polars.Series("ticks", [2, 1, 2])
        assert as_labels("by", make(1000 * ticks), 3).codes.tolist() == [1, 0, 1]
        with pytest.raises(ValueError, match="less than a microsecond"):
            as_labels("by", make(ticks), 3)


def test_arrow_views_of_text_are_labels():
    values, codes = as_labels("by", library("pyarrow").array(WORDS, "string_view"), len(WORDS))
    assert values[codes].tolist() == WORDS


def test_labels_of_mixed_kinds_are_refused():
    with pytest.raises(TypeError, match="cannot be sorted"):
        as_labels("by", [1, "1", 2], 3)


@pytest.mark.parametrize("labels", [[1, 2], np.zeros((3, 1)), "abc", 4])
def test_labels_need_one_per_row(labels):
    with pytest.raises(ValueError, match="one label per row"):
        as_labels("by", labels, 3)


def test_dates_are_matched_whatever_their_unit():
    known = np.array(["2020-01-01", "2020-01-03"], "M8[ns]")
    days = [datetime.date(2020, 1, 3), datetime.date(2020, 1, 1)]
    for labels in days, np.array(days, "M8[D]"), library("polars").Series(days):
        assert places_among(known, "by", labels, 2).tolist() == [1, 0]


def test_what_only_names_or_holds_the_labels_is_refused_with_advice():
    polars = pytest.importorskip("polars")
    for labels, error, advice in [
        ("firm", ValueError, r"frame\['firm'\]"),
        (polars.DataFrame({"firm": [1, 2]}), ValueError, "one of its columns"),
        (polars.col("firm"), TypeError, "a series in memory"),
    ]:
        with pytest.raises(error, match=advice):
            as_labels("by", labels, 2)


def test_labels_that_numpy_has_no_type_for_are_sorted():
    polars, pyarrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    keys = [{"a": 2, "b": [1]}, {"a": 1, "b": [3]}, {"a": 2, "b": [1]}]
    for labels in (
        polars.Series([2**100, 1, 2**100], dtype=polars.Int128),
        polars.Series(keys),
        pyarrow.array(keys),
    ):
        assert as_labels("by", labels, 3).codes.tolist() == [1, 0, 1]


@pytest.mark.parametrize("dtype", ["i8", "f8", "U7", "O", "M8[D]"])
@pytest.mark.parametrize("runs", [[1, 2, 5], [5, 1, 2], [1, 2, 1], range(9000)])
def test_runs_of_labels_stand_for_their_rows(rng, dtype, runs):
    labels = np.repeat(np.array(runs).astype(dtype), rng.integers(2, 9, len(runs)))
    values, codes, starts = as_groups("by", labels, len(labels))
    assert (starts is None) == (len(set(runs)) < len(runs))
    assert np.array_equal(values, np.unique(labels))
    assert np.array_equal(values[codes], labels if starts is None else labels[starts])


def test_a_missing_run_is_reported_with_its_row():
    with pytest.raises(ValueError, match="missing label at row 4"):
        as_groups("by", np.repeat([1, np.nan, 2], 4), 12)


def test_labels_that_share_a_hash_stay_apart():
    """A hash mixes each word into the last, so a second word can undo a change in the first."""
    pairs = np.array([[0, 0], [1, 0x9E3779B97F4A7C15]] * 3, np.uint64).view("S16")[:, 0]
    assert as_labels("by", pairs, 6).codes.tolist() == [0, 1] * 3


@pytest.mark.parametrize("kind", ["object", "string[pyarrow]", "category"])
def test_many_text_labels_of_any_length_are_told_apart(rng, kind):
    words = np.array(["", "é", *("x" * (i % 19) + str(i) for i in range(3000))], object)
    words = np.append(words, [word.swapcase().swapcase() for word in words])
    labels = library("pandas").Series(words[rng.integers(len(words), size=40_000)], dtype=kind)[5:]
    values, codes = as_labels("by", labels, len(labels))
    assert values.tolist() == sorted(set(labels))
    assert values[codes].tolist() == labels.tolist()


@pytest.mark.parametrize("dtype", [object, str, bytes])
@pytest.mark.parametrize("letters", ["ab\0", "a\xfe\xff\u0161\U0001f600", "a\ud800"])
def test_many_texts_are_told_apart_and_sorted_as_numpy_does(rng, dtype, letters):
    words = [
        "shared" + "".join(letters[i % len(letters)] for i in rng.integers(9, size=n % 13))
        for n in range(2000)
    ]
    if dtype is bytes:
        words = [word.encode(errors="surrogatepass") for word in words]
    # Slicing makes an object for each row.
    labels = np.array([(2 * words[i])[: len(words[i])] for i in rng.integers(2000, size=34_000)], dtype)
    values, codes = np.unique(labels, return_inverse=True)
    fit = solve(np.ones(len(codes)), codes, by=labels)
    assert fit.groups.tolist() == values.tolist()
    np.testing.assert_allclose(fit.coef[:, 0], np.arange(len(values)), atol=1e-9)


def test_texts_that_python_stores_as_the_same_bytes_differ():
    words = ["\x01\x01\x01\x00", "\u0101\x01", "\U00010101", "São Paulo", "公司"]
    labels = np.array([(2 * word)[: len(word)] for word in words * 8000], object)
    assert len(_core.encode_strings(labels)[1]) == len(words)
    values, codes = as_labels("by", labels, len(labels))
    assert values.tolist() == sorted(words)
    assert values[codes].tolist() == labels.tolist()
