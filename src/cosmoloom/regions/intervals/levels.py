"""Confidence levels as rises of chi2 above its minimum (Wilks 1938)."""

from scipy.special import chdtri

ONE_SIGMA = 0.6826894921370859
"""The probability within one standard deviation of a Gaussian, "68%" for short."""


def delta_chi2_for(probability: float, n_parameters: int) -> float:
    """Return the rise that holds `probability` for `n_parameters`, all others profiled.

    At 95% it is 3.841 for one parameter, 5.991 for two and 12.592 for six.
    """
    return float(chdtri(n_parameters, 1 - probability))


def standard_levels(n_parameters: int) -> dict[str, float]:
    """Return the levels at which intervals are reported, by name."""
    return {
        "profile_68": delta_chi2_for(ONE_SIGMA, 1),
        "profile_95": delta_chi2_for(0.95, 1),
        "joint_95": delta_chi2_for(0.95, n_parameters),
    }
