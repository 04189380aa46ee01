"""Fourier modes of the density, shared among the ranks, and their sums over shells."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy import fft

from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.mesh.fourier import Mesh, Modes
from cosmoloom.runtime.mesh.slabs import Slabs
from cosmoloom.runtime.parallel import SERIAL, World, n_threads
from cosmoloom.runtime.threads import Threads, map_pieces

ROUNDING = 1e-9  # a mode on the edge of two shells belongs to the upper one


class Shells(NamedTuple):
    """Ranges of wavenumber in h/Mpc, which rise and do not overlap."""

    lows: np.ndarray
    highs: np.ndarray

    @classmethod
    def between(cls, edges: np.ndarray) -> Self:
        return cls(edges[:-1], edges[1:])


class ModeSums(NamedTuple):
    """For each shell, sums over its modes of the power V Re(a b*), in (Mpc/h)³.

    Attributes
    ----------
    n_modes, wavenumber
        The sums of 1 and of k, over the whole of Fourier space.
    plain
        Over the stored half of it, as it is. This serves ratios, in which the window cancels.
    monopole, quadrupole, hexadecapole
        Over all of it, with the cloud-in-cell window divided out, and weighted by
        (2 l + 1) L_l(mu) about the last axis.
    """

    n_modes: np.ndarray
    wavenumber: np.ndarray
    plain: np.ndarray
    monopole: np.ndarray
    quadrupole: np.ndarray
    hexadecapole: np.ndarray

    def mean(self, name: str) -> np.ndarray:
        """One of the sums over the number of modes; NaN in a shell that has none."""
        return ratio(getattr(self, name), self.n_modes)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, or NaN where the denominator is zero."""
    return numerator / np.where(denominator != 0, denominator, np.nan)


