"""How far the result of a search can be trusted."""

from typing import NamedTuple

import numpy as np


class Validation(NamedTuple):
    """Predicted less true chi2, at calls that the surrogate had not seen."""

    errors: np.ndarray
    passed: bool

    @property
    def n_calls(self) -> int:
        """The number of fresh calls."""
        return len(self.errors)

    @property
    def rms_error(self) -> float:
        """The root mean square of the errors."""
        return float(np.sqrt(np.mean(self.errors**2)))

    @property
    def max_error(self) -> float:
        """The largest error in size."""
        return float(np.abs(self.errors).max())


class Convergence(NamedTuple):
    """Why a search stopped, and what it had established by then."""

    converged: bool
    hit_budget: bool
    stop_reason: str
    validation: Validation | None
    missed_basin: float
    noise: float = 0.0
