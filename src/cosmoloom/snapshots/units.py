"""Units of length, and how to tell them when a file does not record its own."""

import math
import re

from cosmoloom.runtime.errors import InputError

MPC_IN_CM = 3.085678e24
KM_IN_CM = 1e5
MASS_UNIT_IN_G = 1.989e43  # 1e10 solar masses, GADGET's customary unit
CRITICAL_DENSITY = 27.7537  # today, in 1e10 solar masses/h per (Mpc/h)^3

LENGTHS_IN_MPC = {"pc": 1e-6, "kpc": 1e-3, "mpc": 1.0, "gpc": 1e3}
CUSTOMARY_UNITS = (1.0, 1e-3)  # Mpc/h and kpc/h
# Cosmological boxes lie between these sides, in Mpc/h. So 300 or less is not in kpc/h, 20,000 or
# more is not in Mpc/h, and what lies between could be either.
SMALLEST_BOX, LARGEST_BOX = 0.3, 20_000.0
# The particles of a file carry this share of the matter: less than all if gas is left out.
MASS_SHARES = (0.75, 1.1)
PLAUSIBLE_OMEGA_M = (0.08, 1.1)


def tidy(factor: float) -> float:
    """Snap a conversion factor to a power of ten: codes differ in the parsec's fifth digit."""
    power = 10.0 ** round(math.log10(factor))
    return power if abs(factor / power - 1) < 2e-3 else float(factor)


def parse_length_unit(text: str, h: float | None) -> float:
    """The size in comoving Mpc/h of a unit such as "kpc/h" or "Mpc"."""
    match = re.fullmatch(r"c?([kmg]?pc)(/h)?", "".join(text.lower().split()))
    if match is None:
        raise InputError(f"length_unit is {text!r}; expected one of Mpc/h, kpc/h, Mpc, kpc")
    if match[2]:
        return LENGTHS_IN_MPC[match[1]]
    if h is None:
        raise InputError(
            f"length_unit is {text!r}, but the file does not record h, which converts that to "
            "Mpc/h; save its coordinates in Mpc/h or kpc/h"
        )
    return LENGTHS_IN_MPC[match[1]] * h


def unit_from_header(
    box_size: float, total_mass: float, omega_m: float | None, h: float | None
) -> float | None:
    """The unit of `box_size` in Mpc/h, or None if the header does not settle it.

    The mean density must be omega_m times the critical one, which tells Mpc/h from kpc/h by a
    factor of 10^9 and exposes lengths that lack their h. Failing that, the box's side may be
    credible in one unit only. `total_mass` is in 1e10 solar masses/h, or NaN.
    """
    low, high = (share * omega_m for share in MASS_SHARES) if omega_m else PLAUSIBLE_OMEGA_M
    for unit in CUSTOMARY_UNITS:
        omega = total_mass / (box_size * unit) ** 3 / CRITICAL_DENSITY
        if low < omega < high:
            return unit
        if h and any(low < omega / h**power < high for power in (2, 3)):
            return None
    credible = [unit for unit in CUSTOMARY_UNITS if SMALLEST_BOX < box_size * unit < LARGEST_BOX]
    return credible[0] if len(credible) == 1 else None
