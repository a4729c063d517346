"""Fast, accurate least squares."""

import importlib
from types import ModuleType

from ._accumulator import Accumulator
from ._covariance import HAC, Cluster
from ._cv import CrossValidation, cv
from ._factor import Factor, factor
from ._fit import Fit, Status
from ._inference import Inference
from ._lstsq import lstsq
from ._methods import ADMM, GD, ConvergenceWarning
from ._options import from_alpha
from ._path import Path, path
from ._rolling import rolling
from ._runtime import __version__, info, threads
from ._solve import solve

__all__ = [
    "ADMM",
    "GD",
    "HAC",
    "Accumulator",
    "Cluster",
    "ConvergenceWarning",
    "CrossValidation",
    "Factor",
    "Fit",
    "Inference",
    "Path",
    "Status",
    "__version__",
    "cv",
    "factor",
    "from_alpha",
    "info",
    "lstsq",
    "path",
    "rolling",
    "solve",
    "threads",
]


def __getattr__(name: str) -> ModuleType:
    """Import on first use the subpackages that need more than NumPy."""
    if name in ("plot", "sklearn"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
