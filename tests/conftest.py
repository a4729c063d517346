import zlib

import numpy as np
import pytest


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name, so each case has its own data on every run."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
