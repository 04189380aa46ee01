"""The global search: quasi-random probes of the box, and which of them hint at another basin.

Another basin can only lower chi2. So a probe is a suspect when it comes out lower than the
quadratics of all known basins predict.
"""

import numpy as np
from scipy.stats import qmc

from cosmoloom.regions.search.basin import EXPLAINED, Basin
from cosmoloom.regions.search.history import CallHistory
from cosmoloom.regions.surrogate.kernels import squared_distances

# Where the way from a best fit to a suspect is checked for a ridge, and give or take what.
_CHECKPOINT, _SAME_CHECKPOINT = 0.7, 0.01
_CONFIDENCE = 0.95
# If cuts leave so little of the box, the probes beyond them are drawn back instead.
_MOST_DRAWS = 2**14


class Probes:
    """Probes of the whole box, each either accounted for by a known basin or still suspect."""

    def __init__(self, history: CallHistory, rng: np.random.Generator) -> None:
        self._history = history
        self._sequence = qmc.Sobol(history.n_parameters, rng=rng)
        self._points = np.empty((0, history.n_parameters))
        self._rows = np.empty(0, dtype=int)
        self._cleared: set[int] = set()
        self._behind_ridge: set[int] = set()
        self._wasted_calls = 0

    def extend_to(self, n_probes: int) -> None:
        """Probe the box until it has `n_probes` in all."""
        box, sequence = self._history.box, self._sequence
        while len(self._points) < n_probes + self._history.whole_batches(1):
            drawn = sequence.random(max(sequence.num_generated, 64))
            if sequence.num_generated > _MOST_DRAWS and len(self._history.points):
                drawn = box.drawn_back(drawn[:n_probes], self._history.points[0])
            self._points = np.vstack([self._points, drawn[box.is_allowed(drawn)]])
        while (n_done := len(self._rows)) < n_probes:
            size = self._history.whole_batches(min(n_probes - n_done, 32))
            batch = self._points[n_done : n_done + min(size, max(1, self._history.remaining))]
            self._rows = np.append(self._rows, self._history.call(batch, "searching the box"))

    @property
    def n_probes(self) -> int:
        """How many probes have been made."""
        return len(self._rows)

    @property
    def calls(self) -> tuple[np.ndarray, np.ndarray]:
        """Their points and their chi2, which is infinite where one failed."""
        chi2 = self._history.chi2[self._rows]
        return self._history.points[self._rows], np.where(np.isnan(chi2), np.inf, chi2)

    def next_lead(self, basins: list[Basin]) -> int | None:
        """Return the suspect most worth a descent, if there is one.

        Where chi2 is known to be quadratic far out, every suspect is. Elsewhere half of all
        probes are suspects, so one call first looks for a ridge between each and its basin. The
        descents that lead back to known basins may cost as many calls as the probes did.
        """
        rows, shortfalls, nearest = self._compare(basins)
        suspect = self._suspect(rows, shortfalls)
        never_above = bool(np.all(shortfalls > -2 * EXPLAINED))
        n_explained = np.sum(np.abs(shortfalls) < EXPLAINED)
        quadratic = n_explained > (1 if never_above else len(rows) / 5)
        patient = self._wasted_calls < self.n_probes
        hopeful = quadratic or (never_above and self._wasted_calls < self.n_probes / 2)
        if not (hopeful and patient):
            self._look_for_ridges(rows[suspect], [basins[index] for index in nearest[suspect]])
            suspect = self._suspect(rows, shortfalls) & patient
        if not suspect.any():
            return None
        # The most anomalous lies deepest in another basin, but among many the lowest is best.
        promise = shortfalls if quadratic or len(basins) == 1 else -self._history.chi2[rows]
        return int(rows[suspect][np.argmax(promise[suspect])])

    def settle(self, lead: int, *, wasted_calls: int) -> None:
        """Record that a descent from `lead` has ended, and its cost if it found no new basin."""
        self._cleared.add(lead)
        self._wasted_calls += wasted_calls

    def missed_basin(self, basins: list[Basin]) -> float:
        """Return the share of the box that an unfound basin could fill.

        A share v escapes N probes with probability ``(1 - v)^N``, which is set to 5%. To that is
        added the share of probes that are still suspect.
        """
        if not self.n_probes:
            return 1.0
        rows, shortfalls, _ = self._compare(basins)
        unprobed = 1 - (1 - _CONFIDENCE) ** (1 / self.n_probes)
        return min(1.0, unprobed + float(self._suspect(rows, shortfalls).sum()) / self.n_probes)

    def _suspect(self, rows: np.ndarray, shortfalls: np.ndarray) -> np.ndarray:
        return (shortfalls > EXPLAINED) & ~np.isin(rows, list(self._cleared))

    def _compare(self, basins: list[Basin]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the answered probes, ``ln(predicted / true rise)``, and the predicting basins."""
        history = self._history
        rows = self._rows[np.isfinite(history.chi2[self._rows])]
        predicted = np.array([basin.surrogate.quadratic(history.points[rows]) for basin in basins])
        rises = np.array([predicted.min(axis=0), history.chi2[rows]]) - history.chi2_min
        shortfalls = -np.diff(np.log(np.maximum(rises, 0) + basins[0].delta_chi2), axis=0)[0]
        return rows, shortfalls, predicted.argmin(axis=0)

    def _look_for_ridges(self, suspects: np.ndarray, basins: list[Basin]) -> None:
        """Clear each suspect from which the way to its basin leads downhill."""
        history = self._history
        unchecked = ~np.isin(suspects, list(self._behind_ridge))
        if not unchecked.any():
            return
        rows, centres = suspects[unchecked], np.array([basin.centre for basin in basins])[unchecked]
        ways = history.points[rows] - centres
        points = centres + _CHECKPOINT * ways
        # An earlier run has checked the same ways, though from a slightly different best fit.
        gaps = squared_distances(points, history.points)
        checks = gaps.argmin(axis=1)
        unpaid = gaps.min(axis=1) > _SAME_CHECKPOINT**2 * np.sum(ways**2, axis=1)
        checks[unpaid] = history.call(points[unpaid], "seeking ridges")
        downhill = history.chi2[checks] <= history.chi2[rows] + EXPLAINED * basins[0].delta_chi2
        self._cleared.update(rows[downhill].tolist())
        self._behind_ridge.update(rows[~downhill].tolist())
