"""A stand-in for a replayed likelihood that is about a thousand times faster than a replay.

It is the quadratic at the best fit, bent along the directions in which gradients stray from that
quadratic's (the active subspace of Constantine, Dow & Wang 2014).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.surrogate.chi2_model import Surrogate
from cosmoloom.regions.surrogate.connections import downhill
from cosmoloom.regions.surrogate.newton import Taylor
from cosmoloom.regions.theory.peak import Quadratic
from cosmoloom.regions.theory.surrogate.bending import Bending

_TRUSTED_REACHES = 1.3


@dataclass(frozen=True)
class ReplaySurrogate(Surrogate):
    """Predicts a replay's whole table. The bending's variables are ``z @ rotation``."""

    quadratic_part: Quadratic
    rotation: np.ndarray
    bending: Bending
    n_terms: int
    """How many of the table's columns add up to chi2."""
    columns: np.ndarray | None = None
    """Maps the bending's features to what the quadratic leaves of each column."""
    error: float = np.inf
    """The rms error of chi2 at fresh replays, once that has been measured."""

    def table(self, points: np.ndarray) -> np.ndarray:
        """Return each term and derived parameter, ``(n, c)``, at `points` of the unit cube."""
        table = self.quadratic_part(points)
        for start in range(0, len(points), 1024) if self.columns is not None else ():
            y = self.ellipsoid.whiten(points[start : start + 1024]) @ self.rotation
            table[start : start + 1024] += self.bending.features(y) @ self.columns
        return table

    @cached_property
    def minimum(self) -> np.ndarray:
        """The best fit, ``(d,)``."""
        return downhill(self, self.ellipsoid.centre[None])[0]

    @property
    def mode(self) -> Mode:
        """The region around `minimum`, which no call has yet been assigned to."""
        return Mode(self, -1, self.minimum[None], float(self.chi2(self.minimum[None])[0]))

    @property
    def trusted_radius(self) -> float:
        """Nearer than a process's, since a polynomial goes wild beyond its last replays."""
        return _TRUSTED_REACHES * self.reach

    def covariance(self, points: np.ndarray) -> np.ndarray:
        """Return the covariance, ``(n, n)``, of errors that are taken to be unrelated."""
        return self.error**2 * np.eye(len(points))

    def _blocks(self, z: np.ndarray) -> list[np.ndarray]:
        return [z]

    @cached_property
    def _total(self) -> tuple[np.ndarray, np.ndarray]:
        """The slope and curvature of chi2 at the centre."""
        parts = self.quadratic_part.moved(self.ellipsoid)[2:]
        slope, curvature = (part[..., : self.n_terms].sum(axis=-1) for part in parts)
        return slope, curvature

    @cached_property
    def _bent_at_centre(self) -> float:
        return self.bending(np.zeros((1, len(self.rotation))))[0]

    def _value(self, z: np.ndarray) -> np.ndarray:
        (slope, curvature), bent = (
            self._total,
            self.bending(z @ self.rotation) - self._bent_at_centre,
        )
        return (np.sum((slope + z @ curvature) * z, axis=1) + bent) / self.ellipsoid.height

    def _taylor(self, z: np.ndarray) -> Taylor:
        (slope, curvature), turn, height = self._total, self.rotation, self.ellipsoid.height
        gradient, hessian = self.bending.derivatives(z @ turn)
        return Taylor(
            self._value(z),
            (slope + 2 * z @ curvature + gradient @ turn.T) / height,
            (2 * curvature + turn @ hessian @ turn.T) / height,
        )
