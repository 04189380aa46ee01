"""Shorter steps for the cores of massive haloes, whose orbits the main steps cannot follow.

Leapfrog heats an orbit whose phase advances by about a radian a step, which dissolves the very
clusters that hold most of the small-scale power. So the pair force among the fastest particles is
taken out of the main kicks and applied in substeps (Tuckerman, Berne & Martyna 1992).
"""

import math

import numpy as np

from cosmoloom.emulation.particle_mesh.gravity import Gravity
from cosmoloom.emulation.particle_mesh.particles import drift
from cosmoloom.emulation.particle_mesh.time_steps import Moment, Step
from cosmoloom.runtime.compiling import kernel

# A particle takes substeps if its phase advances in a main step by this share of what the fastest
# particle's may in a substep. More cools haloes.
FAST_SHARE = 0.25 / 0.7
MAX_SUBSTEPS = 16
MIN_STIFFNESS = 8.0  # lone particles stay below it, even in the long first steps


def drift_with_substeps(
    pieces: list[np.ndarray], stiffness: np.ndarray | None, step: Step, gravity: Gravity
) -> None:
    """Drift through one main step, whose two kicks the caller gives to all particles. Collective.

    `pieces` holds the one array of particles that `stiffness` describes. Afterwards it holds the
    slow particles and then, if there are any, the fast ones, which may have changed ranks.
    """
    shift, span = step.end.origin - step.start.origin, step.drift * sum(step.kicks)
    stiffest = 0 if stiffness is None else max(gravity.world.allgather(stiffness.max(initial=0)))
    phase = gravity.solver.substep_phase
    n_substeps = min(math.ceil(math.sqrt(stiffest * span) / phase), MAX_SUBSTEPS)
    if stiffness is not None and stiffest > MIN_STIFFNESS and n_substeps > 1:
        is_fast = stiffness > max(MIN_STIFFNESS, (FAST_SHARE * phase) ** 2 / span)
        fast = [_selected(pieces[0], is_fast)]
        pieces[0] = _selected(pieces[0], ~is_fast)
        factors = np.linspace(*step.kicks, n_substeps + 1) * 2 / n_substeps
        factors[[0, -1]] = factors[[0, -1]] / 2 - step.kicks
        for i, factor in enumerate(factors):
            if i:
                drift(fast[0], step.drift / n_substeps, shift / n_substeps, gravity.threads)
            _kick_among(fast, factor, step.at(i / n_substeps), gravity)
        pieces += fast
    drift(pieces[0], step.drift, shift, gravity.threads)


def _kick_among(fast: list[np.ndarray], factor: float, moment: Moment, gravity: Gravity) -> None:
    columns = gravity.substepping.sort(fast)
    gravity.kick_pairs(columns, factor, moment, gravity.substepping)
    fast.append(columns.own)


def _selected(rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """``rows[wanted]``, without NumPy's list of indices."""
    chosen = np.empty((np.count_nonzero(wanted), 8), np.float32)
    _copy_wanted(rows.view(np.int64), wanted, chosen.view(np.int64))
    return chosen


@kernel
def _copy_wanted(rows: np.ndarray, wanted: np.ndarray, chosen: np.ndarray) -> None:
    place = np.uint64(0)
    for p in range(len(rows)):
        if wanted[p]:
            for word in range(4):
                chosen[place, word] = rows[p, word]
            place += np.uint64(1)
