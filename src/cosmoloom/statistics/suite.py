"""The statistics of the workflow. A new one is a method here and a name in `settings`."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.statistics.correlation import correlation_table
from cosmoloom.statistics.counts import Weighed, mass_function
from cosmoloom.statistics.modes import Field, Shells
from cosmoloom.statistics.points import Points
from cosmoloom.statistics.power import (
    BIAS_WAVES,
    bias_table,
    cells_for,
    multipole_table,
    power_table,
    transform,
)
from cosmoloom.statistics.settings import Binning
from cosmoloom.statistics.tables import Statistic

WIDENING = 0.1  # of k; few bins let a covariance from a hundred boxes be inverted
MOST_BINS = 4096


def shells_for(binning: Binning, box_size: float, side: int) -> Shells:
    """The bins of spectra in a box of ``side**3`` particles."""
    fundamental = 2 * np.pi / box_size
    k_max = binning.k_max or fundamental * max(side // 2, 2)
    cells_for(k_max, box_size)
    if k_max <= fundamental or not 1 <= k_max / (binning.k_step or k_max) <= MOST_BINS:
        raise InputError(
            f"catalogues.statistics has k_max = {k_max:.4g} and k_step = {binning.k_step}; "
            f"expected 1 to {MOST_BINS} bins, to beyond the longest wave at {fundamental:.4g} h/Mpc"
        )
    if binning.k_step:
        return Shells.between(binning.k_step * np.arange(int(k_max / binning.k_step + 1e-6) + 1))
    waves = [1]
    while waves[-1] < k_max / fundamental - 1e-6:
        waves.append(waves[-1] + max(1, math.floor(WIDENING * waves[-1])))
    return Shells.between(np.minimum(fundamental * np.array(waves), k_max))


@dataclass
class Suite:
    """The statistics of one set of points, which share a transform. Methods are collective.

    Attributes
    ----------
    matter
        The matter's `long_waves`, which bias needs.
    haloes
        The whole catalogue, which the mass function needs.
    """

    points: Points
    binning: Binning
    matter: np.ndarray | None = None
    haloes: Weighed | None = None

    def power(self) -> Statistic:
        return power_table(self._field, self._shells)

    def multipoles(self) -> Statistic:
        return multipole_table(
            transform(self.points, self._n_cells, line_of_sight=2), self._shells, 2
        )

    def correlation(self) -> Statistic:
        return correlation_table(self.points, self.binning.r_edges)

    def bias(self) -> Statistic:
        return bias_table(self._field, cast(np.ndarray, self.matter))

    def mass_function(self) -> Statistic:
        return mass_function(cast(Weighed, self.haloes))

    def mass_function_m200m(self) -> Statistic:
        return mass_function(cast(Weighed, self.haloes), "m200m")

    def long_waves(self) -> np.ndarray:
        return self._field.long_waves(min(BIAS_WAVES, self._side // 2))

    @property
    def _side(self) -> int:
        return max(round(self.points.header.n_particles ** (1 / 3)), 4)

    @cached_property
    def _shells(self) -> Shells:
        return shells_for(self.binning, self.points.header.box_size, self._side)

    @property
    def _n_cells(self) -> int:
        for_bias = min(4 * BIAS_WAVES, 2 * self._side)
        return max(cells_for(self._shells.highs[-1], self.points.header.box_size), for_bias)

    @cached_property
    def _field(self) -> Field:
        return transform(self.points, self._n_cells)
