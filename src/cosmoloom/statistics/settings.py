"""Which statistics the workflow measures, and in what bins."""

from itertools import pairwise
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from cosmoloom.runtime.settings import Section

OfMatter = Literal["power", "multipoles", "correlation"]
OfGalaxies = Literal[OfMatter, "bias"]
OfHaloes = Literal[OfGalaxies, "mass_function"]
FILE_PREFIXES = {"matter": "matter", "haloes": "halo", "galaxies": "galaxy"}


def _rising(edges: list[float]) -> list[float]:
    if len(edges) < 2 or edges[0] < 0 or any(low >= high for low, high in pairwise(edges)):
        raise ValueError(f"found {edges}; expected two or more rising numbers, none negative")
    return edges


class Binning(Section):
    """The bins of the statistics."""

    k_max: float | None = Field(
        None, gt=0, description="Where spectra end, in h/Mpc; else at π over the particle spacing."
    )
    k_step: float | None = Field(
        None,
        gt=0,
        description="The width of their bins in h/Mpc; else 2π over the box, or a tenth of k.",
    )
    r_edges: Annotated[list[float], AfterValidator(_rising)] | None = Field(
        None,
        max_length=1000,
        description="Of the correlation function in Mpc/h; else 0.5 to 150, or a third of the box.",
    )


class StatisticsSettings(Binning):
    """The tables in each box's `statistics` folder."""

    matter: list[OfMatter] = Field(["power"], description="Of matter; `power` is always measured.")
    haloes: list[OfHaloes] = Field(list(get_args(OfHaloes)), description="Of haloes, if any.")
    galaxies: list[OfGalaxies] = Field(
        list(get_args(OfGalaxies)), description="Of galaxies, if any."
    )
    min_halo_mass: float | None = Field(
        None, ge=1e4, description="The clustering of haloes is of those from this mass, in M☉/h."
    )

    @property
    def binning(self) -> Binning:
        return Binning(**self.model_dump(include=set(Binning.model_fields)))

    def files(self, tracer: str) -> dict[str, str]:
        """For "matter", "haloes" or "galaxies", the name of each statistic's table."""
        names = ["power"] * (tracer == "matter") + getattr(self, tracer)
        if "mass_function" in names:
            names.append("mass_function_m200m")
        return {name: f"{FILE_PREFIXES[tracer]}_{name}" for name in names}
