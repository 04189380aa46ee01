"""Fitting the shipped model's force, and then its finish, to reference runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from threadpoolctl import threadpool_limits

from cosmoloom.emulation.particle_mesh.particles import Particles
from cosmoloom.emulation.particle_mesh.settings import CHEAP
from cosmoloom.emulation.particle_mesh.solver import evolve_shares
from cosmoloom.emulation.shipped.cheap_run import CheapGravity, Conditions, Force
from cosmoloom.emulation.shipped.finish import SCALARS, VIEW, Finish, Inputs
from cosmoloom.emulation.shipped.mismatch import REAL_SPACE, REDSHIFT_SPACE, Measures
from cosmoloom.emulation.transport.features import Surroundings, blocks
from cosmoloom.emulation.transport.network import (
    FLOOR,
    Descent,
    Layer,
    Network,
    activations,
    initial_layers,
    propagate_back,
)
from cosmoloom.emulation.transport.particles import box_side, to_particles
from cosmoloom.runtime.progress import Progress
from cosmoloom.snapshots.snapshot import Snapshot, wrap
from cosmoloom.statistics.groups import LINKING_LENGTH
from cosmoloom.statistics.linking import find_groups

# The force is fitted by regressing the residuals on random changes of about this size, since
# chaotic orbits leave no derivative.
FORCE_SPREAD = Force(0.1, 0.08, 0.03, 0.01, 0.06, 0.03, 0.15, 0.025, 0.012, 0.002, 0.05)
FORCE_TRIALS = 16
FORCE_DAMPING = 5e-3  # holds the step to about the spread, beyond which nothing was tried
# The finish can mend the power, but not the phases.
FORCE_WEIGHTS = REAL_SPACE._replace(power=(0.3,) * 6, phases=(2, 2, 1, 0.5, 0.5, 0.5))
HALO_THRESHOLDS, THRESHOLD_WIDTH, PRIOR_HALOES, HALO_WEIGHT = (35, 50, 80), 0.15, 10, 1.5

HIDDEN = (48, 32)
FINISH_STEPS = 2400
LEARNING_RATE, WEIGHT_DECAY = 3e-3, 0.1
OUTPUT_UNIT = 0.05
STEEPEST = 2.0  # a gradient's norm, in units of the usual one; one odd box must not rule a step
CONDITION_JITTER = 0.25  # in standard deviations, so that the network cannot tell boxes by them


class Case(NamedTuple):
    """Initial conditions, and reference runs of them at the redshifts of one cheap run."""

    initial: Snapshot
    references: list[Snapshot]

    def cheap_run(self, force: Force) -> list[tuple[Snapshot, Conditions]]:
        """The outputs before any finish."""
        return self.outputs(partial(CheapGravity, force=force))

    def outputs(self, forces: Callable[..., CheapGravity]) -> list[tuple[Snapshot, Conditions]]:
        """Those of a run under these `forces`, at the references' redshifts."""
        made: list[CheapGravity] = []

        def noted(*arguments: Any, **keywords: Any) -> CheapGravity:
            made.append(forces(*arguments, **keywords))
            return made[0]

        redshifts = [reference.redshift for reference in self.references]
        shares = evolve_shares(Particles.of(self.initial), redshifts, CHEAP, forces=noted)
        return [(share, made[0].conditions(1 / (1 + share.redshift))) for share in shares]


def fit_force(cases: Sequence[Case], rng: np.random.Generator) -> Force:
    """One damped Gauss-Newton step on the mismatch of the cases' cheap runs."""
    exact = [_shape(reference) for case in cases for reference in case.references]

    def residuals(values: np.ndarray) -> np.ndarray:
        force = Force(*values.tolist())
        runs = (case.cheap_run(force) for case in cases)
        found = (_shape(output) for run in runs for output, _ in run)
        parts = []
        for (measures, counts), (wanted, wanted_counts) in zip(found, exact, strict=True):
            parts += [measures.residuals(wanted), HALO_WEIGHT * np.log(counts / wanted_counts)]
        return np.concatenate(parts, dtype=np.float32)

    start = np.array(Force())
    draws = rng.standard_normal((FORCE_TRIALS, len(start)))
    changes = np.linalg.qr(draws - draws.mean(axis=0))[0] * FORCE_TRIALS**0.5
    trials = np.array([residuals(start + change * FORCE_SPREAD) for change in changes])
    slopes = changes.T.astype(np.float32) @ trials / FORCE_TRIALS
    curvature = slopes @ slopes.T + FORCE_DAMPING * np.eye(len(start))
    step = np.linalg.solve(curvature, slopes @ trials.mean(axis=0))
    return Force(*(start - step * FORCE_SPREAD).round(4).tolist())


