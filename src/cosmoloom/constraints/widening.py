"""Moving the walls that are no limits of the user's: a prior's ±5σ, and the ends of a period."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cosmoloom.likelihoods.priors import REACH
from cosmoloom.likelihoods.protocol import Parameter
from cosmoloom.regions.intervals.levels import delta_chi2_for

if TYPE_CHECKING:  # a config is checked without loading the search
    from cosmoloom.regions.intervals.result import SurrogateRegion

# A wall must lie beyond this many times the distance to the end of the 95% interval: about 4 sigma.
_CLEARANCE, _RISE = 2.0, 3.841
_FEW_PARAMETERS, _SHIFT = 10, 3.0  # the most for which `REACH` is room enough; the data's pull


def with_room_for(n_parameters: int, each: Parameter) -> Parameter:
    """Return a parameter whose movable walls lie beyond the joint region of so many."""
    if not each.limits or n_parameters <= _FEW_PARAMETERS:
        return each
    reach = np.sqrt(delta_chi2_for(0.95, n_parameters)) + _SHIFT
    return _moved(each, np.full(2, (reach / REACH - 1) / 2))


def widened(parameters: Mapping[str, Parameter], region: "SurrogateRegion") -> dict[str, Parameter]:
    """Return `parameters`, with each wall that can move taken away from the region."""
    if not any(each.limits or each.periodic for each in parameters.values()):
        return dict(parameters)
    found = zip(parameters.items(), region.best_fit, region.intervals(_RISE), strict=True)
    return {name: _widened(each, best, ends) for (name, each), best, ends in found}


def _widened(each: Parameter, best: float, ends: np.ndarray) -> Parameter:
    scale = np.log if each.log else np.asarray
    walls, centre = scale([each.low, each.high]), scale(best)
    reach = centre + _CLEARANCE * (scale(ends) - centre)
    is_near, width = (reach - walls) * [-1, 1] >= -1e-9 * np.ptp(walls), np.ptp(walls)
    if each.periodic and is_near.any() and abs(centre - walls.mean()) > width / 8:
        return replace(each, low=float(best - width / 2), high=float(best + width / 2), start=best)
    return _moved(each, is_near) if each.limits else each


def _moved(each: Parameter, widths: np.ndarray) -> Parameter:
    """Move each wall outwards by so many `widths` of the range, as far as the limits allow."""
    assert each.limits
    scale, unscale = (np.log, np.exp) if each.log else (np.asarray, np.asarray)
    walls = scale([each.low, each.high])
    moved = np.clip(unscale(walls + np.ptp(walls) * widths * [-1, 1]), *each.limits)
    low, high = np.where(widths, moved, [each.low, each.high]).tolist()
    return replace(each, low=low, high=high)
