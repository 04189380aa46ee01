"""From any call down to the bottom of its basin, by trust-region steps on the surrogate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.intervals.boundary import random_directions
from cosmoloom.regions.search.basin import LARGEST_RADIUS, Basin
from cosmoloom.regions.search.design import most_informative
from cosmoloom.regions.search.frontier import lowest_before_failures
from cosmoloom.regions.surrogate.newton import Taylor, minimise

# Lengths in the basin's frame: of a step, of the calls that teach the slope, and of "nearby".
_LONGEST_STEP, _DESIGN_RADIUS, _NEARBY = 2.0, 0.7, 3.0
# After a good step, a longer one may follow if its gain is this many times its uncertainty.
_SURE_GAIN = 5.0
# Shares of the promised gain that make a step good, or a failure.
_GOOD, _POOR = 0.5, 0.1
# An early step can overshoot into a known basin; only after this many does the descent follow.
_STEPS_ASTRAY = 3
_FASTEST_SHRINKING = 30.0
_SMALLEST_RADIUS = 1e-10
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
    ledger, d = basin.ledger, basin.ledger.n_parameters
    size = ledger.whole_batches(max(3, d / 2, basin.n_terms / 8))
    n_candidates = min(8 * size, size + 1000) + 4 * d
    was_good, n_quiet, n_idle, n_astray = False, 0, 0, 0
    while n_idle < 15 + 3 * basin.n_terms / size and not abandon():
        frame, before = basin.surrogate.frame, basin.chi2
        step = _propose_step(basin, bold=was_good)
        around = step.point if was_good else basin.centre
        offsets = _DESIGN_RADIUS * random_directions(n_candidates, d, rng) @ frame.axes
        batch = most_informative(basin, step.point[None], np.clip(around + offsets, 0, 1), size)
        fall = before - basin.call(batch, "descending", stay=n_astray < _STEPS_ASTRAY)[0]
        n_astray += np.isnan(fall)

        # A basin far above the level need only be followed far enough to be sure of that.
        small = max(0.2 * basin.relief, 0.02 * (basin.chi2 - basin.level))
        was_good, failed = fall > _GOOD * step.gain, not fall > _POOR * step.gain
        informed = np.sum(frame.radii(ledger.points) < _NEARBY) > d + 1
        if was_good or (informed and step.gain > small / 10):
            _adapt_radius(basin, step, was_good=was_good, failed=failed)
        if was_good or informed:
            _adapt_height(basin, step, was_good=was_good, failed=failed)
        basin.refit()

        n_idle = n_idle + 1 if before - basin.chi2 < small else 0
        quiet = n_idle and informed and step.gain < small and frame.height < 6 * small
        n_quiet = n_quiet + 1 if quiet else 0
        if n_quiet >= (1 if basin.chi2 < basin.level else 3):
            return


def _adapt_radius(basin: Basin, step: _Step, *, was_good: bool, failed: bool) -> None:
    if was_good and step.held_back:
        basin.radius = min(2 * basin.radius, LARGEST_RADIUS)
    elif failed:
        length = np.linalg.norm(step.point - basin.surrogate.frame.centre)
        basin.radius = max(0.6 * np.clip(length, basin.radius / 2, basin.radius), _SMALLEST_RADIUS)


def _adapt_height(basin: Basin, step: _Step, *, was_good: bool, failed: bool) -> None:
    """Let the frame span about as much chi2 as the next step can be expected to gain."""
    expected = step.gain if was_good and step.held_back else step.gain / 2
    if failed:
        expected = min(expected, basin.height / 2)
    basin.height = max(expected, basin.height / _FASTEST_SHRINKING, basin.relief)


def _propose_step(basin: Basin, *, bold: bool) -> _Step:
    """Return the lowest point of the Levenberg-Marquardt path that can be trusted."""
    surrogate = basin.surrogate
    frame = surrogate.frame

    def restrained(points: np.ndarray, rows: np.ndarray) -> Taylor:
        value, gradient, hessian = surrogate.taylor(points, fenced=False)
        offsets, restraint = points - frame.centre, _RESTRAINTS[rows]
        pull = restraint[:, None] * offsets @ frame.metric
        return Taylor(
            value + np.sum(pull * offsets, axis=1),
            gradient + 2 * pull,
            hessian + 2 * restraint[:, None, None] * frame.metric,
        )

    starts = np.tile(frame.centre, (len(_RESTRAINTS), 1))
    path = minimise(restrained, starts, frame.metric, tolerance=1e-4)[0]
    shortened = frame.centre + (path[-1] - frame.centre) * np.geomspace(0.5, 1e-3, 10)[:, None]
    sliding = lowest_before_failures(basin) if basin.on_failed_ground(path).any() else path[:0]
    path = np.vstack([path, shortened, sliding, (sliding + frame.centre) / 2, frame.centre])
    values = frame.height * surrogate.taylor(path, fenced=False).value
    gains = values[-1] - values
    doubt = np.sqrt(np.abs(np.diag(surrogate.covariance(path))))
    allowed = (frame.radii(path) <= _LONGEST_STEP) | (bold & (gains > _SURE_GAIN * doubt))
    allowed &= ~basin.on_failed_ground(path)
    best = int(np.argmax(np.where(allowed, gains, -np.inf)))
    return _Step(path[best], float(gains[best]), bool(gains[best] < 0.9 * gains.max()))
