"""What `path` and `cv` need of their data, whatever holds it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import _core
from ._dask_input import is_dask
from ._problem import Problem, as_problem
from ._sparse import sparse_paths
from ._sparse_arrays import is_sparse


@dataclass(slots=True)
class Source:
    """`run` takes a request to a native call that ends in run_path, and explains bad values."""

    rows: int
    features: int
    targets: int | None
    names: tuple[object, ...] | None
    run: Callable[[dict[str, Any]], dict[str, Any]]
    problem: Problem | None = None
    drops_missing: bool = False
    sparse: bool = False


def as_source(
    X: object,
    y: object,
    weights: object,
    intercept: object,
    missing: object,
    options_given: dict[str, object],
) -> Source:
    """`options_given` has the other arguments that are not at their defaults, for a source to refuse."""
    if is_dask(X):
        from ._dask import dask_source

        return dask_source(X, y, weights, intercept, missing, options_given)
    if is_sparse(X):
        problem, run = sparse_paths(X, y, weights, intercept, options_given | {"missing": missing})
        targets = None if problem.flat else problem.y.shape[1]
        return Source(problem.rows, problem.features, targets, None, run, problem, sparse=True)
    return _dense_source(as_problem(X, y, weights, intercept, missing))


def _dense_source(problem: Problem) -> Source:
    problem.check_single()

    def run(request: dict[str, Any]) -> dict[str, Any]:
        try:
            return _core.path(*problem.native, request)
        except _core.BadValue as bad:
            raise problem.explain(bad) from None

    targets = None if problem.flat else problem.y.shape[1]
    return Source(
        problem.rows, problem.features, targets, problem.x.names, run, problem, problem.drop_missing
    )
