"""The run beneath the shipped model: long steps on a sharpened mesh, with the learned pair force.

Nothing here knows a redshift or a length. All goes by the linear rms of the density in the waves
that the lattice resolves, which is 0.5 at z = 3 for a spacing of 4 Mpc/h and 3 today for 1 Mpc/h.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cosmoloom.emulation.particle_mesh.gravity import Gravity, Sorter
from cosmoloom.emulation.particle_mesh.time_steps import Moment, Step
from cosmoloom.emulation.shipped.close_pairs import CUBES_ACROSS, PairLaw, close_kick
from cosmoloom.emulation.shipped.clusters import Clusters, LongWaves
from cosmoloom.runtime.mesh.columns import Columns
from cosmoloom.runtime.mesh.fourier import Modes

STEPS = np.polynomial.Polynomial([12.0, 0.6, 1.15])  # of the rms at the output
STEPS_PER_CLUSTER = 2.2  # times the cube root of its particles, as their speeds go
MOST_STEPS = 100
TYPICAL_STEP = 0.06  # in ln a; `Force.step_power` scales the friction from here
LONGEST_STEP = 0.2  # beyond which the friction grows no further
SHARPENING_ENDS = 3.0  # radians a cell
COLLAPSE_TAKES = 2.5  # times the rms at which it begins


class Force(NamedTuple):
    """What is learnt of gravity. The defaults are where the fit starts.

    Attributes
    ----------
    attraction, core, friction, fast_friction, softening, blur
        Of the `PairLaw`.
    step_power
        The friction goes as this power of a step's length, since short steps heat little.
    sharpening
        Of the mesh, once haloes have formed: its force gains about this much times k².
    young_sharpening, young_cutoff
        Before, it gains exp(young_sharpening k² − young_cutoff k⁴), which makes waves grow as
        exact forces do on a lattice.
    collapse
        The rms at which the one begins to give way to the other, and the pair force sets in.
    """

    attraction: float = 0.42
    core: float = 0.42
    friction: float = 0.18
    fast_friction: float = -0.01
    softening: float = 0.53
    blur: float = 0.13
    step_power: float = 0.8
    sharpening: float = 0.11
    young_sharpening: float = -0.015
    young_cutoff: float = 0.006
    collapse: float = 0.35


class Conditions(NamedTuple):
    """The dimensionless numbers that describe a run at one of its outputs.

    Attributes
    ----------
    rms
        Linear, of the resolved density.
    step
        The last one's length in ln a.
    growth_rate
        dln D / dln a, which is about Ωm(a) to the power 0.55.
    lattice_growth
        The e-folds for which waves grew on the lattice and not as a fluid, while still linear.
    """

    rms: float
    step: float
    growth_rate: float
    lattice_growth: float


class CheapGravity(Gravity):
    """`Gravity` with a learned `force`, for the solver's `CHEAP` settings."""

    def __init__(self, *arguments: Any, force: Force, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.n_layers, self._force = self.n_columns * CUBES_ACROSS, force
        self._steps: list[Step] = []
        self._long_waves = LongWaves(self.n_mesh / self._spacing)

    def plan(self, initial: Columns, outputs: Sequence[float]) -> list[Step]:
        self._steps = super().plan(initial, outputs)
        return self._steps

    def conditions(self, a: float) -> Conditions:
        """At the scale factor of one of the outputs."""
        (moment,) = (step.end for step in self._steps if step.end.a == a)
        growths = np.geomspace(1, max(min(moment.growth, 1 / self._initial_rms), 1), 32)
        on_lattice = np.trapezoid([self._graininess(g) for g in growths], np.log(growths))
        rate = self._header.cosmology.growth(moment.a).rate
        rms = self._initial_rms * moment.growth
        return Conditions(*map(float, (rms, self._step_to(moment)[0], rate, on_lattice)))

    def kick_pairs(self, columns: Columns, factor: float, moment: Moment, sorter: Sorter) -> None:
        mass = self._collapsed(moment) * self._graininess(moment.growth) * self._spacing**3
        if not mass:
            sorter.note_work(columns, 0)
            return
        force, (length, drift) = self._force, self._step_to(moment)
        heat = (min(length, LONGEST_STEP) / TYPICAL_STEP) ** force.step_power
        frictions = heat * force.friction, heat * force.fast_friction
        law = PairLaw(force.attraction, force.core, *frictions, force.softening, force.blur)
        sorter.note_work(columns, close_kick(columns, factor * mass, drift, law, self.threads))

    @cached_property
    def clusters(self) -> Clusters:
        """Collective, once the initial density has been examined."""
        return Clusters.of(self._long_waves, self.world)

    def _examine(self, modes: Modes) -> None:
        self._long_waves.keep(modes)

    def _n_steps(self, growth: float) -> float:
        for_clusters = STEPS_PER_CLUSTER * np.cbrt(self.clusters.typical(growth))
        return float(min(max(STEPS(self._initial_rms * growth), for_clusters), MOST_STEPS))

    def _grain(self, k: np.ndarray, moment: Moment) -> np.ndarray:
        force, collapsed = self._force, self._collapsed(moment)
        young = np.exp(force.young_sharpening * k**2 - force.young_cutoff * k**4)
        old = 1 + force.sharpening * k**2 / (1 + (k / SHARPENING_ENDS) ** 4)
        return collapsed * old + (1 - collapsed) * young

    def _collapsed(self, moment: Moment) -> float:
        ends = self._force.collapse, COLLAPSE_TAKES * self._force.collapse
        return float(np.interp(self._initial_rms * moment.growth, ends, (0, 1)))

    def _step_to(self, moment: Moment) -> tuple[float, float]:
        """The length in ln a and the drift of the longer of the last two steps by then.

        So a step that an output has cut short changes little.
        """
        before = [step for step in self._steps if step.end.a <= moment.a][-2:] or self._steps[:1]
        return max((float(np.log(step.end.a / step.start.a)), step.drift) for step in before)
