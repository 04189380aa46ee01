"""The statistics of the workflow. A new one is a method here and a name in `settings`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from cosmoloom.catalogues.haloes import Haloes
from cosmoloom.catalogues.settings import Binning
from cosmoloom.cosmology.background import Cosmology
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.snapshot import Header
from cosmoloom.statistics.correlation import correlation_table
from cosmoloom.statistics.counts import mass_function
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
from cosmoloom.statistics.tables import Statistic
from cosmoloom.statistics.theory import Theory, with_theory

LATTICE_SHOWS = 1.2  # k per spacing, from which initial conditions measure over 2% too high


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
    haloes: Haloes | None = None

    def measure(self, names: list[str]) -> list[Statistic]:
        """The tables that the methods of these names give, each noting which box it is of."""
        header, tables = self.points.header, [getattr(self, name)() for name in names]
        for table in tables:
            table.notes.update(redshift=round(header.redshift, 9), n_particles=header.n_particles)
        return tables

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
        return mass_function(cast(Haloes, self.haloes))

    def mass_function_m200m(self) -> Statistic:
        return mass_function(cast(Haloes, self.haloes), "m200m")

    def long_waves(self) -> np.ndarray:
        return self._field.long_waves(min(BIAS_WAVES, self._side // 2))

    @property
    def _side(self) -> int:
        return max(round(self.points.header.n_particles ** (1 / 3)), 4)

    @cached_property
    def _shells(self) -> Shells:
        edges = self.binning.k_edges(self.points.header.box_size, self._side)
        return Shells.between(np.array(edges))

    @property
    def _n_cells(self) -> int:
        for_bias = min(4 * BIAS_WAVES, 2 * self._side)
        return max(cells_for(self._shells.highs[-1], self.points.header.box_size), for_bias)

    @cached_property
    def _field(self) -> Field:
        return transform(self.points, self._n_cells)


def beside_theory(
    power: Statistic, matter: Suite, theory: Theory | None, initial: Points | None
) -> Statistic:
    """On the root, the `power` of the `matter` with linear theory and HMcode, if they are known.

    Without a `theory`, they follow from the box's cosmology or `initial` conditions. Collective.
    """
    cosmology, redshift = matter.points.header.cosmology, matter.points.header.redshift
    is_stated = cosmology.ns is not None and (cosmology.sigma8 or cosmology.lnA) is not None
    today = None
    if initial and cosmology.omega_m and not (theory or is_stated):
        today = _grown_to_today(Suite(initial, matter.binning).power(), initial.header, cosmology)
    if not matter.points.world.is_root:
        return power
    try:
        theory = theory or (Theory.fitted(cosmology, today) if today else Theory.of(cosmology))
        columns, origin = theory.in_bins(power, redshift), "CAMB's linear spectrum and HMcode-2020"
        origin = origin if "hmcode" in columns else "the given linear spectrum; no HMcode"
        origin += ", with the amplitude and tilt that fit the initial conditions" * bool(today)
    except InputError as error:
        columns, origin = {}, f"no HMcode. {error}".rstrip(".")
    if today:
        grown = today.power * cosmology.growth(1 / (1 + redshift)).factor ** 2
        columns["linear"] = np.where(np.isnan(grown), columns.get("linear", np.nan), grown)
        origin += ". Long linear waves are those of the initial conditions"
    return with_theory(power, columns, origin)


def _grown_to_today(power: Statistic, initial: Header, cosmology: Cosmology) -> Statistic:
    grown = power.power / cosmology.growth(initial.scale_factor).factor ** 2
    grown[power.k * initial.spacing > LATTICE_SHOWS] = np.nan
    return replace(power, columns=power.columns | {"power": grown})
