"""Measures, on one thread, the share of each case that runs outside the parallel loops."""

import argparse
import time

import numpy as np

import fastls
from bench.case import Call, discover
from fastls import _core


def shares(call: Call) -> tuple[float, float, float]:
    """The seconds, the serial share, and the speed-up that the split into tasks allows 32 cores."""
    _core.take_loop_times()
    start = time.perf_counter()
    call()
    total = time.perf_counter() - start
    in_loops, divided = _core.take_loop_times()
    return total, 1 - in_loops / total, total / (total - in_loops + divided)


def main() -> None:
    cases = {case.name: case for *_, case in discover()}
    parser = argparse.ArgumentParser("python -m bench.serial", description=__doc__)
    parser.add_argument("names", nargs="+", choices=cases, metavar="case")
    print("| case | one thread, ms | serial | bound on 32 cores |\n|---|--:|--:|--:|")
    for name in parser.parse_args().names:
        case = cases[name]
        call = case.ours(*case.build(np.random.default_rng(0), *case.shape).data)
        with fastls.threads(1):
            seconds, serial, bound = min(shares(call) for _ in range(4))
        print(f"| {name} | {1000 * seconds:.3g} | {serial:.1%} | {bound:.0f}× |", flush=True)


if __name__ == "__main__":
    main()
