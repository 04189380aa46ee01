"""The statistics of the workflow. A new one is a method here and a name in `settings`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from cosmoloom.catalogues.haloes import Haloes
from cosmoloom.catalogues.settings import Binning
from cosmoloom.cosmology.background import Cosmology
from cosmoloom.runtime.errors import InputError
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


def _amplitude(cosmology: Cosmology) -> float | None:
    return cosmology.sigma8 or cosmology.lnA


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

    def beside_theory(
        self, power: Statistic, theory: Theory | None, initial: Points | None
    ) -> Statistic:
        """On the root, the matter's `power` with linear theory and HMcode, if they are known.

        Without a `theory`, they follow from the cosmology or from the `initial` conditions.
        """
        cosmology, redshift = self.points.header.cosmology, self.points.header.redshift
        columns, origin, today = {}, "CAMB's linear spectrum and HMcode-2020", None
        if initial and cosmology.omega_m and not (cosmology.ns and _amplitude(cosmology)):
            then = Suite(initial, self.binning).power()
            growth = cosmology.growth(initial.header.scale_factor).factor
            today = replace(then, columns=then.columns | {"power": then.power / growth**2})
            columns["linear"] = today.power * cosmology.growth(1 / (1 + redshift)).factor ** 2
            origin = "the initial conditions' own spectrum, grown linearly"
        if not self.points.world.is_root:
            return power
        try:
            if today is not None:
                theory = Theory.fitted(cosmology, today)
                origin += ", and HMcode-2020 with the amplitude and tilt that fit it"
            columns = (theory or Theory.of(cosmology)).in_bins(power, redshift) | columns
        except InputError as error:
            origin = f"{origin}. HMcode is left out" if columns else "left out"
            origin += f". {error}".rstrip(".")
        return with_theory(power, columns, origin)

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