class Field(NamedTuple):
    """The Fourier transform of the counts of `n_points` on meshes of `n_cells` a side.

    On each mesh, ``n_folds**3`` sub-volumes of the box are stacked. Its modes are then exactly the
    box's own at those wavenumbers that both share (Jenkins et al. 1998). A mesh serves up to half
    of its Nyquist wavenumber, where aliasing is about 1%, and the last one up to all of it.
    """

    blocks: dict[int, list[Modes]]  # by n_folds, which begins with 1
    n_cells: int
    n_points: int
    box_size: float
    world: World

    def cross(self, other: "Field", shells: Shells) -> ModeSums:
        """Sum the products of this field's modes and those of one on like meshes. Collective."""
        n, fundamental, parts, served = self.n_cells, 2 * np.pi / self.box_size, [], 0.0
        gains = np.sinc(fft.fftfreq(n)) ** -4
        for n_folds, blocks in self.blocks.items():
            reach = n_folds * n / (2 if n_folds == max(self.blocks) else 4)
            waves = n_folds * np.sqrt(np.arange((n // 2) ** 2 + 1))
            k = fundamental * waves
            shell = np.searchsorted(shells.highs, k * (1 + ROUNDING), "right")
            within = k * (1 + ROUNDING) >= np.append(shells.lows, np.inf)[shell]
            shell[~(within & (served < waves) & (waves <= reach))] = -1
            shell, served = shell[: 1 + np.flatnonzero(shell >= 0).max(initial=0)], reach
            pairs = zip(blocks, other.blocks[n_folds], strict=True)
            tasks = [(a.values, b.values, a.y.start, shell, k, gains) for a, b in pairs]
            sums = map_pieces(lambda task: _sum_by_shell(len(shells.lows), *task), tasks)
            parts += self.world.joined(sums)
        n_modes, k, *moments = np.sum(parts, axis=0).T
        plain, m0, m2, m4 = np.multiply(moments, self.box_size**3)
        powers = [plain, m0, 2.5 * (3 * m2 - m0), 9 / 8 * (35 * m4 - 30 * m2 + 3 * m0)]
        return ModeSums(
            n_modes, k, *ratio(np.array(powers), np.array(self.n_points * other.n_points, float))
        )

    def long_waves(self, reach: int, n_folds: int = 1) -> np.ndarray:
        """The contrast's modes of up to `reach` waves along each axis, on every rank. Collective.

        They are laid out as by `rfftn` for ``2 reach + 1`` cells, with the window divided out.
        """
        waves = np.r_[: reach + 1, -reach:0]
        kept = waves % self.n_cells
        own = [
            block.values[kept][:, np.isin(block.y, kept), : reach + 1]
            for block in self.blocks[n_folds]
            if np.isin(block.y, kept).any()
        ]
        gain = np.sinc(waves / self.n_cells).astype(np.float32) ** -2
        gains = gain[:, None, None] * gain[:, None] * gain[: reach + 1]
        return np.concatenate(self.world.joined(own), axis=1) * gains / max(self.n_points, 1)


def wave_numbers(long_waves: np.ndarray) -> np.ndarray:
    """The length of each of `Field.long_waves`' wavevectors, in waves across the mesh."""
    squares = np.rint(fft.fftfreq(len(long_waves)) * len(long_waves)) ** 2
    return np.sqrt(squares[:, None, None] + squares[:, None] + squares[: long_waves.shape[2]])


class Meshes:
    """Counts on a mesh of `n_cells` a side, or on two of the `largest` that stand in for it.

    Of those two, one covers the box coarsely, and on the other its sub-volumes are stacked.
    """

    def __init__(self, box_size: float, n_cells: int, largest: int, world: World = SERIAL) -> None:
        self._box_size, self._world, self._n_points = box_size, world, 0
        self._slabs, self._threads = Slabs.even(min(n_cells, largest), world), Threads(n_threads())
        folds = sorted({1, math.ceil(n_cells / largest)})
        self._meshes = {n_folds: Mesh(self._slabs, self._threads) for n_folds in folds}

    def add(self, positions: np.ndarray) -> Self:
        """Deposit more points, which may lie anywhere. Collective."""
        for n_folds, mesh in self._meshes.items():
            mesh.deposit(positions, self._box_size / n_folds)
        self._n_points += len(positions)
        return self

    def field(self) -> Field:
        """Trade the meshes for their modes. Collective."""
        with self._threads:
            blocks = {n: self._meshes.pop(n).read_modes(lambda m: m) for n in list(self._meshes)}
        n_points = sum(self._world.allgather(self._n_points))
        return Field(blocks, self._slabs.n_slices, n_points, self._box_size, self._world)


@kernel(error_model="numpy", fastmath=True)
def _sum_by_shell(
    n_shells: int,
    a: np.ndarray,
    b: np.ndarray,
    first_y: int,
    shell_of: np.ndarray,
    k_of: np.ndarray,
    gains: np.ndarray,
) -> np.ndarray:
    """Sums of 1, k, the product, and the corrected product times mu to the 0, 2 and 4.

    `shell_of` and `k_of` are looked up by the square of the integer wavevector.
    """
    n, sums = len(a), np.zeros((n_shells, 6))
    for i in range(n):
        for row in range(a.shape[1]):
            j = first_y + row
            across = min(i, n - i) ** 2 + min(j, n - j) ** 2
            for along in range(np.uint64(a.shape[2])):
                square = np.uint64(across) + along * along
                if square >= len(shell_of):
                    break
                if shell_of[square] < 0:
                    continue
                shell, x, y = np.uint64(shell_of[square]), a[i, row, along], b[i, row, along]
                product = np.float64(x.real) * y.real + np.float64(x.imag) * y.imag
                copies = 1.0 if along == 0 or 2 * along == n else 2.0
                corrected = copies * gains[i] * gains[j] * gains[along] * product
                mu2 = np.float64(along * along) / np.float64(square)
                sums[shell, 0] += copies
                sums[shell, 1] += copies * k_of[square]
                sums[shell, 2] += product
                sums[shell, 3] += corrected
                sums[shell, 4] += corrected * mu2
                sums[shell, 5] += corrected * mu2 * mu2
    return sums
