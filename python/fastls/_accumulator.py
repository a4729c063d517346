"""Regression on rows that arrive in chunks."""

import threading
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Numbers
from ._covariance import request_covariance
from ._dask_input import is_dask
from ._fit import Fit
from ._inference import attach_inference
from ._methods import report_convergence
from ._options import Bounds, as_options
from ._pieces import Columns, Piece, Summary, check_width
from ._problem import as_flag, as_problem, explain_bad_value
from ._result import check_format
from ._waiting_rows import WaitingRows, capacity

_Chunk: TypeAlias = tuple[Columns, list[Piece], int]


class Accumulator:
    """Fits rows that come in chunks, reading each once, in memory that does not grow with them.

    It keeps the triangle of a QR factorisation, so the fit is backward stable whatever the chunks'
    sizes and order. It can be pickled, and updated from several threads or a signal's handler.

    Parameters
    ----------
    intercept : bool
        Whether to fit one.

    Examples
    --------
    >>> import fastls
    >>> stream = fastls.Accumulator(intercept=True)
    >>> for x, y in ([0, 1], [1, 3]), ([2], [5]):
    ...     _ = stream.update(x, y)
    >>> stream.solve().predict([10]).round(9)
    array([21.])
    """

    __module__ = "fastls"
    _format: ClassVar[int] = 1

    def __init__(self, intercept: bool = False) -> None:
        self._intercept = as_flag("intercept", intercept)
        self._summary: Summary | None = None
        self._waiting: WaitingRows | None = None
        # A signal's handler may run in the middle of an update. It gets the first lock, finds the second
        # held, and changes nothing but `_late`, where it leaves its rows.
        self._lock, self._writing = threading.RLock(), threading.Lock()
        self._late: tuple[_Chunk, ...] = ()

    @property
    def intercept(self) -> bool:
        return self._intercept

    @property
    def nobs(self) -> int:
        """The rows taken so far, without those of weight 0."""
        return 0 if (summary := self._whole()) is None else summary.nobs

    def update(self, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Take more rows, in place, and return the accumulator.

        Parameters
        ----------
        X : array_like or frame of shape (n, p) or (n,)
            Any number of rows, and the same columns each time. A frame's are matched by name.
            A Dask array or frame is summarised where its chunks lie.
        y : array_like of shape (n,) or (n, k)
        weights : array_like of shape (n,), optional
            Not negative. Without them, each row has weight 1.

        Raises
        ------
        ValueError, TypeError
            For NaN, infinity or other columns. The accumulator is then as it was.
        """
        with self._lock:
            if (waiting := self._waiting) is not None and not self._writing.locked():
                with self._writing:
                    if waiting.take(X, y, weights) or (self._take_in() and waiting.take(X, y, weights)):
                        return self
        if is_dask(X):
            from ._dask_tree import accumulate

            return self.merge(accumulate(X, y, weights, self._intercept))
        return self._update(X, y, weights)

    def _update(self, X: Any, y: Any, weights: Any = None, *, first_row: int = 0, place: str = "") -> Self:
        """An error counts rows from `first_row`, or says that it counts them within `place`."""
        try:
            problem = as_problem(X, y, weights, self._intercept, "raise")
            problem.check_single()
        except ValueError as misshapen:
            if len(getattr(X, "shape", ())) == 1 and (np.isscalar(y) or getattr(y, "shape", ()) == (1,)):
                misshapen.add_note("A 1-D X counts as one column. Pass a single row as update([x], [y]).")
            raise
        x = problem.x
        targets, target_names = (None, None) if problem.flat else (problem.y.shape[1], problem.y.names)
        columns = Columns(problem.features, targets, x.names, target_names)
        check_width(columns.features)
        if problem.rows == 0:
            # An empty list has no say in the number of columns.
            if self._summary is not None and len(x.shape) == 2 and columns.features > 0:
                self._summary.columns.order_of_features(columns)
            return self
        try:
            pieces, nobs = _core.summarise(x.table, problem.y.table, problem.weights)
        except _core.BadValue as bad:
            name, row, *rest = bad.args
            bad.args = name, first_row + row, *rest
            error = explain_bad_value(bad, {"X": x, "y": problem.y}.get(name), "Remove such rows first.")
            raise (ValueError(f"{error} Rows are counted within {place}.") if place else error) from None
        self._add(columns, pieces, nobs)
        if 0 < 2 * nobs <= capacity(columns, nobs) and type(X) is type(y) is np.ndarray:
            self._expect_more(columns, X, y, nobs)
        return self

    def merge(self, other: "Accumulator") -> Self:
        """Take the rows of `other`, which does not change, in place, and return the accumulator."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"other must be an Accumulator, not {type(other).__name__}.")
        if other._intercept != self._intercept:
            raise ValueError(
                f"other has intercept={other._intercept}, but this accumulator has "
                f"intercept={self._intercept}. Make them with the same."
            )
        summary = other._whole()
        return self if summary is None else self._add(summary.columns, summary.pieces(), summary.nobs)

    def solve(
        self,
        *,
        l1: float = 0.0,
        l2: float = 0.0,
        penalty_factor: ArrayLike | None = None,
        standardize: bool = False,
        bounds: Bounds | None = None,
        cov: Literal["classical"] | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        init: ArrayLike | None = None,
    ) -> Fit:
        """Fit all the rows taken so far. The arguments are those of `fastls.solve`.

        The time does not depend on the number of rows, and more can be taken afterwards.
        """
        return self._fit(
            cov,
            stacklevel=4,
            l1=l1,
            l2=l2,
            penalty_factor=penalty_factor,
            standardize=standardize,
            bounds=bounds,
            tol=tol,
            max_iter=max_iter,
            init=init,
        )

    def _expect_more(self, columns: Columns, X: Numbers, y: Numbers, nobs: int) -> None:
        """After a short chunk that is not the first, make a buffer for its like."""
        with self._lock:
            if self._writing.locked():
                return
            with self._writing:
                self._take_in()
                if self._summary is not None and self._summary.nobs > nobs:
                    self._waiting = WaitingRows(columns, X, y, self._summary.nobs)

    def _add(self, columns: Columns, pieces: list[Piece], nobs: int) -> Self:
        with self._lock:
            if self._writing.locked():
                # Other columns raise here, and not in the call that was interrupted.
                _plus(self._summary, *((earlier, [], 0) for earlier, *_ in self._late), (columns, [], 0))
                self._late += ((columns, pieces, nobs),)
                return self
            with self._writing:
                self._store(_plus(self._summary, (columns, pieces, nobs)))
        return self

    def _store(self, summary: Summary | None, emptied: WaitingRows | None = None) -> None:
        """Needs both locks. No call comes between the last test and the stores, so no handler does."""
        taken: tuple[_Chunk, ...] = ()
        while (late := self._late) is not taken:
            summary, taken = _plus(summary, *late[len(taken) :]), late
        self._summary, self._late = summary, ()
        if emptied is not None:
            emptied.count = 0
            emptied.reserve(0 if summary is None else summary.nobs)

    def _with_waiting(self) -> Summary | None:
        summary, waiting = self._summary, self._waiting
        if summary is None or waiting is None or waiting.count == 0:
            return summary
        return summary.plus(summary.columns, *waiting.summarise())

    def _take_in(self) -> bool:
        """Needs both locks. Returns whether any row was waiting."""
        waiting = self._waiting if self._waiting is not None and self._waiting.count > 0 else None
        self._store(self._with_waiting(), waiting)
        return waiting is not None

    def _whole(self) -> Summary | None:
        with self._lock:
            if self._writing.locked():
                return _plus(self._with_waiting(), *self._late)
            with self._writing:
                self._take_in()
                return self._summary

    def _rows(self) -> Summary:
        summary = self._whole()
        if summary is None or summary.nobs == 0:
            cause = "none has been given" if summary is None else "every row has weight 0"
            raise ValueError(f"There are no rows to fit: {cause}.")
        return summary

    def _fit(self, cov: Any, stacklevel: int, **settings: Any) -> Fit:
        summary = self._rows()
        options = summary_options(summary.columns, cov, settings)
        flat = summary.columns.targets is None
        fields = _core.solve_summary(summary.native(), self._intercept, options, flat)
        fields["names"] = summary.columns.names
        report_convergence(fields, options, stacklevel)
        if cov is not None:
            attach_inference(fields, cov, self._intercept, flat, summary.columns.target_names)
        return Fit._of(fields)

    def __repr__(self) -> str:
        columns = None if self._summary is None else self._summary.columns.features
        return f"Accumulator(intercept={self._intercept}, nobs={self.nobs}, columns={columns})"

    def __getstate__(self) -> dict[str, Any]:
        summary = None if (whole := self._whole()) is None else whole.stored()
        return {"format": self._format, "intercept": self._intercept, "summary": summary}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(self, state["format"])
        Accumulator.__init__(self, state["intercept"])
        if state["summary"] is not None:
            self._summary = Summary.from_stored(state["summary"])


def _plus(summary: Summary | None, *chunks: _Chunk) -> Summary | None:
    for chunk in chunks:
        summary = (summary or Summary(chunk[0])).plus(*chunk)
    return summary


def summary_options(columns: Columns, cov: object, settings: dict[str, Any]) -> dict[str, Any]:
    """Check the options of a fit that cannot read the rows again."""
    options = as_options(columns.features, columns.targets, names=columns.names, **settings)
    if cov is not None:
        if not isinstance(cov, str) or cov != "classical":
            raise ValueError(
                f'cov must be "classical" for a fit from chunks, not {cov!r}: '
                "the other kinds need the rows again."
            )
        request_covariance(cov, options, None)
    return options
