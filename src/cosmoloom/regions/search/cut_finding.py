"""Where the cuts near a basin lie: traced for nothing if stated, else from the calls that fail."""

import numpy as np

from cosmoloom.regions.intervals.boundary import random_directions
from cosmoloom.regions.search.history import CallHistory
from cosmoloom.regions.surrogate.cut_fitting import Cut, fit_cuts, joined
from cosmoloom.regions.surrogate.cuts import Cuts
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.surrogate.kernels import squared_distances

# A stated cut is modelled from points this far to either side. Any nearer to it than the second
# distance would leave no margin that rounding does not swamp.
_BRACKET, _TOO_NEAR = 5e-4, 2e-5
_TRACING_ROUNDS = 8
# Beyond this many points outside, more are added only where the region's boundary shows a need.
_POINTS_PER_PARAMETER = 15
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
        self._inside = self._outside = np.empty((0, history.n_parameters))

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
        beyond = np.vstack([cloud[~allowed & deep], self._outside])
        outwards = _paired(cloud[wrong[allowed[wrong]]], beyond, ellipsoid)
        inwards = _paired(cloud[wrong[~allowed[wrong]]], before, ellipsoid)[:, ::-1]
        pairs = np.vstack([outwards, inwards])
        crossings = self._crossings(pairs, ellipsoid).mean(axis=1)
        half = (pairs[:, 1] - pairs[:, 0]) * (_BRACKET / _lengths(pairs, ellipsoid))[:, None]
        evidence = [crossings - half, crossings + half, cloud[wrong], before[:n_new]]
        self._remember(np.clip(np.vstack(evidence), 0, 1), ellipsoid)
        self._fit_stated(ellipsoid)
        return True

    def allowed(self, points: np.ndarray, ellipsoid: Ellipsoid) -> np.ndarray:
        """Return `points`, with any beyond a stated cut drawn back to it."""
        history = self._history
        points, beyond = points.copy(), ~history.box.is_allowed(points)
        if beyond.any():
            successes = history.points[np.isfinite(history.chi2)]
            pairs = _paired(points[beyond], successes, ellipsoid)[:, ::-1]
            # Squarely, if the model allows it: the nearest success may lie along the cut.
            model = joined(ellipsoid.centre, self._stated)
            inner = model.tightened(2 * model.precision).project(points[beyond], ellipsoid.metric)
            pairs[:, 0] = np.where(history.box.is_allowed(inner)[:, None], inner, pairs[:, 0])
            points[beyond] = self._crossings(pairs, ellipsoid)[:, 0]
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
        self._outside = self._outside[ellipsoid.radii(self._outside) < radius]
        self._fit_stated(ellipsoid)
        n_points = 100 + 20 * d
        for _ in range(_TRACING_ROUNDS):
            z = radius * self._rng.random((n_points, 1)) * random_directions(n_points, d, self._rng)
            cloud = np.clip(ellipsoid.centre + z @ ellipsoid.axes, 0, 1)
            is_full = len(self._outside) > _POINTS_PER_PARAMETER * (d + 2)
            if is_full or not self.mend(cloud, ellipsoid, radius):
                return

    def _fit_stated(self, ellipsoid: Ellipsoid) -> None:
        cuts = fit_cuts(ellipsoid, np.vstack([ellipsoid.centre, self._inside]), self._outside)
        self._stated = [cut._replace(margin=0.0) for cut in cuts]

    def _remember(self, points: np.ndarray, ellipsoid: Ellipsoid) -> None:
        """Keep those `points` that lie clearly to one side of the stated cuts."""
        nudges = _TOO_NEAR * self._rng.normal(size=points.shape) @ ellipsoid.axes
        first, second = (
            self._history.box.is_allowed(np.clip(points + nudge, 0, 1))
            for nudge in (nudges, -nudges)
        )
        is_allowed = self._history.box.is_allowed(points)
        self._inside = np.vstack([self._inside, points[is_allowed & first & second]])
        self._outside = np.vstack([self._outside, points[~(is_allowed | first | second)]])

    def _crossings(self, pairs: np.ndarray, ellipsoid: Ellipsoid) -> np.ndarray:
        """Close in on the cut between each of `pairs`, an allowed point and one not."""
        return self._history.box.bisect(pairs, np.log2(1 + _lengths(pairs, ellipsoid) / _TOO_NEAR))


def _paired(points: np.ndarray, others: np.ndarray, ellipsoid: Ellipsoid) -> np.ndarray:
    """Return each of `points` with the nearest of `others`, if there are any, ``(n, 2, d)``."""
    if not len(others):
        return np.empty((0, 2, points.shape[1]))
    gaps = squared_distances(ellipsoid.whiten(points), ellipsoid.whiten(others))
    return np.stack([points, others[gaps.argmin(axis=1)]], axis=1)


def _lengths(pairs: np.ndarray, ellipsoid: Ellipsoid) -> np.ndarray:
    return np.linalg.norm((pairs[:, 1] - pairs[:, 0]) @ ellipsoid.whitening, axis=1) + 1e-300
