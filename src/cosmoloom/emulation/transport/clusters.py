"""Clusters larger than any that a model learnt from, and the error that they bring.

Long steps dissolve the cores of large clusters, so their density does not show them. The dispersion
of their velocities does. ``python -m benchmarks.transport_clusters`` measures what follows.
"""

import math

import numpy as np

from cosmoloom.emulation.transport.features import LOG_DENSITY, ROOT_DISPERSION, Features
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import World

HOTTEST_PERCENTILE = 99.5  # of the particles in training, whose dispersion a model has learnt
# At the shortest waves, the error of the power is the square of the share that is hotter, times so
# much for each unit of 1 - r in training, up to a limit.
PER_DECORRELATION, MOST = 45.0, 0.8
BY_WAVENUMBER = np.array([0.05, 0.25, 0.55, 0.7, 1.0])  # shares of that error
REFUSED_FROM = 0.125, 0.2  # that error, and at once the whole that is expected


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

    def share(self, world: World) -> float:
        """Of all that the ranks have counted. Collective."""
        beyond, total = map(math.fsum, zip(*world.joined(self._sums), strict=True))
        return beyond / total


def errors_of_clusters(share: float, correlation: float) -> np.ndarray:
    """At each wavenumber, for a model with this least `correlation` where it was held out."""
    return min(PER_DECORRELATION * (1 - correlation), MOST) * share**2 * BY_WAVENUMBER


def check_clusters(share: float, own_error: float, whole_error: float, name: object) -> None:
    """Refuse an input whose clusters make its expected error too large."""
    if own_error > REFUSED_FROM[0] and whole_error > REFUSED_FROM[1]:
        raise InputError(
            f"{name} holds clusters too large for the model: {share:.0%} of its clustering is in "
            f"ones beyond any in training, and its power could be {whole_error:.0%} off. Train on "
            "a pair with a larger cluster, rewind it if it is 2LPT, or evolve the initial "
            "conditions with 'cosmoloom simulate'."
        )
