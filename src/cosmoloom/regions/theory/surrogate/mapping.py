"""The region of a replayed likelihood around one peak, at no theory call."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.box import MAX_PARAMETERS
from cosmoloom.regions.calls.evaluations import Evaluation, Outcome, from_outcome
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.search.strategy import search_region
from cosmoloom.regions.theory.design import posterior_draws
from cosmoloom.regions.theory.peak import Peak
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.surrogate.fitting import fit_replay, rms

_CHECKS = 200


class ReplayMap(NamedTuple):
    """A fast stand-in for a replay in one basin."""

    mode: Mode
    table: Callable[[np.ndarray], np.ndarray]
    """Predicts `Replay.table`."""
    error: float
    """The rms error of its chi2 at replays from the posterior that it had not seen."""


def map_replay(
    replay: Replay,
    peak: Peak,
    rng: np.random.Generator,
    *,
    delta_chi2: float,
    tolerance: float,
    enough: float,
    is_late: Callable[[], bool],
) -> ReplayMap:
    """Aim at an error of `tolerance`. If a bent quadratic errs by `enough`, try any shape."""
    bent = fit_replay(
        replay,
        peak,
        rng,
        delta_chi2=delta_chi2,
        tolerance=tolerance,
        enough=enough,
        is_late=is_late,
    )
    found = ReplayMap(bent.mode, bent.table, bent.error)
    if bent.error < enough or len(peak.point) > MAX_PARAMETERS or is_late():
        return found
    return min(found, _searched(replay, peak, rng, delta_chi2), key=lambda each: each.error)


def _searched(replay: Replay, peak: Peak, rng: np.random.Generator, delta_chi2: float) -> ReplayMap:
    d, columns = len(peak.point), replay.terms + replay.derived

    def evaluate(points: np.ndarray) -> list[Evaluation]:
        outcomes = [
            Outcome(float(replay.total(row)), dict(zip(columns, row, strict=True)))
            for row in replay.table(points)
        ]
        return list(map(from_outcome, points, outcomes))

    def allows(points: np.ndarray) -> np.ndarray:
        return peak.cuts.excess(points) <= 0

    region = search_region(
        evaluate,
        [(0, 1)] * d,
        delta_chi2=delta_chi2,
        seed=int(rng.integers(2**31)),
        n_probes=0,
        allows=allows if len(peak.cuts) else None,
        start=peak.point,
        steps=peak.frame.extents,
    )

    def table(points: np.ndarray) -> np.ndarray:
        return np.column_stack([*region.extras(points, columns).values()])

    nearest = np.argmin(peak.frame.radii(region.modes))
    mode = region._modes[nearest]
    mode = mode._replace(seeds=np.vstack([mode.lowest_predicted(), mode.seeds]))
    mode = mode._replace(chi2=float(mode.surrogate.chi2(mode.seeds[:1])[0]))
    draws = posterior_draws(mode, _CHECKS, rng)
    misses = mode.surrogate.chi2(draws) - replay.chi2(draws)
    return ReplayMap(mode, table, rms(misses[np.isfinite(misses)]) if region.converged else np.inf)
