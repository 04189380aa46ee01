"""How far a box is from its reference run, and which way each particle should move to mend it.

The squared difference of two fields is least when the one has too little power. So power is
compared instead, in bands: over the box, and place by place, where each halo tells how it should be
corrected. Lengths are in particle spacings.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from ducc0 import fft
from scipy import ndimage

from cosmoloom.distributions.binning import cell_indices
from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.mesh.cloud_in_cell import deposit
from cosmoloom.runtime.mesh.fourier import INVERSE
from cosmoloom.snapshots.snapshot import wrap
from cosmoloom.statistics.groups import LINKING_LENGTH
from cosmoloom.statistics.linking import find_groups

BANDS = np.array([0.22, 0.48, 0.95, 1.45, 2.0, 2.95])  # wavenumbers per spacing
BAND_WIDTHS = np.array([0.35, 0.3, 0.25, 0.2, 0.2, 0.17])  # of the filters, in ln k
HIGHEST = 3.8  # wavenumber that is kept
PLACE = 4  # spacings across the blocks in which power is averaged; a box has a whole number
MESH_CELLS, KEPT_MODES = 8, 5  # per block: of the density mesh, and of those the bands need
PLACE_BLUR = 0.7  # blocks; without it a halo that has slipped across a wall would count twice
# The mass in friends-of-friends groups has no gradient. That in dense cells lends it one.
SMALLEST_HALO = 20.0  # particles, from which a group counts
HALO_COUNT = 6.0  # particles in a mesh cell, from which it is dense
HALO_FLOOR = 5.0  # particles in a place


class Weights(NamedTuple):
    """Of the squared errors in each band's log power, phases and local amplitude, and in haloes."""

    power: tuple[float, ...]
    phases: tuple[float, ...]
    places: tuple[float, ...]
    haloes: float


REAL_SPACE = Weights((6, 6, 6, 6, 6, 9), (2, 1, 0.4, 0.2, 0.1, 0.1), (0, 0, 4, 0, 4, 6), 10)
REDSHIFT_SPACE = Weights((2, 3, 3, 2, 5, 0), (1, 0.4, 0.1, 0.03, 0.02, 0), (0, 2, 2, 0, 2, 0), 0)


class _Grid(NamedTuple):
    kept: tuple[np.ndarray, ...]
    filters: np.ndarray
    squares: np.ndarray
    multiplicity: np.ndarray


