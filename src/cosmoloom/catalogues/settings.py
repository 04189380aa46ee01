"""The `catalogues` section of the config."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.settings import Section
from cosmoloom.statistics.settings import StatisticsSettings

DEFAULT_LOG_M_MIN = 12.79
Kind = TypeVar("Kind", bound=Section)


def checked(kind: type[Kind], **keywords: Any) -> Kind:
    """A function's keywords, held to the same limits as in a config."""
    try:
        return kind(**keywords)
    except ValidationError as failure:
        error = failure.errors()[0]
        reason = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            reason = f"expected one of {', '.join(kind.model_fields)}"
        found = f"Found {error['loc'][0]} = {error['input']!r}: " if error["loc"] else ""
        raise InputError(found + reason) from None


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


def _switched(value: Any) -> Any:
    return {} if value is True else None if value is False else value


class CatalogueSettings(Section):
    """Haloes, galaxies and statistics of every predicted box."""

    haloes: Annotated[HaloSettings | None, BeforeValidator(_switched)] = Field(
        None, description="`true`, or these settings. Galaxies imply it."
    )
    galaxies: Annotated[GalaxySettings | None, BeforeValidator(_switched)] = Field(
        None, description="`true`, or these settings."
    )
    statistics: StatisticsSettings = StatisticsSettings()
    keep_particles: bool = Field(
        True, description="If false, snapshots that the workflow made go once they are measured."
    )

    @model_validator(mode="before")
    @classmethod
    def _galaxies_need_haloes(cls, given: Any) -> Any:
        if isinstance(given, dict) and _switched(given.get("galaxies")) is not None:
            if given.get("haloes") is False:
                raise ValueError("galaxies are placed in haloes; remove `haloes: false`")
            return given | {"haloes": given.get("haloes") or {}}
        return given

    @model_validator(mode="after")
    def _statistics_have_their_points(self) -> Self:
        for key, needed in ("min_halo_mass", "haloes"), ("haloes",) * 2, ("galaxies",) * 2:
            default = StatisticsSettings.model_fields[key].default
            stated = getattr(self.statistics, key)
            if stated and stated != default and getattr(self, needed) is None:
                raise ValueError(f"statistics.{key} needs {needed}; add `{needed}: true`")
        return self

    @property
    def tracers(self) -> list[str]:
        """What is measured: "matter", and perhaps "haloes" and "galaxies"."""
        return ["matter", *(name for name in ("haloes", "galaxies") if getattr(self, name))]
