"""Moving the walls that are no limits of the user's: a prior's ±5σ, and the ends of a period."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cosmoloom.likelihoods.protocol import Parameter
from cosmoloom.regions.intervals.result import SurrogateRegion

# A wall must lie beyond this many times the distance to the end of the 95% interval: about 4 sigma.
_CLEARANCE, _RISE = 2.0, 3.841


def widened(parameters: Mapping[str, Parameter], region: SurrogateRegion) -> dict[str, Parameter]:
    """Return `parameters`, with each wall that can move taken away from the region."""
    if not any(each.limits or each.periodic for each in parameters.values()):
        return dict(parameters)
    found = zip(parameters.items(), region.best_fit, region.intervals(_RISE), strict=True)
    return {name: _widened(each, best, ends) for (name, each), best, ends in found}


def _widened(each: Parameter, best: float, ends: np.ndarray) -> Parameter:
    scale, unscale = (np.log, np.exp) if each.log else (np.asarray, np.asarray)
    walls, centre = scale([each.low, each.high]), scale(best)
    reach = centre + _CLEARANCE * (scale(ends) - centre)
    is_near, width = (reach - walls) * [-1, 1] >= -1e-9 * np.ptp(walls), np.ptp(walls)
    if each.periodic and is_near.any() and abs(centre - walls.mean()) > width / 8:
        return replace(each, low=float(best - width / 2), high=float(best + width / 2), start=best)
    if not each.limits or not is_near.any():
        return each
    moved = np.clip(unscale(walls + width * np.array([-1, 1])), *each.limits)
    low, high = np.where(is_near, moved, [each.low, each.high]).tolist()
    return replace(each, low=low, high=high)
