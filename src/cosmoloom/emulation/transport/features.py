"""What a particle sees around it: vectors along which it may move, and scalars that describe them.

The scalars do not change when the box is rotated, reflected, shifted or set in uniform motion, and
the vectors turn with it. Lengths are in particle spacings, and velocities are in the displacement
that they would stand for in linear theory.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numba
import numpy as np

from cosmoloom.emulation.transport.splines import (
    N_CHANNELS,
    SUPPORT,
    Splines,
    cells_across,
    fit_splines,
)
from cosmoloom.runtime.compiling import kernel
from cosmoloom.snapshots.snapshot import wrap

SCALARS_PER_SCALE = 13
VECTORS_PER_SCALE = 5
LOG_DENSITY, ROOT_DISPERSION = 0, 1  # places among a scale's scalars
UPHILL, DRAG = 0, 1  # and among its vectors
COLD = np.float32(0.05)  # a variance of velocity that counts as none
TINY = np.float32(1e-3)  # rounds off roots and ratios at zero, where they would amplify rounding

BLOCK = 2000  # particles whose features fit in the cache; a power of two would collide in it


class Features(NamedTuple):
    """`scalars` has shape ``(n_scalars, n)`` and `vectors` ``(n_vectors, 3, n)``.

    Both run through the scales, and end with the particle's own move so far.
    """

    scalars: np.ndarray
    vectors: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Features"]) -> "Features":
        """The features of several sets of particles, one after the other."""
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))

    def scalar(self, index: int) -> np.ndarray:
        """One of the scalars at each scale, such as `LOG_DENSITY`; shape ``(n_scales, n)``."""
        return self.scalars[index:-1:SCALARS_PER_SCALE]

    def vector(self, index: int) -> np.ndarray:
        """One of the vectors at each scale, such as `UPHILL`; shape ``(n_scales, 3, n)``."""
        return self.vectors[index:-1:VECTORS_PER_SCALE]


def carried_channels(velocities: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """What each particle adds to the splines; shape ``(n, 8)``."""
    channels = np.ones((len(moves), N_CHANNELS), np.float32)
    channels[:, 1:4], channels[:, 4:7] = velocities, moves
    channels[:, 7] = np.einsum("ij,ij->i", velocities, velocities)
    return channels


def describe(scales: Sequence[Splines], points: np.ndarray, channels: np.ndarray) -> Features:
    """The features of particles at `points` that carry `channels`."""
    n = len(points)
    scalars = np.empty((len(scales) * SCALARS_PER_SCALE + 1, n), np.float32)
    vectors = np.empty((len(scales) * VECTORS_PER_SCALE + 1, 3, n), np.float32)
    own = np.ascontiguousarray(channels.T)
    for i, splines in enumerate(scales):
        _describe(
            np.ascontiguousarray(splines.evaluate(points).transpose(1, 2, 0)),
            own,
            np.float32(splines.cells_per_spacing),
            scalars[i * SCALARS_PER_SCALE :],
            vectors[i * VECTORS_PER_SCALE :],
        )
    densities = scalars[LOG_DENSITY:-1:SCALARS_PER_SCALE]
    np.log(densities, out=densities)
    vectors[-1] = own[4:7]
    scalars[-1] = np.sqrt(np.sqrt(np.square(own[4:7]).sum(axis=0) + TINY))
    return Features(scalars, vectors)


@numba.njit(nogil=True, fastmath=True)
def _dot(a: tuple, b: tuple) -> np.float32:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@numba.njit(nogil=True, fastmath=True, error_model="numpy")
def _velocity_slope(fields: np.ndarray, p: int, axis: int, mean: tuple, unit: np.float32) -> tuple:
    """The derivative of the mean velocity along one axis, by the quotient rule."""
    mass = fields[1 + axis, 0, p]
    return (
        (fields[1 + axis, 1, p] - mean[0] * mass) * unit,
        (fields[1 + axis, 2, p] - mean[1] * mass) * unit,
        (fields[1 + axis, 3, p] - mean[2] * mass) * unit,
    )


@kernel(fastmath=True, error_model="numpy")
def _describe(
    fields: np.ndarray,
    own: np.ndarray,
    per_spacing: np.float32,
    scalars: np.ndarray,
    vectors: np.ndarray,
) -> None:
    one, half = np.float32(1), np.float32(0.5)
    for p in range(own.shape[1]):
        per_mass = one / fields[0, 0, p]
        mean = fields[0, 1, p] * per_mass, fields[0, 2, p] * per_mass, fields[0, 3, p] * per_mass
        # Up the density gradient; towards the neighbours' velocity; towards their move so far.
        unit = per_mass / per_spacing
        uphill = fields[1, 0, p] * unit, fields[2, 0, p] * unit, fields[3, 0, p] * unit
        drag = mean[0] - own[1, p], mean[1] - own[2, p], mean[2] - own[3, p]
        lag = (
            fields[0, 4, p] * per_mass - own[4, p],
            fields[0, 5, p] * per_mass - own[5, p],
            fields[0, 6, p] * per_mass - own[6, p],
        )
        # The rate of strain, shrunk to a norm below one.
        x = _velocity_slope(fields, p, 0, mean, per_mass * per_spacing)
        y = _velocity_slope(fields, p, 1, mean, per_mass * per_spacing)
        z = _velocity_slope(fields, p, 2, mean, per_mass * per_spacing)
        xy, xz, yz = half * (x[1] + y[0]), half * (x[2] + z[0]), half * (y[2] + z[1])
        x, y, z = (x[0], xy, xz), (xy, y[1], yz), (xz, yz, z[2])
        strain2 = _dot(x, x) + _dot(y, y) + _dot(z, z)
        shrink = one / np.sqrt(one + strain2)
        minors = y[1] * z[2] - yz * yz, xz * yz - xy * z[2], xy * yz - xz * y[1]
        strained_uphill = (
            _dot(x, uphill) * shrink,
            _dot(y, uphill) * shrink,
            _dot(z, uphill) * shrink,
        )
        strained_drag = _dot(x, drag) * shrink, _dot(y, drag) * shrink, _dot(z, drag) * shrink

        steepness = np.sqrt(_dot(uphill, uphill) + TINY)
        speed, distance = np.sqrt(_dot(drag, drag) + TINY), np.sqrt(_dot(lag, lag) + TINY)
        variance = max(fields[0, 7, p] * per_mass - _dot(mean, mean), np.float32(0))
        scalars[0, p] = fields[0, 0, p] * per_spacing * per_spacing * per_spacing
        scalars[1, p] = np.sqrt(np.sqrt(variance + COLD))
        scalars[2, p] = np.sqrt(np.sqrt(strain2 + TINY))
        scalars[3, p] = (x[0] + y[1] + z[2]) * shrink
        scalars[4, p] = _dot(x, minors) * shrink * shrink * shrink
        scalars[5, p], scalars[6, p] = np.sqrt(steepness), np.sqrt(speed)
        scalars[7, p] = np.sqrt(distance)
        scalars[8, p] = _dot(uphill, drag) / (steepness * speed)
        scalars[9, p] = _dot(uphill, lag) / (steepness * distance)
        scalars[10, p] = _dot(drag, lag) / (speed * distance)
        scalars[11, p] = _dot(drag, strained_drag) / (speed * speed)
        scalars[12, p] = _dot(uphill, strained_uphill) / (steepness * steepness)
        for axis in range(3):
            vectors[0, axis, p], vectors[1, axis, p] = uphill[axis], drag[axis]
            vectors[2, axis, p], vectors[3, axis, p] = lag[axis], strained_uphill[axis]
            vectors[4, axis, p] = strained_drag[axis]


class View(NamedTuple):
    """Particles after their moves so far, run back along their velocities by `rewind`.

    In Lagrangian perturbation theory a `rewind` of one half gives the universe at about half its
    growth, before the streams that should have made haloes passed through each other.
    `scales` are the splines' cells in spacings, finest first.
    """

    rewind: float
    scales: tuple[float, ...]

    def points(self, particles: np.ndarray, side: float) -> np.ndarray:
        """Where the particles appear in a periodic box of `side` spacings."""
        points = particles["position"] + particles["move"]
        if self.rewind:
            points -= self.rewind * particles["velocity"]
        return wrap(points, side)

    def margin(self, side: float) -> float:
        """The distance in spacings beyond which particles do not affect each other's features."""
        return SUPPORT * side / cells_across(side, max(self.scales))