def _shape(snapshot: Snapshot) -> tuple[Measures, np.ndarray]:
    """A box's measures in real space, and soft counts of its haloes."""
    side = round(box_side(snapshot.header))
    points = wrap(snapshot.positions / np.float32(snapshot.header.spacing), side)
    sizes = np.bincount(find_groups(points, LINKING_LENGTH, side))
    excess = np.log(sizes[sizes > HALO_THRESHOLDS[0] / 2] / np.array(HALO_THRESHOLDS)[:, None])
    counts = special.expit(excess / THRESHOLD_WIDTH).sum(axis=1) + PRIOR_HALOES
    return Measures(points, side, FORCE_WEIGHTS).shrunk(), counts


class Lesson:
    """One output of a cheap run, with all that the finish needs to learn from it."""

    def __init__(self, cheap: Snapshot, conditions: Conditions, reference: Snapshot) -> None:
        self._side, self._rate = round(box_side(cheap.header)), np.float32(conditions.growth_rate)
        particles, exact = (
            to_particles(cheap),
            to_particles(replace(reference, header=cheap.header)),
        )
        surroundings = Surroundings(particles, VIEW, self._side)
        self._blocks = list(blocks(len(particles)))
        self.inputs = [Inputs.of(surroundings.features(rows), conditions) for rows in self._blocks]
        self._state = np.array([particles["position"], particles["velocity"]])
        wanted = np.array([exact["position"], exact["velocity"]])
        self._exact = {axis: self._measures(wanted, axis).shrunk() for axis in (None, 0, 1, 2)}

    def gradients(self, layers: list[Layer], axis: int) -> list[np.ndarray]:
        """Of the mismatch in real space and in redshift space along `axis`, by the layers."""
        state, seen = self._state.copy(), []
        for rows, inputs in zip(self._blocks, self.inputs, strict=True):
            *below, outputs = activations(layers, inputs.scalars)
            state[:, rows] += OUTPUT_UNIT * inputs.changes(outputs).transpose(0, 2, 1)
            seen.append(below)
        real, shifted = (self._measures(state, a).gradient(self._exact[a]) for a in (None, axis))
        slopes = np.zeros((2, 3, len(real)), np.float32)
        slopes[0], slopes[1, axis] = (real + shifted).T, self._rate * shifted[:, axis]
        parts = [
            propagate_back(layers, below, inputs.slopes(slopes[..., rows]))
            for rows, inputs, below in zip(self._blocks, self.inputs, seen, strict=True)
        ]
        return [np.sum(of_array, axis=0) for of_array in zip(*parts, strict=True)]

    def _measures(self, state: np.ndarray, axis: int | None) -> Measures:
        if axis is None:
            return Measures(state[0], self._side, REAL_SPACE)
        points = state[0].copy()
        points[:, axis] += self._rate * state[1, :, axis]
        return Measures(points, self._side, REDSHIFT_SPACE)


def fit_finish(
    lessons: Sequence[Lesson], rng: np.random.Generator, n_steps: int = FINISH_STEPS
) -> Finish:
    """Descend the mismatch, one lesson at a time. The lessons' scalars are spoilt."""
    everything = [inputs.scalars for lesson in lessons for inputs in lesson.inputs]
    sample = np.hstack([scalars[:, ::50] for scalars in everything])
    centres, widths = sample.mean(axis=1)[:, None], sample.std(axis=1)[:, None] + FLOOR
    lowest = np.min([scalars.min(axis=1) for scalars in everything], axis=0)
    highest = np.max([scalars.max(axis=1) for scalars in everything], axis=0)
    for scalars in everything:
        scalars -= centres
        scalars /= widths

    n_outputs = 2 * len(lessons[0].inputs[0].directions)
    layers = initial_layers((len(centres), *HIDDEN, n_outputs), rng)
    descent = Descent(layers, n_steps, rate=LEARNING_RATE, decay=WEIGHT_DECAY)
    rounds = [rng.permutation(len(lessons)) for _ in range(n_steps // len(lessons) + 1)]
    usual = 0.0
    with threadpool_limits(1), Progress("Steps of the finish", n_steps) as progress:
        for step, number in enumerate(np.concatenate(rounds)[:n_steps]):
            # A shift of the conditions is one of the first layer's biases.
            (weights, biases), jitter = layers[0], np.zeros_like(centres)
            jitter[len(SCALARS) :, 0] = rng.normal(0, CONDITION_JITTER, len(Conditions._fields))
            jittered = [(weights, biases + weights @ jitter), *layers[1:]]
            gradients = lessons[number].gradients(jittered, step % 3)
            gradients[0] += gradients[1] @ jitter.T
            norm = float(np.sqrt(sum(np.square(gradient).sum() for gradient in gradients))) + 1e-9
            usual += max(0.02, 1 / (step + 1)) * (norm - usual)
            descent.step([gradient * min(1 / usual, STEEPEST / norm) for gradient in gradients])
            progress.update(step + 1)

    weights, biases = layers[0]
    weights /= widths.T
    biases -= weights @ centres
    for array in layers[-1]:
        array *= OUTPUT_UNIT
    return Finish(Network(layers), np.array([lowest, highest]))
