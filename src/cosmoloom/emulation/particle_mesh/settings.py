"""Settings of the built-in solver."""

from pydantic import Field

from cosmoloom.runtime.settings import Section

MIN_MESH = 16  # the pair force needs room for its reach on both sides
MAX_CUBES = 32  # of merged sources, across a column


class Solver(Section):
    """The built-in solver's fast run, which turns `initial` into an approximation."""

    steps: int = Field(
        default=48,
        ge=1,
        le=10_000,
        description="Time steps. With a pair force, cluster cores take substeps, and a cluster of "
        "over about 20,000 particles adds steps.",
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
        default=2.9,
        ge=2,
        le=5,
        description="Of the pair force, in mesh cells. Less is cheaper, and slows the growth of a "
        "lattice's short waves.",
    )

    merging: float = Field(
        default=1.8,
        ge=0.5,
        le=2,
        description="Side of the cubes in which the pair force's sources are merged, in "
        "softenings.",
    )
    widening: float = Field(
        default=2, ge=1, le=4, description="Of the softening, long before an output."
    )
    substep_phase: float = Field(
        default=0.7, ge=0.1, le=2, description="Radians of the fastest orbit in a substep."
    )
    substep_from: float = Field(
        default=0.25,
        ge=0.1,
        le=2,
        description="Radians of an orbit in a step, from which it takes substeps.",
    )
    adaptive: bool = Field(
        default=False,
        description="Take as many steps as the clustering needs, in proportion to `steps`: about "
        "that many for a spacing of 1 Mpc/h at z = 0, and more where clusters are large.",
    )

    def columns_and_layers(self, n_particles: float) -> tuple[int, int]:
        """How many of each span the box. A column is at least as wide as the reach."""
        n_columns = int(self.n_mesh(n_particles) / self.reach)
        if not self.softening:
            return n_columns, 1
        cubes = round(n_particles ** (1 / 3) / n_columns / (self.merging * self.softening))
        return n_columns, n_columns * min(max(cubes, 2), MAX_CUBES)

    def n_mesh(self, n_particles: float) -> int:
        """Mesh cells a side."""
        return max(round(self.mesh_factor * n_particles ** (1 / 3)), MIN_MESH)


CHEAP = Solver(
    steps=22,
    softening=0.17,
    merging=1.4,
    substep_phase=1.15,
    substep_from=0.7,
    adaptive=True,
)
"""The run beneath the shipped model."""
FAST = CHEAP.model_copy(
    update={"steps": 32, "softening": 0.12, "merging": 1.7, "substep_from": 0.5}
)
"""The solver alone at little cost: within about 1% of GADGET-4's power, to k = 3 per spacing."""
REFERENCE = Solver(steps=64, softening=0.08, merging=1, widening=1, adaptive=True)
"""The solver at its best: within 1% of GADGET-4, which is itself good to about half of that."""
