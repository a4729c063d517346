"""Results as Markdown, a table for each case file."""

from itertools import groupby

import numpy as np

import fastls
from bench.case import BEST, OURS
from bench.results import Result, Row


def report(rows: list[Row], limits: dict[str, float]) -> str:
    parts = [
        f"### {title}\n\n{_table(list(group), limits)}" for title, group in groupby(rows, lambda r: r.title)
    ]
    info = fastls.info()
    parts.append(
        "Times are in ms. A target is in brackets, and a ratio that misses it is bold. "
        f"fastls {info['version']} ({info['isa']}, {info['threads']} threads), NumPy {np.__version__}. "
        f"The machine's limits: {limits['flops'] / 1e9:.0f} Gflop/s and {limits['nbytes'] / 1e9:.0f} GB/s."
    )
    missing = {name for row in rows for name, result in row.peers.items() if result.verdict == "missing"}
    if missing:
        parts.append(f"Peers that are not installed: {', '.join(sorted(missing))}.")
    return "\n\n".join(parts)


def _table(rows: list[Row], limits: dict[str, float]) -> str:
    peers = {name: None for row in rows for name, result in row.peers.items() if result.verdict != "missing"}
    rivals = [*{name: None for row in rows for name in row.targets if name != BEST}, BEST] if peers else []
    header = [
        "case",
        "size",
        OURS,
        *peers,
        *(f"× {name}" for name in rivals),
        "of limit",
        "extra MB",
        "digits",
    ]
    lines = [header + (["best's digits"] if peers else [])]
    for row in rows:
        best, ours = row.rival(BEST), row.ours
        least_seconds = max(row.flops / limits["flops"], row.nbytes / limits["nbytes"])
        lines.append(
            [
                row.name,
                row.size,
                _time(ours),
                *(_time(row.peers.get(name)) for name in peers),
                *(_ratio(row, name) for name in rivals),
                f"{least_seconds / ours.seconds:.0%}" if least_seconds and ours.verdict == "right" else "",
                "" if ours.memory is None else f"{ours.memory / 1e6:.1f}",
                f"{ours.digits:.1f}",
                *([f"{best.digits:.1f}" if best else ""] if peers else []),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    padded = ([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])] for name, *cells in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def _time(result: Result | None) -> str:
    if result is None:
        return ""
    if result.verdict != "right":
        return result.verdict
    milliseconds = 1e3 * result.seconds
    return f"{milliseconds:,.0f}" if milliseconds >= 99.95 else f"{milliseconds:#.3g}"


def _ratio(row: Row, rival: str) -> str:
    speedup, target = row.speedup(rival), row.targets.get(rival)
    if speedup is None:
        return ""
    if target is None:
        return f"{speedup:.1f}"
    return f"{speedup:.1f} ({target:g})" if speedup >= target else f"**{speedup:.1f}** ({target:g})"
