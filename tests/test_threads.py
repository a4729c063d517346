"""Threads change the time and nothing else."""

import os
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal

import fastls
from fresh_python import output_of


def thread_count():
    return fastls.info()["threads"]


def test_threads_limits_the_calls_inside_it_and_then_restores():
    before = thread_count()
    with fastls.threads(2):
        with pytest.raises(KeyError), fastls.threads(1):
            assert thread_count() == 1
            raise KeyError
        assert thread_count() == min(2, before)
    assert thread_count() == before


def test_threads_does_not_limit_other_python_threads():
    before = thread_count()
    with fastls.threads(1), ThreadPoolExecutor(1) as pool:
        assert pool.submit(thread_count).result() == before


@pytest.mark.parametrize("count", [0, -1, 1.5, "2"])
def test_threads_needs_a_positive_whole_number(count):
    with pytest.raises((ValueError, TypeError)), fastls.threads(count):
        pass


@pytest.mark.skipif(thread_count() < 2, reason="needs two cores")
@pytest.mark.parametrize("kind", ["plain", "weighted", "ridge", "ill-conditioned", "deficient", "qr"])
@pytest.mark.parametrize(
    ("n", "p", "k"), [(100_003, 5, 1), (9001, 40, 2), (3001, 20, 300), (900, 260, 1), (60, 5000, 1)]
)
def test_the_bits_do_not_depend_on_the_thread_count(rng, n, p, k, kind):
    X, Y = rng.random((n, p)), rng.random((n, k))
    options = {
        "weighted": {"intercept": True, "weights": rng.uniform(0, 2, n)},
        "ridge": {"l2": 0.3},
        "qr": {"method": "qr", "l2": float(n < p)},
    }.get(kind, {})
    if kind in ("ill-conditioned", "deficient"):
        lines = X.T if n > p else X
        lines[1] = lines[0] + (kind == "ill-conditioned") * 1e-9 * lines[1]
    results = set()
    for count in {1, 2, thread_count()}:
        with fastls.threads(count):
            results.add(pickle.dumps(fastls.solve(X, Y, **options)))
    assert len(results) == 1


def test_many_python_threads_get_their_own_answers(rng):
    problems = [(rng.random((n, 12)), rng.random(n)) for n in (5, 30, 2000, 40_000, 50_001)]
    expected = [fastls.solve(*problem).coef for problem in problems]
    with ThreadPoolExecutor(8) as pool:
        fits = list(pool.map(lambda problem: fastls.solve(*problem), problems * 20))
    for fit, coef in zip(fits, expected * 20, strict=True):
        assert_array_equal(fit.coef, coef)


def test_python_runs_during_a_call(rng):
    X, y = rng.random((20_000, 200)), rng.random(20_000)
    fits = []
    worker = threading.Thread(target=lambda: fits.extend(fastls.solve(X, y) for _ in range(3)))
    interval = sys.getswitchinterval()
    # With no forced switches, this thread runs before the worker ends only if a call lets it.
    sys.setswitchinterval(1000)
    try:
        worker.start()
        time.sleep(0.001)
        finished_meanwhile = len(fits)
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert finished_meanwhile < len(fits) == 3


def test_a_thread_with_a_small_stack_can_solve():
    code = """
        import threading, numpy as np, fastls
        X = np.random.default_rng(0).random((700, 140))
        def work():
            print(*[fastls.solve(X, X[:, :9], method=method).rank[0] for method in ("auto", "qr")])
        threading.stack_size(256 * 1024)
        threading.Thread(target=work).start()
    """
    assert output_of(code) == "140 140"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.unsanitized  # The child can inherit a held lock of the sanitizer's allocator.
def test_a_forked_child_can_solve_even_while_its_parent_does():
    code = """
        import os, signal, threading, numpy as np, fastls
        X = np.random.default_rng(0).random((50_000, 20))
        y = X.sum(axis=1)
        expected = fastls.solve(X, y).coef

        def child_status():
            if (child := os.fork()) == 0:
                signal.alarm(20)
                os._exit(int(not np.array_equal(fastls.solve(X, y).coef, expected)))
            return os.waitpid(child, 0)[1]

        def keep_solving():
            while not done.is_set():
                fastls.solve(X, y)

        statuses, done = {child_status()}, threading.Event()
        threading.Thread(target=keep_solving).start()
        statuses |= {child_status() for _ in range(10)}
        done.set()
        print(*statuses)
    """
    assert output_of(code) == "0"


@pytest.mark.unsanitized  # The exception that ends a thread has no object, and pybind11 catches it.
def test_python_can_exit_while_a_daemon_thread_solves():
    code = """
        import threading, time, numpy as np, fastls
        X = np.random.default_rng(0).random((20_000, 20))
        def keep_solving():
            while True:
                fastls.solve(X, X[:, 0])
        threading.Thread(target=keep_solving, daemon=True).start()
        time.sleep(0.05)
        print("done")
    """
    assert output_of(code) == "done"
