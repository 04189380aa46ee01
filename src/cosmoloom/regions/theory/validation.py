"""The errors with which a model of the theory has predicted fresh true calls."""

import numpy as np

from cosmoloom.regions.intervals.convergence import Validation
from cosmoloom.regions.theory.history import TheoryCall, TheoryHistory
from cosmoloom.regions.theory.peak import Peak
from cosmoloom.regions.theory.replay import Replay

TOLERANCE = 0.12
"""The rms error of chi2 allowed at fresh calls, which lie where the model is least certain."""

DERIVED_TOLERANCE = 0.05
"""The same for each derived parameter, in its standard deviations."""

FRESH_CALLS = 8

_STALLED = 0.7  # the ratio of the errors at two sets of fresh calls
_NOISE_STEP = 0.03  # of the way to the best fit
_NEGLIGIBLE = 0.35  # of the error that is allowed
_EXPLAINED = 0.3  # of the errors at fresh calls
_ROUNDING = 1e-5  # of a derived parameter that hardly varies


def rms(values: np.ndarray) -> float:
    """Return the root mean square; infinite if there are no values, or any is NaN."""
    return float(np.nan_to_num(np.sqrt(np.mean(values**2)), nan=np.inf)) if len(values) else np.inf


class FreshErrors:
    """Predicted less true tables, oldest first, and the noise that limits them."""

    def __init__(self, replay: Replay, batch_size: int, *, is_proven: bool) -> None:
        """A model that `is_proven` by an earlier search may pass on half as many calls."""
        self._is_proven = is_proven
        self._replay, self._n_judged = replay, max(FRESH_CALLS, batch_size)
        self.rows: list[np.ndarray] = []
        self.noise = 0.0
        """The rms noise of the theory or roughness of the likelihood, as an error of chi2."""
        self._n_at_last_noise = 0
        self._derived_limits = self._derived_noise = np.zeros(len(replay.derived))

    @property
    def allowed(self) -> float:
        """`TOLERANCE`, or what the noise permits."""
        return float(np.hypot(TOLERANCE, 2 * self.noise))

    def add(self, rows: np.ndarray, posterior: np.ndarray) -> None:
        """Keep some errors. The table of some `posterior` draws gives each column's scale."""
        self.rows += list(rows)
        derived = posterior[:, len(self._replay.terms) :]
        with np.errstate(invalid="ignore"):
            widths = np.std(derived, axis=0) + _ROUNDING * np.abs(derived).max(axis=0)
        self._derived_limits = DERIVED_TOLERANCE * widths

    def clear(self) -> None:
        """Forget the errors, since the best fit has moved away from where they were made."""
        self.rows, self._n_at_last_noise = [], 0

    @property
    def validation(self) -> Validation | None:
        """The verdict on the latest errors."""
        if not self.rows:
            return None
        errors = np.array(self.rows[-self._n_judged :])
        excess, share = self._excess(errors), len(errors) / FRESH_CALLS
        passed = excess <= min(share, 1) and share >= (0.5 if self._is_proven else 1)
        return Validation(self._replay.total(errors), passed)

    @property
    def have_stalled(self) -> bool:
        """Whether they have stopped falling, and noise has not lately been measured."""
        if len(self.rows) < max(2 * FRESH_CALLS, 2 * self._n_at_last_noise):
            return False
        earlier, later = map(self._excess, np.split(np.array(self.rows[-2 * FRESH_CALLS :]), 2))
        return later > max(_STALLED * earlier, 1)

    def measure_noise(self, history: TheoryHistory, calls: list[TheoryCall], peak: Peak) -> None:
        """A smooth error is the same at two close points, so what differs there is noise."""
        made = [call for call in calls if not call.evaluation.failed][-FRESH_CALLS:]
        changes, self._n_at_last_noise = np.empty((0, len(peak.row))), len(self.rows)
        for some in filter(None, (made[::2], made[1::2])):
            points = np.array([call.point for call in some])
            beside = history.call(points + _NOISE_STEP * (peak.point - points), "measuring noise")
            with np.errstate(invalid="ignore"):
                new = (self._misses(beside) - self._misses(some)) / np.sqrt(2)
            changes = np.vstack([changes, new[np.isfinite(self._replay.total(new))]])
            if self._excess(changes) < _NEGLIGIBLE:
                break
        # A large smooth error also changes a little between close points, and that is no noise.
        recent = np.array(self.rows[-FRESH_CALLS:])
        if len(changes) and self._excess(changes) > _EXPLAINED * self._excess(recent):
            self.noise = max(self.noise, rms(self._replay.total(changes)))
            self._derived_noise = np.fmax(self._derived_noise, self._derived_rms(changes))

    def _excess(self, errors: np.ndarray) -> float:
        """Return the rms of chi2 or of the worst derived parameter, in units of what is allowed."""
        limits = np.hypot(self._derived_limits * self.allowed / TOLERANCE, 2 * self._derived_noise)
        with np.errstate(invalid="ignore", divide="ignore"):
            derived = self._derived_rms(errors) / limits
        return float(np.fmax.reduce([rms(self._replay.total(errors)) / self.allowed, *derived]))

    def _derived_rms(self, errors: np.ndarray) -> np.ndarray:
        return np.linalg.norm(errors[:, len(self._replay.terms) :], axis=0) / np.sqrt(len(errors))

    def _misses(self, calls: list[TheoryCall]) -> np.ndarray:
        predicted = self._replay.table(np.array([call.point for call in calls]))
        return predicted - [self._replay.row(call.comparison) for call in calls]
