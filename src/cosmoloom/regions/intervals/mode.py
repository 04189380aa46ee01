"""One separate piece of a confidence region, and predictions of chi2 between such pieces."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.intervals.boundary import Patch
from cosmoloom.regions.surrogate.chi2_model import Surrogate
from cosmoloom.regions.surrogate.connections import downhill
from cosmoloom.regions.surrogate.kernels import spread_order, squared_distances

_DESCENTS = 12
_POINTS_AT_ONCE = 512
# Of the inverse distance, in weighting calls: high enough that the few nearest decide.
_INVERSE_DISTANCE_POWER = 8


class Mode(NamedTuple):
    """A surrogate, the row of its lowest call, and the calls ``(n, d)`` that lie in its region."""

    surrogate: Surrogate
    lowest: int
    seeds: np.ndarray
    chi2: float
    """At the lowest call, but free of any noise."""

    def minima(self) -> np.ndarray:
        """Return the surrogate's local minima, with repeats, below well-spread seeds."""
        z = self.surrogate.ellipsoid.whiten(self.seeds)
        return downhill(self.surrogate, self.seeds[spread_order(z, min(len(z), _DESCENTS))])

    def lowest_predicted(self) -> np.ndarray:
        """Return the lowest of `minima`, as ``(1, d)``."""
        minima = self.minima()
        return minima[[self.surrogate.chi2(minima).argmin()]]

    def with_inner_minima(self) -> "Mode":
        """Add `minima` to the seeds: at a lower level the mode may fall apart around them."""
        return self._replace(seeds=np.vstack([self.seeds, self.minima()]))

    def patch(self, chi2: float) -> Patch:
        """Return the part of the mode below `chi2`, which always holds the best fit."""
        rises, height = self.surrogate.rise(self.seeds), self.surrogate.ellipsoid.height
        rise = max(chi2 - self.surrogate.chi2_centre, max(rises[0], 0) + 1e-6 * height)
        return Patch(self.surrogate, self.seeds[rises < rise], rise)

    def within_cuts(self, distance: np.ndarray | float) -> "Mode":
        """Move the cuts that calls have located inwards by `distance`, and the seeds with them."""
        cuts = self.surrogate.cuts
        cuts = cuts.tightened(np.where(cuts.margins > 0, distance, 0))
        seeds = cuts.project(self.seeds, self.surrogate.ellipsoid.metric)
        return self._replace(surrogate=replace(self.surrogate, cuts=cuts), seeds=seeds)


def predict_everywhere(
    modes: Sequence[Mode], points: np.ndarray, calls: np.ndarray, chi2: np.ndarray
) -> np.ndarray:
    """Return chi2 at `points`, from the lowest surrogate and, far from every mode, the `calls`.

    Out there a surrogate is an extrapolation, so the logarithm of its rise is corrected by its
    error at the nearest calls (Shepard 1968). The correction never moves a point into the region.
    """

    def lowest(where: np.ndarray) -> np.ndarray:
        return np.min([mode.surrogate.chi2(where) for mode in modes], axis=0)

    predicted, best = lowest(points), modes[0].surrogate
    reaches = [
        mode.surrogate.ellipsoid.radii(points) / mode.surrogate.trusted_radius for mode in modes
    ]
    blend = np.clip(np.min(reaches, axis=0) / 2 - 1, 0, 1)
    level = best.chi2_centre + best.ellipsoid.height
    far, outside = np.flatnonzero((blend > 0) & (predicted > level)), chi2 > level
    if not len(far) or not outside.any():
        return predicted
    calls = calls[outside]
    expected = np.maximum(lowest(calls) - level, 1e-3 * best.ellipsoid.height)
    errors = np.log((chi2[outside] - level) / expected)
    for rows in np.array_split(far, -(-len(far) // _POINTS_AT_ONCE)):
        weights = (squared_distances(points[rows], calls) + 1e-12) ** (-_INVERSE_DISTANCE_POWER / 2)
        correction = np.exp(blend[rows] * (weights @ errors) / weights.sum(axis=1))
        predicted[rows] = level + (predicted[rows] - level) * correction
    return predicted
