"""Settings of the thesis's method, under ``emulation.thesis``."""

from typing import Annotated, Literal

from pydantic import Field

from cosmoloom.runtime.settings import Section

Terms = Annotated[int, Field(ge=1, le=32)] | Literal["risk", "rule_of_thumb"]


class Thesis(Section):
    """Distribution-to-distribution regression between bins (Klein 2014)."""

    bins_per_side: int | None = Field(
        None,
        ge=1,
        le=128,
        description="Bins along a side of the first training box; other boxes get bins of the same "
        "size. By default the sixth root of its number of particles.",
    )
    max_count: int | None = Field(
        None,
        ge=8,
        description="Makes the bins adaptive: one that holds more particles of the approximation "
        "than this is split into octants.",
    )
    max_depth: int = Field(3, ge=1, le=4, description="Most times that an adaptive bin is split.")
    min_count: int = Field(
        5, ge=1, description="Fewest particles in a bin that is trained on, predicted or scored."
    )
    velocities: bool = Field(
        False, description="Fit the 6-D distribution of positions and velocities."
    )
    velocity_scale: float = Field(
        500.0,
        gt=0,
        description="In km/s. A velocity v enters the unit interval as (1 + tanh(v / scale)) / 2.",
    )
    n_terms: Terms = Field(
        "risk",
        description="Cosine terms per axis: 1 to 32; `risk`, the least unbiased risk of the "
        "approximation; or `rule_of_thumb`, 5 log10(n) / D for bins of n particles in D "
        "dimensions. The last two stop at 8, or 3 with velocities.",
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
        description="Width of the kernel, in units of the distance. "
        "By default the best on a held-out tenth of the training bins.",
    )
