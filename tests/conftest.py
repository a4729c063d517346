import os
import zlib

# The oracles' matrices are small, and BLAS's spinning threads slow them badly on a busy machine.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pytest


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name, so each case has its own data on every run."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


def pytest_configure(config):
    for marker in ("slow", "thread_unsafe"):
        config.addinivalue_line("markers", f"{marker}: used by NumPy's tests, which test_lstsq.py imports")
