"""The uniform grid that cuts a box into bins, and whether two boxes' bins can be compared."""

import math
from typing import Self

from pydantic import BaseModel

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.snapshot import Header

MAX_BINS_PER_SIDE = 128
TOLERANCES = {
    "scale_factor": ("expansion factor", "", 0.02, "give a snapshot of the training redshift"),
    "spacing": ("particle spacing", " Mpc/h", 0.1, "train on a simulation of this resolution"),
    "bin_size": ("bin size", " Mpc/h", 0.1, "raise emulation.thesis.bins_per_side"),
    "omega_m": ("matter density", "", 0.25, "train on a simulation of this cosmology"),
}
"""For each property of a grid: its name, unit, the relative difference allowed, and the remedy."""


class Grid(BaseModel, frozen=True):
    """A box and its bins. `velocity_scale`, in km/s, is None where only positions are fitted."""

    box_size: float
    bins_per_side: int
    velocity_scale: float | None
    n_particles: int
    redshift: float
    omega_m: float | None

    @classmethod
    def over(cls, header: Header, bin_size: float, velocity_scale: float | None) -> Self:
        """Cut a box into bins as near to `bin_size`, in Mpc/h, as fit."""
        bins_per_side = max(1, round(header.box_size / bin_size))
        if bins_per_side > MAX_BINS_PER_SIDE:
            raise InputError(
                f"a box of {header.box_size:g} Mpc/h holds {bins_per_side} bins of {bin_size:g} "
                f"Mpc/h a side; the limit is {MAX_BINS_PER_SIDE}: lower "
                "emulation.thesis.bins_per_side"
            )
        return cls(
            box_size=header.box_size,
            bins_per_side=bins_per_side,
            velocity_scale=velocity_scale,
            n_particles=header.n_particles,
            redshift=header.redshift,
            omega_m=header.cosmology.omega_m,
        )

    @property
    def n_bins(self) -> int:
        return self.bins_per_side**3

    @property
    def n_dimensions(self) -> int:
        return 6 if self.velocity_scale else 3

    @property
    def bin_size(self) -> float:
        return self.box_size / self.bins_per_side

    @property
    def spacing(self) -> float:
        return self.box_size / math.cbrt(self.n_particles)

    @property
    def scale_factor(self) -> float:
        return 1 / (1 + self.redshift)

    def require_like(self, training: "Grid", name: object) -> None:
        """Refuse the simulation called `name` unless its bins are of the `training` ones' kind."""
        for attribute, (label, unit, tolerance, remedy) in TOLERANCES.items():
            found, expected = getattr(self, attribute), getattr(training, attribute)
            if found and expected and not math.isclose(found, expected, rel_tol=tolerance):
                raise InputError(
                    f"{name}: its {label} is {found:.4g}{unit}; expected the training "
                    f"simulation's {expected:.4g}{unit}, to {tolerance:.0%}: {remedy}"
                )
