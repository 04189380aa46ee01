"""How large a box's clusters will grow, foreseen from its initial density by spherical collapse."""

from typing import NamedTuple, Self

import numpy as np
from scipy import fft

from cosmoloom.runtime.mesh.fourier import Modes
from cosmoloom.runtime.parallel import World

SIZES = 250 * 2.0 ** np.arange(12)  # particles in the spheres that are tried
COLLAPSE = 1.686  # the linear overdensity of a sphere that has collapsed
COARSE_CELL = 3  # particle spacings
FEWEST_CELLS, MOST_CELLS = 8, 200  # a side, of the coarse mesh that every rank holds


class LongWaves:
    """Keeps the long waves of a mesh's modes, as they pass."""

    def __init__(self, side: float) -> None:
        self.side, self.n = (
            side,
            2 * (int(np.clip(side / COARSE_CELL, FEWEST_CELLS, MOST_CELLS)) // 2),
        )
        self._modes = np.zeros((self.n, self.n, self.n // 2 + 1), np.complex64)

    def keep(self, modes: Modes) -> None:
        x, y, _ = (axis.ravel() for axis in modes.wavenumbers())
        i, j = (np.flatnonzero(abs(axis) < self.n // 2) for axis in (x, y))
        z = np.arange(self.n // 2)
        self._modes[np.ix_(x[i], y[j], z)] = modes.values[np.ix_(i, j, z)]

    def contrast(self, world: World) -> np.ndarray:
        """The modes of the density contrast, from those of the particles' counts. Collective."""
        modes = world.total(self._modes.view(np.float32)).view(np.complex64)
        modes[0, 0, 0] = 0
        return modes * np.float32((self.n / self.side) ** 3)


class Clusters(NamedTuple):
    """For each of `SIZES`, quantiles of the initial overdensity in spheres that large or larger."""

    overdensities: list[np.ndarray]

    @classmethod
    def of(cls, waves: LongWaves, world: World) -> Self:
        """Collective."""
        modes, n = waves.contrast(world), waves.n
        whole = fft.fftfreq(n, 1 / n).astype(np.float32) ** 2
        k = (
            2
            * np.pi
            / waves.side
            * np.sqrt(whole[:, None, None] + whole[:, None] + whole[: n // 2 + 1])
        )
        highest = np.full((n,) * 3, -np.inf, np.float32)
        found: list[np.ndarray] = []
        for size in SIZES[::-1]:
            if size < waves.side**3:
                x = np.maximum(k * float(3 * size / (4 * np.pi)) ** (1 / 3), 0.05)
                top_hat = 3 * (np.sin(x) - x * np.cos(x)) / x**3
                np.maximum(highest, fft.irfftn(modes * top_hat, (n,) * 3), out=highest)
            found.insert(0, _upper_tail(highest))
        return cls(found)

    def shares(self, growth: float) -> np.ndarray:
        """Of the matter, in collapsed spheres of each size or more (Bond et al. 1991)."""
        return np.array(
            [
                np.interp(COLLAPSE / growth, values, _SHARES, right=0)
                for values in self.overdensities
            ]
        )

    def typical(self, growth: float) -> float:
        """The size of those that hold the small-scale power, to which each adds as its square."""
        weights = -np.diff(self.shares(growth), append=0) * SIZES
        return float(weights @ SIZES / max(weights.sum(), 1e-9))

    def largest(self, growth: float) -> float:
        """In particles, to within a factor of two."""
        return float(SIZES[self.shares(growth) > 0].max(initial=0))


_SHARES = np.geomspace(1, 1e-7, 100)


def _upper_tail(field: np.ndarray) -> np.ndarray:
    """The values that each of `_SHARES` of the field exceeds."""
    ordered = np.sort(field, axis=None)
    return ordered[-np.ceil(_SHARES * len(ordered)).astype(int)]
