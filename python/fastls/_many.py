"""Many fits in one native call."""

import warnings
from typing import Any

import numpy as np

from . import _core
from ._batch import Batch, Shape
from ._fit import Status
from ._methods import DEFAULT_TOL, ConvergenceWarning
from ._options import is_iterative


def solve_many(batch: Batch, options: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of the Fit, and give one warning about the members that have no answer."""
    fields = empty_fields(batch, batch.leading, options)
    try:
        fields["method"] = _core.solve_members(batch.native, batch.stack, batch.groups, options, fields)
    except _core.BadValue as bad:
        raise batch.explain(bad) from None
    finish(fields)
    if np.count_nonzero(fields["status"]):
        _warn(fields, options)
    return fields


def empty_fields(batch: Batch, leading: Shape, options: dict[str, Any]) -> dict[str, Any]:
    """The arrays for the kernels to fill. Zeros cost nothing until they are written."""
    problem = batch.problem
    targets = () if batch.targets is None else (batch.targets,)
    shape = leading + targets
    fields: dict[str, Any] = {
        "coef": np.empty((*leading, problem.features, *targets)),
        "intercept": np.zeros(shape),
        "rss": np.empty(shape),
        "r2": np.empty(shape),
        "nobs": np.empty(shape, np.int64),
        "status": np.zeros(shape, np.int8),
        "n_iter": np.zeros(shape, np.int64),
        "names": problem.x.names,
        "groups": None if batch.labels is None else batch.labels.values,
        "_drops_missing": problem.drop_missing,
        "_leading": len(leading),
    }
    if is_iterative(options):
        fields["optimality"] = np.empty(shape)
    elif not options["l2"]:
        fields["rank"], fields["cond"] = np.empty(shape, np.int64), np.empty(shape)
    if "cov" in options:
        parameters = problem.features + problem.intercept
        fields["errors"] = np.empty((*shape, parameters + 3))
        fields["roots"] = np.empty((*shape, parameters**2))
    return fields


def finish(fields: dict[str, Any]) -> None:
    fields["converged"] = np.logical_not(fields["status"])
    fields["converged"].setflags(False)


def _warn(fields: dict[str, Any], options: dict[str, Any]) -> None:
    status, method, tol = fields["status"], options["method"], options.get("tol", DEFAULT_TOL)
    unconverged = status == Status.NOT_CONVERGED
    diverged = unconverged & np.isnan(fields["rss"])
    stopped = np.count_nonzero(unconverged & ~diverged) if tol > 0 else 0
    troubles = {
        "have no rows to fit, and are NaN": np.count_nonzero(status == Status.NO_ROWS),
        f'are too close to singular for method="{method}", and are NaN (use method="auto")': np.count_nonzero(
            status == Status.SINGULAR
        ),
        'diverged, and are NaN (use step="auto" and momentum="auto")': np.count_nonzero(diverged),
        f"stopped with optimality above tol={tol:g} (raise max_iter or tol)": stopped,
    }
    if found := [f"{count} {trouble}" for trouble, count in troubles.items() if count]:
        warnings.warn(
            f"Of {status.size} fits, {'; '.join(found)}. fit.status says which.",
            ConvergenceWarning if stopped or diverged.any() else RuntimeWarning,
            stacklevel=4,
        )
