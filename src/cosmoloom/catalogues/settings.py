"""The `catalogues` section of the config."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.settings import Section

DEFAULT_LOG_M_MIN = 12.79
WIDENING = 0.1  # of k; few bins let a covariance from a hundred boxes be inverted
MOST_BINS, MOST_WAVES = 4096, 2**13
FILE_PREFIXES = {"matter": "matter", "haloes": "halo", "galaxies": "galaxy"}

OfMatter = Literal["power", "multipoles", "correlation"]
OfGalaxies = Literal[OfMatter, "bias"]
OfHaloes = Literal[OfGalaxies, "mass_function"]


class HaloSettings(Section):
    """Friends-of-friends haloes."""

    linking_length: float = Field(0.2, ge=0.01, le=0.5, description="In mean particle spacings.")
    min_members: int = Field(20, ge=2, description="The particles in the smallest halo.")
    member_ids: bool = Field(False, description="Whether to store the IDs of each halo's members.")


class GalaxySettings(Section):
    """The occupation model of Zheng et al. (2007). Defaults are their SDSS sample of Mr < −21."""

    number_density: float | None = Field(
        None, gt=0, description="In (h/Mpc)³. It sets `log_m_min` in each box."
    )
    log_m_min: float | None = Field(
        None,
        ge=6,
        le=17,
        description="log₁₀ of the mass in M☉/h at which half of the haloes have a central galaxy; "
        f"else {DEFAULT_LOG_M_MIN}.",
    )
    sigma_log_m: float = Field(0.39, gt=0, le=3, description="The width of that step.")
    log_m0: float = Field(11.92, ge=0, le=17, description="Lighter haloes have no satellites.")
    log_m1: float = Field(13.94, ge=6, le=20, description="A halo of M0 + M1 has one on average.")
    alpha: float = Field(1.15, ge=0, le=3, description="The slope of their number with mass.")
    mass: Literal["fof", "m200m"] = Field(
        "fof",
        description="The halo's mass: the group's, about its centre of mass, or that within 200 "
        "times the mean density, about its peak.",
    )
    concentration: float | None = Field(
        None, ge=0.1, le=100, description="Of the satellites; else by Duffy et al. (2008)."
    )
    seed: int = Field(0, ge=0, description="Joined with that of a generated box.")

    @model_validator(mode="after")
    def _has_one_threshold(self) -> Self:
        if self.number_density is not None and self.log_m_min is not None:
            raise ValueError("both number_density and log_m_min set the minimum mass; remove one")
        return self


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

    def k_edges(self, box_size: float, side: int) -> list[float]:
        """Of spectra in a box of ``side**3`` particles. Bins that do not suit it are refused."""
        if self.r_edges and self.r_edges[-1] > box_size / 2:
            raise InputError(
                f"catalogues.statistics.r_edges reach {self.r_edges[-1]:g} Mpc/h; expected at "
                f"most half the box, {box_size / 2:g}"
            )
        fundamental = 2 * math.pi / box_size
        k_max, highest = self.k_max or fundamental * max(side // 2, 2), MOST_WAVES * fundamental
        if not fundamental < k_max <= highest:
            raise InputError(
                f"catalogues.statistics.k_max is {k_max:g}; expected above {fundamental:.4g} and "
                f"at most {highest:.4g} h/Mpc in a box of {box_size:g} Mpc/h"
            )
        if self.k_step:
            n_bins = int(k_max / self.k_step + 1e-6)
            if n_bins > MOST_BINS or n_bins * self.k_step <= fundamental:
                raise InputError(
                    f"catalogues.statistics.k_step is {self.k_step:g}; expected 1 to {MOST_BINS} "
                    f"bins up to k = {k_max:.4g}, the last beyond {fundamental:.4g} h/Mpc"
                )
            return [self.k_step * number for number in range(n_bins + 1)]
        waves = [1]
        while waves[-1] < k_max / fundamental - 1e-6:
            waves.append(waves[-1] + max(1, int(WIDENING * waves[-1])))
        return [min(fundamental * number, k_max) for number in waves]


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
        names = ["power"] * (tracer == "matter") + list(getattr(self, tracer))
        if "mass_function" in names:
            names.append("mass_function_m200m")
        return {name: f"{FILE_PREFIXES[tracer]}_{name}" for name in names}


def _switched(value: Any) -> Any:
    if value is None:  # as when all the lines below the key are commented out
        raise ValueError("found nothing; expected true, false or its settings")
    return {} if value is True else None if value is False else value


class CatalogueSettings(Section):
    """Haloes, galaxies and statistics of every predicted box."""

    haloes: Annotated[HaloSettings | None, BeforeValidator(_switched)] = Field(
        None, description="`true`, or these settings. Galaxies imply it."
    )
    galaxies: Annotated[GalaxySettings | None, BeforeValidator(_switched)] = Field(
        None, description="`true`, or these settings."
    )
    statistics: StatisticsSettings = Field(StatisticsSettings(), description="What is measured.")
    keep_particles: bool = Field(
        True, description="If false, snapshots that the workflow made go once they are measured."
    )

    @model_validator(mode="before")
    @classmethod
    def _galaxies_need_haloes(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("galaxies") not in (None, False):
            if given.get("haloes") is False:
                raise ValueError("galaxies are placed in haloes; remove `haloes: false`")
            return {"haloes": True} | given
        return given

    @model_validator(mode="after")
    def _statistics_have_their_points(self) -> Self:
        for key, needed in ("min_halo_mass", "haloes"), ("haloes",) * 2, ("galaxies",) * 2:
            default = StatisticsSettings.model_fields[key].default
            stated = getattr(self.statistics, key)
            if stated and stated != default and getattr(self, needed) is None:
                raise ValueError(f"statistics.{key} needs {needed}; add `{needed}: true`")
        if self.statistics.r_edges and not any("correlation" in name for name in self.tables):
            raise ValueError("statistics.r_edges has no effect; remove it, or list `correlation`")
        return self

    @property
    def tables(self) -> list[str]:
        """The names of all tables of a box."""
        return [name for tracer in self.tracers for name in self.statistics.files(tracer).values()]

    @property
    def tracers(self) -> list[str]:
        """What is measured: "matter", and perhaps "haloes" and "galaxies"."""
        return ["matter", *(name for name in ("haloes", "galaxies") if getattr(self, name))]
