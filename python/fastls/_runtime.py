"""Threads, and what this build is."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from numbers import Integral
from typing import Any

from . import _core

__version__ = "0.3.0"


def info() -> dict[str, Any]:
    """Describe this build.

    Returns
    -------
    dict
        "version"; "eigen", Eigen's version; "isa", the instruction set in use; "isas", those that
        ``FASTLS_ISA`` may name here; and "threads", the most that a call from this thread uses.

    Examples
    --------
    >>> import fastls
    >>> fastls.info()["isa"] in ("baseline", "avx2", "avx512")
    True
    """
    return {
        "version": __version__,
        "eigen": _core.eigen_version(),
        "isa": _core.isa,
        "isas": _core.isas,
        "threads": _core.thread_count(),
    }


@contextmanager
def threads(n: int) -> Iterator[None]:
    """Limit the calls made from this thread to `n` threads. Their results do not change.

    Examples
    --------
    >>> import fastls
    >>> with fastls.threads(1):
    ...     fastls.info()["threads"]
    1
    """
    if isinstance(n, bool) or not isinstance(n, Integral):
        raise TypeError(f"n must be a whole number of threads, not {n!r}.")
    if n < 1:
        raise ValueError(f"n must be at least 1 thread, not {n}.")
    outer = _core.set_thread_limit(min(int(n), 2**30))
    try:
        yield
    finally:
        _core.set_thread_limit(outer)


def _read_words(path: str) -> list[str]:
    with open(path, encoding="ascii") as file:
        return file.read().split()


def _usable_cores() -> int:
    """Count the cores that the affinity mask and a container's quota allow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in ("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"):
        # No quota is an absent file, "max" or -1.
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in files for word in _read_words(f"/sys/fs/cgroup/{name}"))
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


def _default_threads() -> int:
    cores = _usable_cores()
    own = os.environ.get("FASTLS_NUM_THREADS", "").strip()
    if own and not (own.isdecimal() and int(own) > 0):
        raise ValueError(f"FASTLS_NUM_THREADS must be a whole number of at least 1, not {own!r}.")
    # OpenMP's variable is for others to complain of, and may list a count for each level of nesting.
    limit = own or os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(limit) or cores) if limit.isdecimal() else cores


_core.set_process_threads(_default_threads())
