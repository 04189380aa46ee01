"""A stand-in for a replayed likelihood that is a thousand times faster than a replay."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.surrogate.chi2_model import Surrogate
from cosmoloom.regions.surrogate.connections import downhill
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid, enclosing
from cosmoloom.regions.surrogate.kernels import spread_order
from cosmoloom.regions.surrogate.newton import Taylor
from cosmoloom.regions.theory.peak import Peak
from cosmoloom.regions.theory.surrogate.squares import Squares

_SEEDS = 200


@dataclass(frozen=True)
class ReplaySurrogate(Surrogate):
    """A sum of squares, which is believed a little beyond the replays in its region."""

    squares: Squares
    inside: np.ndarray
    """Well-spread replays that lie in the region, ``(n, d)``."""
    error: float = np.inf
    """The rms error of chi2 at fresh replays in the posterior, once that has been measured."""

    @classmethod
    def around(
        cls, peak: Peak, delta_chi2: float, squares: Squares, points: np.ndarray, rises: np.ndarray
    ) -> "ReplaySurrogate":
        """Return `squares` as a surrogate, given the `rises` of replays at some `points`."""
        ellipsoid = Ellipsoid(peak.point, np.sqrt(delta_chi2) * peak.frame.axes, delta_chi2)
        ball = np.eye(len(peak.point)) * max(1, np.sqrt(4 / delta_chi2))
        z = ellipsoid.whiten(points)
        edge = np.vstack([z / np.sqrt(np.maximum(rises / delta_chi2, 1))[:, None], ball, -ball])
        rows = np.flatnonzero((rises < delta_chi2) & (peak.cuts.excess(points) <= 0))
        rows = rows[spread_order(z[rows], min(len(rows), _SEEDS))] if len(rows) else rows
        return cls(
            ellipsoid,
            None,  # type: ignore[arg-type]
            float(squares(peak.point[None])[0]),
            float(np.linalg.norm(edge, axis=1).max()),
            peak.cuts,
            0.0,
            squares,
            points[rows],
            outline=enclosing(edge),
        )

    @cached_property
    def mode(self) -> Mode:
        """The region around the best fit, which no call has yet been assigned to."""
        best = downhill(self, self.ellipsoid.centre[None])
        return Mode(self, -1, np.vstack([best, self.inside]), float(self.chi2(best)[0]))

    def covariance(self, points: np.ndarray) -> np.ndarray:
        """Return the covariance, ``(n, n)``, of errors that are taken to be unrelated."""
        return self.error**2 * np.eye(len(points))

    def _blocks(self, z: np.ndarray) -> list[np.ndarray]:
        return [z]

    def _value(self, z: np.ndarray) -> np.ndarray:
        chi2 = self.squares(self.ellipsoid.centre + z @ self.ellipsoid.axes)
        return (chi2 - self.chi2_centre) / self.ellipsoid.height

    def _taylor(self, z: np.ndarray) -> Taylor:
        axes, height = self.ellipsoid.axes, self.ellipsoid.height
        chi2, gradient, hessian = self.squares.taylor(self.ellipsoid.centre + z @ axes)
        parts = chi2 - self.chi2_centre, gradient @ axes.T, axes @ hessian @ axes.T
        return Taylor(*(part / height for part in parts))
