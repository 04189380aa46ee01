"""Many samples, held end to end as `fit_coefficients` takes them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from cosmoloom.distributions.cosine import (
    SCALING_ADVICE,
    as_points,
    first_outside,
    fit_coefficients,
)
from cosmoloom.runtime.errors import InputError

SampleList = Sequence[np.ndarray | Sequence[Any]] | np.ndarray
"""Samples of shape ``(n_i, D)``, or ``(n_i,)`` in one dimension, with values in [0, 1]."""


class Samples(NamedTuple):
    """Sample ``i`` is ``points[offsets[i]:offsets[i + 1]]``; messages call them all `name`."""

    points: np.ndarray
    offsets: np.ndarray
    name: str = "samples"

    @classmethod
    def of(cls, samples: SampleList, name: str = "samples") -> Self:
        """Join samples, none of which may be empty."""
        try:
            counts = np.array([len(sample) for sample in samples])
            if isinstance(samples, np.ndarray) and samples.ndim > 1:
                joined = samples.reshape(-1, *samples.shape[2:])
            else:
                joined = np.concatenate(list(samples))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name} cannot be joined ({error}); expected a list of samples, "
                "each of shape (n, D) with the same D, or (n,)"
            ) from None
        if not counts.all():
            raise InputError(f"{name}[{counts.argmin()}] is empty; leave empty samples out")
        points, offsets = as_points(joined), np.concatenate([[0], np.cumsum(counts)])
        if not (points.min(initial=0) >= 0 and points.max(initial=1) <= 1):
            row = first_outside(points)
            raise InputError(
                f"{name}[{np.searchsorted(offsets, row, side='right') - 1}] holds "
                f"{points[row].tolist()}; {SCALING_ADVICE}"
            )
        return cls(points, offsets, name)

    @property
    def n_samples(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_dimensions(self) -> int:
        return self.points.shape[1]

    def coefficients(self, n_terms: int) -> np.ndarray:
        """Return each sample's cosine series, ``(n_samples, n_terms**D)``."""
        return fit_coefficients(self.points, self.offsets, n_terms)

    def thinned(self, at_most: int) -> "Samples":
        """Return evenly spaced ones of the samples."""
        if self.n_samples <= at_most:
            return self
        chosen = np.linspace(0, self.n_samples - 1, at_most).astype(int)
        parts = [self.points[self.offsets[i] : self.offsets[i + 1]] for i in chosen]
        return self.of(parts, self.name)