@cache
def _grid(n_places: int) -> _Grid:
    n = KEPT_MODES * n_places
    whole = np.fft.fftfreq(n, 1 / n).round().astype(int)
    kept = np.ix_(whole, whole, np.arange(n // 2 + 1))
    k = np.sqrt(sum(np.square(axis) for axis in kept)) * 2 * np.pi / (PLACE * n_places)
    offsets = np.log(np.maximum(k, 1e-9)[..., None] / BANDS) / BAND_WIDTHS
    filters = np.moveaxis(np.exp(-0.5 * offsets**2), -1, 0) * (k < HIGHEST)
    multiplicity = np.where(kept[2] > 0, 2, 1) / n**3
    filters = filters.astype(np.float32, order="C")
    return _Grid(kept, filters, filters**2, multiplicity.astype(np.float32))


class Measures:
    """What is compared of the particles at `points`, in a periodic box of `side` spacings."""

    def __init__(self, points: np.ndarray, side: int, weights: Weights) -> None:
        self._points, self._side, self._weights = points, side, weights
        self._n_places = n = side // PLACE
        self._grid = grid = _grid(n)
        self._mesh = deposit(np.zeros((MESH_CELLS * n,) * 3, np.float32), points, side)
        self.modes = fft.r2c(self._mesh)[grid.kept]
        self.power = self._in_bands(self.modes)
        self._bands = {
            band: fft.c2r(self.modes * grid.filters[band], lastsize=KEPT_MODES * n, **INVERSE)
            for band, weight in enumerate(weights.places)
            if weight
        }
        self.places = {band: self._by_place(field**2) for band, field in self._bands.items()}
        if weights.haloes:
            self._in_halo = np.square(np.square(self._mesh / np.float32(HALO_COUNT)))
            self._in_halo /= 1 + self._in_halo
            self._dense = self._by_place(self._mesh * self._in_halo) + HALO_FLOOR
            self.haloes = self._linked_mass() + HALO_FLOOR

    def shrunk(self) -> "Measures":
        """Itself, with only what a reference run needs to keep."""
        self._points = self._mesh = self._in_halo = np.empty(0)
        self._bands = {}
        return self

    def gradient(self, exact: "Measures") -> np.ndarray:
        """Of the mismatch by each particle's position; shape ``(n, 3)``."""
        weights, grid = self._weights, self._grid
        norms = np.sqrt(self.power * exact.power)
        correlation, phases = self._in_bands(exact.modes) / norms, np.array(weights.phases)
        excess = 4 * np.array(weights.power) * np.log(self.power / exact.power)
        factors = np.array([(excess + 2 * phases * correlation) / self.power, -2 * phases / norms])
        on_own, on_exact = np.tensordot(factors.astype(np.float32), grid.squares, axes=1)
        slopes = on_own * self.modes + on_exact * exact.modes
        for band, local in self.places.items():
            by_local = np.log(local / exact.places[band]) / local * self._shares(exact, band)
            by_field = self._from_places(weights.places[band] * by_local, self._bands[band])
            slopes += grid.filters[band] * fft.r2c(by_field)
        n = len(self._mesh)
        padded = np.zeros((n, n, n // 2 + 1), np.complex64)
        padded[grid.kept] = slopes * np.float32((MESH_CELLS / KEPT_MODES) ** 3)
        by_count = fft.c2r(padded, lastsize=n, allow_overwriting_input=True, **INVERSE)
        if weights.haloes:
            by_haloes = 2 * np.log(self.haloes / exact.haloes) / (self._dense * self.haloes.size)
            by_count += self._from_places(
                weights.haloes * by_haloes, self._in_halo * (5 - 4 * self._in_halo)
            )
        return _slopes_at(by_count, self._points, np.float32(n / self._side))

    def _linked_mass(self) -> np.ndarray:
        points, n = wrap(self._points.copy(), self._side), self._n_places
        groups = find_groups(points, LINKING_LENGTH, self._side)
        counted = 1 / (1 + (SMALLEST_HALO / np.bincount(groups).clip(1)) ** 4)
        sums = np.bincount(cell_indices(points, n, box_size=self._side), counted[groups], n**3)
        return ndimage.gaussian_filter(sums.reshape(n, n, n), PLACE_BLUR, mode="wrap")

    def _shares(self, exact: "Measures", band: int) -> np.ndarray:
        """Weights by which a place's error counts as its amplitude, not as its power.

        Otherwise small haloes would be made too dense, to make up for what clusters lack. They are
        taken from both runs alike, or chance differences would pull the power one way.
        """
        amplitudes = np.sqrt(np.sqrt(self.places[band] * exact.places[band]))
        return amplitudes / amplitudes.sum()

    def _in_bands(self, others: np.ndarray) -> np.ndarray:
        """Over the box, the product of this field with that of other modes, in each band."""
        products = self.modes.real * others.real + self.modes.imag * others.imag
        return np.tensordot(self._grid.squares, products * self._grid.multiplicity, 3).astype(float)

    def _by_place(self, field: np.ndarray) -> np.ndarray:
        blocks = field.reshape((self._n_places, len(field) // self._n_places) * 3)
        sums = blocks.sum(axis=1).sum(axis=2).sum(axis=3, dtype=float)
        return ndimage.gaussian_filter(sums, PLACE_BLUR, mode="wrap")

    def _from_places(self, values: np.ndarray, field: np.ndarray) -> np.ndarray:
        """`field` times the transpose of `_by_place`, applied to `values`."""
        n, across = self._n_places, len(field) // self._n_places
        blurred = ndimage.gaussian_filter(values, PLACE_BLUR, mode="wrap").astype(np.float32)
        spread = blurred.repeat(across, axis=2).repeat(across, axis=1)[:, None]
        return (field.reshape(n, across, len(field), -1) * spread).reshape(field.shape)


@kernel(fastmath=True)
def _slopes_at(mesh: np.ndarray, points: np.ndarray, scale: np.float32) -> np.ndarray:
    """The gradient of the mesh's trilinear interpolation, which is the transpose of a deposit."""
    n, one, slopes = len(mesh), np.float32(1), np.zeros((len(points), 3), np.float32)
    for p in range(len(points)):
        x, y, z = points[p, 0] * scale, points[p, 1] * scale, points[p, 2] * scale
        i, j, k = np.int64(np.floor(x)), np.int64(np.floor(y)), np.int64(np.floor(z))
        u, v, w = x - np.float32(i), y - np.float32(j), z - np.float32(k)
        if not (min(i, j, k) >= 0 and max(i, j, k) < n):
            i, j, k = i % n, j % n, k % n
        for corner in range(8):
            a, b, c = corner >> 2, corner >> 1 & 1, corner & 1
            value = mesh[i + a - n, j + b - n, k + c - n] * scale  # negative indices wrap
            wx, wy, wz = u if a else one - u, v if b else one - v, w if c else one - w
            slopes[p, 0] += (value if a else -value) * wy * wz
            slopes[p, 1] += (value if b else -value) * wx * wz
            slopes[p, 2] += (value if c else -value) * wx * wy
    return slopes
