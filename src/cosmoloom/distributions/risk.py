"""How many cosine terms a sample supports (Klein 2014, section 3.3)."""

import numpy as np

from cosmoloom.distributions.cosine import (
    as_points,
    fit_coefficients,
    terms_per_axis,
    transform_axes,
)

MOST_TERMS = {1: 64, 2: 24, 3: 8, 4: 5, 5: 4, 6: 3}
"""By dimension, the most terms an axis that are chosen unasked: up to 1,024 coefficients a bin."""


def rule_of_thumb(mean_count: float, n_dimensions: int) -> int:
    """Return the thesis's T = 5 log10(n), where n is the count along one axis, n^(1/D)."""
    n_terms = round(5 * np.log10(max(mean_count, 1)) / n_dimensions)
    return min(max(n_terms, 2), MOST_TERMS[n_dimensions])


def unbiased_risk(points: np.ndarray, offsets: np.ndarray, max_terms: int) -> np.ndarray:
    """Estimate each bin's integrated squared error, less a constant, for T = 1 to `max_terms`.

    The arguments are those of `fit_coefficients`; the result is as from `risk_of_moments`.
    """
    points = as_points(points)
    means = fit_coefficients(points, offsets, max_terms)
    squares = mean_squares(points, offsets, max_terms)
    return risk_of_moments(means, squares, np.diff(offsets), points.shape[1])


def mean_squares(points: np.ndarray, offsets: np.ndarray, n_terms: int) -> np.ndarray:
    """Return each bin's mean of every squared basis function, ``(n_bins, n_terms**D)``.

    For j > 0, phi_j(x)^2 = 1 + (-1)^j phi_j(|2x - 1|) / sqrt(2), so one more fit gives them all.
    """
    folded = fit_coefficients(np.abs(2 * points - 1), offsets, n_terms)
    identity = np.diag((-1.0) ** np.arange(n_terms) / np.sqrt(2))
    identity[:, 0] = 1
    return transform_axes(folded, identity, points.shape[1])


def risk_of_moments(
    means: np.ndarray, squares: np.ndarray, counts: np.ndarray, n_dimensions: int
) -> np.ndarray:
    """Return J(T) = sum(2 mean(phi^2) - (n + 1) mean(phi)^2) / (n - 1), which is eq. 3.4.

    The sum is over the basis functions with every index below T, but for the constant. The result
    is ``(n_bins, max_terms)``, with T - 1 as the column, and NaN for bins of under two points.
    """
    n = np.where(counts > 1, counts, np.nan)[:, np.newaxis]
    terms = (2 * squares - (n + 1) * means**2) / (n - 1)
    terms[:, 0] *= 0
    max_terms = terms_per_axis(means, n_dimensions)
    highest_index = np.indices([max_terms] * n_dimensions).max(axis=0).ravel()
    return np.stack([terms[:, highest_index < t].sum(axis=1) for t in range(1, max_terms + 1)], 1)


def terms_of_least_risk(risks: np.ndarray) -> int:
    """Return the T that minimises the bins' total risk; at least 2, so that bins can differ."""
    return 2 + int(np.argmin(np.nansum(risks, axis=0)[1:]))
