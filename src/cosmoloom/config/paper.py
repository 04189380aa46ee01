"""Settings of ``snakemake paper``."""

from typing import Literal

from pydantic import Field

from cosmoloom.runtime.settings import ExistingPath, Name, Section

_SCALES = {
    "quick": {"search_calls": 10_000, "test_points": 100_000, "spectra": "stand_in"},
    "full": {"search_calls": 40_000, "test_points": 3_000_000, "spectra": "camb"},
}


class PosterFigures(Section):
    """Overrides what `paper.scale` sets for the poster's figures."""

    search_calls: int | None = Field(
        None,
        ge=4,
        le=1_000_000,
        description="Calls of each of the poster's searches; the chains make 16 times as many. "
        "10,000 at `quick`, 40,000 at `full`.",
    )
    test_points: int | None = Field(
        None,
        ge=10,
        le=30_000_000,
        description="Points that test the predictions: 100,000 at `quick`, 3 million at `full`.",
    )
    spectra: Literal["stand_in", "camb"] | None = Field(
        None, description="A fitted stand-in for CAMB (at `quick`), or CAMB itself (at `full`)."
    )

    def at(self, scale: str) -> "PosterFigures":
        """These settings, with those of `scale` wherever none is given."""
        return PosterFigures.model_validate(_SCALES[scale] | self.model_dump(exclude_none=True))


class Paper(Section):
    """How the figures of the two source papers are regenerated."""

    scale: Literal["quick", "full"] = Field(
        "quick", description="`quick` suits a laptop; `full` has the papers' sizes, for a cluster."
    )
    simulation: Name | None = Field(
        None,
        description="The simulation behind the thesis's figures. By default the first that has "
        "`exact`, or else a generated box.",
    )
    wmap7_data: ExistingPath | None = Field(
        None,
        description="Folder of the WMAP7 spectrum behind the poster's figures. By default that of "
        "the first `wmap7_tt` constraint with `data`, or else a simulated sky.",
    )
    poster: PosterFigures = Field(PosterFigures(), description="Sizes of the poster's figures.")
