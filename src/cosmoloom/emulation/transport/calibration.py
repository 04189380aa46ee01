"""Choosing the finish's amplitudes so that the training patches pass for their exact runs."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from cosmoloom.emulation.transport.mismatch import Mismatch
from cosmoloom.emulation.transport.passes import Finish, combine
from cosmoloom.emulation.transport.patches import Patch
from cosmoloom.emulation.transport.views import Surroundings, blocks
from cosmoloom.runtime.parallel import World

ITERATIONS = 4
NUDGE = 0.04  # of an amplitude, for finite differences; much less would change no halo count
PRIOR_WEIGHT = 0.02  # of an amplitude's departure from where it started
DAMPINGS = (1e-3, 1e-2, 1e-1, 1.0)  # tried in turn until a step lowers the cost
CONVERGED = 0.02  # relative fall in cost below which another iteration is not worth its time

Residuals = Callable[[np.ndarray], np.ndarray]


class _Trial:
    """A patch's particles as any amplitudes would leave them."""

    def __init__(self, patch: Patch, finish: Finish) -> None:
        particles = patch.particles
        surroundings = Surroundings(particles, finish.view, patch.side, mass=patch.mass)
        self._moves = np.empty((len(finish.position_amplitudes), 3, len(particles)), np.float32)
        self._kicks = np.empty((len(finish.velocity_amplitudes), 3, len(particles)), np.float32)
        for rows in blocks(len(particles)):
            terms = finish.terms(particles["id"][rows], surroundings.features(rows))
            self._moves[..., rows], self._kicks[..., rows] = terms
        self._points = particles["position"] + particles["move"]
        self._velocities = particles["velocity"]
        self._mismatch = Mismatch(patch)

    def points(self, amplitudes: np.ndarray) -> np.ndarray:
        return self._points + combine(amplitudes, self._moves)

    def position_residuals(self, amplitudes: np.ndarray) -> np.ndarray:
        return self._mismatch.of_positions(self.points(amplitudes))

    def velocity_residuals(self, points: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
        velocities = self._velocities + combine(amplitudes, self._kicks)
        return self._mismatch.of_velocities(points, velocities)


def calibrate(finish: Finish, patches: Sequence[Patch], world: World) -> Finish:
    """Refine the amplitudes of positions, then of velocities, on all ranks' patches. Collective."""
    trials = [_Trial(patch, finish) for patch in patches]
    positions = [trial.position_residuals for trial in trials]
    moves = _least_squares(positions, finish.position_amplitudes, world)
    velocities = [partial(trial.velocity_residuals, trial.points(moves)) for trial in trials]
    kicks = _least_squares(velocities, finish.velocity_amplitudes, world)
    return finish._replace(position_amplitudes=moves, velocity_amplitudes=kicks)


def _least_squares(own: Sequence[Residuals], start: np.ndarray, world: World) -> np.ndarray:
    """Levenberg-Marquardt on residuals that are spread over the ranks."""
    identity = np.eye(len(start))

    def residuals(amplitudes: np.ndarray) -> np.ndarray:
        by_patch = world.joined([function(amplitudes) for function in own])
        prior = PRIOR_WEIGHT * (amplitudes - start)
        return np.concatenate([np.concatenate(by_patch) / len(by_patch) ** 0.5, prior])

    amplitudes, current = start, residuals(start)
    for _ in range(ITERATIONS):
        slopes = np.array([residuals(amplitudes + NUDGE * e) - current for e in identity]) / NUDGE
        cost = current @ current
        for damping in DAMPINGS:
            step = np.linalg.solve(slopes @ slopes.T + damping * identity, slopes @ current)
            proposal = residuals(amplitudes - step)
            if world.broadcast(proposal @ proposal < cost):
                amplitudes, current = world.broadcast(amplitudes - step), proposal
                break
        if world.broadcast(current @ current > (1 - CONVERGED) * cost):
            break
    return amplitudes
