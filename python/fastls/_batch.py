"""The shapes of a call that makes many fits: stacks, groups, and targets that drop their own rows."""

from dataclasses import dataclass

import numpy as np

from . import _core
from ._arrays import Numbers, Table
from ._labels import Codes, Groups, as_groups
from ._problem import Operand, Problem, explain_bad_value

Shape = tuple[int, ...]


@dataclass(slots=True)
class Batch:
    """A problem whose shapes have been checked."""

    problem: Problem
    stack: Shape = ()
    targets: int | None = None
    labels: Groups | None = None

    @property
    def leading(self) -> Shape:
        """The axes of `coef` before its columns."""
        return self.stack if self.labels is None else (len(self.labels.values), *self.stack)

    @property
    def is_single(self) -> bool:
        """Whether one fit does for it."""
        return not (self.stack or self.labels or (self.problem.drop_missing and (self.targets or 0) > 1))

    @property
    def groups(self) -> tuple[Codes | None, Codes | None, int]:
        """As a native call takes them."""
        labels = self.labels
        return (None, None, 0) if labels is None else (labels.codes, labels.starts, len(labels.values))

    @property
    def native(self) -> tuple[Table, Table, Numbers | None, bool, bool]:
        x, y, weights, intercept, drop_missing = self.problem.native
        if self.targets is None and not isinstance(y, tuple):
            y = y[..., None]
        return x, y, None if weights is None else weights[..., None], intercept, drop_missing

    def explain(self, bad: _core.BadValue) -> ValueError:
        """Describe a bad value that a kernel found."""
        problem, name = self.problem, bad.args[0]
        table = {"X": problem.x.table, "y": problem.y.table, "weights": problem.weights}[name]
        axes = 2 if name == "X" or (name == "y" and self.targets is not None) else 1
        if isinstance(table, np.ndarray) and table.ndim > axes:
            return explain_bad_value(*first_bad_value(name, table, axes, problem.drop_missing))
        return problem.explain(bad)


def as_batch(problem: Problem, by: object) -> Batch:
    x, y, weights = problem.x.shape, problem.y.shape, problem.weights
    if len(x) <= 2 and len(y) <= 2 and (weights is None or weights.ndim <= 1):
        problem.check_single()
        batch = Batch(problem, (), y[1] if len(y) == 2 else None)
    else:
        batch = _as_stack(problem)
    if by is not None:
        batch.labels = as_groups("by", by, x[0] if len(x) == 1 else x[-2])
        problem.check_index("by", by)
    return batch


def _as_stack(problem: Problem) -> Batch:
    x = problem.x.shape if len(problem.x.shape) > 1 else (*problem.x.shape, 1)
    y, rows = problem.y.shape, x[-2]
    targets = y[-1] if len(y) == len(x) else None
    shapes = {"X": x[:-1], "y": y if targets is None else y[:-1]}

    def found() -> str:
        others = f"weights has shape {shapes['weights']}, " if "weights" in shapes else ""
        return f"{others}X has shape {problem.x.shape} and y has shape {y}"

    if shapes["y"][-1] != rows:
        raise ValueError(
            f"{found()}, but they need the same number of rows. X is (..., rows, columns), and y is "
            "(..., rows, targets) if it has as many dimensions, and otherwise (..., rows)."
        )
    if problem.weights is not None:
        shapes["weights"] = problem.weights.shape
        if shapes["weights"][-1:] != (rows,):
            raise ValueError(
                f"weights has shape {shapes['weights']}, but X has shape {problem.x.shape}. "
                "Pass one weight per row, along the last axis."
            )
    stack = broadcast(*[shape[:-1] for shape in shapes.values()])
    if stack is None:
        raise ValueError(
            f"{found()}, but their leading dimensions do not broadcast. Along each, sizes must be equal or 1."
        )
    return Batch(problem, stack, targets)


def broadcast(*shapes: Shape) -> Shape | None:
    """None if they do not. NumPy's function takes as long as a small fit, so equal shapes avoid it."""
    distinct = set(shapes) - {()}
    if len(distinct) < 2:
        return distinct.pop() if distinct else ()
    try:
        return np.broadcast_shapes(*distinct)
    except ValueError:
        return None


def first_bad_value(
    name: str, array: Numbers, axes: int, nan_allowed: bool
) -> tuple[_core.BadValue, Operand]:
    """Find it in a stack whose members have that many axes. Its name says which member holds it."""
    bad = np.isinf(array) if nan_allowed else ~np.isfinite(array)
    if name == "weights":
        bad |= array < 0
    index = tuple(map(int, np.unravel_index(bad.argmax(), bad.shape)))
    member = array[index[:-axes]]
    name += f"[{', '.join(map(str, index[:-axes]))}]"
    return _core.BadValue(name, index[-axes], index[-1], float(array[index])), Operand(member, member.shape)
