"""Calls that are too long or too large."""

import os
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastls
from fresh_python import output_of

NEEDS_SIGNALS = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
LINUX_ONLY = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory accounting")


@NEEDS_SIGNALS
def test_ctrl_c_stops_a_long_call_within_a_second():
    code = """
        import os, signal, threading, time, numpy as np, fastls
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # Overlapping windows make a design of 32 GB out of a few megabytes.
        series = np.random.default_rng(0).standard_normal(4_000_000)
        tall = np.lib.stride_tricks.sliding_window_view(series, 1000)
        wide = np.lib.stride_tricks.sliding_window_view(series[:60_000], 2000).T

        def press():
            global pressed
            pressed = time.monotonic()
            os.kill(os.getpid(), signal.SIGINT)

        for call in (
            lambda: fastls.solve(tall, tall[:, 0]),
            lambda: fastls.solve(tall, tall[:, 0], method="qr"),
            lambda: fastls.solve(wide, wide[:, 0], l2=1.0),
            lambda: fastls.lstsq(tall, tall[:, 0]),
        ):
            threading.Timer(0.1, press).start()
            try:
                call()
            except KeyboardInterrupt:
                print(time.monotonic() - pressed)
        assert np.allclose(fastls.solve(tall[:50_000, :9], tall[:50_000, 0]).coef, np.eye(9)[0])
    """
    delays = [float(line) for line in output_of(code).split()]
    assert len(delays) == 4
    assert max(delays) < 1


@NEEDS_SIGNALS
@pytest.mark.unsanitized  # So large a matrix takes a sanitizer minutes.
def test_ctrl_c_stops_a_large_decomposition_within_a_second():
    code = """
        import signal, time, numpy as np, fastls
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        X = np.random.default_rng(0).standard_normal((3100, 3000))
        start = time.monotonic()
        fastls.solve(X, X[:, 0], method="qr")
        # The key is pressed once the triangle is made, and the SVD has begun.
        wait = 1.2 * (time.monotonic() - start)
        pressed = time.monotonic() + wait
        signal.setitimer(signal.ITIMER_REAL, wait)
        try:
            while True:
                fastls.solve(X, X[:, 0], method="svd")
        except KeyboardInterrupt:
            print(time.monotonic() - pressed)
    """
    assert float(output_of(code)) < 1


@NEEDS_SIGNALS
def test_ctrl_c_stops_every_other_call():
    # Without the signal these would run for minutes or hours, and the test would time out.
    code = """
        import signal, numpy as np, scipy.sparse, fastls
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        series = np.random.default_rng(0).standard_normal(4_000_000)
        X = np.lib.stride_tricks.sliding_window_view(series, 2000)
        y, thin = X[:, 0] + X[:, 1] ** 2, scipy.sparse.random(300, 3000, 0.02, "csr", random_state=0)
        for call in (
            lambda: fastls.solve(np.broadcast_to(X[:50_000, :8], (10**6, 50_000, 8)), y[:50_000]),
            lambda: fastls.solve(np.broadcast_to(X[:, :8], (10**4, len(y), 8)), y),
            lambda: fastls.solve(X, y, by=np.arange(len(y)) % 5),
            lambda: fastls.solve(X, y, cov="HC3"),
            lambda: fastls.rolling(X[:100_000, :200], y[:100_000], 1000),
            lambda: fastls.path(X, y, l1_ratio=0),
            lambda: fastls.cv(X, y),
            lambda: fastls.Accumulator().update(X, y),
            lambda: fastls.solve(thin, np.broadcast_to(y[:300, None], (300, 5000)), l1=0.001),
        ):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            try:
                call()
            except KeyboardInterrupt:
                print("stopped")
            assert np.allclose(fastls.solve(X[:50_000, :9], X[:50_000, 0]).coef, np.eye(9)[0])
    """
    assert output_of(code).split() == ["stopped"] * 9


