"""Expansion and growth of structure in a flat universe of matter and a cosmological constant."""

from scipy.special import hyp2f1

HUBBLE = 100.0  # km/s per Mpc/h


def expansion_rate(a: float, omega_m: float) -> float:
    """E(a) = H(a) / H0 at scale factor `a`."""
    return float((omega_m / a**3 + 1 - omega_m) ** 0.5)


def matter_fraction(a: float, omega_m: float) -> float:
    """Omega_m(a), the share of matter in the critical density."""
    return omega_m / (a**3 * expansion_rate(a, omega_m) ** 2)


def growth_factor(a: float, omega_m: float) -> float:
    """The linear growing mode D(a) = a 2F1(1/3, 1; 11/6; -a^3 Omega_L / Omega_m).

    It tends to `a` at early times; divide by its value at a = 1 to scale a present-day spectrum.
    """
    return float(a * hyp2f1(1 / 3, 1, 11 / 6, -(a**3) * (1 - omega_m) / omega_m))


def growth_rate(a: float, omega_m: float) -> float:
    """f = dln D / dln a = Omega_m(a) (5 a / D - 3) / 2, which is exact."""
    return matter_fraction(a, omega_m) * (2.5 * a / growth_factor(a, omega_m) - 1.5)


def second_order_growth_ratio(a: float, omega_m: float) -> float:
    """D2 / D^2 = -(3/7) Omega_m(a)^(-1/143), the fit of Bouchet et al. (1995)."""
    return float(-3 / 7 * matter_fraction(a, omega_m) ** (-1 / 143))


def second_order_growth_rate(a: float, omega_m: float) -> float:
    """f2 = dln D2 / dln a = 2 Omega_m(a)^(6/11), the fit of Bouchet et al. (1995)."""
    return float(2 * matter_fraction(a, omega_m) ** (6 / 11))


def velocity_per_displacement(a: float, omega_m: float) -> float:
    """a H f: the growing mode's peculiar velocity in km/s per comoving Mpc/h of displacement."""
    return HUBBLE * a * expansion_rate(a, omega_m) * growth_rate(a, omega_m)
