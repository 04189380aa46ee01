"""Settings of the built-in solver."""

from pydantic import Field

from cosmoloom.runtime.settings import Section

MIN_MESH = 16  # the pair force needs room for its reach on both sides
MAX_CUBES = 32  # of merged sources, across a column
FEWEST_STEPS = 20  # to which adapting lowers them; fewer lose the second-order growth
USUAL_RMS = 2.9  # of the linear density that a spacing of 1 Mpc/h resolves today, with σ8 = 0.8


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

    merging: float = Field(
        default=1.8,
        ge=0.5,
        le=2,
        description="Side of the cubes in which the pair force's sources are merged, in "
        "softenings. At 1.8 they add about 2% to the power at k = 3 per spacing.",
    )
    widening: float = Field(
        default=2, ge=1, le=4, description="Of the softening, long before an output."
    )
    substep_phase: float = Field(
        default=0.7, ge=0.1, le=2, description="Radians of the fastest orbit in a substep."
    )
    adaptive: bool = Field(
        default=False,
        description="Scale `steps` by the root of the linear density contrast at the spacing, "
        "from a half to double. The factor is 1 for 1 Mpc/h at z = 0. Also divide the steps that "
        "are too long for large clusters.",
    )

    def n_steps(self, rms: float) -> float:
        """For an output at which the resolved density has this linear rms."""
        if not self.adaptive:
            return self.steps
        scaled = self.steps * min(max(rms / USUAL_RMS, 0.25), 4) ** 0.5
        return max(scaled, min(self.steps, FEWEST_STEPS))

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


CHEAP = Solver(steps=36, softening=None, reach=2)
"""The mesh beneath the shipped model, and the steps that it takes at a spacing of 0.5 Mpc/h."""
FAST = Solver(steps=24, softening=0.16, reach=2.9, substep_phase=1.1, adaptive=True)
"""The solver alone at little cost: within about 3% of N-body's power, to k = 3 per spacing."""
REFERENCE = Solver(steps=80, softening=0.08, reach=2.9, merging=1, widening=1, adaptive=True)
"""The solver at its best: within 1% of GADGET-4, which is itself good to about half of that."""
