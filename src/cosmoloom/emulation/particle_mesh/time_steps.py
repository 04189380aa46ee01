"""When the solver finds forces, and the kicks and drifts between.

These keep particles on their second-order Lagrangian paths however long a step is, as BullFrog's
do (Rampf, List & Hahn 2025), here in the order kick, drift, kick.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import wrightomega

from cosmoloom.cosmology.background import HUBBLE, Cosmology
from cosmoloom.emulation.particle_mesh.settings import Solver

# Early haloes orbit faster than the steps can follow, so their softening may be wider:
SOFTENING_SLOPE = -0.7  # dln softening / dln a
# Steps are even in ln a + LATE a / a_output, unless they adapt.
LATE = 8.0
# Adaptive steps for each e-fold of expansion, as shares of the solver's `steps`. Some are always
# taken. The rest are, in quadrature, for the linear rms up to 1, and for each reach of the pair
# force that the particles of large haloes cross in that e-fold: the mesh takes no substeps, and
# heats a cluster that is crossed in a few steps.
ALWAYS, PER_RMS, PER_CROSSING = 0.08, 0.3, 0.023
CROSSING_POWER = 1.5  # one giant cluster can hold most of a box's power
GIANTS_SHARE = 0.5  # of that last part, below which steps that do not adapt are not let fall
MOST_CROSSINGS = 100  # more than in any cluster; bounds the steps that wild velocities ask for
FORGETTING = 0.5  # mergers undo what long steps did early, so the rest go as this power of a
STRETCH = 0.25  # of a step, by which the last before an output may be longer
MEMORY = 0.25  # e-folds over which haloes keep the heat that long steps gave them
# Shifting the mesh at every step, by Roberts' R3 sequence, averages out its anisotropy.
MESH_SHIFT = 1.2207440846 ** -np.arange(1.0, 4.0)


class Moment(NamedTuple):
    """A time at which forces are found.

    Attributes
    ----------
    growth
        Of linear waves since the start.
    softening
        In particle spacings; 0 without a pair force.
    origin
        Where the box's corner lies on the mesh, in cells.
    n_steps
        Taken so far.
    recent_step, recent_substep
        Their mean lengths in ln a, over the last `MEMORY`.
    lattice_share
        Of the lattice's part of the force. A run's first kick takes the force to grow through the
        step, which that part does not.
    """

    a: float
    growth: float
    softening: float
    origin: np.ndarray
    n_steps: int
    recent_step: float = 0.0
    recent_substep: float = 0.0
    lattice_share: float = 1.0

    @property
    def time(self) -> tuple[float, int, float, float]:
        """That from which `Timetable.moment` finds the rest."""
        return self.a, self.n_steps, self.recent_step, self.recent_substep


class Step(NamedTuple):
    """A factor on the momentum that is `kept`, then a kick, a drift and a kick."""

    start: Moment
    end: Moment
    kept: float
    kicks: tuple[float, float]
    drift: float

    def at(self, fraction: float) -> Moment:
        """The moment so far through the step."""
        pairs: Iterable[tuple[Any, Any]] = zip(self.start, self.end, strict=True)
        return Moment(*(start + fraction * (end - start) for start, end in pairs))

    def taken(self, n_substeps: int) -> Moment:
        """The end, which remembers this step."""
        start, length = self.start, math.log(self.end.a / self.start.a)
        kept = math.exp(-length / MEMORY) if start.n_steps else 0.0
        return self.end._replace(
            recent_step=kept * start.recent_step + (1 - kept) * length,
            recent_substep=kept * start.recent_substep + (1 - kept) * length / n_substeps,
        )


class Timetable(NamedTuple):
    """The steps from the scale factor `start` through each of `outputs`, which rise."""

    cosmology: Cosmology
    solver: Solver
    start: float
    outputs: Sequence[float]

    def moment(self, a: float, n_steps: int, *recent: float) -> Moment:
        """That at the scale factor `a`, after so many steps and these `recent` lengths."""
        first, now = self.cosmology.growth(np.array([self.start, a])).factor
        softening = (self.solver.softening or 0) * self.widening(a)
        origin = (n_steps + 1) * MESH_SHIFT % 1
        return Moment(a, now / first, softening, origin, n_steps, *recent)

    def next_output(self, a: float) -> float:
        return min(each for each in self.outputs if each > a)

    def widening(self, a: float) -> float:
        """The factor on the softening, which falls to 1 at each output."""
        output = min(each for each in self.outputs if each >= a)
        return float(min((a / output) ** SOFTENING_SLOPE, self.solver.widening))

    def pace(self, a: float, output: float, rms: float, speed: float) -> tuple[float, float]:
        """Steps for each e-fold of expansion: a constant part, and one that grows as `a` does.

        `rms` is the linear density's at the spacing, and `speed` the momentum of haloes' particles
        among each other, in reaches of the pair force.
        """
        steps = self.solver.steps
        crossings = min(speed / (a**2 * self.cosmology.expansion_rate(a)), MOST_CROSSINGS)
        for_clusters, recency = PER_CROSSING * crossings**CROSSING_POWER, (a / output) ** FORGETTING
        if self.solver.adaptive:
            return steps * ALWAYS, steps * math.hypot(PER_RMS * min(rms, 1), for_clusters) * recency
        constant = steps / (math.log(output / self.start) + LATE * (1 - self.start / output))
        for_giants = steps * GIANTS_SHARE * for_clusters * recency
        return constant, max(constant * LATE * a / output, for_giants)

    def step_from(self, start: Moment, rms: float, speed: float, haste: float = 1.0) -> Step:
        """The first of equal steps to the next output, at `haste` times the `pace`."""
        a = start.a
        output = self.next_output(a)
        constant, growing = (haste * part for part in self.pace(a, output, rms, speed))
        left = constant * math.log(output / a) + growing * (output / a - 1)
        if (n_left := math.ceil(left - STRETCH)) > 1:
            ratio = max(growing / constant, 1e-9)
            output = a * wrightomega(math.log(ratio) + ratio + left / n_left / constant) / ratio
        return self._between(start, self.moment(float(output), start.n_steps + 1))

    def _between(self, start: Moment, end: Moment) -> Step:
        a = np.array([start.a, math.sqrt(start.a * end.a), end.a])
        growth = self.cosmology.growth(a).factor
        # The momentum of a unit dx/dD, and how far that is from a matter-only universe's.
        inertia = a * self.cosmology.velocity_per_displacement(a) / HUBBLE * growth
        departure, ratio = inertia / growth**1.5, growth[2] / growth[0]
        # The shares of dx/dD that the two kicks keep. A negative one would amplify force errors.
        first = max(1 - 0.75 * (ratio - 1), 0) * departure[0] / departure[1]
        second = departure[1] / departure[2] / (1 + 0.75 * (1 - 1 / ratio))
        between = second * inertia[2]
        kicks = between * (1 - first) / growth[0], inertia[2] * (1 - second) / growth[2]
        drift = (growth[2] - growth[0]) / between
        start = start if start.n_steps else start._replace(lattice_share=1 / end.growth)
        return Step(start, end, first * between / inertia[0], kicks, drift)
