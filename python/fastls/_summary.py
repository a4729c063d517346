"""The table of a fit's parameters, as text and as HTML."""

import html
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ._arrays import Floats

_HEADINGS = ["", "estimate", "std. error", "t", "p-value", "2.5%", "97.5%"]
# Of more fits than this, the first and last few are shown.
_MAX_SECTIONS, _ENDS = 12, 3
_UNKNOWN = "nan: the data cannot determine this. Look for dependent columns or too few rows."


class Section(NamedTuple):
    """One fit of one target. `table` has a row for each parameter, and the headings' columns."""

    title: str
    nobs: int
    df_resid: int
    r2: float
    sigma: float
    table: Floats


class _Block(NamedTuple):
    lines: list[str]
    rows: list[list[str]]


class Summary(str):
    """Text that shows without quotes at a prompt, and as a table in a notebook."""

    _html: str

    def __new__(cls, text: str, markup: str) -> Self:
        summary = super().__new__(cls, text)
        summary._html = markup
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def summarise(names: Sequence[object], kind: str, count: int, section: Callable[[int], Section]) -> Summary:
    shown = range(count) if count <= _MAX_SECTIONS else [*range(_ENDS), *range(count - _ENDS, count)]
    sections = [section(number) for number in shown]
    labels = [_printable(name) for name in names]
    blocks = [_block(labels, kind, part) for part in sections]
    if count > len(blocks):
        blocks.insert(_ENDS, _Block([f"... {count - len(blocks):,} more fits ..."], []))
    if any(np.isnan(part.table[:, 1]).any() for part in sections):
        blocks.append(_Block([_UNKNOWN], []))
    # The classes keep a notebook from reading dollar signs in names as mathematics.
    markup = f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_as_html, blocks))}</div>'
    return Summary("\n\n".join(map(_as_text, blocks)), markup)


def _block(labels: list[str], kind: str, section: Section) -> _Block:
    title = f" for {_printable(section.title)}" if section.title else ""
    lines = [
        f"Least squares{title}, with {kind} standard errors",
        f"rows: {section.nobs:,}   degrees of freedom: {section.df_resid:,}   "
        f"R-squared: {section.r2:z.4f}   residual s.d.: {_number(section.sigma)}",
    ]
    rows = [
        [label, _number(value), _number(error), _statistic(t), _probability(p), _number(low), _number(high)]
        for label, (value, error, t, p, low, high) in zip(labels, section.table.tolist(), strict=True)
    ]
    return _Block(lines, [_HEADINGS, *rows])


def _number(value: float) -> str:
    return f"{value:#.5g}".removesuffix(".")


def _statistic(t: float) -> str:
    return f"{t:.2f}" if abs(t) < 1e5 else f"{t:.1e}"


def _probability(p: float) -> str:
    return "<0.0001" if p < 1e-4 else f"{p:.4f}"


def _printable(name: object) -> str:
    """Spell out line breaks and a terminal's control characters."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(name))


def _width(text: str) -> int:
    """In a terminal's cells."""
    return sum(
        1 + (unicodedata.east_asian_width(char) in "WF") - bool(unicodedata.combining(char)) for char in text
    )


def _as_text(block: _Block) -> str:
    widths = [max(map(_width, column)) for column in zip(*block.rows, strict=True)]
    table = [
        "  ".join([label + " " * (widths[0] - _width(label)), *map(str.rjust, cells, widths[1:])])
        for label, *cells in block.rows
    ]
    rule = ["-" * len(table[0])] if table else []
    return "\n".join(block.lines + rule + table)


def _as_html(block: _Block) -> str:
    def cell(tag: str, text: str, side: str = "right") -> str:
        style = f"text-align:{side};white-space:pre;padding:0.2em 0.7em"
        return f'<{tag} style="{style}">{html.escape(text)}</{tag}>'

    title, *facts = map(html.escape, block.lines)
    if not block.rows:
        return f"<p>{title}</p>"
    headings, *rows = block.rows
    head = "".join(cell("th", heading) for heading in headings)
    body = "".join(
        f"<tr>{cell('th', label, 'left')}{''.join(cell('td', text) for text in cells)}</tr>"
        for label, *cells in rows
    )
    return (
        f'<p style="white-space:pre-wrap"><b>{title}</b><br>{"".join(facts)}</p>'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )
