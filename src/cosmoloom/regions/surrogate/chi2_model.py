"""A cheap stand-in for chi2 in one basin, over the unit cube."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from cosmoloom.regions.surrogate.cuts import Cuts
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.surrogate.gaussian_process import GaussianProcess
from cosmoloom.regions.surrogate.newton import Taylor, absolute

# How far a surrogate is believed, in units of the farthest call known to lie in its region.
_TRUSTED_REACHES = 1.5
# In heights: where floor and process meet is rounded, or Newton's method would stick there.
_ROUNDING = 0.1
# Kernel entries computed at once: small enough to stay in the processor's cache.
_BLOCK_ENTRIES = 2**15


@dataclass(frozen=True)
class Surrogate(ABC):
    """Predicts the rise of chi2 above `chi2_centre`, its true value at the ellipsoid's centre.

    An extrapolating process can dip anywhere. So the rise is never taken below a floor, which
    passes one `height` somewhat beyond the calls in the region, and lies under any Gaussian.
    """

    ellipsoid: Ellipsoid
    process: GaussianProcess
    chi2_centre: float
    reach: float
    """The greatest ``|z|`` of a call in the region, and at least 1."""
    cuts: Cuts
    """They bound the region. The predictions run on smoothly beyond them."""
    offset: float
    """Taken from the process, in heights: the noise that fell on the call at the centre."""
    outline: Ellipsoid | None = field(default=None, kw_only=True)
    """In z: holds the calls in the region, where a ball of radius `reach` would do so loosely."""

    def without_noise(self) -> Self:
        """Return the same predictions, as rises above the predicted chi2 at the centre."""
        offset = float(self._value(np.zeros((1, len(self.ellipsoid.centre))))[0])
        centre = self.chi2_centre + self.ellipsoid.height * (offset - self.offset)
        return replace(self, chi2_centre=centre, offset=offset)

    def rise(self, points: np.ndarray) -> np.ndarray:
        """Return the predicted rise, ``(n,)``, at `points`, ``(n, d)``."""
        z = self.ellipsoid.whiten(points)
        rise = np.concatenate([self._value(block) for block in self._blocks(z)]) - self.offset
        return self.ellipsoid.height * (rise + _ramp(self._floor(z) - rise)[0])

    def chi2(self, points: np.ndarray) -> np.ndarray:
        """Return the predicted chi2, ``(n,)``."""
        return self.chi2_centre + self.rise(points)

    def taylor(self, points: np.ndarray, *, floored: bool = True) -> Taylor:
        """Return the rise with its derivatives, in units of the ellipsoid's height."""
        z, whitening = self.ellipsoid.whiten(points), self.ellipsoid.whitening
        parts = zip(*(self._taylor(block) for block in self._blocks(z)), strict=True)
        value, gradient, hessian = (np.concatenate(part) for part in parts)
        value -= self.offset
        if floored:
            lift, share, bend = _ramp(self._floor(z) - value)
            slope = 4 * (z - self.trusted.centre) @ self.trusted.metric - gradient
            curvature = 4 * self.trusted.metric - hessian
            value += lift
            gradient += share[:, None] * slope
            hessian += share[:, None, None] * curvature
            hessian += bend[:, None, None] * slope[:, :, None] * slope[:, None]
        return Taylor(value, gradient @ whitening.T, whitening @ hessian @ whitening.T)

    def quadratic(self, points: np.ndarray) -> np.ndarray:
        """Return chi2 extrapolated from the centre to second order, never to below it."""
        slope, curvature = self._at_centre
        z = self.ellipsoid.whiten(points)
        rise = z @ slope + np.sum(z @ curvature * z, axis=1)
        return self.chi2_centre + self.ellipsoid.height * np.maximum(rise, 0)

    def extrapolated(self, rise: float, ball: np.ndarray) -> np.ndarray:
        """Map points of the unit `ball` to where the quadratic at the centre is under `rise`.

        It knows no cut, so its own minimum, at the middle of the ball, may lie far below 0.
        """
        slope, curvature = self._at_centre
        eigenvalues, vectors = np.linalg.eigh(curvature)
        axes = (vectors / np.sqrt(np.maximum(eigenvalues, 1e-6))).T
        way = -axes @ slope / 2
        z = (way + ball * np.sqrt(rise / self.ellipsoid.height + way @ way)) @ axes
        return np.clip(self.ellipsoid.centre + z @ self.ellipsoid.axes, 0, 1)

    @cached_property
    def _at_centre(self) -> tuple[np.ndarray, np.ndarray]:
        _, gradient, hessian = self._taylor(np.zeros((1, len(self.ellipsoid.centre))))
        return gradient[0], absolute(hessian[0]) / 2

    @property
    def trusted_radius(self) -> float:
        """About the greatest ``|z|`` at which the floor passes one height."""
        return _TRUSTED_REACHES * self.reach

    @cached_property
    def trusted(self) -> Ellipsoid:
        """In z: where the floor passes one height."""
        identity = np.eye(len(self.ellipsoid.centre))
        outline = self.outline or Ellipsoid(0 * identity[0], self.reach * identity, 1.0)
        return replace(outline, axes=_TRUSTED_REACHES * outline.axes)

    def uncertainty(self, points: np.ndarray) -> np.ndarray:
        """Return the standard deviation, ``(n,)``, that the process expects of its errors."""
        blocks = np.array_split(points, 1 + len(points) // 128)
        return np.sqrt(np.abs(np.concatenate([np.diag(self.covariance(b)) for b in blocks])))

    def doubt(self, points: np.ndarray) -> np.ndarray:
        """Return the `uncertainty`, or what the floor adds to the prediction if that is more."""
        blocks = self._blocks(self.ellipsoid.whiten(points))
        unfloored = np.concatenate([self._value(block) for block in blocks]) - self.offset
        lift = self.rise(points) - self.ellipsoid.height * unfloored
        return np.maximum(self.uncertainty(points), lift)

    @abstractmethod
    def covariance(self, points: np.ndarray) -> np.ndarray:
        """Return the covariance, ``(n, n)``, of the errors of chi2 near the boundary."""

    @abstractmethod
    def _value(self, z: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _taylor(self, z: np.ndarray) -> Taylor: ...

    def _floor(self, z: np.ndarray) -> np.ndarray:
        return 2 * np.sum(self.trusted.whiten(z) ** 2, axis=1) - 1

    def _blocks(self, z: np.ndarray) -> list[np.ndarray]:
        size = max(_BLOCK_ENTRIES // len(self.process.sites), 8 * z.shape[1])
        return [z[start : start + size] for start in range(0, max(len(z), 1), size)]


@dataclass(frozen=True)
class ScalarSurrogate(Surrogate):
    """Models chi2 itself, as ``z @ curvature @ z`` plus the process."""

    curvature: np.ndarray

    def covariance(self, points: np.ndarray) -> np.ndarray:
        """Return the covariance, ``(n, n)``, of the errors of chi2."""
        return self.ellipsoid.height**2 * self.process.covariance(self.ellipsoid.whiten(points))

    def _value(self, z: np.ndarray) -> np.ndarray:
        return np.sum(z @ self.curvature * z, axis=1) + self.process.mean(z)[:, 0]

    def _taylor(self, z: np.ndarray) -> Taylor:
        expansion, weights = self.process.kernel.expand(z, self.process.sites), self.process.weights
        pull = z @ self.curvature
        return Taylor(
            np.sum(pull * z, axis=1) + expansion.values @ weights[:, 0],
            2 * pull + expansion.jacobian(weights)[:, :, 0],
            2 * self.curvature + expansion.hessian(weights[:, 0]),
        )


@dataclass(frozen=True)
class VectorSurrogate(Surrogate):
    """Models the residuals, as ``sqrt(height) * basis @ (origin + process)``.

    They are nearly linear where their sum of squares is sharply curved. The orthonormal `basis`
    spans the residuals of the calls, so it has no more columns than there are calls.
    """

    origin: np.ndarray
    basis: np.ndarray

    def residuals(self, points: np.ndarray) -> np.ndarray:
        """Return the predicted residual vectors, ``(n, m)``."""
        change = self.process.mean(self.ellipsoid.whiten(points))
        return np.sqrt(self.ellipsoid.height) * (self.origin + change) @ self.basis.T

    def covariance(self, points: np.ndarray) -> np.ndarray:
        """Return the covariance of the errors of chi2, where it has risen by one height."""
        return 4 * self.ellipsoid.height**2 * self.process.covariance(self.ellipsoid.whiten(points))

    def _value(self, z: np.ndarray) -> np.ndarray:
        change = self.process.mean(z)
        return np.sum(change * (2 * self.origin + change), axis=1)

    def _taylor(self, z: np.ndarray) -> Taylor:
        expansion, weights = self.process.kernel.expand(z, self.process.sites), self.process.weights
        change, jacobian = expansion.values @ weights, expansion.jacobian(weights)
        residuals = self.origin + change
        return Taylor(
            np.sum(change * (self.origin + residuals), axis=1),
            2 * (jacobian @ residuals[:, :, None])[:, :, 0],
            2 * (jacobian @ jacobian.transpose(0, 2, 1) + expansion.hessian(residuals @ weights.T)),
        )


def _ramp(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return ``max(values, 0)`` with its corner rounded, and its first two derivatives."""
    slope = np.clip((values + _ROUNDING) / (2 * _ROUNDING), 0, 1)
    ramp = np.where(slope < 1, _ROUNDING * slope**2, values)
    return ramp, slope, (np.abs(values) < _ROUNDING) / (2 * _ROUNDING)
