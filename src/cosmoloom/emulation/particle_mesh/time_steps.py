"""The solver's kicks and drifts, which follow linear growth exactly (FastPM: Feng et al. 2016)."""

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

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

    def at(self, fraction: float) -> Moment:
        """The moment so far through the step."""
        pairs: Iterable[tuple[Any, Any]] = zip(self.start, self.end, strict=True)
        return Moment(*(start + fraction * (end - start) for start, end in pairs))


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
    growth, ends = cosmology.growth(times).factor, np.array(list(outputs))
    widening = np.clip(
        (times / ends[ends.searchsorted(times)]) ** SOFTENING_SLOPE, 1, solver.widening
    )
    softenings = (solver.softening or 0) * widening
    origins = np.outer(np.arange(1, len(times) + 1), MESH_SHIFT) % 1
    return _between(list(map(Moment, times, growth / growth[0], softenings, origins)), cosmology)


def divided(step: Step, n_parts: int, cosmology: Cosmology) -> list[Step]:
    """Steps of equal length in a that together make `step`."""
    if n_parts == 1:
        return [step]
    return _between(
        [step.start, *(step.at(i / n_parts) for i in range(1, n_parts)), step.end], cosmology
    )


def _between(moments: list[Moment], cosmology: Cosmology) -> list[Step]:
    def momentum(a: np.ndarray) -> np.ndarray:
        return a * cosmology.velocity_per_displacement(a) / HUBBLE * cosmology.growth(a).factor

    times = np.array([moment.a for moment in moments])
    growth, at_ends = cosmology.growth(times).factor, momentum(times)
    at_middles = momentum((times[1:] + times[:-1]) / 2)
    before = (at_middles - at_ends[:-1]) / growth[:-1]
    after = (at_ends[1:] - at_middles) / growth[1:]
    drifts = np.diff(growth) / at_middles
    return [
        Step(*ends, (before[i], after[i]), drifts[i]) for i, ends in enumerate(pairwise(moments))
    ]
