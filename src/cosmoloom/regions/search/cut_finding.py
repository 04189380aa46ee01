"""Where the cuts near a basin lie: traced for nothing if stated, else from the calls that fail."""

import numpy as np

from cosmoloom.regions.intervals.boundary import random_directions
from cosmoloom.regions.search.history import CallHistory
from cosmoloom.regions.surrogate.cut_fitting import Cut, fit_cuts, joined
from cosmoloom.regions.surrogate.cuts import PRECISION, Cuts
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.surrogate.kernels import squared_distances

# A stated cut is modelled from pairs of points this far to either side, and mended where it errs.
_BRACKET, _TRACING_ERROR = 1e-3, 2e-3
_TRACING_ROUNDS = 8
# Fewer failures than this beyond a cut could be accidents.
_CONVINCING = 3


class CutFinder:
    """The evidence of cuts around one basin."""

    def __init__(self, history: CallHistory) -> None:
        self._history = history
        self._rng = np.random.default_rng(0)
        self._stated: list[Cut] = []
        self._crossings = np.empty((0, 2, history.n_parameters))

    def fit(self, ellipsoid: Ellipsoid, radius: float, *, trace: bool = True) -> Cuts:
        """Return the cuts within `radius` of the centre; unless `trace`, the stated as before."""
        history = self._history
        near = ellipsoid.radii(history.points) < radius
        excluded = history.points[near & history.is_excluded]
        cuts = []
        if len(excluded):
            cuts = fit_cuts(ellipsoid, history.points[near & np.isfinite(history.chi2)], excluded)
        if trace and history.box.allows is not None:
            self._stated = [cut._replace(margin=0.0) for cut in self._trace(ellipsoid, radius)]
        return joined(ellipsoid.centre, cuts + self._stated)

    def allowed(self, points: np.ndarray, ellipsoid: Ellipsoid) -> np.ndarray:
        """Return `points`, with any beyond a stated cut drawn back to it."""
        points, beyond = points.copy(), ~self._history.box.is_allowed(points)
        if beyond.any():
            history = self._history
            anchors = history.points[np.isfinite(history.chi2)]
            points[beyond] = self._cross(points[beyond], anchors, ellipsoid, order=-1)
        return points

    def retry_failures(self, cuts: Cuts, ellipsoid: Ellipsoid, radius: float) -> bool:
        """Call just beside each failure that could be an accident; return whether there was one."""
        history = self._history
        rows = np.flatnonzero(history.is_excluded & (ellipsoid.radii(history.points) < radius))
        found = cuts.margins > 0
        if not len(rows) or not found.any():
            return False
        values, normals = (part[:, found] for part in cuts.linearised(history.points[rows]))
        beyond = cuts.linearised(history.points[history.is_excluded])[0][:, found] > 0
        unsure = history.has_accidents | (beyond.sum(axis=0) < _CONVINCING)
        unsure |= cuts.curvatures[found].any(axis=(1, 2)) & (history.n_retried < _CONVINCING)
        cut = values.argmax(axis=1)
        asked = (unsure[cut] | (values.max(axis=1) <= 0)) & history.can_retry(rows)
        outwards = normals[np.arange(len(rows)), cut][asked] @ ellipsoid.axes.T
        outwards /= np.linalg.norm(outwards, axis=1, keepdims=True) + 1e-300
        jitter = random_directions(len(outwards), history.n_parameters, self._rng) / 2
        history.retry(rows[asked], PRECISION * (outwards + jitter) @ ellipsoid.axes)
        return bool(asked.any())

    def _trace(self, ellipsoid: Ellipsoid, radius: float) -> list[Cut]:
        """Model the stated cuts, and mend the model wherever the caller's rule contradicts it."""
        box, d = self._history.box, self._history.n_parameters
        near = self._crossings[ellipsoid.radii(self._crossings[:, 0]) < radius]
        if len(near) and np.median(_lengths(near, ellipsoid)) > 4 * _BRACKET:  # it has shrunk
            near = self._bracketed(near, ellipsoid)
        self._crossings, inside, n_points = near, ellipsoid.centre[None], 100 + 20 * d
        for _ in range(_TRACING_ROUNDS):
            before, beyond = self._crossings.swapaxes(0, 1)
            cuts = fit_cuts(ellipsoid, np.vstack([inside, before]), beyond)
            model = joined(ellipsoid.centre, cuts)
            z = radius * self._rng.random((n_points, 1)) * random_directions(n_points, d, self._rng)
            cloud = np.clip(ellipsoid.centre + z @ ellipsoid.axes, 0, 1)
            outside = cloud[model.excess(cloud) > 0]
            sides = [model.tightened(sign * 1.1 * _TRACING_ERROR) for sign in (1, -1)]
            cloud = np.vstack([cloud, *(side.project(outside, ellipsoid.metric) for side in sides)])
            cloud = cloud[ellipsoid.radii(cloud) < radius]
            allowed, excess = box.is_allowed(cloud), model.excess(cloud)
            wrong = np.where(allowed, excess, -excess) > _TRACING_ERROR
            if not wrong.any():
                break
            inside = np.vstack([inside, cloud[:n_points][allowed[:n_points]][: 10 * d]])
            ends = np.flatnonzero(wrong)[np.argsort(ellipsoid.radii(cloud[wrong]))][: 4 * d + 8]
            # Each is paired with a point well on the other side, so as to cross the cut squarely.
            deep = ~wrong & (np.abs(excess) > 2 * _TRACING_ERROR) | np.isinf(excess)
            allowed_pool = np.vstack([ellipsoid.centre, cloud[allowed & deep]])
            excluded_pool = np.vstack([cloud[~allowed & deep], beyond])
            self._cross(cloud[ends[~allowed[ends]]], allowed_pool, ellipsoid, order=-1)
            self._cross(cloud[ends[allowed[ends]]], excluded_pool, ellipsoid, order=1)
        return cuts

    def _cross(
        self, ends: np.ndarray, others: np.ndarray, ellipsoid: Ellipsoid, *, order: int
    ) -> np.ndarray:
        """Return the near side of the cut between each of `ends` and the nearest of `others`.

        `order` is 1 if `ends` are the allowed points, else -1.
        """
        gaps = squared_distances(ellipsoid.whiten(ends), ellipsoid.whiten(others))
        if not gaps.size:
            return ends
        pairs = np.stack([ends, others[gaps.argmin(axis=1)]][::order], axis=1)
        pairs = self._bracketed(pairs, ellipsoid)
        self._crossings = np.vstack([self._crossings, pairs])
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
