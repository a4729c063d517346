"""Fast, accurate least squares."""

from ._accumulator import Accumulator
from ._covariance import HAC, Cluster
from ._factor import Factor, factor
from ._fit import Fit, Status
from ._inference import Inference
from ._lstsq import lstsq
from ._methods import ADMM, GD, ConvergenceWarning
from ._options import from_alpha
from ._runtime import __version__, info, threads
from ._solve import solve

__all__ = [
    "ADMM",
    "GD",
    "HAC",
    "Accumulator",
    "Cluster",
    "ConvergenceWarning",
    "Factor",
    "Fit",
    "Inference",
    "Status",
    "__version__",
    "factor",
    "from_alpha",
    "info",
    "lstsq",
    "solve",
    "threads",
]
