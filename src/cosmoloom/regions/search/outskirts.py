"""Posterior mass outside a region: in broad modes above its level, and in heavy tails.

A region holds 95% of a Gaussian, and its surrogates run on truly over the rest. This tells when
they may not, at no call unless there is cause.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from cosmoloom.regions.intervals.boundary import cast_rays
from cosmoloom.regions.intervals.levels import delta_chi2_for
from cosmoloom.regions.search.basin import Basin
from cosmoloom.regions.search.history import BudgetSpentError

NEGLIGIBLE = 0.02
"""As a share of the posterior: what may be left to the error of the evidence."""

_RAYS = 48
_SCALES = np.exp(np.arange(-2.45, 2, 0.15))  # in lengths of a ray to the boundary


class Shortfall(NamedTuple):
    """The mass that surrogates miss, over what they hold, and a level that would take it in."""

    share: float
    delta_chi2: float


def shortfall(basins: Sequence[Basin], delta_chi2: float, rng: np.random.Generator) -> Shortfall:
    """Estimate what lies beyond `delta_chi2`, from the `basins` under that level and above it."""
    history = basins[0].history
    d, rises = history.n_parameters, np.array([b.chi2 for b in basins]) - history.chi2_min
    shares, is_mapped = softmax([_log_mass(basin) for basin in basins]), rises <= delta_chi2
    level, missed = 0.0, float(shares[~is_mapped].sum())
    for basin, rise, share, mapped in zip(basins, rises, shares, is_mapped, strict=True):
        if mapped:
            missed += (tail := _missed_tail(basin, share, rng))
            if tail > NEGLIGIBLE:
                level = max(level, 2 * delta_chi2, rise + delta_chi2_for(0.95, d))
        elif share > NEGLIGIBLE / 2:
            level = max(level, rise + delta_chi2_for(np.clip(1 - NEGLIGIBLE / share, 0.5, 0.95), d))
    return Shortfall(missed / max(shares[is_mapped].sum(), 1e-300), level)


def _log_mass(basin: Basin) -> float:
    """Laplace's approximation, from the basin's ellipsoid."""
    ellipsoid = basin.surrogate.ellipsoid
    return np.linalg.slogdet(ellipsoid.axes / np.sqrt(ellipsoid.height))[1] - basin.chi2 / 2


def _missed_tail(basin: Basin, share: float, rng: np.random.Generator) -> float:
    """Return the mass by which the tails of a basin, which holds `share` of all, are wrong.

    Along rays, chi2 is taken as low as the surrogate's doubts allow, but no lower than a Cauchy
    distribution's. If that would add much, a batch of calls says how much of it is there.
    """
    history, patch = basin.history, basin.mode.patch(basin.level)
    surrogate, centre, d = patch.surrogate, patch.inside[0], history.n_parameters
    rays = cast_rays(patch._replace(inside=centre[None]), _RAYS, rng) - centre
    scales = np.repeat(_SCALES, _RAYS)
    points = centre + scales[:, None] * np.resize(rays, (len(scales), d))
    kept = np.all(np.abs(points - 0.5) <= 0.5, axis=1) & (surrogate.cuts.excess(points) <= 0)
    points, scales = points[kept], scales[kept]
    rise = surrogate.rise(points)
    log_volumes = d * np.log(surrogate.ellipsoid.radii(points) + 1e-300)
    outer = (scales > 1) & (rise > patch.rise)
    outer[outer] = history.box.is_allowed(points[outer])
    if not outer.any():
        return 0.0
    log_volumes = log_volumes[outer] - logsumexp(log_volumes - rise / 2)
    points, rise = points[outer], rise[outer]
    lowest = patch.rise + 2 * (d + 1) * np.log(scales[outer])
    lowest = np.clip(rise - 2 * surrogate.doubt(points), np.minimum(lowest, rise), None)

    def excess(rises: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        return share * (
            np.exp(log_volumes[rows] - rises / 2) - np.exp(log_volumes - rise / 2)[rows]
        )

    feared = excess(lowest, slice(None))
    if feared.sum() < NEGLIGIBLE:
        return float(feared.sum())
    rows = rng.choice(len(points), history.whole_batches(4), p=feared / feared.sum())
    try:
        called = history.call(points[rows], "checking the tails")
    except BudgetSpentError:
        return float(feared.sum())
    errors = np.nan_to_num(history.chi2[called] - surrogate.chi2(points[rows]), nan=0.0)
    errors -= np.clip(errors, -2 * history.noise, 2 * history.noise)
    return float(feared.sum() * np.mean(np.abs(excess(rise[rows] + errors, rows)) / feared[rows]))
