"""A Gaussian process that conditions each prediction on the nearest known points alone."""

import math
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.surrogate.growing_tree import GrowingTree
from cosmoloom.regions.surrogate.kernels import STRADDLE_WIDTH, matern_five_halves
from cosmoloom.runtime.compiling import kernel

_LENGTH = 10.0
"""The kernel's length, in radii of the neighbourhood: long enough to follow a quadratic."""
_NUGGET = 1e-13
"""Just above the rounding of the covariances, for points that nearly coincide."""
_NEIGHBOURS_PER_TERM, FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 1.6, 15, 100
"""A quadratic needs more points than it has terms. On WMAP7's six parameters the error of chi2 near
the region is ten times smaller with 45 neighbours than with the 15 of the poster's authors."""
_ROUGH_SLACK = 2.0
"""Spares the search of a large tree most of its leaves, and still finds most neighbours."""
_CHUNK_BYTES = 2**18
"""Queries are solved side by side, as many as keep their covariances in the processor's cache."""
_CALIBRATION_POINTS = 500
"""Enough to place the 95% point of the errors to about a tenth."""


class Prediction(NamedTuple):
    """The predictive mean and standard deviation at each of n points."""

    mean: np.ndarray
    std: np.ndarray


class NeighbourProcess:
    """Gaussian-process regression in the unit cube, at a cost that hardly grows with its data.

    With ``K`` the covariance of a query's `n_neighbours` nearest points, ``k`` their covariance
    with the query, ``y`` their values and ``m`` their average (Rasmussen & Williams 2006, 2.2),

        mean = m + k^T K^-1 (y - m),    std = A sqrt(1 - k^T K^-1 k).

    The kernel is Matern 5/2. Its length follows the distance R to the last neighbour, so that it
    suits sparse and crowded parts alike, and so does ``A = amplitude R^2``.

    A value may be NaN, for a failed call. It takes no part in the sums, and the prediction is NaN
    wherever it is the nearest point.
    """

    def __init__(
        self, n_dimensions: int, capacity: int, *, n_neighbours: int | None = None
    ) -> None:
        enough = _NEIGHBOURS_PER_TERM * math.comb(n_dimensions + 2, 2)
        self.n_neighbours = n_neighbours or round(
            np.clip(enough, FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS)
        )
        self.amplitude = 1.0
        self.worst_error = 1.0
        self._tree = GrowingTree(n_dimensions, capacity)
        self._points = np.zeros((capacity, n_dimensions))
        self._values = np.zeros(capacity)

    @property
    def points(self) -> np.ndarray:
        """The known points, ``(n, d)``."""
        return self._points[: self._tree.size]

    @property
    def values(self) -> np.ndarray:
        """Their values, ``(n,)``."""
        return self._values[: self._tree.size]

    def add(self, points: np.ndarray, values: np.ndarray) -> None:
        """Learn the `values`, ``(n,)``, at `points`, ``(n, d)``."""
        new = slice(self._tree.size, self._tree.size + len(points))
        self._tree.add(points)
        self._points[new], self._values[new] = points, values

    def nearest(self, points: np.ndarray, k: int) -> np.ndarray:
        """Return the indices, ``(n, k)``, of the known points nearest to each of `points`."""
        return self._tree.nearest(points, k)

    def predict(self, points: np.ndarray, *, rough: bool = False) -> Prediction:
        """Predict at `points`, ``(n, d)``; if `rough`, quickly, from a few nearly nearest."""
        k, slack = (FEWEST_NEIGHBOURS, _ROUGH_SLACK) if rough else (self.n_neighbours, 1.0)
        size = max(_CHUNK_BYTES // (4 * k * (k + 1)), 32)
        mean, std = np.empty((2, len(points)))
        for start in range(0, len(points), size):
            rows = slice(start, start + size)
            chunk = np.ascontiguousarray(points[rows], dtype=float)
            mean[rows], std[rows] = self._condition(
                chunk, self._tree.nearest(chunk, k, slack=slack)
            )
        return Prediction(mean, self.amplitude * std)

    def calibrate(self) -> None:
        """Set `amplitude` so that 95% of leave-one-out errors lie within 1.96 `std`.

        The largest of them, in units of `std`, becomes `worst_error`.
        """
        sample = np.flatnonzero(np.isfinite(self.values))
        if len(sample) < 2:
            return
        sample = sample[:: -(-len(sample) // _CALIBRATION_POINTS)]
        others = self.nearest(self.points[sample], self.n_neighbours + 1)[:, 1:].copy()
        mean, std = self._condition(self.points[sample], others)
        errors = np.abs(mean - self.values[sample]) / std
        errors = errors[errors > 0]  # those on a plateau vanish, and say nothing of the rest
        if len(errors):
            self.amplitude = float(np.quantile(errors, 0.95)) / STRADDLE_WIDTH
            self.worst_error = float(errors.max()) / self.amplitude

    def _condition(self, queries: np.ndarray, neighbours: np.ndarray) -> Prediction:
        """Predict, for unit amplitude, from the known points with the indices `neighbours`."""
        distances = _pair_distances(self._points, queries, neighbours)
        squared_radius = distances[-1] + np.finfo(float).eps ** 2
        distances *= 1 / (_LENGTH**2 * squared_radius)
        values = np.ascontiguousarray(self._values[neighbours].T)
        failed = np.isnan(values)
        values[failed] = 0
        average = values.sum(axis=0) / np.maximum(np.sum(~failed, axis=0), 1)
        noise = np.where(failed, np.inf, _NUGGET)
        shift, variance = _eliminate(matern_five_halves(distances), noise, values - average)
        mean = np.where(failed[0], np.nan, average + shift)
        return Prediction(mean, squared_radius * np.sqrt(variance))


@kernel
def _pair_distances(points: np.ndarray, queries: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Return the squared distances among each query's k neighbours and, last, the query itself.

    Row ``i (i - 1) / 2 + j`` holds the pair ``j < i``. Queries lie along the last axis, here and
    in `_eliminate`, so that one vector instruction serves several of their small problems.
    """
    (n, k), d = neighbours.shape, points.shape[1]
    members = np.empty((k + 1, d, n))
    for q in range(n):
        for axis in range(d):
            for i in range(k):
                members[i, axis, q] = points[neighbours[q, i], axis]
            members[k, axis, q] = queries[q, axis]
    distances = np.zeros((k * (k + 1) // 2, n))
    for i in range(k + 1):
        for j in range(i):
            for axis in range(d):
                for q in range(n):
                    step = members[i, axis, q] - members[j, axis, q]
                    distances[i * (i - 1) // 2 + j, q] += step * step
    return distances


@kernel(error_model="numpy")
def _eliminate(
    covariance: np.ndarray, noise: np.ndarray, residuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return ``k^T K^-1 residuals`` and ``1 - k^T K^-1 k``, overwriting the arguments.

    This is the Cholesky factorisation of the joint covariance of neighbours and query, whose last
    pivot is the conditional variance. Infinite `noise` leaves a neighbour out.
    """
    k, n = residuals.shape
    scale = np.empty((k, n))
    shift, variance = np.zeros(n), np.empty(n)
    for i in range(k + 1):
        row = covariance[i * (i - 1) // 2 : i * (i + 1) // 2]
        variance[:] = 1.0
        shift[:] = 0.0
        for j in range(i):
            for m in range(j):
                earlier = covariance[j * (j - 1) // 2 + m]
                for q in range(n):
                    row[j, q] -= row[m, q] * earlier[q]
            for q in range(n):
                row[j, q] *= scale[j, q]
            for q in range(n):
                variance[q] -= row[j, q] * row[j, q]
                shift[q] += row[j, q] * residuals[j, q]
        for q in range(n):
            variance[q] = max(variance[q], _NUGGET)
        if i < k:
            for q in range(n):
                scale[i, q] = 1 / np.sqrt(variance[q] + noise[i, q])
                residuals[i, q] = (residuals[i, q] - shift[q]) * scale[i, q]
    return shift, variance
