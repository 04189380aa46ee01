"""The run beneath the shipped model, and the dimensionless numbers that describe its outputs."""

from statistics import fmean
from typing import NamedTuple

import numpy as np

from cosmoloom.emulation.particle_mesh.gravity import Gravity
from cosmoloom.emulation.particle_mesh.time_steps import Moment
from cosmoloom.runtime.mesh.columns import Columns
from cosmoloom.snapshots.snapshot import Header, Snapshot

# The more of the universe is matter, the more orbits a halo makes in an e-fold of expansion. So the
# steps to an output grow as this power of its Ωm(a), from that value on.
HASTE_POWER, USUAL_OMEGA_M = 0.25, 0.3


class Conditions(NamedTuple):
    """All that the model knows of a run. There is no redshift among them, and no length.

    Attributes
    ----------
    rms
        Linear, of the density in the waves that the lattice resolves: 0.5 at z = 3 for a spacing
        of 4 Mpc/h, and 3 today for 1 Mpc/h.
    step, substep
        Their recent lengths in ln a. The box's largest clusters set both.
    growth_rate
        dln D / dln a, which is about Ωm(a) to the power 0.55.
    lattice_growth
        The e-folds for which waves grew on the lattice and not as a fluid, while still linear.
    widening
        The softening's mean since a fifth of this scale factor, which earlier outputs lower.
    """

    rms: float
    step: float
    substep: float
    growth_rate: float
    lattice_growth: float
    widening: float


class CheapGravity(Gravity):
    """`Gravity` that notes the `conditions` at its last output."""

    conditions: Conditions

    def snapshot(self, columns: Columns, header: Header, moment: Moment) -> Snapshot:
        self.conditions = self._conditions(moment)
        return self._finished(columns, header, moment)

    def _finished(self, columns: Columns, header: Header, moment: Moment) -> Snapshot:
        return super().snapshot(columns, header, moment)

    def haste(self, moment: Moment) -> float:
        cosmology, a = self._header.cosmology, self._timetable.next_output(moment.a)
        omega_m = cosmology.omega_cold / (a**3 * cosmology.expansion_rate(a) ** 2)
        return float(max(omega_m / USUAL_OMEGA_M, 1) ** HASTE_POWER)

    def _conditions(self, moment: Moment) -> Conditions:
        rms, steps = self._initial_rms * moment.growth, (moment.recent_step, moment.recent_substep)
        growths = np.geomspace(1, max(min(moment.growth, 1 / self._initial_rms), 1), 32)
        grains = [self._graininess(moment._replace(growth=growth)) for growth in growths]
        rate = self._header.cosmology.growth(moment.a).rate
        lattice_growth = np.trapezoid(grains, np.log(growths))
        widening = fmean(map(self._timetable.widening, moment.a * np.linspace(0.2, 1, 32)))
        return Conditions(*map(float, (rms, *steps, rate, lattice_growth, widening)))
