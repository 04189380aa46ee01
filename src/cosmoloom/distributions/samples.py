"""Many samples, held end to end as `fit_coefficients` takes them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cosmoloom.distributions.cosine import as_points, fit_coefficients
from cosmoloom.errors import InputError

SampleList = Sequence[ArrayLike] | np.ndarray
"""Samples of shape ``(n_i, D)``, or ``(n_i,)`` in one dimension, with values in [0, 1]."""


class Samples(NamedTuple):
    """Sample ``i`` is ``points[offsets[i]:offsets[i + 1]]``; messages call them all `name`."""

    points: np.ndarray
    offsets: np.ndarray
    name: str = "samples"

    @classmethod
    def of(cls, samples: SampleList, name: str = "samples") -> Self:
        """Join samples, none of which may be empty."""
        expected = "expected a list of samples, each of shape (n, D) with the same D, or (n,)"
        try:
            counts = np.array([len(sample) for sample in samples], np.int64)  # type: ignore[arg-type]
            if len(counts) and not counts.all():
                raise InputError(f"{name}[{counts.argmin()}] is empty; leave empty samples out")
            if isinstance(samples, np.ndarray) and samples.ndim > 1:
                points = samples.reshape(-1, *samples.shape[2:])
            else:
                points = np.concatenate(list(samples))
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} cannot be joined ({error}); {expected}") from None
        return cls(as_points(points), np.concatenate([[0], np.cumsum(counts)]), name)

    @property
    def n_samples(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_dimensions(self) -> int:
        return self.points.shape[1]

    def coefficients(self, n_terms: int) -> np.ndarray:
        """Return each sample's cosine series, ``(n_samples, n_terms**D)``."""
        try:
            return fit_coefficients(self.points, self.offsets, n_terms)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def thinned(self, at_most: int) -> "Samples":
        """Return evenly spaced ones of the samples."""
        if self.n_samples <= at_most:
            return self
        chosen = np.linspace(0, self.n_samples - 1, at_most).astype(int)
        parts = [self.points[self.offsets[i] : self.offsets[i + 1]] for i in chosen]
        return self.of(parts, self.name)
