"""The posterior under the user's own priors: its samples, evidence and marginals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from cosmoloom.constraints.results.findings import Findings
from cosmoloom.likelihoods.prior_mass import log_prior_mass
from cosmoloom.regions.inference.marginals import marginal, profile_shift
from cosmoloom.regions.intervals.poster_region import PosterRegion

_N_BINS, _SMOOTHING, _TAIL = 100, 2.5, 2e-4  # of a drawn density: in bins, and the share left off
# As in GetDist, a posterior gives a limit if at one end it is higher than a Gaussian at 1.96 sigma.
_HIGH_END = 0.147


class Posterior(NamedTuple):
    """Samples of equal weight, and the evidence with all priors normalised."""

    columns: dict[str, np.ndarray]
    """The free parameters, the derived ones and each likelihood's chi2."""
    minus_log_density: np.ndarray
    log_evidence: float
    log_evidence_error: float
    effective_size: float
    untested_share: float


def draw_posterior(findings: Findings, seed: int) -> Posterior | None:
    """Sample the posterior of the surrogate. The poster's methods have none."""
    region, space = findings.region, findings.problem.space
    if isinstance(region, PosterRegion):
        return None
    drawn = region.posterior(seed=seed, log_prior=space.log_prior and space.log_priors)
    searched = {
        name: replace(each, low=low, high=high)
        for (name, each), (low, high) in zip(space.parameters.items(), region.bounds, strict=True)
    }
    mass, mass_error = log_prior_mass(findings.problem.priors, searched, space.fixed)
    columns = dict(zip(space.names, drawn.points.T, strict=True))
    columns |= findings.at(drawn.points, findings.derived + findings.shares)
    stretch = sum(np.log(columns[name]) for name in space.logarithmic)
    return Posterior(
        columns,
        drawn.chi2 / 2 - space.log_priors(drawn.points) + stretch,
        drawn.log_evidence - mass,
        drawn.log_evidence_error + mass_error,
        drawn.effective_size,
        drawn.untested_share,
    )


def describe_posterior(
    posterior: Posterior | None, findings: Findings, ends: Mapping[str, Sequence[str]]
) -> dict[str, Any]:
    """Return the summary's entries. `ends` tells what ends each 95% profile interval."""
    if posterior is None:
        return dict.fromkeys(["posterior", "log_evidence", "log_evidence_error", "sampling"])
    logarithmic, marginals = findings.problem.space.logarithmic, {}
    for name, kinds in ends.items():
        samples, log = posterior.columns[name], name in logarithmic
        is_high = density(samples, log=log)[1][[0, -1]] > _HIGH_END
        is_cut = tuple(is_high & np.not_equal(kinds, "measured"))
        curve = findings.curves.get(name)
        marginals[name] = marginal(samples)._asdict() | {
            "limit": {(True, False): "upper_95", (False, True): "lower_95"}.get(is_cut),
            "profile_shift": curve and _shift(samples, *curve, log=log),
        }
    return {
        "posterior": marginals,
        "log_evidence": posterior.log_evidence,
        "log_evidence_error": posterior.log_evidence_error,
        "sampling": {
            "n_samples": len(posterior.minus_log_density),
            "effective_size": round(posterior.effective_size),
            "untested_share": posterior.untested_share,
        },
    }


def density(samples: np.ndarray, *, log: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return values and their smoothed density, whose peak is 1; if `log`, of their logarithm."""
    scaled = np.log(samples) if log else samples
    low, high = np.quantile(scaled, [_TAIL, 1 - _TAIL])
    counts = np.histogram((scaled - low) / (high - low or 1), _N_BINS, (0, 1))[0]
    smooth = gaussian_filter1d(counts.astype(float), _SMOOTHING)  # which reflects at a wall
    values = np.linspace(low, high, _N_BINS)
    return np.exp(values) if log else values, smooth / smooth.max()


def _shift(samples: np.ndarray, values: np.ndarray, rise: np.ndarray, *, log: bool) -> float | None:
    """Compare the two over the range of the profile, which leaves off the posterior's tails."""
    within = samples[(values[0] <= samples) & (samples <= values[-1])]
    if len(np.unique(within)) < 2:
        return None
    scale = np.log if log else np.asarray
    return profile_shift(scale(within), scale(values), rise)
