"""Fast, accurate least squares."""

from ._fit import Fit, Status
from ._lstsq import lstsq
from ._methods import ADMM, GD, ConvergenceWarning
from ._options import from_alpha
from ._runtime import __version__, info, threads
from ._solve import solve

__all__ = [
    "ADMM",
    "GD",
    "ConvergenceWarning",
    "Fit",
    "Status",
    "__version__",
    "from_alpha",
    "info",
    "lstsq",
    "solve",
    "threads",
]
