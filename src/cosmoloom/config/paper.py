"""Settings of ``snakemake paper``."""

from typing import Literal

from pydantic import Field

from cosmoloom.config.poster import PosterFigures
from cosmoloom.runtime.settings import ExistingPath, Name, Section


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
