"""Shorter steps for the cores of massive haloes, whose orbits the main steps cannot follow.

Leapfrog heats an orbit whose phase advances by about a radian a step, which dissolves the very
clusters that hold most of the small-scale power. So the pair force among the fastest particles is
taken out of the main kicks and applied in substeps (Tuckerman, Berne & Martyna 1992).
"""

import math
from typing import NamedTuple

import numpy as np

from cosmoloom.emulation.particle_mesh.pair_force import PairForce
from cosmoloom.emulation.particle_mesh.particles import SortedParticles
from cosmoloom.runtime.threads import Threads

# Phase advances in radians, by the upper estimate of `PairForce.stiffness`:
FAST_PHASE = 0.25  # per main step, above which a particle takes substeps; more cools haloes
SUBSTEP_PHASE = 0.7  # per substep, of the fastest particle
MAX_SUBSTEPS = 8
MIN_STIFFNESS = 8.0  # lone particles stay below it, even in the long first steps


class Step(NamedTuple):
    """A kick, a drift and a kick, as factors on force and momentum, with each kick's softening."""

    kicks: tuple[float, float]
    drift: float
    softenings: tuple[float, float]


def drift_with_substeps(
    particles: SortedParticles,
    pairs: PairForce,
    step: Step,
    shift: np.ndarray,
    threads: Threads,
) -> None:
    """Drift through one main step, whose two kicks the caller gives to all particles."""
    kicks, drift, softenings = step
    phases2 = np.where(pairs.stiffness > MIN_STIFFNESS, pairs.stiffness, 0) * np.float32(
        drift * sum(kicks)
    )
    n_substeps = min(math.ceil(math.sqrt(phases2.max()) / SUBSTEP_PHASE), MAX_SUBSTEPS)
    if n_substeps < 2:
        particles.drift(drift, shift, threads)
        return
    rows = np.flatnonzero(phases2 > FAST_PHASE**2)
    fast = particles.subset(rows)
    factors = np.linspace(*kicks, n_substeps + 1) * 2 / n_substeps
    factors[[0, -1]] = factors[[0, -1]] / 2 - kicks
    for i, softening in enumerate(np.linspace(*softenings, n_substeps + 1)):
        if i:
            fast.drift(drift / n_substeps, shift / n_substeps, threads)
        fast.sort(threads)
        pairs.kick(fast, factors[i], softening, threads)
    particles.drift(drift, shift, threads)
    particles.phase[rows[fast.origin]] = fast.phase
