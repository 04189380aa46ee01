"""The true theory calls of a search, and how the data compare with each."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.calls.evaluations import (
    EXCLUDED_CHI2,
    Evaluation,
    Evaluator,
    Outcome,
    failure,
    from_outcome,
    require_successes,
)
from cosmoloom.regions.search.history import BudgetSpentError
from cosmoloom.regions.theory.problem import Comparison, SplitProblem
from cosmoloom.regions.theory.products.model import Products
from cosmoloom.runtime.errors import one_line


class TheoryCall(NamedTuple):
    """A call at `point` of the unit cube. Either of the last two is None if that part failed."""

    point: np.ndarray
    evaluation: Evaluation
    products: Products | None
    comparison: Comparison | None

    @property
    def rank(self) -> tuple[float, float]:
        """Lower is better, and a call without a comparison comes last."""
        return self.comparison.rank if self.comparison else (np.inf, 0.0)


class TheoryHistory:
    """Makes theory calls within a budget and a time limit, and compares each with the data."""

    def __init__(
        self,
        evaluate: Evaluator,
        problem: SplitProblem,
        *,
        max_evaluations: int,
        time_limit: float,
        report: Callable[[int, str], None] | None,
    ) -> None:
        self._evaluate, self._problem, self._report = evaluate, problem, report
        self._max_evaluations, self._deadline = max_evaluations, time.monotonic() + time_limit
        self.calls: list[TheoryCall] = []
        self.n_reused = 0
        self.error = np.inf
        """The rms error with which the latest calls were predicted, for the report."""
        self._least = np.inf, 0.0

    @property
    def n_made(self) -> int:
        """The number of calls that this search has paid for."""
        return len(self.calls) - self.n_reused

    @property
    def remaining(self) -> int:
        """How many more calls the budget allows."""
        return max(0, self._max_evaluations - self.n_made)

    @property
    def seconds_left(self) -> float:
        """Negative once the time limit has passed."""
        return self._deadline - time.monotonic()

    @property
    def compared(self) -> list[TheoryCall]:
        """The calls within the box that gave a comparison, though maybe an infinite one."""
        return [call for call in self.within_box if call.comparison]

    @property
    def within_box(self) -> list[TheoryCall]:
        """Stored calls may lie beyond a wall or cut, or lack products. They inform the model."""
        return [call for call in self.calls[: self.n_reused] if call.comparison] + self.calls[
            self.n_reused :
        ]

    def adopt(self, known: Iterable[Evaluation]) -> None:
        """Start from stored calls, which cost nothing."""
        box = self._problem.box
        for call in known:
            with np.errstate(invalid="ignore"):
                cube = box.to_cube(call.point)
            if call.failed or not np.isfinite(cube).all():
                continue
            is_inside = np.all(abs(cube - 0.5) <= 0.5) and box.is_allowed(cube[None])[0]
            outside = TheoryCall(cube, call, call.products, None)
            self.calls.append(self._judged(call) if is_inside else outside)
        self.n_reused = len(self.calls)

    def call(self, points: np.ndarray, note: str) -> list[TheoryCall]:
        """Call the theory at `points` of the unit cube, or at as many as the budget allows."""
        if not len(points):
            return []
        if not self.remaining or (self.seconds_left < 0 and self.compared):
            raise BudgetSpentError
        calls = self._make(self._problem.box.from_cube(points[: self.remaining]), note)
        if not self.compared:
            require_successes([call.evaluation for call in self.within_box])
        if len(calls) < len(points):
            raise BudgetSpentError
        return calls

    def call_anyway(self, points: np.ndarray, note: str) -> list[Evaluation]:
        """Return the likelihood at `points` of the box, for a search that keeps its own budget."""
        self.error = np.inf  # that of a model which is no longer used
        return [call.evaluation for call in self._make(points, note)]

    def _make(self, points: np.ndarray, note: str) -> list[TheoryCall]:
        self.calls += (calls := [self._judged(call) for call in self._evaluate(points)])
        self._least = min(self._least, *(call.rank for call in calls))
        if self._report:
            error = f" ± {self.error:.2f}" if np.isfinite(self.error) else ""
            least = "" if self._least[0] else f"least χ² {self._least[1]:.2f}{error}; "
            self._report(len(self.calls), least + note)
        return calls

    def _judged(self, call: Evaluation) -> TheoryCall:
        cube = self._problem.box.to_cube(call.point)
        if call.failed:
            return TheoryCall(cube, call, None, None)
        try:
            comparison = self._problem.compare(call.products, call.point)
        except Exception as error:
            return TheoryCall(cube, failure(call.point, one_line(error)), call.products, None)
        terms, derived, residuals = comparison
        value = residuals if residuals is not None and len(residuals) > 1 else sum(terms.values())
        evaluation = from_outcome(call.point, Outcome(value, derived | terms))
        for name in (name for name, chi2 in terms.items() if not abs(chi2) < EXCLUDED_CHI2):
            evaluation = failure(call.point, f"{name} is {terms[name]}")
            if spoilt := [n for n, array in call.products.items() if _has_nan(array)]:
                evaluation = failure(call.point, f"the theory's {spoilt[0]} is not finite")
                return TheoryCall(cube, evaluation, None, None)
        return TheoryCall(cube, evaluation, call.products, comparison)


def _has_nan(array: np.ndarray) -> bool:
    return array.dtype.kind == "f" and not np.isfinite(array).all()
