"""Times fastls beside its peers, and prints Markdown tables."""

import os

# Other plugins only add start-up time.
os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

import argparse
import sys
from contextlib import redirect_stdout
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pytest

from bench import machine, results, table, timing
from bench.case import Case, discover
from bench.results import Row

PYTEST = ["-q", "--tb=short", "-p", "pytest_benchmark.plugin", "--benchmark-quiet", "--assert=plain"]


def jittered(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return np.rint(shape * rng.uniform(0.8, 1.25, len(shape)))


def spread(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Scales each dimension by 0.01 to 10, until the job is not much larger than the case's own."""

    def work(sizes: np.ndarray) -> float:
        return float(sizes.prod() * (sizes.min() + 30))

    while True:
        drawn = np.ceil(shape * 10 ** rng.uniform(-2, 1, len(shape))) + 1
        if drawn[0] >= 10 and work(drawn) <= max(1.5 * work(np.array(shape)), 1e7):
            return drawn


def blank_row(case: Case, title: str, args: argparse.Namespace) -> Row:
    shape, targets = np.array(case.shape), dict(case.targets)
    if args.jitter:
        shape = jittered(case.shape, np.random.default_rng(args.seed))
    if args.spread:
        shape = spread(case.shape, np.random.default_rng([args.seed, *case.name.encode()]))
        targets = {rival: min(target, 2) for rival, target in targets.items()}
    return Row(case.name, title, shape.astype(int).tolist(), args.seed, targets, case.charted)


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="cases or case files; wildcards work")
    parser.add_argument("--ours", action="store_true", help="time no peers")
    parser.add_argument("--seed", type=int, default=0, help="of the data and the shapes")
    shapes = parser.add_mutually_exclusive_group()
    shapes.add_argument("--jitter", action="store_true", help="scale each dimension by 0.8 to 1.25")
    shapes.add_argument(
        "--spread", action="store_true", help="scale each by 0.01 to 10; the target is then 2"
    )
    parser.add_argument("--store", type=Path, help="a JSON file of earlier results, to use and update")
    parser.add_argument("--no-run", action="store_true", help="only report what --store holds")
    parser.add_argument("--chart", type=Path, help="draw the speed-ups into this .svg or .png file")
    args = parser.parse_args()

    known = list(discover())
    names = [case.name for *_, case in known]
    if len(set(names)) < len(names):
        parser.error(f"two cases are named {max(names, key=names.count)!r}")
    for name in args.names:
        if not any(file == name or fnmatch(case.name, name) for file, _, case in known):
            parser.error(f"no case matches {name!r}; choose from {', '.join(names)}")

    rows = results.load(args.store) if args.store and args.store.exists() else {}
    chosen = [
        (title, case)
        for file, title, case in known
        if any(file == name or fnmatch(case.name, name) for name in args.names)
    ]
    status = 0
    if not args.no_run:
        for title, case in chosen:
            row, earlier = blank_row(case, title, args), rows.get(case.name)
            if args.ours and earlier and (earlier.shape, earlier.seed) == (row.shape, row.seed):
                row.peers = earlier.peers
            rows[case.name] = row
        plan = timing.Plan([case for _, case in chosen], rows, with_peers=not args.ours)
        with redirect_stdout(sys.stderr):
            status = pytest.main([*PYTEST, timing.__file__], plugins=[plan])
        if args.store:
            results.save(rows, args.store)

    shown = [rows[case.name] for _, case in chosen if case.name in rows]
    print(table.report(shown, machine.limits()))
    if args.chart:
        from bench import chart

        chart.draw(shown, args.chart)
    return status


if __name__ == "__main__":
    sys.exit(main())
