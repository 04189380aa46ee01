"""The toy problem of Klein (2014, section 3.1): mixtures of truncated Gaussians, mirrored."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

WIDTH_RANGE = 0.05, 0.1


class Mixtures(NamedTuple):
    """Equal mixtures of two Gaussians cut to [0, 1]; `means` and `widths` are ``(M, 2)``."""

    means: np.ndarray
    widths: np.ndarray

    @classmethod
    def draw(cls, n_mixtures: int, rng: np.random.Generator) -> Self:
        return cls(rng.random((n_mixtures, 2)), rng.uniform(*WIDTH_RANGE, (n_mixtures, 2)))

    def mirrored(self) -> "Mixtures":
        """Return the outputs of the map to be learnt: reflections about 1/2."""
        return Mixtures(1 - self.means, self.widths)

    def density(self, x: np.ndarray) -> np.ndarray:
        """Return eq. 3.1 at `x`, ``(M, len(x))``."""
        means, widths = self.means[..., np.newaxis], self.widths[..., np.newaxis]
        norms = np.sqrt(2 * np.pi) * widths * (ndtr((1 - means) / widths) - ndtr(-means / widths))
        return (np.exp(-0.5 * ((x - means) / widths) ** 2) / norms).mean(axis=1)

    def sample(self, n_points: int, rng: np.random.Generator) -> np.ndarray:
        """Draw points from each mixture, ``(M, n_points)``."""
        components = rng.integers(2, size=(len(self.means), n_points))
        means, widths, low, high = (
            np.take_along_axis(values, components, axis=1)
            for values in (*self, *(ndtr((wall - self.means) / self.widths) for wall in (0, 1)))
        )
        return np.clip(means + widths * ndtri(rng.uniform(low, high)), 0, 1)
