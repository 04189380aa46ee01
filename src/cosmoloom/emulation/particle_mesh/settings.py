"""Settings of the built-in solver."""

from pydantic import Field

from cosmoloom.runtime.settings import Section


class Solver(Section):
    """The built-in solver's fast run, which turns `initial` into an approximation."""

    steps: int = Field(
        default=48, ge=1, le=2000, description="Time steps; cluster cores take substeps."
    )
    mesh_factor: float = Field(
        default=2,
        ge=1,
        le=8,
        description="Mesh cells per mean particle spacing; best a whole number.",
    )
    softening: float | None = Field(
        default=0.19,
        ge=0.05,
        le=1,
        description="Of the short-range pair force, in particle spacings; null for the mesh alone.",
    )
