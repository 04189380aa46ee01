"""The errors with which a model of the theory has predicted fresh true calls."""

import numpy as np

from cosmoloom.regions.intervals.convergence import Validation
from cosmoloom.regions.intervals.levels import delta_chi2_for
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.theory.history import TheoryCall, TheoryHistory
from cosmoloom.regions.theory.peak import Peak
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.surrogate.fitting import rms

TOLERANCE = 0.2
"""The rms error of chi2 allowed at fresh calls, which lie where the model is least certain."""

DERIVED_TOLERANCE = 0.05
"""The same for each derived parameter, in its standard deviations."""

FRESH_CALLS = 8

_STALLED = 0.7  # the ratio of the errors at two sets of fresh calls
_NOISE_STEP = 0.03  # of the way to the best fit
_FAR_LEVEL = 1.5


class FreshErrors:
    """Predicted less true tables, oldest first, and the noise that limits them."""

    def __init__(self, replay: Replay, batch_size: int) -> None:
        self._replay, self._n_judged = replay, max(FRESH_CALLS, batch_size)
        self.rows: list[np.ndarray] = []
        self.noise = 0.0
        """The rms noise of the theory or roughness of the likelihood, as an error of chi2."""
        self._n_at_last_noise = 0
        self._widths = np.empty(0)

    @property
    def allowed(self) -> float:
        """`TOLERANCE`, or what the noise permits."""
        return float(np.hypot(TOLERANCE, 2 * self.noise))

    def add(self, rows: np.ndarray, posterior: np.ndarray) -> None:
        """Keep some errors. The table of some `posterior` draws gives each column's scale."""
        self.rows += list(rows)
        self._widths = np.std(posterior, axis=0) + 1e-9 * np.abs(posterior).max(axis=0)

    def clear(self) -> None:
        """Forget the errors, since the best fit has moved away from where they were made."""
        self.rows, self._n_at_last_noise = [], 0

    @property
    def validation(self) -> Validation | None:
        """The verdict on the latest errors."""
        if not self.rows:
            return None
        errors, n_terms = np.array(self.rows[-self._n_judged :]), len(self._replay.terms)
        chi2, limits = self._replay.total(errors), DERIVED_TOLERANCE * self._widths
        is_off = np.sqrt(np.mean(errors**2, axis=0)) > limits * self.allowed / TOLERANCE
        is_right = rms(chi2) <= self.allowed and not is_off[n_terms:].any()
        return Validation(chi2, len(chi2) >= FRESH_CALLS and is_right)

    @property
    def have_stalled(self) -> bool:
        """Whether they have stopped falling, and noise has not lately been measured."""
        if len(self.rows) < max(2 * FRESH_CALLS, 2 * self._n_at_last_noise):
            return False
        recent = self._replay.total(np.array(self.rows[-2 * FRESH_CALLS :]))
        earlier, later = map(rms, np.split(recent, 2))
        return later > max(_STALLED * earlier, self.allowed)

    def measure_noise(self, history: TheoryHistory, calls: list[TheoryCall], peak: Peak) -> None:
        """A smooth error is the same at two close points, so what differs there is noise."""
        made = [call for call in calls if not call.evaluation.failed][-FRESH_CALLS:]
        changes, self._n_at_last_noise = np.empty(0), len(self.rows)
        for some in made[::2], made[1::2]:
            points = np.array([call.point for call in some])
            beside = history.call(points + _NOISE_STEP * (peak.point - points), "measuring noise")
            before, after = (self._misses(each) for each in (some, beside))
            changes = np.append(changes, (after - before)[np.isfinite(after - before)])
            if rms(changes) < TOLERANCE / 2:
                break
        if len(changes):
            self.noise = max(self.noise, rms(changes) / np.sqrt(2))

    def _misses(self, calls: list[TheoryCall]) -> np.ndarray:
        predicted = self._replay.chi2(np.array([call.point for call in calls]))
        return predicted - [call.evaluation.chi2 for call in calls]


def far_edge(
    mode: Mode, peak: Peak, dear: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Return `n` points on the region's edge, if that lies far beyond the theory's posterior.

    It does where many nuisance parameters raise the joint level.
    """
    level, k = mode.surrogate.ellipsoid.height, len(dear)
    if level < _FAR_LEVEL * delta_chi2_for(0.95, k):
        return np.empty((0, len(peak.point)))
    z = rng.normal(size=(n, k))
    offsets = np.sqrt(level) * z / np.linalg.norm(z, axis=1, keepdims=True) @ peak.frame.axes[:k]
    points = np.array([peak.around(length * offsets) for length in np.linspace(1, 0.2, 9)])
    chi2 = mode.surrogate.chi2(np.concatenate(points)).reshape(len(points), -1)
    return points[np.argmax(chi2 < mode.chi2 + 1.2 * level, axis=0), np.arange(n)]


def leniency(points: np.ndarray, peak: Peak, dear: np.ndarray) -> np.ndarray:
    """Return how much larger errors may be at `points`: beyond the posterior, by distance cubed."""
    squares = peak.marginal(dear).radii(points[:, dear]) ** 2
    return np.maximum(squares / delta_chi2_for(0.95, len(dear)), 1) ** 1.5
