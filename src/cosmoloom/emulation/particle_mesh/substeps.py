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

MAX_SUBSTEPS = 16
# The stiffness from which particles take substeps lies between these. Lone particles stay below the
# first, even in long steps. A choice made at a step's start cools a halo where it cuts through it,
# so the second keeps the cut outside the cores of clusters.
MIN_STIFFNESS, MAX_STIFFNESS = 8.0, 200.0


def drift_with_substeps(
    pieces: list[np.ndarray], stiffness: np.ndarray | None, step: Step, gravity: Gravity
) -> int:
    """Drift through one main step, whose two kicks the caller gives to all particles. Collective.

    `pieces` holds the one array of particles that `stiffness` describes. Afterwards it holds the
    slow particles and then, if there are any, the fast ones, which may have changed ranks.
    Returns the number of substeps.
    """
    shift, span = step.end.origin - step.start.origin, step.drift * sum(step.kicks)
    fastest = math.sqrt(gravity.stiffest * span)
    n_substeps = min(math.ceil(fastest / gravity.solver.substep_phase), MAX_SUBSTEPS)
    if stiffness is None or gravity.stiffest <= MIN_STIFFNESS or n_substeps < 2:
        n_substeps = 1
    else:
        threshold = gravity.solver.substep_from**2 / span
        is_fast = stiffness > min(max(threshold, MIN_STIFFNESS), MAX_STIFFNESS)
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
    return n_substeps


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