@LINUX_ONLY
@pytest.mark.unsanitized
def test_working_memory_that_cannot_be_had_raises_memoryerror():
    code = """
        import resource, numpy as np, scipy.sparse, fastls
        from functools import partial
        series = np.random.default_rng(0).standard_normal(100_000)
        tall = np.lib.stride_tricks.sliding_window_view(series, 40_000)
        y, thin = tall[:, 0], scipy.sparse.csr_array(([1.0], ([0], [0])), (100, 2**30))
        line = fastls.solve(y, y)
        calls = [
            partial(call, X, X[:, 0])
            for X in (tall, tall.T)
            for call in (fastls.solve, fastls.lstsq, partial(fastls.solve, method="qr", l2=1.0))
        ] + [
            partial(fastls.solve, tall, y, bounds=(0, np.inf)),
            partial(fastls.solve, tall, y, cov="HC3"),
            partial(fastls.solve, tall, y, by=y > 0),
            partial(fastls.solve, np.broadcast_to(tall, (3, *tall.shape)), y),
            partial(fastls.solve, np.broadcast_to(tall[:9, :4], (10**8, 9, 4)), y[:9]),
            partial(fastls.solve, tall[:50, :50], np.broadcast_to(1.0, (50, 10**8))),
            partial(fastls.path, tall, y, l1_ratio=0),
            partial(fastls.cv, tall, y, l1_ratio=0),
            partial(fastls.cv, tall, y, l1_ratio=0, folds="loo"),
            partial(fastls.rolling, tall, y, 100),
            partial(fastls.rolling, tall[:200], y[:200], 100),
            partial(fastls.factor, tall),
            partial(fastls.Accumulator().update, tall[:, :12_000], y),
            partial(fastls.solve, thin, y[:100]),
            partial(fastls.path, thin, y[:100]),
            partial(line.predict, np.broadcast_to(1.0, 10**9)),
        ]
        with open("/proc/self/statm") as sizes:
            limit = int(sizes.read().split()[0]) * resource.getpagesize() + 2**29
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        for call in calls:
            try:
                call()
                print("finished")
            except MemoryError:
                print("refused")
            assert np.allclose(fastls.solve(tall[:, :9], y).coef, np.eye(9)[0])
    """
    assert output_of(code, FASTLS_NUM_THREADS="2").split() == ["refused"] * 22


@LINUX_ONLY
@pytest.mark.unsanitized
def test_memory_that_runs_out_in_a_worker_thread_does_not_abort():
    code = """
        import os, resource, time, numpy as np, fastls
        X = np.random.default_rng(0).standard_normal((40_000, 40))
        with fastls.threads(1):
            fit = fastls.solve(X, X[:, 0])

        def leave_room(size):
            with open("/proc/self/statm") as sizes:
                used = int(sizes.read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + size, resource.getrlimit(resource.RLIMIT_AS)[1]))

        for options in {}, {"method": "qr"}, {"l1": 1.0}, {"cov": "HC3"}:
            for room in 0, 40_000, 200_000:
                if (child := os.fork()) == 0:
                    # A worker starts, with no room for a heap of its own, on a call that allocates nothing.
                    leave_room(2**25)
                    fit.predict(X)
                    time.sleep(0.1)
                    leave_room(room)
                    try:
                        fastls.solve(X, X[:, 0], **options)
                    except MemoryError:
                        pass
                    os._exit(0)
                print(os.waitpid(child, 0)[1])
    """
    assert output_of(code, FASTLS_NUM_THREADS="2").split() == ["0"] * 12


@pytest.mark.skipif(not os.environ.get("FASTLS_TEST_HUGE"), reason="needs 9 GB; set FASTLS_TEST_HUGE=1")
@pytest.mark.parametrize("order", ["C", "F"])
def test_more_than_two_to_the_31_elements_are_indexed_rightly(rng, order):
    n, p = 2**31 // 15 + 1000, 16
    X, y = np.zeros((n, p), np.float32, order), np.zeros(n, np.float32)
    rows = np.r_[:100, n // 2 : n // 2 + 100, n - 100 : n]
    X[rows], y[rows] = rng.standard_normal((300, p)), rng.standard_normal(300)
    fit = fastls.solve(X, y)
    assert fit.nobs == n
    assert_allclose(fit.coef, fastls.solve(X[rows], y[rows]).coef, 0, 1e-13)
    X[-1, -1] = np.nan
    with pytest.raises(ValueError, match=f"row {n - 1}, column 15"):
        fastls.solve(X, y)
