"""The one native call behind `path` and `cv`: its penalties, its progress bar and its failures."""

import threading
from typing import Any

import numpy as np

from ._arrays import Floats, as_numbers
from ._fit import Status
from ._methods import GD, as_count, divergence_error, report_convergence, singular_error
from ._optional import require
from ._options import DIRECT_METHODS, as_options, as_ratio
from ._path_source import Source
from ._problem import as_flag

DEFAULT_COUNT = 100


def given(method: object, standardize: object, **optional: object) -> dict[str, object]:
    """Return those of `solve`'s arguments that are not at their defaults."""
    arguments = {name: value for name, value in optional.items() if value is not None}
    if not (isinstance(method, str) and method == "auto"):
        arguments["method"] = method
    if standardize is not False:
        arguments["standardize"] = standardize
    return arguments


def as_request(
    source: Source, l1: object, l2: object, l1_ratio: object, count: object, options_given: dict[str, object]
) -> dict[str, Any]:
    ratio, points = as_ratio(l1_ratio), as_count("count", count)
    request: dict[str, Any] = {"rows": source.rows}
    if l1 is None and l2 is None:
        request |= {"l1_ratio": ratio, "count": points}
    else:
        request["strengths"] = _as_strengths(l1, l2)
        # A ratio of 0 only repeats that there is no l1.
        if points != DEFAULT_COUNT or not (ratio == 1 or (ratio == 0 and not has_l1(request))):
            raise ValueError(
                "l1_ratio and count shape the default grid. Leave them out when giving l1 or l2."
            )
    method = options_given.get("method")
    name = "gd" if isinstance(method, GD) else method
    if l1 is None and has_l1(request) and isinstance(name, str) and name in (*DIRECT_METHODS, "gd"):
        raise ValueError(
            f'method="{name}" cannot take the l1 of the default grid. '
            'Pass l1_ratio=0 for ridge, or use method="auto".'
        )
    # The options are checked as those of one point, and each point then brings its own l1.
    options = as_options(
        source.features, source.targets, (), names=source.names, l1=float(has_l1(request)), **options_given
    )
    options.pop("l1", None)
    return request | {"options": options}


def has_l1(request: dict[str, Any]) -> bool:
    return bool(request["strengths"][:, 0].any() if "strengths" in request else request["l1_ratio"])


def _as_strengths(l1: object, l2: object) -> Floats:
    """Return a row of l1 and l2 for each point."""
    columns = []
    for name, value in ("l1", l1), ("l2", l2):
        column = as_numbers(name, 0.0 if value is None else value)
        if column.ndim > 1 or column.size == 0:
            raise ValueError(f"{name} has shape {column.shape}, but must be a sequence of penalties.")
        column = column.reshape(-1)
        if not (valid := (column >= 0) & (column < np.inf)).all():
            place = valid.argmin()
            raise ValueError(
                f"{name} must be finite and not negative, but {name}[{place}] is {column[place]}."
            )
        columns.append(column)
    lengths = [len(column) for column in columns]
    if min(lengths) not in (1, max(lengths)):
        raise ValueError(
            f"l1 has {lengths[0]} values and l2 has {lengths[1]}. They need as many, or just one."
        )
    strengths = np.empty((max(lengths), 2))
    strengths[:, 0], strengths[:, 1] = columns
    return strengths


def run_request(source: Source, request: dict[str, Any], progress: object) -> dict[str, Any]:
    """Return arrays with an axis of points, and a last one of targets."""
    # If there is no room for the coefficients, say so before they are worked out.
    points = len(request["strengths"]) if "strengths" in request else request["count"]
    points = 1 if "best_only" in request else points
    np.empty(min(points * source.features * (source.targets or 1), 2**59))
    fields = _run_with_bar(source, request) if as_flag("progress", progress) else source.run(request)
    options = request["options"]
    if "coef" not in fields:
        if fields["status"] == Status.NOT_CONVERGED:
            raise divergence_error(fields["stable_step"], options)
        if fields["status"] == Status.SINGULAR:
            raise singular_error(options["method"])
        raise source.problem.no_rows_error() if source.problem else ValueError("There are no rows to fit.")
    short = fields["status"] != 0
    if "short_fold" in fields or short.any():
        optimality, n_iter = fields.get("short_fold", (0.0, 0))
        worst = {
            "converged": False,
            "method": fields["methods"][short.any(axis=1).argmax()],
            "optimality": fields["optimality"][short].max(initial=optimality),
            "n_iter": fields["n_iter"][short].max(initial=n_iter),
        }
        report_convergence(worst, options, stacklevel=4, sparse=source.sparse)
    return fields


def _run_with_bar(source: Source, request: dict[str, Any]) -> dict[str, Any]:
    lock = threading.Lock()
    with require("tqdm.auto", "progress=True").tqdm(unit="fit") as bar:

        def advance(done: int, total: int) -> None:
            with lock:
                bar.total = total
                bar.update(done)

        return source.run(request | {"progress": advance})
