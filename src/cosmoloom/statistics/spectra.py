"""Power spectra, and how two sets of particles compare in them."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from cosmoloom.cosmology.background import HUBBLE
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.snapshots.density import deposit, new_mesh
from cosmoloom.snapshots.snapshot import Header
from cosmoloom.statistics.modes import Modes, ModeSums, ratio, sum_modes

WAVENUMBERS = np.array([0.2, 0.5, 1.0, 2.0, 3.0])  # of the scores, per mean particle spacing
SHELL_HALF_WIDTH = 0.15  # relative
CELLS_PER_SPACING = 2
LARGEST_MESH = 256  # cells a side; 134 MB, of which scoring holds four
CURVE_STEP = 1.2  # ratio of neighbouring bin edges in a whole spectrum


class Meshes:
    """The density on one mesh of two cells a spacing, or on two that stand in for a larger one.

    Of those two, one covers the box coarsely, and on the other its sub-volumes are stacked.
    """

    def __init__(self, box_size: float, spacing: float, *, largest: int = LARGEST_MESH) -> None:
        full = CELLS_PER_SPACING * round(box_size / spacing)
        self.n_folds = math.ceil(full / largest)
        self.n_cells = min(full, largest)
        self._periods = sorted({box_size, box_size / self.n_folds}, reverse=True)
        self._meshes = [new_mesh(self.n_cells) for _ in self._periods]
        self._n_particles = 0

    def add(self, positions: np.ndarray) -> "Meshes":
        """Deposit more particles."""
        for mesh, period in zip(self._meshes, self._periods, strict=True):
            deposit(mesh, positions, period)
        self._n_particles += len(positions)
        return self

    def modes(self, world: World = SERIAL) -> list[Modes]:
        """Trade the meshes for the modes of all ranks' particles. Collective."""
        n_particles = sum(world.allgather(self._n_particles))
        return [Modes.of(world.total(self._meshes.pop(0)), p, n_particles) for p in self._periods]


class PowerSpectrum(NamedTuple):
    """Monopole and quadrupole about the z axis in (Mpc/h)^3, at `k` in h/Mpc.

    The cloud-in-cell window is divided out; shot noise is left in.
    """

    k: np.ndarray
    power: np.ndarray
    quadrupole: np.ndarray
    n_modes: np.ndarray

    @classmethod
    def of(cls, shells: ModeSums, box_size: float) -> "PowerSpectrum":
        """Average the sums in each shell."""
        per_mode = ratio(np.asarray(box_size**3), shells.n_modes)
        return cls(
            shells.k, shells.monopole * per_mode, shells.quadrupole * per_mode, shells.n_modes
        )


class Comparison(NamedTuple):
    """Power over the exact run's, and the cross-correlation coefficient with it, at `k` (h/Mpc)."""

    k: np.ndarray
    power_ratio: np.ndarray
    correlation: np.ndarray


class Shells(NamedTuple):
    """Ranges of wavenumber, in h/Mpc."""

    lows: np.ndarray
    highs: np.ndarray

    @classmethod
    def for_scores(cls, spacing: float, wavenumbers: np.ndarray = WAVENUMBERS) -> "Shells":
        """Narrow shells about `wavenumbers`, which are per particle spacing."""
        centres = np.asarray(wavenumbers) / spacing
        return cls(centres * (1 - SHELL_HALF_WIDTH), centres * (1 + SHELL_HALF_WIDTH))

    @classmethod
    def for_curves(cls, box_size: float, spacing: float) -> "Shells":
        """Adjoining shells, none empty, from the longest wave to the highest of the scores."""
        fundamental = 2 * np.pi / box_size
        highest = WAVENUMBERS[-1] * (1 + SHELL_HALF_WIDTH) / spacing / fundamental
        edges = [0.5]
        while edges[-1] < highest:
            edges.append(max(edges[-1] + 1, edges[-1] * CURVE_STEP))
        edges[-1] = max(highest, edges[-2] + 1)
        return cls(fundamental * np.array(edges[:-1]), fundamental * np.array(edges[1:]))

    def compare(self, own: ModeSums, exact: ModeSums, cross: ModeSums) -> Comparison:
        """Compare two fields from the sums of each with itself and of one with the other."""
        a, b, ab = (sums.in_shells(*self).plain for sums in (own, exact, cross))
        return Comparison((self.lows + self.highs) / 2, ratio(a, b), ratio(ab, np.sqrt(a * b)))


class Reference:
    """Exact positions in a periodic box, transformed once, with which to compare many others."""

    def __init__(
        self,
        positions: np.ndarray,
        box_size: float,
        spacing: float,
        *,
        wavenumbers: np.ndarray = WAVENUMBERS,
    ) -> None:
        self._geometry = box_size, spacing
        self._shells = Shells.for_scores(spacing, wavenumbers)
        self._modes = Meshes(*self._geometry).add(positions).modes()
        self._sums = sum_modes(self._modes, self._modes)

    def compare(self, positions: np.ndarray) -> Comparison:
        """Score `positions`, shape ``(n, 3)``, which need be neither wrapped nor in any order."""
        modes = Meshes(*self._geometry).add(positions).modes()
        own, cross = sum_modes(modes, modes), sum_modes(modes, self._modes)
        return self._shells.compare(own, self._sums, cross)


def power_spectrum(
    chunks: Iterable[np.ndarray], box_size: float, spacing: float, world: World = SERIAL
) -> PowerSpectrum:
    """The nonlinear spectrum of particles whose positions come in `chunks`. Collective."""
    meshes = Meshes(box_size, spacing)
    for positions in chunks:
        meshes.add(positions)
    modes: Sequence[Modes] = meshes.modes(world)
    shells = sum_modes(modes, modes).in_shells(*Shells.for_curves(box_size, spacing))
    return PowerSpectrum.of(shells, box_size)


def has_redshift_space(header: Header) -> bool:
    """Whether a snapshot has the velocities and the expansion rate that `redshift_space` needs."""
    return header.has_velocities and (header.redshift == 0 or header.cosmology.omega_m is not None)


def redshift_space(positions: np.ndarray, velocities: np.ndarray, header: Header) -> np.ndarray:
    """Positions as seen from afar along z: s = x + v_z / (a H)."""
    a = header.scale_factor
    hubble = HUBBLE * (float(header.cosmology.expansion_rate(a)) if header.redshift else 1.0)
    shifted = positions.copy()
    shifted[:, 2] += velocities[:, 2] / (a * hubble)
    return shifted
