"""The solver's kicks and drifts, which follow linear growth exactly (FastPM: Feng et al. 2016)."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cosmoloom.cosmology.background import HUBBLE, Cosmology
from cosmoloom.emulation.particle_mesh.settings import Solver

# Early haloes orbit faster than the steps can follow, so their softening may be wider:
SOFTENING_SLOPE = -0.7  # dln softening / dln a
# With a pair force, steps are even in this power of a. Substeps look after the late ones, and the
# mesh's errors on a young lattice average out only over many early ones.
TIME_POWER = 0.75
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
    """

    a: float
    growth: float
    softening: float
    origin: np.ndarray


class Step(NamedTuple):
    """A kick, a drift and a kick, as factors on force and momentum."""

    start: Moment
    end: Moment
    kicks: tuple[float, float]
    drift: float


def scale_factors(start: float, outputs: Mapping[float, float], solver: Solver) -> list[float]:
    """The ends of all steps. Each output is reached in steps no longer than it would have alone."""
    power, times = TIME_POWER if solver.softening else 1.0, [start]
    for output, alone in outputs.items():
        first, last, end = start**power, times[-1] ** power, output**power
        n_steps = max(math.ceil(alone * (end - last) / (end - first) - 1e-9), 1)
        times += [*np.linspace(last, end, n_steps + 1)[1:-1] ** (1 / power), output]
    return times


def time_steps(
    cosmology: Cosmology, start: float, outputs: Mapping[float, float], solver: Solver
) -> list[Step]:
    """The steps from the scale factor `start` through each of `outputs`, which rise.

    Each is mapped to the number of steps that would reach it if it were the only one.
    """
    times = np.array(scale_factors(start, outputs, solver))
    middles = (times[1:] + times[:-1]) / 2

    def momentum(a: np.ndarray) -> np.ndarray:
        return a * cosmology.velocity_per_displacement(a) / HUBBLE * cosmology.growth(a).factor

    growth, at_ends, at_middles = cosmology.growth(times).factor, momentum(times), momentum(middles)
    ends = np.array(list(outputs))
    widening = np.clip(
        (times / ends[ends.searchsorted(times)]) ** SOFTENING_SLOPE, 1, solver.widening
    )
    moments = [
        Moment(a, growth[i] / growth[0], (solver.softening or 0) * widening[i], origin)
        for i, a in enumerate(times)
        for origin in [(i + 1) * MESH_SHIFT % 1]
    ]
    before = (at_middles - at_ends[:-1]) / growth[:-1]
    after = (at_ends[1:] - at_middles) / growth[1:]
    drifts = np.diff(growth) / at_middles
    return [
        Step(*ends, (before[i], after[i]), drifts[i]) for i, ends in enumerate(pairwise(moments))
    ]
