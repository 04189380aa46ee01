"""Units of length, and the constants that relate the codes' units to ours."""

import math
import re
from typing import NamedTuple

from cosmoloom.runtime.errors import InputError

MPC_IN_CM = 3.085678e24
KM_IN_CM = 1e5
MASS_UNIT_IN_G = 1.989e43  # 1e10 solar masses, GADGET's customary unit
CRITICAL_DENSITY = 27.7537  # today, in 1e10 solar masses/h per (Mpc/h)^3

LENGTHS_IN_MPC = {"pc": 1e-6, "kpc": 1e-3, "Mpc": 1.0, "Gpc": 1e3}


class Length(NamedTuple):
    """A comoving unit of length: so many Mpc/h or, if not `over_h`, Mpc."""

    size: float
    over_h: bool = True

    @classmethod
    def named(cls, text: str) -> "Length | None":
        """The unit that is spelt like "kpc/h", "cMpc" or "h^-1 Mpc"; None if there is none."""
        match = re.fullmatch(r"(h1)?c?([kmg]?pc)(h1?)?", re.sub(r"[\W_]", "", text.lower()))
        sizes = {name.lower(): size for name, size in LENGTHS_IN_MPC.items()}
        return cls(sizes[match[2]], bool(match[1] or match[3])) if match else None

    def __str__(self) -> str:
        names = {size: name for name, size in LENGTHS_IN_MPC.items()}
        return names.get(self.size, f"{self.size:g} Mpc") + "/h" * self.over_h


def parse_length_unit(text: str) -> Length:
    """The unit that a user states."""
    if unit := Length.named(text):
        return unit
    raise InputError(f"length_unit is {text!r}; expected one of Mpc/h, kpc/h, Mpc, kpc")


def tidy(factor: float) -> float:
    """Snap a conversion factor to a power of ten: codes differ in the parsec's fifth digit."""
    power = 10.0 ** round(math.log10(factor))
    return power if abs(factor / power - 1) < 2e-3 else float(factor)
