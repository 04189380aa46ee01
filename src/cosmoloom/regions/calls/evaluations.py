"""What passes between a likelihood, a search strategy and the reader of its result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from cosmoloom.runtime.errors import InputError


class Outcome(NamedTuple):
    """Chi2 or residuals, with named numbers to keep beside them, such as derived parameters."""

    value: float | np.ndarray
    extras: Mapping[str, float]
    products: Mapping[str, np.ndarray] = MappingProxyType({})
    """What a theory computed, if the call was one of a theory alone."""


Likelihood = Callable[[np.ndarray], float | np.ndarray | Outcome]
"""Maps a point ``(d,)`` to chi2, or to a residual vector whose sum of squares is chi2."""

Errand = Callable[[Any], Any]
"""Work other than a call, which is given the likelihood of the process that does it."""

EXCLUDED_CHI2 = 1e29
"""A chi2 this large, such as 1e30 or 1e100, stands for infinity."""

ONE_NUMBER = (
    "returned an array of one number, which could be chi2 or a residual. Return chi2 as a plain "
    "number: `value[0]` if it is chi2 already, `value[0] ** 2` if it is a residual"
)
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
    extras: Mapping[str, float] = field(default_factory=dict)
    products: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        """Whether the call gave no usable value."""
        return self.error is not None


Evaluator = Callable[[np.ndarray], list[Evaluation]]
"""Maps a batch of points ``(n, d)`` to their evaluations, in order."""


def failure(point: np.ndarray, error: str) -> Evaluation:
    """Record a call that gave no value, with one line on why."""
    line = " ".join(error.encode(errors="backslashreplace").decode().split())
    return Evaluation(np.array(point, dtype=float), np.nan, error=line)


def from_outcome(point: np.ndarray, outcome: object) -> Evaluation:
    """Record what a call at `point` returned or raised."""
    if isinstance(outcome, BaseException):
        return failure(point, f"{type(outcome).__name__}: {outcome}")
    outcome, extras, products = outcome if isinstance(outcome, Outcome) else (outcome, {}, {})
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
    if not abs(chi2) < EXCLUDED_CHI2:
        return failure(point, f"returned chi2 = {chi2:g}")
    if value.shape == (1,):
        return failure(point, ONE_NUMBER)
    kept = {name: float(number) for name, number in extras.items()}
    arrays = {name: np.array(product) for name, product in products.items()}
    return Evaluation(np.array(point, dtype=float), chi2, residuals, None, kept, arrays)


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

    This waits for a few dozen calls, unless it is `final`: no more will be made.
    """
    failed = [evaluation for evaluation in evaluations if evaluation.failed]
    n_calls = len(evaluations)
    if len(failed) == n_calls and any(ONE_NUMBER in str(call.error) for call in failed):
        raise InputError(f"The likelihood {ONE_NUMBER}.")
    if not failed or (n_calls < _CALLS_BEFORE_GIVING_UP and not final):
        return
    if n_calls - len(failed) < _LEAST_SUCCESS_RATE * n_calls:
        point = ", ".join(f"{value:.6g}" for value in failed[0].point)
        raise InputError(
            f"{len(failed)} of {n_calls} likelihood calls failed; fix the likelihood, narrow "
            f"its bounds, or give a `start` at which it works. The first, at ({point}): "
            f"{failed[0].error}"
        )
