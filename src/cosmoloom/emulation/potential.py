"""The potential of a linear density on a lattice, and its displacements (Scoccimarro 1998).

With ∇²φ1 = δ and ∇²φ2 = Σ_{i<j} (φ1,ii φ1,jj − φ1,ij²), Ψ1 = −∇φ1 and Ψ2 = ∇φ2. Modes on and beyond
the Nyquist sphere are zero. Vectors have a row for each site in this rank's slabs, in C order.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Self

import numpy as np

from cosmoloom.runtime.mesh.fourier import Mesh, Modes
from cosmoloom.runtime.mesh.slabs import Slabs
from cosmoloom.runtime.parallel import n_threads
from cosmoloom.runtime.threads import Threads


def resolved_squares(side: int) -> np.ndarray:
    """The whole numbers |k / fundamental|² inside the Nyquist sphere, against which to tabulate."""
    return np.arange(1, (side**2 + 3) // 4)


class Potential:
    """φ1, of which `fill` writes −φ1 fundamental² over zero modes. Methods are collective."""

    def __init__(self, mesh: Mesh, box_size: float, fill: Callable[[Modes], None]) -> None:
        self._mesh, self._fundamental, self._fill = mesh, 2 * np.pi / box_size, fill
        self._inverse_squares = 1 / resolved_squares(mesh.slabs.n_slices)
        self._blocks: dict[range, np.ndarray] = {}

    @classmethod
    def of_displacements(cls, first: np.ndarray, mesh: Mesh, box_size: float) -> Self:
        """That whose `first_order` is nearest to `first`."""
        potential = cls(mesh, box_size, lambda _: None)

        def add(axis: int, modes: Modes) -> None:
            gains = (-1j * potential._fundamental * modes.wavenumbers()[axis]).astype(np.complex64)
            term = modes.values * gains * _by_square(modes, potential._inverse_squares)
            potential._blocks[modes.y] = potential._blocks.get(modes.y, 0) + term

        for axis in range(3):
            mesh.values[...] = first[:, axis].reshape(mesh.values.shape)
            mesh.read_modes(partial(add, axis))
        return potential

    def first_order(self) -> np.ndarray:
        """Ψ1."""
        return self._gradient(1j / self._fundamental)

    def second_order(self) -> np.ndarray:
        """Ψ2. It takes the place of φ1, so ask for it last."""
        mesh = self._mesh
        trace, source = np.zeros((2, *mesh.values.shape), np.float32)
        for axis in range(3):
            source += trace * self._derivative(axis, axis)
            trace += mesh.values
        for pair in combinations(range(3), 2):
            source -= self._derivative(*pair) ** 2
        mesh.values[...] = source
        del trace, source

        def solve(modes: Modes) -> None:
            self._blocks[modes.y] = modes.values * _by_square(modes, self._inverse_squares)

        mesh.read_modes(solve)
        return self._gradient(-1j / self._fundamental)

    def _gradient(self, factor: complex) -> np.ndarray:
        vectors = np.empty((*self._mesh.values.shape, 3), np.float32)
        for axis in range(3):
            vectors[..., axis] = self._derivative(axis, factor=factor)
        return vectors.reshape(-1, 3)

    def _derivative(self, *axes: int, factor: complex = 1) -> np.ndarray:
        def differentiate(modes: Modes) -> None:
            if modes.y not in self._blocks:
                self._fill(modes)
                self._blocks[modes.y] = modes.values.copy()
            k, gains = modes.wavenumbers(), np.array(factor, np.complex64)
            for axis in axes:
                gains = gains * k[axis].astype(np.float32)
            np.multiply(self._blocks[modes.y], gains, out=modes.values)

        self._mesh.set_modes(differentiate)
        return self._mesh.values


def filtered(vectors: np.ndarray, gains: np.ndarray, slabs: Slabs) -> np.ndarray:
    """`vectors` with each wave scaled by its entry in `gains`, for the squares from 1 on."""

    def scale(modes: Modes) -> None:
        modes.values[...] *= _by_square(modes, gains)

    scaled = np.empty_like(vectors)
    with Threads(n_threads()) as threads:
        mesh = Mesh(slabs, threads)
        for axis in range(3):
            mesh.values[...] = vectors[:, axis].reshape(mesh.values.shape)
            mesh.filter(scale)
            scaled[:, axis] = mesh.values.ravel()
    return scaled


def _by_square(modes: Modes, values: np.ndarray) -> np.ndarray:
    """`values` for the squares from 1 on, at each mode; zero for the mean and beyond them."""
    squares = sum(axis**2 for axis in modes.wavenumbers())
    return np.pad(values, 1).astype(np.float32).take(np.asarray(squares), mode="clip")
