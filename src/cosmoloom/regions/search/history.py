"""The calls that a search has made, in the unit cube, and the budget for more."""

from collections.abc import Callable, Iterable

import numpy as np

from cosmoloom.regions.box import from_unit_cube, to_unit_cube
from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator, failure, require_successes


class BudgetSpentError(Exception):
    """The search wants a call that `max_evaluations` does not allow."""


class CallHistory:
    """Makes calls and remembers them. A point is never paid for twice.

    Row i of `points` and of `chi2` belongs to ``evaluations[i]``; a failed call has NaN in `chi2`.
    """

    def __init__(
        self,
        evaluate: Evaluator,
        bounds: np.ndarray,
        *,
        max_evaluations: int,
        batch_size: int,
        report: Callable[[int, str], None] | None = None,
    ) -> None:
        self._evaluate, self._report = evaluate, report
        self._max_evaluations, self._batch_size = max_evaluations, batch_size
        self._rows: dict[bytes, int] = {}
        self._first_success: Evaluation | None = None
        self.bounds = bounds
        self.evaluations: list[Evaluation] = []
        self.points = np.empty((0, len(bounds)))
        self.chi2 = np.empty(0)

    @property
    def n_parameters(self) -> int:
        """The dimension of the box."""
        return len(self.bounds)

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

    def whole_batches(self, n_calls: float) -> int:
        """Round `n_calls` up, so that no worker is left idle."""
        return self._batch_size * int(np.ceil(n_calls / self._batch_size))

    def residuals(self, rows: np.ndarray) -> np.ndarray:
        """Return the residual vectors of successful calls, ``(len(rows), m)``."""
        return np.array([self.evaluations[row].residuals for row in rows])

    def adopt(self, known: Iterable[Evaluation]) -> None:
        """Enter calls that were paid for elsewhere, leaving out any beyond the box."""
        low, high = self.bounds.T
        self._enter(call for call in known if np.all((low <= call.point) & (call.point <= high)))

    def call(self, points: np.ndarray, note: str) -> np.ndarray:
        """Evaluate `points` of the unit cube, ``(n, d)``, and return their rows, ``(n,)``.

        If the budget allows only the first few, those are made and `BudgetSpentError` is raised.
        """
        wanted = from_unit_cube(points, self.bounds)
        unpaid = [*{p.tobytes(): p for p in wanted if p.tobytes() not in self._rows}.values()]
        allowed = unpaid[: self.remaining]
        if allowed:
            self._enter(self._evaluate(np.array(allowed)))
            require_successes(self.evaluations)
            if self._report is not None and self._first_success is not None:
                self._report(len(self.evaluations), f"{note}; least χ² {self.chi2_min:.2f}")
        if len(allowed) < len(unpaid):
            raise BudgetSpentError
        return np.array([self._rows[point.tobytes()] for point in wanted], dtype=int)

    def _enter(self, evaluations: Iterable[Evaluation]) -> None:
        n_before = len(self.evaluations)
        for evaluation in evaluations:
            if (key := evaluation.point.tobytes()) not in self._rows:
                self._rows[key] = len(self.evaluations)
                self.evaluations.append(self._of_one_kind(evaluation))
        added = self.evaluations[n_before:]
        points = np.reshape([call.point for call in added], (-1, self.n_parameters))
        self.points = np.vstack([self.points, to_unit_cube(points, self.bounds)])
        self.chi2 = np.append(self.chi2, [call.chi2 for call in added])

    def _of_one_kind(self, evaluation: Evaluation) -> Evaluation:
        """Record as failed a call whose value has another shape than the first one's."""
        if evaluation.failed:
            return evaluation
        self._first_success = self._first_success or evaluation
        found, expected = _kind(evaluation), _kind(self._first_success)
        if found == expected:
            return evaluation
        return failure(evaluation.point, f"returned {found} after the first call's {expected}")


def _kind(evaluation: Evaluation) -> str:
    residuals = evaluation.residuals
    return "scalar chi2" if residuals is None else f"{len(residuals)} residuals"
