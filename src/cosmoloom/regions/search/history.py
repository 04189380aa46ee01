"""The calls that a search has made, in the unit cube, and the budget for more."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from cosmoloom.regions.box import Box
from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator, failure, require_successes

# A chi2 this far above the least, met three times, is a way to refuse a point. The greatest of all
# need only agree to six digits, for it may have been added to the true chi2.
_PENALTY_RISE, _SAME_PENALTY = 900.0, 1e-6
_RETRIES = 3
# After one success between close cuts, most calls may fail until those have been located.
_CALLS_TO_GET_CLEAR = 300


class BudgetSpentError(Exception):
    """The search wants a call that `max_evaluations` or `time_limit` does not allow."""


class CallHistory:
    """Makes calls and remembers them. A point is never paid for twice.

    Row i of `points` and of `chi2` belongs to ``evaluations[i]``. A call that failed has NaN in
    `chi2`, and so has one that returned a penalty.
    """

    def __init__(
        self,
        evaluate: Evaluator,
        box: Box,
        *,
        max_evaluations: int,
        batch_size: int,
        time_limit: float = np.inf,
        report: Callable[[int, str], None] | None = None,
    ) -> None:
        self._evaluate, self._report = evaluate, report
        self._max_evaluations, self._batch_size = max_evaluations, batch_size
        self._deadline = time.monotonic() + time_limit
        self._rows: dict[bytes, int] = {}
        self._first_success: Evaluation | None = None
        self._retries: dict[int, list[int]] = {}
        self._smoothed: dict[int, float] = {}
        self._ceiling = np.inf
        self.box = box
        self.evaluations: list[Evaluation] = []
        self.points = np.empty((0, len(box.bounds)))
        self.chi2 = np.empty(0)
        self.returned = np.empty(0)
        """The chi2 of each call with its noise, which `chi2` has lost wherever it was smoothed."""
        self.noise = 0.0
        """The rms noise of chi2, once it has been measured."""
        self.latest_error = np.nan
        """The rms error of chi2 at the latest calls that were predicted first."""

    @property
    def n_parameters(self) -> int:
        """The dimension of the box."""
        return self.points.shape[1]

    @property
    def remaining(self) -> int:
        """How many more calls the budget allows."""
        return max(0, self._max_evaluations - len(self.evaluations))

    @property
    def has_residuals(self) -> bool:
        """Whether the likelihood returns residual vectors."""
        return self._first_success is not None and self._first_success.residuals is not None

    @property
    def best(self) -> int:
        """The row of the least chi2."""
        return int(np.nanargmin(self.chi2))

    @property
    def chi2_min(self) -> float:
        """The least chi2."""
        return float(np.nanmin(self.chi2))

    @property
    def spread(self) -> float:
        """The greatest chi2 less the least."""
        return float(np.nanmax(self.chi2)) - self.chi2_min

    @property
    def is_excluded(self) -> np.ndarray:
        """Which calls speak of a cut: those that failed, unless a call just beside them did not."""
        excluded = np.isnan(self.chi2)
        for row, retries in self._retries.items():
            excluded[retries] = False
            excluded[row] = np.isnan(self.chi2[retries]).all()
        return excluded

    @property
    def has_accidents(self) -> bool:
        """Whether any call has failed where its neighbour did not."""
        return any(np.isfinite(self.chi2[retries]).any() for retries in self._retries.values())

    @property
    def n_retried(self) -> int:
        """How many failures have been tried again."""
        return len(self._retries)

    def can_retry(self, rows: np.ndarray) -> np.ndarray:
        """Return which failures have not yet been tried again often enough to be believed."""
        enough = _RETRIES if self.has_accidents else 1
        return np.array([len(self._retries.get(row, ())) < enough for row in rows], dtype=bool)

    def retry(self, rows: np.ndarray, offsets: np.ndarray) -> None:
        """Call just beside the failures in `rows`."""
        beside = np.abs(1 - np.abs(1 - self.points[rows] - offsets))  # reflected at the walls
        beside = np.where(self.box.is_allowed(beside)[:, None], beside, self.points[rows] - offsets)
        made = self.call(np.clip(beside, 0, 1), "checking failures")
        for row, again in zip(rows.tolist(), made.tolist(), strict=True):
            self._retries.setdefault(row, []).append(again)

    def smooth(self, rows: np.ndarray, chi2: np.ndarray) -> None:
        """Rank the calls in `rows` by a surrogate's `chi2`, rather than by their luck."""
        self._smoothed |= dict(zip(rows.tolist(), chi2.tolist(), strict=True))
        self.chi2 = self.returned.copy()
        self.chi2[list(self._smoothed)] = list(self._smoothed.values())

    @contextmanager
    def limited(self, n_calls: int) -> Iterator[None]:
        """Allow no more than `n_calls` further calls for a while."""
        budget = self._max_evaluations
        self._max_evaluations = min(budget, len(self.evaluations) + n_calls)
        try:
            yield
        finally:
            self._max_evaluations = budget

    def exclude_above(self, ceiling: float) -> None:
        """Count as failed every call, made or to come, whose chi2 is above `ceiling`."""
        self._ceiling = min(self._ceiling, ceiling)
        self._enter([])

    def whole_batches(self, n_calls: float) -> int:
        """Round `n_calls` up, so that no worker is left idle."""
        return self._batch_size * int(np.ceil(n_calls / self._batch_size))

    def residuals(self, rows: np.ndarray) -> np.ndarray:
        """Return the residual vectors of successful calls, ``(len(rows), m)``."""
        return np.array([self.evaluations[row].residuals for row in rows])

    def adopt(self, known: Iterable[Evaluation]) -> None:
        """Enter calls that were paid for elsewhere, leaving out any beyond the box or its cuts."""
        low, high = self.box.bounds.T
        calls = [call for call in known if np.all((low <= call.point) & (call.point <= high))]
        allowed = self.box.is_allowed(self._in_cube(calls))
        self._enter(call for call, is_allowed in zip(calls, allowed, strict=True) if is_allowed)

    def call(self, points: np.ndarray, note: str) -> np.ndarray:
        """Evaluate `points` of the unit cube, ``(n, d)``, and return their rows, ``(n,)``.

        If the budget allows only the first few, those are made and `BudgetSpentError` is raised.
        """
        if self._first_success is not None:
            points = self.box.drawn_back(points, self.points[self.best])
        wanted = self.box.from_cube(points)
        unpaid = [*{p.tobytes(): p for p in wanted if p.tobytes() not in self._rows}.values()]
        # Under a time limit the clock is read after every batch, however many points are wanted.
        size = self._batch_size if np.isfinite(self._deadline) else max(len(unpaid), 1)
        for start in range(0, len(unpaid), size):
            self._pay_for(np.array(unpaid[start : start + size]), note)
        return np.array([self._rows[point.tobytes()] for point in wanted], dtype=int)

    def _pay_for(self, points: np.ndarray, note: str) -> None:
        is_late = self._first_success is not None and time.monotonic() > self._deadline
        affordable = points[: 0 if is_late else self.remaining]
        if len(affordable):
            self._enter(self._evaluate(affordable))
            if self._first_success is None or len(self.chi2) > _CALLS_TO_GET_CLEAR:
                require_successes(self.evaluations)
            if self._report is not None and self._first_success is not None:
                error = "" if np.isnan(self.latest_error) else f" ± {self.latest_error:.2f}"
                self._report(len(self.evaluations), f"least χ² {self.chi2_min:.2f}{error}; {note}")
        if len(affordable) < len(points):
            raise BudgetSpentError

    def _enter(self, evaluations: Iterable[Evaluation]) -> None:
        n_before = len(self.evaluations)
        for evaluation in evaluations:
            if (key := evaluation.point.tobytes()) not in self._rows:
                self._rows[key] = len(self.evaluations)
                self.evaluations.append(self._of_one_kind(evaluation))
        added = self.evaluations[n_before:]
        self.points = np.vstack([self.points, self._in_cube(added)])
        self.returned = np.array([call.chi2 for call in self.evaluations])
        self.returned[_is_penalty(self.returned) | (self.returned > self._ceiling)] = np.nan
        self.smooth(np.empty(0, dtype=int), np.empty(0))

    def _in_cube(self, calls: list[Evaluation]) -> np.ndarray:
        return self.box.to_cube(np.reshape([call.point for call in calls], (-1, self.n_parameters)))

    def _of_one_kind(self, evaluation: Evaluation) -> Evaluation:
        """Record as failed a call whose value has another shape than the first one's."""
        if evaluation.failed:
            return evaluation
        self._first_success = self._first_success or evaluation
        found, expected = _kind(evaluation), _kind(self._first_success)
        if found == expected:
            return evaluation
        return failure(evaluation.point, f"returned {found} after the first call's {expected}")


def _is_penalty(chi2: np.ndarray) -> np.ndarray:
    """Return which calls gave a constant far above the least chi2, such as 1e10."""
    rises = chi2 - np.fmin.reduce(chi2, initial=np.inf)
    highest = rises >= (1 - _SAME_PENALTY) * np.fmax.reduce(rises, initial=_PENALTY_RISE)
    _, kinds, counts = np.unique(chi2, return_inverse=True, return_counts=True)
    return (highest & (highest.sum() >= 3)) | ((counts[kinds] >= 3) & (rises > _PENALTY_RISE))


def _kind(evaluation: Evaluation) -> str:
    residuals = evaluation.residuals
    return "scalar chi2" if residuals is None else f"{len(residuals)} residuals"
