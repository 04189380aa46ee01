"""What passes between a likelihood, a search strategy and the reader of its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cosmoloom.runtime.errors import InputError

Likelihood = Callable[[np.ndarray], float | np.ndarray]
"""Maps a point ``(d,)`` to chi2, or to a residual vector whose sum of squares is chi2."""

# A box in which one call in twenty succeeds is still searchable; with none in this many, it is not.
_CALLS_BEFORE_GIVING_UP = 40
_LEAST_SUCCESS_RATE = 0.05


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One likelihood call. A failed one has an `error`, NaN for `chi2` and no residuals."""

    point: np.ndarray
    chi2: float
    residuals: np.ndarray | None = None
    error: str | None = None

    @property
    def failed(self) -> bool:
        """Whether the call gave no usable value, which is no evidence of exclusion."""
        return self.error is not None


Evaluator = Callable[[np.ndarray], list[Evaluation]]
"""Maps a batch of points ``(n, d)`` to their evaluations, in order."""


class Region(Protocol):
    """What the result of every search strategy offers."""

    @property
    def bounds(self) -> np.ndarray:
        """The box that was searched, ``(d, 2)``."""

    @property
    def evaluations(self) -> Sequence[Evaluation]:
        """Every call, in the order in which the search saw them."""

    @property
    def n_evaluations(self) -> int:
        """The number of calls, failed ones included."""

    @property
    def chi2_min(self) -> float:
        """The least chi2 that a true call returned."""

    @property
    def best_fit(self) -> np.ndarray:
        """The point of that call, ``(d,)``."""

    @property
    def modes(self) -> np.ndarray:
        """The best fit of each mode inside the region, best first, ``(n_modes, d)``."""

    @property
    def converged(self) -> bool:
        """Whether fresh true calls confirmed the result."""

    def predict(self, points: np.ndarray) -> np.ndarray:
        """Return the surrogate's chi2, ``(n,)``, at `points`, ``(n, d)``."""

    def intervals(self, delta_chi2: float) -> np.ndarray:
        """Return the extent, ``(d, 2)``, of the region ``chi2 <= chi2_min + delta_chi2``."""


def failure(point: np.ndarray, error: str) -> Evaluation:
    """Record a call that gave no value, with one line on why."""
    return Evaluation(np.array(point, dtype=float), np.nan, error=" ".join(error.split()))


def from_outcome(point: np.ndarray, outcome: object) -> Evaluation:
    """Record what a call at `point` returned or raised."""
    if isinstance(outcome, BaseException):
        return failure(point, f"{type(outcome).__name__}: {outcome}")
    try:
        value = np.asarray(outcome)
    except ValueError:
        return failure(point, "returned a ragged sequence; expected chi2 or a residual vector")
    if value.dtype.kind not in "fiu" or value.ndim > 1 or value.size == 0:
        found = f"{type(outcome).__name__} of shape {value.shape}"
        return failure(point, f"returned {found}; expected a real chi2 or a 1-D residual vector")
    residuals = value.astype(float) if value.ndim else None
    with np.errstate(over="ignore"):
        chi2 = float(value if residuals is None else np.sum(residuals**2))
    if not np.isfinite(chi2):
        return failure(point, f"returned chi2 = {chi2}")
    return Evaluation(np.array(point, dtype=float), chi2, residuals)


def evaluate_point(function: Likelihood, point: np.ndarray) -> Evaluation:
    """Call `function` on a copy of `point`, recording an exception as a failure."""
    try:
        return from_outcome(point, function(np.array(point, dtype=float)))
    except Exception as error:
        return from_outcome(point, error)


def in_process(function: Likelihood) -> Evaluator:
    """Return an evaluator that makes its calls one after another in this process."""
    return lambda points: [evaluate_point(function, point) for point in points]


def require_successes(evaluations: Sequence[Evaluation], *, final: bool = False) -> None:
    """Stop, showing the first error, when nearly all calls have failed.

    A verdict waits for a few dozen calls, unless it is `final`: no more will be made.
    """
    failed = [evaluation for evaluation in evaluations if evaluation.failed]
    n_calls = len(evaluations)
    if not failed or (n_calls < _CALLS_BEFORE_GIVING_UP and not final):
        return
    if n_calls - len(failed) < _LEAST_SUCCESS_RATE * n_calls:
        point = ", ".join(f"{value:.6g}" for value in failed[0].point)
        raise InputError(
            f"{len(failed)} of {n_calls} likelihood calls failed; fix the likelihood or narrow "
            f"its bounds. The first, at ({point}): {failed[0].error}"
        )
