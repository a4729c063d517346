"""Memory, Ctrl-C and stored results of the penalised and iterative calls."""

import pickle
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import fastls
from fresh_python import output_of

STORED = Path(__file__).parent / "stored"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_every_kind_of_iteration():
    # Without the signal, each of these would run for hours.
    code = """
        import signal, numpy as np, fastls
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        X = np.random.default_rng(0).standard_normal((60, 400))
        y, endless = X[:, 0] + X[:, 1] ** 2, {"tol": 0, "max_iter": 10**12}
        for call in (
            lambda: fastls.solve(X, y, l1=1, **endless),
            lambda: fastls.solve(X, y, l1=1, method="admm", **endless),
            lambda: fastls.solve(X[:, :30], y, method="gd", **endless),
            lambda: fastls.solve(X[:, :30], y, method=fastls.GD(batch_size=1), **endless),
            lambda: fastls.cv(X[:, :30], y, **endless),
        ):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            try:
                call()
            except KeyboardInterrupt:
                print("stopped")
    """
    assert output_of(code).split() == ["stopped"] * 5


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_wide_problems_form_no_square_matrix():
    # A matrix of 60,000 squared takes 29 GB.
    code = """
        import resource, numpy as np, fastls
        X = np.random.default_rng(0).standard_normal((12, 60_000))
        y = X[:, 0] + X[:, 1] ** 2
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**31, resource.getrlimit(resource.RLIMIT_AS)[1]))
        bounded = {"bounds": (1e-9, 1), "method": "admm"}
        for options in {"l1": 0.1}, {"l1": 0.01, "l2": 1e3}, bounded, {"method": "gd"}:
            assert fastls.solve(X, y, **options).converged
        paths = [fastls.cv(X, y, folds=2, count=3, l1_ratio=ratio).path for ratio in (0, 1)]
        print(max(path.optimality.max() for path in paths))
    """
    assert float(output_of(code, FASTLS_NUM_THREADS="2")) <= 1e-10


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
@pytest.mark.unsanitized
def test_a_gram_that_leaves_no_room_for_its_factor_is_never_computed():
    # The Gram alone would fit, and would take minutes.
    code = """
        import resource, numpy as np, fastls
        X = np.broadcast_to(np.arange(6000.0), (1_000_000, 6000))
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, resource.getrlimit(resource.RLIMIT_AS)[1]))
        for options in {"bounds": (0, 1)}, {"method": "admm"}:
            try:
                fastls.solve(X, X[:, 1], **options)
            except MemoryError:
                print(fastls.solve(X[:9, :3], X[:9, 1], **options).converged)
    """
    assert output_of(code, FASTLS_NUM_THREADS="2").split() == ["True"] * 2


def test_results_stored_by_the_first_release_still_open():
    # Written from fastls.cv([0, 1, 2, 3], [1, 3, 5, 7], l1=[10, 0], folds=2, intercept=True), with
    # GD(step=0.5) and ADMM(rho=2). Never renew it.
    stored = (STORED / "cv-0.1.0.pickle").read_bytes()
    found, descent, admm = pickle.loads(stored)
    assert b"fastls._" not in stored
    assert isinstance(found, fastls.CrossValidation) and isinstance(found.path, fastls.Path)
    assert found.index == 1 and repr(found).startswith("CrossValidation(2 points")
    assert_allclose(found.mse, [17, 0], atol=1e-12)
    assert_allclose([found.path[0].predict([10]), found.best.predict([10])], [[12.5], [21]])
    assert not found.path.coef.flags.writeable
    assert (descent, admm) == (fastls.GD(step=0.5), fastls.ADMM(rho=2))
