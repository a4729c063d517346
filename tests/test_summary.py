"""The summary shows the numbers, and users' names stay text."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd

import fastls


def cells(summary):
    return [
        [cell.text for cell in row]
        for row in ElementTree.fromstring(summary._repr_html_().replace("<br>", " ")).iter("tr")
    ]


def test_text_and_html_show_the_same_table():
    X = pd.DataFrame({"dose": [1, 2, 3, 4, 5]})
    summary = fastls.solve(X, [1, 3, 2, 5, 4], intercept=True, cov="classical").inference.summary()
    expected = ["dose", "0.80000", "0.34641", "2.31", "0.1041", "-0.30243", "1.9024"]
    assert repr(summary).splitlines()[-1].split() == cells(summary)[-1] == expected
    assert "rows: 5   degrees of freedom: 3   R-squared: 0.6400" in summary


def test_names_and_groups_stay_text(rng):
    names = ["<script>alert(1)</script>", "a & b", "two\nlines\x1b[2J", "{0} %s $x$"]
    X = pd.DataFrame(rng.standard_normal((20, 4)), columns=names)
    summary = fastls.solve(X, rng.standard_normal(20), by=["<img>"] * 20, cov="HC1").inference.summary()
    assert [row[0] for row in cells(summary)[1:]] == [*names[:2], r"two\nlines\x1b[2J", names[3]]
    assert "<img" not in summary._repr_html_()
    assert all(line.isprintable() for line in summary.split("\n"))
    assert len({len(line) for line in summary.splitlines()[2:]}) == 1


def test_many_fits_are_abridged(rng):
    X, Y = rng.standard_normal((500, 10, 2)), rng.standard_normal((500, 10, 2))
    inference = fastls.solve(X, Y, cov="classical").inference
    summary = inference.summary()
    assert "994 more fits" in summary
    assert "problem 499, target 1" in summary
    assert cells(summary)[-1][2] == f"{inference.stderr[-1, -1, -1]:#.5g}"


def test_nan_is_explained():
    summary = fastls.solve(np.ones((4, 2)), [1, 2, 3, 4], cov="HC0").inference.summary()
    assert "dependent columns" in summary


def test_targets_are_called_by_their_names(rng):
    Y = pd.DataFrame(rng.standard_normal((10, 2)), columns=["height", "mass"])
    summary = fastls.solve(rng.standard_normal((10, 1)), Y, cov="classical").inference.summary()
    assert "target height" in summary
    assert "target mass" in summary
