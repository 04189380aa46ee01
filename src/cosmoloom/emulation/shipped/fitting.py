"""Fitting the shipped model's finish to reference runs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from cosmoloom.emulation.shipped.cheap_run import Conditions
from cosmoloom.emulation.shipped.finish import CROWDED, SCALARS, VIEW, Finish, Inputs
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
from cosmoloom.snapshots.snapshot import Snapshot

RESTRAINT = 1.5  # the weight of the mean squared move, without which haloes are scrambled
HIDDEN = (48, 32)
FINISH_STEPS = 2000
LEARNING_RATE, WEIGHT_DECAY = 3e-3, 0.1
OUTPUT_UNIT = 0.05
STEEPEST = 2.0  # a gradient's norm, in units of the usual one; one odd box must not rule a step
CONDITION_JITTER = 0.15  # in standard deviations, so that the network cannot tell boxes by them


class Lesson:
    """One output of a cheap run, with all that the finish needs to learn from it."""

    def __init__(self, cheap: Snapshot, conditions: Conditions, reference: Snapshot) -> None:
        self._side, self._rate = round(box_side(cheap.header)), np.float32(conditions.growth_rate)
        particles, exact = (
            to_particles(cheap),
            to_particles(replace(reference, header=cheap.header)),
        )
        surroundings = Surroundings(particles, VIEW, self._side)
        crowded = np.flatnonzero(surroundings.cell_masses(slice(None)) > CROWDED)
        self._blocks = [crowded[block] for block in blocks(len(crowded))]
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
        slopes[0] += 2 * RESTRAINT / len(real) * (state[0] - self._state[0]).T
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
    lessons = [lesson for lesson in lessons if lesson.inputs]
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
