"""Telling numerical noise, staircases and cliffs from a chi2 that is only hard to model."""

import numpy as np
from numpy.polynomial import legendre

from cosmoloom.regions.intervals.boundary import cast_rays
from cosmoloom.regions.search.basin import Basin
from cosmoloom.regions.surrogate.kernels import squared_distances

_N_LINES, _CALLS_A_LINE = 3, 12
# Of the way from the boundary to the best fit: under one standard deviation.
_LENGTH = 0.3
# What a cubic leaves of a smooth curve, three more terms all but remove. Of noise they leave most.
_LOW_DEGREE, _HIGH_DEGREE, _LEFT_OF_NOISE = 3, 6, 0.4
# In confidence levels: one line with so little scatter settles the matter.
_QUITE_SMOOTH = 1e-5

WILD = 50.0
"""In confidence levels: a call aimed at the region that comes out this high hints at a cliff."""

# In confidence levels: a smooth chi2 passes through these rises on its way up, and a cliff leaps.
_FOOT, _TOP = 3.0, 12.0
_BISECTIONS = 10


def find_cliff(basin: Basin, wild: np.ndarray) -> bool:
    """Bisect from the region to the nearest of the calls `wild`; return whether chi2 leaps there.

    If so, it is a penalty that stands for a cut, and all calls as high count as failed from now on.
    """
    history, whiten = basin.history, basin.surrogate.ellipsoid.whiten
    gaps = squared_distances(whiten(history.points[basin.members]), whiten(history.points[wild]))
    member, row = np.unravel_index(gaps.argmin(), gaps.shape)
    low, high, top = *history.points[[basin.members[member], wild[row]]], history.chi2[wild[row]]
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        chi2 = basin.call(middle[None], "looking for a cliff")[0]
        rise = (chi2 - history.chi2_min) / basin.delta_chi2
        if rise < _FOOT:
            low = middle
        elif rise > _TOP:
            high, top = middle, chi2
        else:
            return False
    history.exclude_above((history.chi2_min + top) / 2)
    return True


def measure_noise(basin: Basin, rng: np.random.Generator) -> float:
    """Return the rms scatter of chi2 about smooth curves along a few short lines; 0 if smooth.

    A kink or a cliff is no noise, and seldom crosses most of the lines.
    """
    ends = cast_rays(basin.mode.patch(basin.level - basin.delta_chi2 / 4), _N_LINES, rng)
    rough: list[float] = []
    for n_done, end in enumerate(ends, 1):
        low, high = _scatter_along_a_line(basin, end, rng)
        if high > _LEFT_OF_NOISE * low and low > 1e-4 * basin.delta_chi2:
            rough.append(low)
        elif high < _QUITE_SMOOTH * basin.delta_chi2 or n_done - len(rough) > _N_LINES / 2:
            return 0.0
    return float(np.sqrt(np.mean(np.square(rough))))


def _scatter_along_a_line(
    basin: Basin, end: np.ndarray, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the scatter about a low and a high polynomial, from `end` towards the best fit."""
    history, places = (
        basin.history,
        (np.arange(_CALLS_A_LINE) + rng.random(_CALLS_A_LINE)) / _CALLS_A_LINE,
    )
    line = end + places[:, None] * _LENGTH * (basin.centre - end)
    is_allowed = history.box.is_allowed(line)
    chi2 = basin.call(line[is_allowed], "measuring the noise") - basin.chi2
    places, chi2 = places[is_allowed][np.isfinite(chi2)], chi2[np.isfinite(chi2)]
    if len(chi2) <= _HIGH_DEGREE + 2:
        return np.nan, np.nan
    return _scatter(places, chi2, _LOW_DEGREE), _scatter(places, chi2, _HIGH_DEGREE)


def _scatter(places: np.ndarray, values: np.ndarray, degree: int) -> float:
    x = 2 * places - 1
    misfit = values - legendre.legval(x, legendre.legfit(x, values, degree))
    return float(np.sqrt(np.sum(misfit**2) / (len(x) - degree - 1)))
