"""From any call down to the bottom of its basin, by trust-region steps on the surrogate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.intervals.boundary import random_directions
from cosmoloom.regions.search.basin import LARGEST_RADIUS, Basin
from cosmoloom.regions.search.design import most_informative
from cosmoloom.regions.surrogate.cuts import ON_CUT
from cosmoloom.regions.surrogate.newton import Taylor, minimise

# Lengths in the basin's ellipsoid: of a step, of the calls that teach the slope, and of "nearby".
_LONGEST_STEP, _DESIGN_RADIUS, _NEARBY = 2.0, 0.7, 3.0
# After a good step, a longer one may follow if its gain is this many times its uncertainty.
_SURE_GAIN = 5.0
# Shares of the promised gain that make a step good, or a failure.
_GOOD, _POOR = 0.5, 0.1
# An early step can overshoot into a known basin; only after this many does the descent follow.
_STEPS_ASTRAY = 3
_FASTEST_SHRINKING = 30.0
_SMALLEST_RADIUS = 1e-15
# Weights of |z|^2, whose minima trace the Levenberg-Marquardt path.
_RESTRAINTS = np.append(1e-4, np.geomspace(0.01, 100, 13))


class _Step(NamedTuple):
    point: np.ndarray
    gain: float
    held_back: bool


def descend(basin: Basin, rng: np.random.Generator, *, abandon: Callable[[], bool]) -> None:
    """Lower `basin` until what is left to gain is small beside the confidence level.

    Each round calls the surrogate's best step, and the points around it that teach most.
    """
    history, d = basin.history, basin.history.n_parameters
    size = history.whole_batches(max(3, d / 2, basin.n_terms / 8))
    n_candidates = min(8 * size, size + 1000) + 4 * d
    was_good, n_quiet, n_idle, n_astray = False, 0, 0, 0
    while n_idle < 15 + 3 * basin.n_terms / size and not abandon():
        ellipsoid, before = basin.surrogate.ellipsoid, basin.chi2
        step = _propose_step(basin, bold=was_good)
        around = step.point if was_good else basin.centre
        offsets = _DESIGN_RADIUS * random_directions(n_candidates, d, rng) @ ellipsoid.axes
        safe = basin.surrogate.cuts.tightened(basin.surrogate.cuts.margins)
        candidates = safe.project(np.clip(around + offsets, 0, 1), ellipsoid.metric)
        batch = most_informative(basin, step.point[None], candidates, size)
        fall = before - basin.call(batch, "descending", stay=n_astray < _STEPS_ASTRAY)[0]
        n_astray += np.isnan(fall)

        # A basin far above the level need only be followed far enough to be sure of that.
        small = max(0.2 * basin.chi2_scale, 0.02 * (basin.chi2 - basin.level))
        was_good, failed = fall > _GOOD * step.gain, not fall > _POOR * step.gain
        informed = np.sum(ellipsoid.radii(history.points) < _NEARBY) > d + 1
        # A step beyond a cut has moved the cut, and says nothing against the surrogate.
        informed &= not (np.isnan(fall) and basin.surrogate.cuts.excess(step.point[None])[0] > 0)
        if was_good or (informed and step.gain > small / 10):
            _adapt_radius(basin, step, was_good=was_good, failed=failed)
        if was_good or informed:
            _adapt_height(basin, step, was_good=was_good, failed=failed)
        basin.refit()

        n_idle = n_idle + 1 if before - basin.chi2 < small else 0
        quiet = n_idle and informed and step.gain < small and ellipsoid.height < 6 * small
        n_quiet = n_quiet + 1 if quiet else 0
        if n_quiet >= (1 if basin.chi2 < basin.level else 3):
            return


def _adapt_radius(basin: Basin, step: _Step, *, was_good: bool, failed: bool) -> None:
    if was_good and step.held_back:
        basin.radius = min(2 * basin.radius, LARGEST_RADIUS)
    elif failed:
        length = np.linalg.norm(step.point - basin.surrogate.ellipsoid.centre)
        basin.radius = max(0.6 * np.clip(length, basin.radius / 2, basin.radius), _SMALLEST_RADIUS)


def _adapt_height(basin: Basin, step: _Step, *, was_good: bool, failed: bool) -> None:
    """Let the ellipsoid span about as much chi2 as the next step can be expected to gain."""
    expected = step.gain if was_good and step.held_back else step.gain / 2
    if failed:
        expected = min(expected, basin.height / 2)
    basin.height = max(expected, basin.height / _FASTEST_SHRINKING, basin.chi2_scale)


def _propose_step(basin: Basin, *, bold: bool) -> _Step:
    """Return the lowest point of the Levenberg-Marquardt path that can be trusted."""
    surrogate = basin.surrogate
    ellipsoid = surrogate.ellipsoid

    def restrained(points: np.ndarray, rows: np.ndarray) -> Taylor:
        value, gradient, hessian = surrogate.taylor(points, floored=False)
        offsets, restraint = points - ellipsoid.centre, _RESTRAINTS[rows]
        pull = restraint[:, None] * offsets @ ellipsoid.metric
        return Taylor(
            value + np.sum(pull * offsets, axis=1),
            gradient + 2 * pull,
            hessian + 2 * restraint[:, None, None] * ellipsoid.metric,
        )

    starts = np.tile(ellipsoid.centre, (len(_RESTRAINTS), 1))
    path = minimise(restrained, starts, ellipsoid.metric, tolerance=1e-4, cuts=surrogate.cuts)[0]
    shortened = (
        ellipsoid.centre + (path[-1] - ellipsoid.centre) * np.geomspace(0.5, 1e-3, 10)[:, None]
    )
    path = np.vstack([path, shortened, ellipsoid.centre])
    values = ellipsoid.height * surrogate.taylor(path, floored=False).value
    gains = values[-1] - values
    doubt = surrogate.uncertainty(path)
    allowed = (ellipsoid.radii(path) <= _LONGEST_STEP) | (bold & (gains > _SURE_GAIN * doubt))
    gains[:-1][surrogate.cuts.excess(path[:-1]) > ON_CUT] = 0
    best = int(np.argmax(np.where(allowed, gains, -np.inf)))
    return _Step(path[best], float(gains[best]), bool(gains[best] < 0.9 * gains.max()))
