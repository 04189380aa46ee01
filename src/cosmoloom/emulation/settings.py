"""Settings of a box whose initial conditions Cosmoloom draws, and of how a box is simulated."""

from typing import Literal

from pydantic import Field

from cosmoloom.emulation.particle_mesh.settings import CHEAP, FAST, REFERENCE, Solver
from cosmoloom.runtime.settings import Section

STARTING_REDSHIFT = 49.0
"""Early enough for second order at any usual spacing."""
LATEST_START = 9.0
"""FastPM and COLA start at this redshift, and later files are evolved snapshots."""


class Box(Section):
    """The lattice and its random field."""

    particles: int = Field(default=32, ge=8, le=4096, description="Particles per side.")
    box_size: float | None = Field(
        default=None, gt=0, le=2e4, description="Side in Mpc/h; by default 1 Mpc/h per particle."
    )
    seed: int | None = Field(
        default=None,
        ge=0,
        description="Seed of the phases, which are the same at any resolution; by default from "
        "the run's seed and the name.",
    )
    amplitudes: Literal["gaussian", "fixed"] = Field(
        default="gaussian", description="`fixed` gives each wave the mean power."
    )
    phases: Literal["drawn", "inverted"] = Field(
        default="drawn", description="`inverted` is the other box of a pair with the same `seed`."
    )
    initial_redshift: float = Field(
        default=STARTING_REDSHIFT, ge=0, le=200, description="Redshift of the initial conditions."
    )

    @property
    def side(self) -> float:
        """The box's side in Mpc/h."""
        return self.box_size or float(self.particles)


class Method(Section):
    """How `simulate` evolves a box."""

    accuracy: Literal["fast", "reference"] = Field(
        default="fast", description="`reference` is the solver at its best."
    )
    corrected: bool = Field(
        default=True, description="False leaves the fast run to the solver alone."
    )
    fluid: bool | None = Field(
        default=None,
        description="Whether linear waves grow as in a fluid, or as an N-body code makes them grow "
        "on the initial lattice. By default the first for generated boxes and spacings above "
        "5 Mpc/h.",
    )

    @property
    def uses_model(self) -> bool:
        return self.corrected and self.accuracy == "fast"

    @property
    def solver(self) -> Solver:
        return CHEAP if self.uses_model else REFERENCE if self.accuracy == "reference" else FAST

    @property
    def label(self) -> str:
        """What a snapshot's provenance calls it."""
        if self.uses_model:
            return "cheap run of the built-in solver, corrected by the shipped model"
        return f"{self.accuracy} run of the built-in solver, not of an N-body code"


def redshift_folder(redshift: float) -> str:
    """Where one of a list of redshifts is written: z0, z0.5, z1."""
    return f"z{float(redshift) + 0.0!r}".removesuffix(".0")
