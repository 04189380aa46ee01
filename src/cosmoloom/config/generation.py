"""Settings of a simulation that Cosmoloom makes itself."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from cosmoloom.emulation.particle_mesh.settings import FAST, REFERENCE
from cosmoloom.runtime.settings import Name, Section

DEFAULT_SIGMA8 = 0.8
MAX_MEMBERS = 256
MAX_SEEDS = 10_000
REFERENCE_SOLVERS = {
    "best": REFERENCE,
    "cheap": FAST,
}


class FlatCosmology(Section):
    """A flat ΛCDM universe with massless neutrinos. The defaults are the thesis's."""

    omega_m: float = Field(0.27, ge=0.05, le=1, description="Matter density today, Ωm.")
    omega_b: float = Field(0.045, ge=0.005, le=0.3, description="Baryon density today, Ωb.")
    h: float = Field(0.7, ge=0.3, le=1.2, description="Hubble constant in 100 km/s/Mpc.")
    ns: float = Field(0.96, ge=0.5, le=1.5, description="Scalar spectral index.")
    sigma8: float | None = Field(
        None, gt=0, le=2, description=f"Linear σ8 today; {DEFAULT_SIGMA8} unless `lnA` is given."
    )
    lnA: float | None = Field(None, ge=0, le=5, description="ln(10¹⁰ As), in place of `sigma8`.")

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.omega_b >= self.omega_m:
            raise ValueError(f"omega_b is {self.omega_b}; expected below omega_m, {self.omega_m}")
        if self.sigma8 is not None and self.lnA is not None:
            raise ValueError("both sigma8 and lnA set the amplitude; remove one")
        return self


class FittedCosmology(Section):
    """Cosmologies taken from the result of a CMB constraint."""

    constraint: Name = Field(description="Name of an entry under `constraints`.")
    members: int | None = Field(
        None,
        ge=2,
        le=MAX_MEMBERS,
        description="Make this many simulations, NAME_0 (the best fit), NAME_1, ..., with the same "
        "phases and cosmologies spread over the joint 95% region. By default, the best fit alone.",
    )


def _kind_of_cosmology(value: Any) -> str:
    keys = value if isinstance(value, dict) else getattr(value, "model_fields_set", ())
    return "(fitted)" if "constraint" in keys else "(given)"


class Generation(Section):
    """Seeded second-order (2LPT) initial conditions from CAMB's linear spectrum."""

    particles: int = Field(32, ge=8, le=512, description="Particles per side.")
    box_size: float | None = Field(
        None, gt=0, le=2e4, description="Side in Mpc/h; by default 1 Mpc/h per particle."
    )
    seed: int | None = Field(
        None, ge=0, description="Seed of the phases; by default from the run's seed and the name."
    )
    seeds: int | None = Field(
        None,
        ge=2,
        le=MAX_SEEDS,
        description="Make this many boxes, NAME_0, NAME_1, ..., with seeds that count up from "
        "`seed`, and the mean and covariance of their statistics.",
    )
    redshift: float = Field(0.0, ge=0, le=10, description="Redshift of the final snapshot.")
    cosmology: Annotated[
        Annotated[FlatCosmology, Tag("(given)")] | Annotated[FittedCosmology, Tag("(fitted)")],
        Discriminator(_kind_of_cosmology),
    ] = Field(FlatCosmology(), description="Parameters, or the constraint to take them from.")
    reference: Literal["best", "cheap"] | None = Field(
        None,
        description="Quality of a reference run of the built-in solver, which stands in for "
        "`exact`. By default `best` for training, and none otherwise.",
    )

    @model_validator(mode="after")
    def _is_one_kind_of_ensemble(self) -> Self:
        if self.seeds and getattr(self.cosmology, "members", None):
            raise ValueError("found both seeds and cosmology.members; an ensemble varies one")
        return self

    @property
    def side(self) -> float:
        """The box's side in Mpc/h."""
        return self.box_size or float(self.particles)
