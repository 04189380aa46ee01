"""Where the cuts near a basin lie: traced for nothing if stated, else from the calls that fail."""

import numpy as np

from cosmoloom.regions.intervals.boundary import random_directions
from cosmoloom.regions.search.history import CallHistory
from cosmoloom.regions.surrogate.cut_fitting import Cut, fit_cuts, joined
from cosmoloom.regions.surrogate.cuts import Cuts
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.surrogate.kernels import squared_distances

# A stated cut is modelled from pairs of points this far to either side.
_BRACKET = 5e-4
_TRACING_ROUNDS = 8
# Beyond this many pairs, more are added only where the region's boundary shows a need.
_PAIRS_PER_PARAMETER = 15
# Fewer failures than this beyond a cut could be accidents.
_CONVINCING = 3
# A failure is tried again this far away: too near for a cut to lie between, as a rule.
_BESIDE = 1e-4


class CutFinder:
    """The evidence of cuts around one basin."""

    def __init__(self, history: CallHistory) -> None:
        self._history = history
        self._rng = np.random.default_rng(0)
        self._stated: list[Cut] = []
        self._pairs = np.empty((0, 2, history.n_parameters))  # an allowed point, then one not
        self._inside = np.empty((0, history.n_parameters))

    def fit(self, ellipsoid: Ellipsoid, radius: float, *, trace: bool = True) -> Cuts:
        """Return the cuts within `radius` of the centre; unless `trace`, the stated as before."""
        history = self._history
        near = ellipsoid.radii(history.points) < radius
        allowed = history.points[near & np.isfinite(history.chi2)]
        located = fit_cuts(ellipsoid, allowed, history.points[near & history.is_excluded])
        if trace and history.box.allows is not None:
            self._trace(ellipsoid, radius)
        return joined(ellipsoid.centre, located + self._stated)

    def mend(self, points: np.ndarray, ellipsoid: Ellipsoid, radius: float) -> bool:
        """Ask the stated rule at `points` and across the cuts near them, and mend their model.

        Return whether it had erred.
        """
        model, box = joined(ellipsoid.centre, self._stated), self._history.box
        near = points[model.excess(points) > -0.1]
        sides = [model.beside(near, sign * model.precision, ellipsoid.axes) for sign in (1, -1)]
        cloud = np.vstack([points, *sides])
        cloud = cloud[ellipsoid.radii(cloud) < radius]
        allowed, excess = box.is_allowed(cloud), model.excess(cloud)
        agreement = np.where(allowed, -excess, excess) / model.precision
        wrong = np.flatnonzero(agreement < -0.9)
        if not len(wrong):
            return False
        n_new = 2 * len(ellipsoid.centre) + 4
        wrong = wrong[np.argsort(ellipsoid.radii(cloud[wrong]), kind="stable")][:n_new]
        # Each is paired with a point well on the other side, so as to cross the cut squarely.
        deep = agreement > 2
        before = np.vstack([ellipsoid.centre, cloud[allowed & deep]])
        beyond = np.vstack([cloud[~allowed & deep], self._pairs[:, 1]])
        self._cross(cloud[wrong[~allowed[wrong]]], before, ellipsoid, from_allowed=False)
        self._cross(cloud[wrong[allowed[wrong]]], beyond, ellipsoid, from_allowed=True)
        self._inside = np.vstack([before[:n_new], self._inside])[: 5 * n_new]
        self._fit_stated(ellipsoid)
        return True

    def allowed(self, points: np.ndarray, ellipsoid: Ellipsoid) -> np.ndarray:
        """Return `points`, with any beyond a stated cut drawn back to it."""
        history = self._history
        points, beyond = points.copy(), ~history.box.is_allowed(points)
        if beyond.any():
            successes = history.points[np.isfinite(history.chi2)]
            points[beyond] = self._cross(points[beyond], successes, ellipsoid, from_allowed=False)
        return points

    def retry_failures(self, cuts: Cuts, ellipsoid: Ellipsoid, radius: float) -> bool:
        """Call just beside each failure that could be an accident; return whether there was one."""
        history = self._history
        rows = np.flatnonzero(history.is_excluded & (ellipsoid.radii(history.points) < radius))
        if not len(rows):
            return False
        is_beyond = cuts.linearised(history.points[history.is_excluded])[0] > 0
        convincing = (cuts.margins > 0) & (is_beyond.sum(axis=0) >= _CONVINCING)
        convincing &= ~cuts.is_curved | (history.n_retried >= _CONVINCING)
        explained = np.any(convincing & (cuts.linearised(history.points[rows])[0] > 0), axis=1)
        rows = rows[(history.has_accidents | ~explained) & history.can_retry(rows)]
        directions = random_directions(len(rows), history.n_parameters, self._rng)
        history.retry(rows, _BESIDE * directions @ ellipsoid.axes)
        return bool(len(rows))

    def _trace(self, ellipsoid: Ellipsoid, radius: float) -> None:
        """Model the stated cuts anew, and mend the model at random points."""
        d = self._history.n_parameters
        self._inside = self._inside[ellipsoid.radii(self._inside) < radius]
        self._pairs = pairs = self._pairs[ellipsoid.radii(self._pairs[:, 0]) < radius]
        if len(pairs) and np.median(_lengths(pairs, ellipsoid)) > 4 * _BRACKET:  # it has shrunk
            self._pairs = self._bracketed(pairs, ellipsoid)
        self._fit_stated(ellipsoid)
        n_points = 100 + 20 * d
        for _ in range(_TRACING_ROUNDS):
            z = radius * self._rng.random((n_points, 1)) * random_directions(n_points, d, self._rng)
            cloud = np.clip(ellipsoid.centre + z @ ellipsoid.axes, 0, 1)
            is_full = len(self._pairs) > _PAIRS_PER_PARAMETER * (d + 2)
            if is_full or not self.mend(cloud, ellipsoid, radius):
                return

    def _fit_stated(self, ellipsoid: Ellipsoid) -> None:
        allowed = np.vstack([ellipsoid.centre, self._inside, self._pairs[:, 0]])
        cuts = fit_cuts(ellipsoid, allowed, self._pairs[:, 1])
        self._stated = [cut._replace(margin=0.0) for cut in cuts]

    def _cross(
        self, ends: np.ndarray, others: np.ndarray, ellipsoid: Ellipsoid, *, from_allowed: bool
    ) -> np.ndarray:
        """Return the near side of the cut between each of `ends` and the nearest of `others`."""
        gaps = squared_distances(ellipsoid.whiten(ends), ellipsoid.whiten(others))
        if not gaps.size:
            return ends
        pairs = np.stack([ends, others[gaps.argmin(axis=1)]], axis=1)
        pairs = self._bracketed(pairs if from_allowed else pairs[:, ::-1], ellipsoid)
        self._pairs = np.vstack([self._pairs, pairs])
        return pairs[:, 0]

    def _bracketed(self, pairs: np.ndarray, ellipsoid: Ellipsoid) -> np.ndarray:
        """Shorten `pairs` of an allowed and an excluded point, evenly about the cut if possible."""
        box, lengths = self._history.box, _lengths(pairs, ellipsoid)
        close = box.bisect(pairs, np.log2(1 + 30 * lengths / _BRACKET))
        half = (pairs[:, 1:] - pairs[:, :1]) * (_BRACKET / lengths)[:, None, None]
        even = np.clip(close.mean(axis=1, keepdims=True) + half * [[-1], [1]], 0, 1)
        is_right = box.is_allowed(even.reshape(-1, pairs.shape[2])).reshape(-1, 2) == [True, False]
        return np.where(is_right[:, :, None], even, close)


def _lengths(pairs: np.ndarray, ellipsoid: Ellipsoid) -> np.ndarray:
    return np.linalg.norm((pairs[:, 1] - pairs[:, 0]) @ ellipsoid.whitening, axis=1) + 1e-300
