"""Lets threadpoolctl see and limit fastls's threads."""

import threadpoolctl

from .. import _core
from .._runtime import __version__, _default_threads


class Controller(threadpoolctl.LibController):  # type: ignore[misc]
    """Its limit holds for the whole process, as that of a BLAS does."""

    user_api = internal_api = "fastls"
    filename_prefixes = ("kernels.",)
    check_symbols = ("PyInit_kernels",)

    def get_num_threads(self) -> int:
        # threadpoolctl later restores this number for all threads, so it leaves out `fastls.threads`.
        own_limit = _core.set_thread_limit(0)
        count = _core.thread_count()
        _core.set_thread_limit(own_limit)
        return count

    def set_num_threads(self, num_threads: int) -> None:
        _core.set_process_threads(max(1, min(num_threads, _default_threads())))

    def get_version(self) -> str:
        return __version__


def register() -> None:
    threadpoolctl.register(Controller)
