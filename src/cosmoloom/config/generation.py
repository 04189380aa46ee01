"""Settings of a simulation that Cosmoloom makes itself."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from cosmoloom.cosmology.background import Cosmology
from cosmoloom.cosmology.neutrinos import check_neutrinos
from cosmoloom.cosmology.settings import CosmologySettings
from cosmoloom.emulation.particle_mesh.settings import FAST, REFERENCE
from cosmoloom.emulation.settings import Box
from cosmoloom.runtime.settings import ExistingPath, Name, Section

MAX_MEMBERS = 256
MAX_SEEDS = 10_000
MAX_REDSHIFTS = 100
REFERENCE_SOLVERS = {"best": REFERENCE, "cheap": FAST}
THESIS = Cosmology(omega_m=0.27, omega_b=0.045, h=0.7, ns=0.96, sigma8=0.8)
_PRIMORDIAL = "ns", "nrun", "lnA"


def _each_once(redshifts: list[float]) -> list[float]:
    if len(set(redshifts)) < len(redshifts):
        raise ValueError(f"found {redshifts}; expected each redshift once")
    return sorted(redshifts, reverse=True)


_Redshift = Annotated[float, Field(ge=0)]
_List = Annotated[list[_Redshift], Field(min_length=1, max_length=MAX_REDSHIFTS)]
Redshifts = Annotated[
    Annotated[_Redshift, Tag("(one)")]
    | Annotated[_List, AfterValidator(_each_once), Tag("(list)")],
    Discriminator(lambda value: "(list)" if isinstance(value, list | tuple) else "(one)"),
]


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


class Generation(Box):
    """Seeded second-order (2LPT) initial conditions from CAMB's linear spectrum, or your own."""

    seeds: int | None = Field(
        default=None,
        ge=2,
        le=MAX_SEEDS,
        description="Make this many boxes, NAME_0, NAME_1, ..., with seeds that count up from "
        "`seed`, and the mean and covariance of their statistics.",
    )
    redshift: Redshifts = Field(
        default=0.0, description="Of the snapshot; or a list, each in a folder such as `z0.5`."
    )
    cosmology: Annotated[
        Annotated[CosmologySettings, Tag("(given)")] | Annotated[FittedCosmology, Tag("(fitted)")],
        Discriminator(_kind_of_cosmology),
    ] = Field(
        default=CosmologySettings(),
        description="A name, parameters, or the constraint to take them from. Without a name, what "
        "is left out is the thesis's: "
        + ", ".join(f"{name} {value}" for name, value in THESIS.stated().items())
        + ".",
    )
    linear_power: ExistingPath | None = Field(
        default=None,
        description="Your own spectrum of cold matter today: a table of k in h/Mpc and P(k) in "
        "(Mpc/h)³. A stated `cosmology.sigma8` rescales it.",
    )
    reference: Literal["best", "cheap"] | None = Field(
        default=None,
        description="Quality of a reference run of the built-in solver, which stands in for "
        "`exact`. By default `best` for training, and none otherwise.",
    )

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        earliest = self.redshift[0] if isinstance(self.redshift, list) else self.redshift
        if earliest >= self.initial_redshift:
            raise ValueError(
                f"redshift is {earliest:g}; expected below initial_redshift, "
                f"{self.initial_redshift:g}"
            )
        if isinstance(self.cosmology, FittedCosmology):
            if self.seeds and self.cosmology.members:
                raise ValueError("found both seeds and cosmology.members; an ensemble varies one")
            if self.linear_power:
                raise ValueError("linear_power and cosmology.constraint both set the spectrum")
            return self
        for name in _PRIMORDIAL:
            if self.linear_power and getattr(self.cosmology, name) is not None:
                raise ValueError(f"cosmology.{name} has no effect on linear_power; remove one")
        whole = self.given_cosmology()
        omega_m, omega_b = whole.require("omega_m", "omega_b", purpose="A generated box")
        if not 0 < omega_b < whole.omega_cold:
            raise ValueError(f"omega_b is {omega_b}; expected above 0 and below omega_m, {omega_m}")
        check_neutrinos(whole)
        whole.expansion_rate(1.0)
        return self

    def given_cosmology(self) -> Cosmology:
        """The whole of a cosmology that is not fitted."""
        stated: Any = self.cosmology
        whole = stated.resolved().filled_from(THESIS)
        if self.linear_power:
            return replace(whole, sigma8=stated.sigma8, **dict.fromkeys(_PRIMORDIAL))
        return whole
