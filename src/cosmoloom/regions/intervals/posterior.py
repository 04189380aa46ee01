"""The posterior ``exp(log_prior - chi2 / 2)`` of surrogates, and its integral, over all modes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from cosmoloom.regions.box import Box
from cosmoloom.regions.inference.chains import N_WALKERS, Draws, LogDensity, sample
from cosmoloom.regions.intervals.background import Outskirts, Part, sample_background
from cosmoloom.regions.intervals.boundary import cast_rays
from cosmoloom.regions.intervals.convergence import Convergence
from cosmoloom.regions.intervals.levels import delta_chi2_for
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.surrogate.cuts import PRECISION
from cosmoloom.runtime.errors import InputError

UNSURE = 0.5
"""Where a surrogate expects a larger error of chi2 than this, no call vouches for it."""

_STANDARD_ERRORS = 3.0  # of sampling, in the error of the evidence
_MEASURED_BACKGROUND = 0.3  # one known less well than this counts in the error alone
_JUDGED_SAMPLES = 512
_ALLOWED_POINTS, _MOST_POINTS = 50_000, 5_000_000
_ROUNDS_OF_STARTS = 20
_RIVAL_RADII = 2.0  # in trusted radii; beyond them a mode's floor is seven heights up

LogPrior = Callable[[np.ndarray], np.ndarray]


class Posterior(NamedTuple):
    """Equally weighted samples, ``(n, d)``, with the surrogate's chi2, ``(n,)``."""

    points: np.ndarray
    chi2: np.ndarray
    effective_size: float
    """How many independent samples they equal, for the parameter that mixes worst."""
    log_evidence: float
    """The logarithm of the mean of ``exp(log_prior - chi2 / 2)`` over the box, 0 beyond cuts."""
    log_evidence_error: float
    """Three standard errors of sampling, plus all that the surrogate's errors could add up to."""
    untested_share: float
    """Of the posterior: what lies where no call vouches for chi2 to within 0.5."""


