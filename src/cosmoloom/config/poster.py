"""The sizes behind the poster's figures."""

from typing import Literal

from pydantic import Field

from cosmoloom.runtime.settings import Section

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
