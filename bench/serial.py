"""Measures, on one thread, the share of each case that runs outside the parallel loops."""

import argparse
import time

import numpy as np

from bench.case import Call, discover
from fastls import _core


def timed(call: Call, limit: int) -> tuple[float, float, float]:
    """The seconds in all, in parallel loops, and in those once they are dealt to 32 cores."""
    outer = _core.set_thread_limit(limit)
    _core.take_loop_times()
    start = time.perf_counter()
    call()
    total = time.perf_counter() - start
    _core.set_thread_limit(outer)
    return total, *_core.take_loop_times()


def measure(call: Call) -> tuple[float, float, float]:
    """One thread's seconds, the serial share of those, and the speed-up that 32 cores are allowed."""
    alone, *_ = min(timed(call, 1) for _ in range(3))
    # A negative limit cuts the work as for so many threads, and runs it on this one.
    total, in_loops, divided = min(timed(call, -32) for _ in range(3))
    return alone, (total - in_loops) / alone, alone / (total - in_loops + divided)


def main() -> None:
    cases = {case.name: case for *_, case in discover()}
    parser = argparse.ArgumentParser("python -m bench.serial", description=__doc__)
    parser.add_argument("names", nargs="+", choices=cases, metavar="case")
    print("| case | one thread, ms | serial | bound on 32 cores |\n|---|--:|--:|--:|")
    for name in parser.parse_args().names:
        case = cases[name]
        call = case.ours(*case.build(np.random.default_rng(0), *case.shape).data)
        seconds, serial, bound = measure(call)
        print(f"| {name} | {1000 * seconds:.3g} | {serial:.1%} | {bound:.0f}× |", flush=True)


if __name__ == "__main__":
    main()
