"""Telling numerical noise and staircases from a chi2 that is only hard to model."""

import numpy as np
from numpy.polynomial import legendre

from cosmoloom.regions.intervals.boundary import cast_rays
from cosmoloom.regions.search.basin import Basin

_N_LINES, _CALLS_A_LINE = 3, 12
# Of the way from the boundary to a call inside: about half a standard deviation.
_LENGTH = 0.2
# What a cubic leaves of a smooth curve, three more terms all but remove. Of noise they leave most.
_LOW_DEGREE, _HIGH_DEGREE, _LEFT_OF_NOISE = 3, 6, 0.4


def measure_noise(basin: Basin, rng: np.random.Generator) -> float:
    """Return the rms scatter of chi2 about smooth curves along a few short lines; 0 if smooth.

    A kink or a cliff is no noise, and seldom crosses most of the lines.
    """
    history, scatter = basin.history, []
    for end in cast_rays(basin.mode.patch(basin.level - basin.delta_chi2 / 2), _N_LINES, rng):
        inside = history.points[basin.members]
        near = inside[np.argsort(basin.surrogate.ellipsoid.radii(inside - end + basin.centre))]
        heading = near[len(near) // 3] - end
        length = basin.surrogate.ellipsoid.radii(basin.centre + heading)
        places = (np.arange(_CALLS_A_LINE) + rng.random(_CALLS_A_LINE)) / _CALLS_A_LINE
        line = end + places[:, None] * heading * _LENGTH / max(length, _LENGTH)
        is_allowed = history.box.is_allowed(line)
        chi2 = basin.call(line[is_allowed], "measuring the noise") - basin.chi2
        places, chi2 = places[is_allowed][np.isfinite(chi2)], chi2[np.isfinite(chi2)]
        if len(chi2) > _HIGH_DEGREE + 2:
            scatter.append([_scatter(places, chi2, n) for n in (_LOW_DEGREE, _HIGH_DEGREE)])
    low, high = np.reshape(scatter, (-1, 2)).T
    is_rough = (high > _LEFT_OF_NOISE * low) & (low > 1e-4 * basin.delta_chi2)
    return float(np.sqrt(np.mean(low[is_rough] ** 2))) if is_rough.sum() >= 2 else 0.0


def _scatter(places: np.ndarray, values: np.ndarray, degree: int) -> float:
    x = 2 * places - 1
    misfit = values - legendre.legval(x, legendre.legfit(x, values, degree))
    return float(np.sqrt(np.sum(misfit**2) / (len(x) - degree - 1)))
