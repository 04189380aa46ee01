"""Numbers that came with the calls, such as derived parameters, interpolated between them."""

from typing import NamedTuple

import numpy as np

from cosmoloom.regions.surrogate.chi2_model import Surrogate
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.surrogate.gaussian_process import GaussianProcess, Training, fit_process

# Calls out to this many times the region's reach are matched closely; beyond, ever more loosely.
_CLOSE, _FARTHEST = 1.2, 30.0
_TUNING_STEPS = 25


class Interpolator(NamedTuple):
    """Maps points of the unit cube, ``(n, d)``, to one quantity; a constant needs no process."""

    ellipsoid: Ellipsoid
    middle: float
    scale: float = 0.0
    process: GaussianProcess | None = None

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the quantity at `points`."""
        if self.process is None:
            return np.full(len(points), self.middle)
        blocks = np.array_split(self.ellipsoid.whiten(points), 1 + len(points) // 256)
        return self.middle + self.scale * np.vstack([self.process.mean(z) for z in blocks])[:, 0]


def interpolator(surrogate: Surrogate, calls: np.ndarray, values: np.ndarray) -> Interpolator:
    """Return the interpolator near a mode of `values`, which are NaN at any of `calls` without."""
    ellipsoid, d = surrogate.ellipsoid, calls.shape[1]
    distances = np.where(np.isfinite(values), ellipsoid.radii(calls) / surrogate.reach, np.inf)
    rows = np.argsort(distances, kind="stable")[: len(surrogate.process.sites)]
    rows = rows[distances[rows] < _FARTHEST]
    if not len(rows):
        return Interpolator(ellipsoid, np.nan)
    close = values[rows[: max(d + 1, np.sum(distances < _CLOSE))]]
    middle, scale = values[rows[0]], 2 * np.std(close)
    if not scale:
        return Interpolator(ellipsoid, middle)
    training = Training(
        sites=ellipsoid.whiten(calls[rows]),
        targets=(values[rows, None] - middle) / scale,
        remoteness=np.maximum(0, distances[rows] - _CLOSE) ** 3,
        parameter_axes=ellipsoid.axes / ellipsoid.extents,
        degree=2,
    )
    process = fit_process(training, start=None, n_steps=_TUNING_STEPS)
    return Interpolator(ellipsoid, middle, scale, process)
