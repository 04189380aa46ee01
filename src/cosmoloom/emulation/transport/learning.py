"""Fitting a model's passes to patches that the ranks hold in memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from cosmoloom.emulation.transport.calibration import BANDS, Mismatch, calibrate
from cosmoloom.emulation.transport.clusters import hottest
from cosmoloom.emulation.transport.features import LOG_DENSITY, Features, Surroundings, View, blocks
from cosmoloom.emulation.transport.network import Network, fit_network
from cosmoloom.emulation.transport.passes import (
    N_POSITION_TERMS,
    N_VELOCITY_TERMS,
    Approach,
    Finish,
    Pass,
)
from cosmoloom.emulation.transport.patches import Patch
from cosmoloom.runtime.parallel import SERIAL, World

APPROACH_VIEWS = View(0.45, (1.0, 2.4, 5.5)), View(0.0, (0.7, 1.6, 3.6))
FINISH_VIEW = View(0.0, (0.5, 1.0, 2.0))
# Input with less than this share of the exact power at k = 1.9 has yet to form its haloes.
FORMED_POWER, FORMED_BAND = 0.6, BANDS.index(1.9)
# Input with more than this share is better left alone, in clusters larger than any in training,
# than corrected by extrapolation.
CLOSE_POWER = 0.9
# A cluster's streams spread as far as it is large, so networks that have met only small ones gather
# a large one in clumps. Gravity has no scale: magnified copies show them 3 and 12 times the mass.
MAGNIFICATIONS = 1.0, 1.5, 2.3
# Below this share the input has felt no mesh and no steps. Only then are its errors free of scale
# too, so that the copies stand for real clusters, up to this magnification.
UNEVOLVED_POWER, TRUSTED_MAGNIFICATION = 0.3, 1.5
# Amplitudes calibrated on the very haloes that the networks were fitted to leave other boxes short
# of power. At a magnification in between, the haloes are new to the networks.
UNSEEN_MAGNIFICATION = 1.25
MAX_EXAMPLES = 500_000
# The amplitudes of the mean and of the scatter from which calibration starts, for such input:
UNFORMED_POSITION_START, UNFORMED_VELOCITY_START = (1.0, 0.4), (1.0, 1.0)
FORMED_START = (0.0, 0.1)  # the effect of scatter has no slope at zero


class Fit(NamedTuple):
    """The `passes` of each epoch, which differ only in amplitudes, and `Coverage.hottest`."""

    passes: list[list[Pass]]
    hottest: float


def fit_passes(
    patches: Sequence[Patch], epochs: Sequence[int], *, seed: int = 0, world: World = SERIAL
) -> Fit:
    """Learn to turn cheap particles into exact ones. Collective.

    `patches` are this rank's, and `epochs` give the number of each one's.
    """
    with threadpool_limits(1):
        ratios = [Mismatch(p).power_ratios(p.particles["position"])[FORMED_BAND] for p in patches]
        all_epochs, all_ratios = np.array(world.joined(list(epochs))), world.joined(ratios)
        power = min(np.bincount(all_epochs, all_ratios) / np.bincount(all_epochs))
        formed = power > FORMED_POWER
        zooms = (1.0,) if formed else MAGNIFICATIONS
        copies = [patch.magnified(zoom) for patch in patches for zoom in zooms]
        unseen = [patch.magnified(1.0 if formed else UNSEEN_MAGNIFICATION) for patch in patches]
        rng = np.random.default_rng(seed)

        passes: list[Pass] = []
        for view in () if formed else APPROACH_VIEWS:
            passes.append(Approach(view, *_fit_networks(copies, view, ["move"], rng, world)))
            for patch in copies + unseen:
                advance(patch, passes[-1])

        starts = (
            (FORMED_START,) * 2 if formed else (UNFORMED_POSITION_START, UNFORMED_VELOCITY_START)
        )
        moves, kicks = _fit_networks(copies, FINISH_VIEW, ["move", "velocity"], rng, world)
        finish = Finish(
            FINISH_VIEW,
            moves,
            kicks,
            np.pad(starts[0], (0, N_POSITION_TERMS - 2)),
            np.pad(starts[1], (0, N_VELOCITY_TERMS - 2)),
            seed,
            max(world.joined([*map(_densest, copies)])) if power > CLOSE_POWER else np.inf,
        )
        trusted = TRUSTED_MAGNIFICATION if power < UNEVOLVED_POWER else 1.0
        taught = copies[zooms.index(trusted) :: len(zooms)]
        limit = max(world.joined([hottest(_coarse_features(p, FINISH_VIEW)) for p in taught]))
        del copies, taught
        by_epoch = [
            [
                *passes,
                calibrate(
                    finish, [p for p, e in zip(unseen, epochs, strict=True) if e == epoch], world
                ),
            ]
            for epoch in range(all_epochs.max() + 1)
        ]
        return Fit(by_epoch, limit)


def transported(patch: Patch, passes: Sequence[Pass]) -> np.ndarray:
    """A copy of the patch's particles after all of `passes`."""
    moved = replace(patch, particles=patch.particles.copy())
    for step in passes:
        advance(moved, step)
    return moved.particles


def advance(patch: Patch, step: Pass) -> None:
    """Apply one pass to a patch's particles, in place."""
    surroundings = Surroundings(patch.particles, step.view, patch.side, mass=patch.mass)
    for rows in blocks(len(patch.particles)):
        step.apply(patch.particles[rows], surroundings.features(rows))


def _densest(patch: Patch) -> float:
    return float(_coarse_features(patch, FINISH_VIEW).scalar(LOG_DENSITY).max())


def _coarse_features(patch: Patch, view: View) -> Features:
    """Of the usable particles, at the view's coarsest scale."""
    coarse = view._replace(scales=view.scales[-1:])
    surroundings = Surroundings(patch.particles, coarse, patch.side, mass=patch.mass)
    return surroundings.sample(np.flatnonzero(patch.usable))


def _fit_networks(
    patches: Sequence[Patch], view: View, fields: list[str], rng: np.random.Generator, world: World
) -> list[Network]:
    """For each of the particles' `fields`, a network that predicts what it still lacks."""
    quota = MAX_EXAMPLES // sum(world.allgather(len(patches)))
    examples = []
    for patch in patches:
        rows = np.flatnonzero(patch.usable)
        # A magnified copy is there for its clusters, so the denser places give more examples.
        favour = 1 - 1 / patch.mass
        (densities,) = _coarse_features(patch, view).scalar(LOG_DENSITY)
        shares = np.cumsum(np.exp(favour * densities), dtype=float)
        wanted = min(quota, len(rows))
        rows = rows[np.searchsorted(shares, (np.arange(wanted) + 0.5) * shares[-1] / wanted)]
        features = Surroundings(patch.particles, view, patch.side, mass=patch.mass).sample(rows)
        lacking = [patch.exact[name][rows] - patch.particles[name][rows] for name in fields]
        examples.append((features, np.array(lacking)))
    parts, targets = zip(*world.joined(examples), strict=True)
    features = Features.joined(parts)
    del examples, parts
    by_field = np.concatenate(targets, axis=1)
    networks = [fit_network(features, wanted, rng) for wanted in by_field if world.is_root]
    return world.broadcast(networks)
