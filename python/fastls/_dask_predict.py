"""Predictions for a Dask X, which stay where its chunks are."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import Floats
from ._dask_input import is_dask_frame, shape_of
from ._runtime import threads

if TYPE_CHECKING:
    from ._fit import Fit


def predict_dask(fit: "Fit", X: Any, by: object) -> Any:
    """Return a lazy Dask array, with X's chunks of rows."""
    if fit._leading or by is not None:
        raise ValueError("A Dask X can be predicted only by a single fit, with no stack, groups or windows.")
    shape_of("X", X)
    # An empty chunk shows at once whether the columns are right.
    meta = fit.predict(X._meta if is_dask_frame(X) else np.empty((0, *X.shape[1:])))
    if is_dask_frame(X):
        return X.map_partitions(partial(_predict_chunk, fit), meta=meta)
    rows = X.rechunk({1: -1}) if X.ndim == 2 else X[:, None]
    return rows.map_blocks(
        partial(_predict_chunk, fit),
        chunks=(rows.chunks[0], *meta.shape[1:]),
        drop_axis=1 if meta.ndim == 1 else None,
        meta=meta,
    )


def _predict_chunk(fit: "Fit", chunk: Any) -> Floats:
    with threads(1):
        return fit.predict(chunk)