def sample_posterior(
    outskirts: Outskirts,
    box: Box,
    convergence: Convergence,
    n_samples: int,
    rng: np.random.Generator,
    log_prior: LogPrior | None = None,
) -> Posterior:
    """Sample each mode where its surrogate is the lowest, and mix them by their integrals."""

    def log_weights(points: np.ndarray) -> np.ndarray:
        weights = np.where(allowed := box.is_allowed(points), 0.0, -np.inf)
        if log_prior and allowed.any():
            weights[allowed] = _checked(log_prior(box.from_cube(points[allowed])), allowed.sum())
        return weights

    modes = outskirts.modes
    densities = [_density(mode, modes, log_weights, box.allows is not None) for mode in modes]
    pairs = zip(modes, densities, strict=True)
    parts = [part for pair in pairs if (part := _mode_part(*pair, n_samples // len(modes), rng))]
    if not parts:
        raise InputError("the prior is zero all around the best fit; give one that allows it")
    log_mapped = logsumexp([part.log_integral for part in parts])
    unsettled = outskirts.missed_share
    if background := sample_background(outskirts, log_weights, log_mapped, rng):
        if background.sampling_error < _MEASURED_BACKGROUND:
            parts, unsettled = [*parts, background], 0.0
        else:
            unsettled = max(unsettled, np.exp(min(background.log_integral - log_mapped, 50)))
    log_integrals, sampling, expected, untested = np.array([part[:4] for part in parts]).T
    shares = softmax(log_integrals)
    error = _STANDARD_ERRORS * np.linalg.norm(shares * sampling) + shares @ expected
    counts = np.diff(np.round(n_samples * np.cumsum(shares)), prepend=0).astype(int)
    taken = (part.take(count) for part, count in zip(parts, counts, strict=True))
    (points, chi2, worth), order = zip(*taken, strict=True), rng.permutation(n_samples)
    return Posterior(
        box.from_cube(np.vstack(points)[order]),
        np.concatenate(chi2)[order],
        float(n_samples**2 / np.sum(counts / worth)),
        float(logsumexp(log_integrals)),
        float(error + np.log1p(2 * unsettled) + _error_at_fresh_calls(convergence) / 2),
        float((shares @ untested + unsettled) / (1 + unsettled)),
    )


def _mode_part(
    mode: Mode, log_density: LogDensity, n_samples: int, rng: np.random.Generator
) -> Part | None:
    if not (draws := _sample_mode(mode, log_density, n_samples, rng)):
        return None

    def take(n: int) -> tuple[np.ndarray, np.ndarray, float]:
        enough = draws if len(draws.points) >= n else _sample_mode(mode, log_density, n, rng)
        assert enough
        points = enough.points[:n]
        return points, mode.surrogate.chi2(points), enough.effective_size / len(enough.points)

    doubts = mode.surrogate.doubt(draws.points[:_JUDGED_SAMPLES])
    # An error e in chi2 everywhere would move the logarithm by e / 2.
    expected, untested = np.minimum(doubts / 2, 1).mean(), (doubts > UNSURE).mean()
    return Part(draws.log_integral, draws.log_integral_error, expected, untested, take)


def allowed_share(box: Box, rng: np.random.Generator) -> tuple[float, float]:
    """Return the logarithm of the share of the box that stated cuts allow, and its error."""
    n_allowed = n_tried = 0
    while box.allows and n_allowed < _ALLOWED_POINTS and n_tried < _MOST_POINTS:
        n_allowed += box.is_allowed(rng.uniform(size=(_ALLOWED_POINTS, len(box.bounds)))).sum()
        n_tried += _ALLOWED_POINTS
    share = max(n_allowed, 1) / max(n_tried, 1)
    error = _STANDARD_ERRORS * np.sqrt((1 - share) / max(n_allowed, 1))
    return float(np.log(share)), float(error)


def _error_at_fresh_calls(convergence: Convergence) -> float:
    """Return the rms error of chi2 that is no noise; infinite if the search made no such test."""
    if (check := convergence.validation) is None:
        return np.inf
    squared = check.rms_error**2
    return float(np.sqrt(max(squared - convergence.noise**2, squared / check.n_calls)))


def _density(mode: Mode, modes: Sequence[Mode], log_weights: LogDensity, asks: bool) -> LogDensity:
    """Return a mode's share of the posterior in the unit cube. `log_weights` `asks` stated cuts."""
    surrogate, rivals = mode.surrogate, [each.surrogate for each in modes if each is not mode]
    # Calls have located their cuts no better than this. A stated cut needs no model.
    cuts = surrogate.cuts.tightened(
        np.where(asks & (surrogate.cuts.margins == 0), -np.inf, PRECISION)
    )

    def log_density(points: np.ndarray) -> np.ndarray:
        kept = np.all((points >= 0) & (points <= 1), axis=1) & (cuts.excess(points) <= 0)
        inside, result = points[kept], np.full(len(points), -np.inf)
        chi2 = surrogate.chi2(inside)
        for rival in rivals:
            near = np.flatnonzero(
                rival.ellipsoid.radii(inside) < _RIVAL_RADII * rival.trusted_radius
            )
            if len(near):
                chi2[near[rival.chi2(inside[near]) < chi2[near]]] = np.inf
        result[kept] = log_weights(inside) - chi2 / 2
        return result

    return log_density


def _checked(log_priors: np.ndarray, n: int) -> np.ndarray:
    if np.shape(log_priors) != (n,) or not np.all(np.less(log_priors, np.inf)):
        found = "NaN or +inf" if np.shape(log_priors) == (n,) else f"shape {np.shape(log_priors)}"
        raise InputError(
            f"log_prior returned {found} for {n} points; expected one number for each row, "
            "and -inf where the prior is zero"
        )
    return log_priors


def _sample_mode(
    mode: Mode, log_density: LogDensity, n_samples: int, rng: np.random.Generator
) -> Draws | None:
    """Sample in coordinates in which a Gaussian has unit width; None if the density is all zero."""
    ellipsoid, walkers = mode.surrogate.ellipsoid, _walkers(mode, log_density, rng)
    if walkers is None:
        return None
    width = np.sqrt(ellipsoid.height)
    axes = ellipsoid.axes / width
    draws = sample(
        lambda z: log_density(ellipsoid.centre + z @ axes),
        width * ellipsoid.whiten(walkers),
        n_samples,
        rng,
    )
    return draws._replace(
        points=ellipsoid.centre + draws.points @ axes,
        log_integral=draws.log_integral + np.linalg.slogdet(axes)[1],
    )


def _walkers(mode: Mode, log_density: LogDensity, rng: np.random.Generator) -> np.ndarray | None:
    """Return starts along rays to the mode's edge, as far out as a Gaussian's samples would be."""
    d = mode.seeds.shape[1]
    patch = mode.patch(mode.chi2 + delta_chi2_for(0.95, d))
    centre, found = patch.inside[0], np.empty((0, d))
    for _ in range(_ROUNDS_OF_STARTS):
        lengths = np.sqrt(rng.chisquare(d, (N_WALKERS, 1)) / patch.rise)
        trials = centre + lengths * (cast_rays(patch, N_WALKERS, rng) - centre)
        trials = 1 - np.abs(1 - np.abs(trials + 1e-3 * (rng.permutation(trials) - trials)))
        trials = np.clip(trials, 1e-13, 1 - 1e-13)  # so that no rounding takes one over a wall
        found = np.vstack([found, trials[np.isfinite(log_density(trials))]])
        if len(found) >= N_WALKERS:
            break
    return np.resize(found, (N_WALKERS, d)) if len(found) > d else None