class Surroundings:
    """The splines of some `particles`, which give the features of those between two corners.

    The corners default to the whole periodic box. `mass` is a particle's, in mean density times
    a spacing cubed.
    """

    def __init__(
        self,
        particles: np.ndarray,
        view: View,
        side: float,
        *,
        corners: tuple[np.ndarray, np.ndarray] | None = None,
        mass: float = 1.0,
    ) -> None:
        low, high = corners or (np.zeros(3), np.full(3, side))
        self._points = view.points(particles, side)
        self._channels = carried_channels(particles["velocity"], particles["move"])
        weighted = self._channels if mass == 1 else self._channels * mass
        self._splines = [
            fit_splines(self._points, weighted, scale=scale, side=side, low=low, high=high)
            for scale in view.scales
        ]

    def features(self, rows: slice | np.ndarray) -> Features:
        """The features of some of the particles; `blocks` gives the fastest sizes."""
        return describe(self._splines, self._points[rows], self._channels[rows])

    def cell_masses(self, rows: slice | np.ndarray) -> np.ndarray:
        """Around some of the particles, at the finest scale: a rough density, at little cost."""
        return self._splines[0].cell_masses(self._points[rows])

    def sample(self, rows: np.ndarray) -> Features:
        """The features of any number of the particles."""
        return Features.joined([self.features(rows[block]) for block in blocks(len(rows))])


def blocks(n: int) -> Iterator[slice]:
    """Cut ``range(n)`` into runs of `BLOCK`."""
    return (slice(start, min(start + BLOCK, n)) for start in range(0, n, BLOCK))
