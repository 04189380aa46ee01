"""What the posterior holds away from every mode, as far as the probes of the box show it.

A narrow well in a wide plateau, as in a search for a line, may have most of its mass there.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from cosmoloom.regions.inference.reweighting import effective_number
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.surrogate.kernels import squared_distances

_POINTS = 20_000
_NEGLIGIBLE = 1e-3  # of the modes' mass
_CLEARLY_LOWER = 2.0  # in chi2, than the surrogates


class Outskirts(NamedTuple):
    """All that a search has learnt of the posterior, which may reach beyond its region."""

    modes: Sequence[Mode]
    """Mapped to whatever level holds the posterior."""
    missed_share: float
    """The mass that they are thought to miss, over their own."""
    probes: np.ndarray
    """Spread evenly over the unit cube within the stated cuts, ``(n, d)``."""
    probe_chi2: np.ndarray

    @classmethod
    def unsought(cls, modes: Sequence[Mode]) -> "Outskirts":
        """Return those of a search that looked no further than its modes."""
        return cls(modes, 0.0, modes[0].seeds[:0], np.empty(0))


class Part(NamedTuple):
    """A piece of the posterior: a mode, or the background."""

    log_integral: float
    sampling_error: float
    surrogate_error: float
    untested_share: float
    take: Callable[[int], tuple[np.ndarray, np.ndarray, float]]
    """Returns so many points, their chi2, and what each is worth as an independent sample."""


def is_plateau(modes: Sequence[Mode], probes: np.ndarray, chi2: np.ndarray) -> bool:
    """Return whether most probes have much the same chi2, which no mode accounts for."""
    return effective_number(_log_excess(modes, probes, chi2)) > len(probes) / 2


def sample_background(
    outskirts: Outskirts,
    log_weights: Callable[[np.ndarray], np.ndarray],
    log_mapped: float,
    rng: np.random.Generator,
) -> Part | None:
    """Return the background under a prior, unless it is negligible beside the modes' `log_mapped`.

    Each point of the box is given the likelihood that the modes miss at its nearest probe.
    """
    modes, _, probes, chi2 = outskirts
    excess = _log_excess(modes, probes, chi2)
    if not (n_effective := effective_number(excess)):
        return None
    weighted = excess + log_weights(probes)
    if logsumexp(weighted) - np.log(len(probes)) < log_mapped + np.log(_NEGLIGIBLE):
        return None
    points = rng.uniform(size=(_POINTS, probes.shape[1]))
    blocks = np.array_split(points, _POINTS // 1000)
    nearest = np.concatenate([squared_distances(block, probes).argmin(axis=1) for block in blocks])
    logs = excess[nearest] + log_weights(points)
    if not (n_drawn := effective_number(logs)):
        return None

    def take(n: int) -> tuple[np.ndarray, np.ndarray, float]:
        rows = rng.choice(_POINTS, n, p=softmax(logs))
        return points[rows], chi2[nearest[rows]], 1 / (1 + n / n_drawn)

    variance = 1 / n_effective - 1 / len(probes) + 1 / n_drawn - 1 / _POINTS
    return Part(logsumexp(logs) - np.log(_POINTS), np.sqrt(max(variance, 0)), 0.0, 1.0, take)


def _log_excess(modes: Sequence[Mode], probes: np.ndarray, chi2: np.ndarray) -> np.ndarray:
    """Return the logarithm of each probe's likelihood, less what the surrogates give it."""
    gaps = np.min([mode.surrogate.chi2(probes) for mode in modes], axis=0) - chi2
    excess = np.log1p(-np.exp(-np.maximum(gaps, _CLEARLY_LOWER) / 2)) - chi2 / 2
    return np.where(gaps > _CLEARLY_LOWER, excess, -np.inf)
