"""Coordinates in which the neighbourhood of a best fit is the unit ball."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cosmoloom.regions.surrogate.newton import absolute

# Limits on the squared shrinking of an axis in one reshaping, which keep rounding errors small.
_CHANGE = 1e-2, 1e4
# Boundary points with a variance in this range, once whitened, are taken to follow the ellipsoid.
_ELLIPSOIDAL = 0.3, 2.0
_FEWEST_POINTS_PER_AXIS = 3
_ENCLOSING_STEPS = 12


@dataclass(frozen=True)
class Ellipsoid:
    """Whitened coordinates z, with ``point = centre + z @ axes``.

    Chi2 changes by about `height` across the unit ball.
    """

    centre: np.ndarray
    axes: np.ndarray
    height: float

    @cached_property
    def whitening(self) -> np.ndarray:
        """The inverse of `axes`."""
        return np.linalg.inv(self.axes)

    @cached_property
    def metric(self) -> np.ndarray:
        """The matrix G for which ``|z|^2 = offset @ G @ offset``."""
        return self.whitening @ self.whitening.T

    @property
    def extents(self) -> np.ndarray:
        """The half-width of the unit ball along each parameter."""
        return np.linalg.norm(self.axes, axis=0)

    def whiten(self, points: np.ndarray) -> np.ndarray:
        """Return the coordinates z of `points`, ``(..., d)``."""
        return (points - self.centre) @ self.whitening

    def radii(self, points: np.ndarray) -> np.ndarray:
        """Return ``|z|`` of `points`, ``(..., d)``."""
        return np.linalg.norm(self.whiten(points), axis=-1)


def whitening_change(
    axes: np.ndarray, curvature: np.ndarray, slopes: np.ndarray, radius: float
) -> np.ndarray:
    """Return the matrix that turns `axes` into those of the ellipsoid where chi2 rises by one.

    The rise is ``z @ curvature @ z`` along `axes`. Against a wall or a cut it is the slope that
    makes a region thin, so the `slopes` across each, ``(k, d)``, count too.
    No axis is longer than `radius`.
    """
    metric = absolute(curvature) + axes @ axes.T / radius**2 + (axes @ slopes.T) @ (slopes @ axes.T)
    eigenvalues, vectors = np.linalg.eigh(metric)
    return vectors.T / np.sqrt(np.clip(eigenvalues, *_CHANGE))[:, None]


def change_to_fit(ellipsoid: Ellipsoid, boundary: np.ndarray) -> np.ndarray:
    """Return the change of axes that fits `ellipsoid` to boundary points that stray from it.

    The curvature at the best fit says little of a bent or flat-bottomed region.
    """
    d = len(ellipsoid.centre)
    if len(boundary) < _FEWEST_POINTS_PER_AXIS * d:
        return np.eye(d)
    z = ellipsoid.whiten(boundary)
    variances, vectors = np.linalg.eigh(d * z.T @ z / len(z))
    variances = np.maximum(variances, 1e-6)
    return vectors.T * np.sqrt(variances / np.clip(variances, *_ELLIPSOIDAL))[:, None]


def enclosing(points: np.ndarray) -> Ellipsoid:
    """Return nearly the smallest ellipsoid that holds `points`, ``(n, d)`` (Titterington 1978)."""
    n, d = points.shape
    weights = np.full(n, 1 / n)
    for _ in range(_ENCLOSING_STEPS):
        centre = weights @ points
        rows = np.sqrt(weights)[:, None] * (points - centre)
        ellipsoid = Ellipsoid(centre, np.linalg.cholesky(rows.T @ rows).T, 1.0)
        radii = ellipsoid.radii(points)
        weights *= (1 + radii**2) / (1 + d)
    return Ellipsoid(centre, radii.max() * ellipsoid.axes, 1.0)
