"""Priors, told apart: measurements belong in a profile, and the rest in the posterior alone."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr

from cosmoloom.likelihoods.protocol import Parameter, Prior, Values
from cosmoloom.regions.calls.evaluations import EXCLUDED_CHI2

REACH = 5.0
"""A search begins within this many standard deviations of a prior that has no bounds."""

_PEAK_GRID = 1001  # odd, so that it holds the centre of a symmetric prior
_N_LINES, _FEWEST_SEEN = 8, 5
_ALONG = np.arange(1, 64) / 64  # short of the walls, where a Jacobian may vanish
# Over that stretch the chi2 of sin(x) or x^2 sags by less than this below its chord.
_LEAST_SAG = 9.0
_CLIFF = 1e3  # a step of chi2 that stands for infinity


def parameter_of(distribution: Any) -> Parameter:
    """Return the range of a frozen scipy distribution, cut at `REACH` where it is unbounded."""
    support, tail = np.array(distribution.support(), dtype=float), ndtr(-REACH)
    reach = distribution.ppf(tail), distribution.isf(tail)
    low, high = np.where(np.isfinite(support), support, reach).tolist()
    log = distribution.dist.name in {"loguniform", "reciprocal", "lognorm"} and support[0] >= 0
    if log and not low:
        low = float(reach[0])
    if [low, high] == support.tolist():
        return Parameter(low, high, log=bool(log))
    below, median, above = distribution.ppf(ndtr([-1, 0, 1])).tolist()
    return Parameter(low, high, median, (above - below) / 2, bool(log), (support[0], support[1]))


def prior_of(name: str, distribution: Any) -> Prior:
    """Return a parameter's own prior, which counts from its peak."""
    kind, prior = distribution.dist.name, partial(Prior, name, (name,))
    if kind == "uniform":
        return prior(flat=True)
    support, ends = distribution.support(), parameter_of(distribution)
    low = support[0] if np.isfinite(support[0]) else ends.low
    peak = np.ma.masked_invalid(distribution.logpdf(np.linspace(low, ends.high, _PEAK_GRID))).max()

    def chi2(values: Mapping[str, Any]) -> Any:
        return 2 * (peak - distribution.logpdf(values[name]))

    if kind not in {"norm", "lognorm"}:
        if is_measurement(chi2, {name: ends}):
            return prior(measured=chi2, distribution=distribution)
        return prior(weight=chi2, distribution=distribution)

    scale = (lambda x: np.log(x - support[0])) if kind == "lognorm" else (lambda x: x)
    centre, upper = scale(distribution.ppf([0.5, ndtr(1)])).tolist()

    def pull(values: Mapping[str, Any]) -> Any:
        return ((scale(values[name]) - centre) / (upper - centre)) ** 2

    jacobian = (lambda values: chi2(values) - pull(values)) if kind == "lognorm" else None
    return prior(measured=pull, weight=jacobian, distribution=distribution)


def joint_prior(name: str, chi2: Callable[[Values], float], box: Mapping[str, Parameter]) -> Prior:
    """Return the prior whose -2 ln density is `chi2`, a function of the parameters in `box`."""
    values = np.concatenate([[chi2({})]] if not box else _lines(chi2, box))
    levels = np.unique(values[values < EXCLUDED_CHI2])
    is_step = len(levels) < 2 or (len(levels) == 2 and np.ptp(levels) > _CLIFF)
    highest = levels[0] + _CLIFF if is_step and len(levels) else EXCLUDED_CHI2
    is_measured = is_step or is_measurement(chi2, box)
    is_cut = is_step or not is_measured or not np.all(values < highest)
    at_each = np.vectorize(lambda *point: chi2(dict(zip(box, point, strict=True))), [float])
    return Prior(
        name,
        tuple(box),
        measured=chi2 if is_measured else None,
        weight=None if is_measured else lambda values: at_each(*(values[key] for key in box))[()],
        cut=(lambda values: bool(chi2(values) < highest)) if is_cut else None,
        flat=is_step,
    )


def is_measurement(chi2: Callable[[Values], float], box: Mapping[str, Parameter]) -> bool:
    """Whether along some parameter a prior is Gaussian, or else favours some values sharply.

    Powers, exponentials and the like are neither: they say how volume is counted.
    """
    for whole in _lines(chi2, box):
        along, line = _ALONG[whole < EXCLUDED_CHI2], whole[whole < EXCLUDED_CHI2]
        if len(line) < _FEWEST_SEEN:
            continue
        sag = np.max(np.interp(along, along[[0, -1]], line[[0, -1]]) - line)
        misfit = np.abs(np.polyval(np.polyfit(along, line, 2), along) - line).max()
        if sag > _LEAST_SAG or (sag > 1e-6 and misfit < 1e-4 * sag):
            return True
    return False


def _lines(chi2: Callable[[Values], float], box: Mapping[str, Parameter]) -> list[np.ndarray]:
    """Return chi2 along each parameter, and its logarithm, through a few points of the box."""
    rng, lines = np.random.default_rng(0), []
    for _ in range(_N_LINES if len(box) > 1 else 1):
        point = {name: rng.uniform(each.low, each.high) for name, each in box.items()}
        for name, each in box.items():
            grids = [] if each.log else [each.low + (each.high - each.low) * _ALONG]
            grids += [each.low * (each.high / each.low) ** _ALONG] if each.low > 0 else []
            lines += [_along(chi2, point, name, grid) for grid in grids]
    return lines


def _along(chi2: Callable[[Values], float], point: Values, name: str, grid: np.ndarray) -> Any:
    """Close in on a prior whose density underflows on nearly all of the line."""
    with np.errstate(all="ignore"):
        line = np.array([chi2({**point, name: x}) for x in grid.tolist()])
        if not 0 < len(seen := np.flatnonzero(line < EXCLUDED_CHI2)) < _FEWEST_SEEN:
            return line
        ends = grid[max(seen[0] - 1, 0)], grid[min(seen[-1] + 1, len(grid) - 1)]
        return np.array([chi2({**point, name: x}) for x in np.linspace(*ends, len(grid)).tolist()])
