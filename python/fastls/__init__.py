"""Fast, accurate least squares."""

from ._fit import Fit, Status
from ._lstsq import lstsq
from ._runtime import __version__, info, threads
from ._solve import solve

__all__ = ["Fit", "Status", "__version__", "info", "lstsq", "solve", "threads"]
