"""Measures the machine: its limits, when it is idle, and the memory that a call takes."""

import ctypes
import platform
import re
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np

from bench.case import Call


def limits() -> dict[str, float]:
    """The flops and bytes a second that NumPy's BLAS reaches on all cores."""
    square = np.ones((1536, 1536))
    product = np.empty_like(square)
    beyond_cache, vector = np.ones((16_384, 2_048)), np.ones(2_048)
    multiply = min(timeit.repeat(lambda: np.matmul(square, square, out=product), number=1, repeat=5))
    read = min(timeit.repeat(lambda: beyond_cache @ vector, number=1, repeat=10))
    return {"flops": 2 * len(square) ** 3 / multiply, "nbytes": beyond_cache.nbytes / read}


def wait_until_idle() -> None:
    """Waits, for a second at most, for the last contestant's threads to stop spinning."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return


def with_peak_memory(call: Call) -> tuple[Any, int | None]:
    """The call's result, and how many bytes it added to the process at its peak (Linux with glibc)."""
    if platform.libc_ver()[0] != "glibc":
        return call(), None
    ctypes.CDLL(None).malloc_trim(0)  # Or the call would reuse freed pages unseen.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before = _resident()
    result = call()
    after = _resident()
    code_paged_in = after["RssFile"] - before["RssFile"]
    return result, max(0, after["VmHWM"] - before["VmRSS"] - code_paged_in)


def _resident() -> dict[str, int]:
    status = Path("/proc/self/status").read_text()
    return {name: 1024 * int(size) for name, size in re.findall(r"(\w+):\s+(\d+) kB", status)}
