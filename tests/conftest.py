import os
import zlib

# The oracles' matrices are small, and BLAS's spinning threads slow them badly on a busy machine.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

# Health checks time the drawing of examples, which fails them on a busy machine.
untimed = settings(database=None, deadline=None, suppress_health_check=list(HealthCheck))
settings.register_profile("quick", untimed, max_examples=100, derandomize=True)
# pytest --hypothesis-profile=long draws new examples on each run, unless given --hypothesis-seed.
settings.register_profile("long", untimed, max_examples=2500, derandomize=False, print_blob=True)
settings.load_profile("quick")


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name, so each case has its own data on every run."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


def pytest_configure(config):
    for marker in ("slow", "thread_unsafe"):
        config.addinivalue_line("markers", f"{marker}: used by NumPy's tests, which test_lstsq.py imports")
