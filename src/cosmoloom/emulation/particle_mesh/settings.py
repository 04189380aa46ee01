"""Settings of the built-in solver."""

from pydantic import Field

from cosmoloom.runtime.settings import Section

MIN_MESH = 16  # the pair force needs room for its reach on both sides


class Solver(Section):
    """The built-in solver's fast run, which turns `initial` into an approximation."""

    steps: int = Field(
        default=48, ge=1, le=10_000, description="Time steps; cluster cores take substeps."
    )
    mesh_factor: float = Field(
        default=2,
        ge=0.5,
        le=8,
        description="Mesh cells per mean particle spacing; best a whole number.",
    )
    softening: float | None = Field(
        default=0.19,
        ge=0.01,
        le=1,
        description="Of the short-range pair force, in particle spacings; null for the mesh alone.",
    )
    reach: float = Field(
        default=2.5,
        ge=2,
        le=5,
        description="Of the pair force, in mesh cells. At 2.9 and 3.92, a mesh of two cells a "
        "spacing does not see the initial lattice, and is at its most accurate.",
    )

    def n_mesh(self, n_particles: float) -> int:
        """Mesh cells a side."""
        return max(round(self.mesh_factor * n_particles ** (1 / 3)), MIN_MESH)


FAST = Solver(steps=32, softening=0.15, reach=2.9)
"""The cheapest setting whose power is within 2% of N-body's, to k = 3 per particle spacing."""
REFERENCE = Solver(steps=64, softening=0.1, reach=2.9)
"""The solver at its best: more steps or less softening come no closer to GADGET-4."""
