"""Clusters larger than any that a model learnt from, and the error that they bring.

Long steps dissolve the cores of large clusters, so their density does not show them. The dispersion
of their velocities does. ``python -m benchmarks.transport_clusters`` measures what follows.
"""

import math
from collections.abc import Sequence

import numpy as np

from cosmoloom.emulation.transport.features import LOG_DENSITY, ROOT_DISPERSION, Features
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import World

HOTTEST_PERCENTILE = 99.5  # of the particles in training, whose dispersion a model has learnt
# At the shortest waves, the error of the power is the square of the share that is hotter, times so
# much for each unit of 1 - r in training, up to a limit. That is up to twice the error measured.
PER_DECORRELATION, MOST = 45.0, 0.8
BY_WAVENUMBER = np.array([0.05, 0.25, 0.55, 0.7, 1.0])  # shares of that error
REFUSED_FROM = 0.2


def hottest(features: Features) -> float:
    """Of a training patch, at the last pass."""
    return float(np.percentile(features.scalar(ROOT_DISPERSION)[-1], HOTTEST_PERCENTILE))


class Census:
    """The share of an input's clustering that lies in places above the `hottest` of training."""

    def __init__(self, hottest: float | None) -> None:
        self._hottest = hottest or math.inf
        self._sums: list[tuple[float, float]] = []

    def add(self, features: Features) -> None:
        """Count some particles at the last pass. Threads may call it together."""
        density = np.exp(features.scalar(LOG_DENSITY)[-1])
        beyond = features.scalar(ROOT_DISPERSION)[-1] > self._hottest
        self._sums.append((float(density[beyond].sum()), float(density.sum())))

    def errors(
        self, correlations: Sequence[float | None], name: object, world: World
    ) -> np.ndarray:
        """Those to add at each wavenumber, unless they are too large. Collective.

        `correlations` are the model's, where it was held out.
        """
        beyond, total = map(math.fsum, zip(*world.joined(self._sums), strict=True))
        sensitivity = min(PER_DECORRELATION * (1 - min(filter(None, correlations))), MOST)
        if (error := sensitivity * (beyond / total) ** 2) > REFUSED_FROM:
            raise InputError(
                f"{name} holds clusters too large for the model: {beyond / total:.0%} of its "
                f"clustering is in ones beyond any in training, and its power could be {error:.0%} "
                "off. Train on a pair with a larger cluster, rewind it if it is 2LPT, or evolve "
                "the initial conditions with 'cosmoloom simulate'."
            )
        return error * BY_WAVENUMBER
