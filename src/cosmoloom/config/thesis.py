"""Settings of the thesis's method, under ``emulation.thesis``."""

from typing import Annotated, Literal

from pydantic import Field

from cosmoloom.config.base import Section


class Binning(Section):
    """How a box is cut into the samples that the method maps to one another."""

    bins_per_side: int | None = Field(
        None,
        ge=1,
        le=256,
        description="Bins along a side of the first training box, 1 to 256; other boxes get bins "
        "of the same size. Default: the sixth root of its number of particles.",
    )
    max_count: int | None = Field(
        None,
        ge=8,
        description="Make the bins adaptive: split into octants any that holds more than this many "
        "particles of the approximation (8 or more). Default: uniform bins.",
    )
    max_depth: int = Field(
        3, ge=1, le=6, description="Most times that an adaptive bin is split, 1 to 6."
    )
    velocities: bool = Field(
        False, description="Fit the 6-D distribution of positions and velocities, not positions'."
    )


class Smoothing(Section):
    """The linear smoother that maps approximate bins to exact ones."""

    min_count: int = Field(
        5, ge=1, description="Fewest particles in a bin that is trained on or scored, 1 or more."
    )
    n_neighbours: Annotated[int, Field(ge=1)] | Literal["all"] = Field(
        10, description="Nearest training bins that a prediction averages: 1 or more, or `all`."
    )
    distance: Literal["l2", "l1"] = Field(
        "l2", description="`l2` between coefficients, or the original `l1` between densities."
    )
    kernel: Literal["gaussian", "triangle"] = Field(
        "gaussian", description="Weight by distance: `gaussian`, or the original `triangle`."
    )
    bandwidth: float | None = Field(
        None,
        gt=0,
        description="Width of the kernel, in units of the distance, above 0. "
        "Default: the best on a held-out tenth of the training bins.",
    )


class Thesis(Smoothing, Binning):
    """Distribution-to-distribution regression between bins (Klein 2014)."""

    n_terms: Annotated[int, Field(ge=1, le=32)] | Literal["risk", "rule_of_thumb"] = Field(
        "risk",
        description="Cosine terms per axis: 1 to 32; `risk`, the least unbiased risk; or "
        "`rule_of_thumb`, 5 log10 of a bin's mean count. The last two stop at 512 coefficients "
        "a bin (729 with velocities).",
    )
