"""Checks and times each contestant as a pytest-benchmark test. `python -m bench` starts it."""

import math
import timeit
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytest

from bench import machine
from bench.case import OURS, Call, Case, Problem
from bench.results import Result, Row

SECONDS_PER_CONTESTANT = 0.3
# Shorter calls are timed in loops of this length, so that the clock's own cost does not count.
SECONDS_PER_ROUND = 1e-3
# Slow peers get few rounds: their times vary least, and are most of the run.
MIN_ROUNDS = 2


def measure(call: Call, problem: Problem, benchmark: Any) -> Result:
    """Checks one answer and, if it is right, times the call."""
    machine.wait_until_idle()
    start = timeit.default_timer()
    answer, memory = machine.with_peak_memory(call)
    estimate = timeit.default_timer() - start

    error = problem.error(answer)
    digits = -math.log10(max(error, 1e-16)) if error < 1 else 0.0
    if not error <= problem.tolerance:
        return Result("wrong", digits=digits)

    machine.wait_until_idle()  # The judge may have woken BLAS.
    if estimate < SECONDS_PER_CONTESTANT / 3:  # The first call may have been mostly warm-up.
        estimate = min(timeit.repeat(call, number=1, repeat=2))
    iterations = math.ceil(SECONDS_PER_ROUND / estimate)
    rounds = max(MIN_ROUNDS, math.ceil(SECONDS_PER_CONTESTANT / (iterations * estimate)))
    benchmark.pedantic(call, rounds=rounds, iterations=iterations)
    return Result("right", benchmark.stats.stats.min, digits, memory)


@pytest.mark.filterwarnings("ignore:Benchmark fixture was not used")  # Wrong answers are not timed.
def test_contestant(case: Case, contestant: str, row: Row, problem: Problem, benchmark: Any) -> None:
    if contestant == OURS:
        row.ours = Result("fails")
        row.ours = measure(case.ours(*problem.data), problem, benchmark)
        assert row.ours.verdict == "right", f"only {row.ours.digits:.1f} correct digits"
        return
    try:
        row.peers[contestant] = measure(case.peers[contestant](*problem.data), problem, benchmark)
    except ImportError:
        row.peers[contestant] = Result("missing")
    except Exception as error:
        row.peers[contestant] = Result("fails")
        warnings.warn(f"{contestant} fails on {case.name}: {error!r}", stacklevel=1)


@dataclass(eq=False)
class Plan:
    """The pytest plugin that says which cases to run, and holds the rows that they fill in."""

    cases: list[Case]
    rows: dict[str, Row]
    with_peers: bool
    # The current case's problem, which its contestants share.
    latest: dict[str, Problem] = field(default_factory=dict)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        entries = [
            pytest.param(case, name, id=f"{case.name}-{name}")
            for case in self.cases
            for name in [OURS, *(case.peers if self.with_peers else ())]
        ]
        metafunc.parametrize(("case", "contestant"), entries)

    def pytest_benchmark_generate_machine_info(self) -> dict[str, str]:
        return {}  # Probing the processor takes seconds.

    @pytest.fixture
    def row(self, case: Case) -> Row:
        return self.rows[case.name]

    @pytest.fixture
    def problem(self, case: Case, row: Row) -> Problem:
        if case.name not in self.latest:
            self.latest.clear()
            problem = self.latest[case.name] = case.build(np.random.default_rng(row.seed), *row.shape)
            row.flops, row.nbytes = problem.flops, problem.nbytes
        return self.latest[case.name]
