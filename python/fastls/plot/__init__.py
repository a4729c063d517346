"""Plots of fits, on matplotlib. Each draws on `ax`, or on a new figure, and returns the axes."""

from .._optional import require

require("matplotlib", "fastls.plot")

from ._data import fit, residuals  # noqa: E402
from ._results import convergence, cv, path  # noqa: E402
from ._surface import loss_surface  # noqa: E402

__all__ = ["convergence", "cv", "fit", "loss_surface", "path", "residuals"]
