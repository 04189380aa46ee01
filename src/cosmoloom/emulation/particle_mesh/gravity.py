"""The whole force on the particles: the mesh's and the pairs', with the ranks' work balanced.

Particles that start on a lattice do not grow as the fluid that they stand for: its graininess
slows a wave of half the Nyquist frequency by 7% in power for each e-fold of growth (Marcos et al.
2006). The lattice acts only through waves shorter than its own Nyquist frequency. So for a fluid,
the force begins without those, and takes them on as the density at that scale turns nonlinear.
"""

import math
from collections.abc import Sequence

import numpy as np

from cosmoloom.cosmology.neutrinos import neutrino_field
from cosmoloom.emulation.particle_mesh.mesh_force import bare_cloud, cloud, mesh_kick, spline_power
from cosmoloom.emulation.particle_mesh.pair_force import pair_kick
from cosmoloom.emulation.particle_mesh.particles import as_snapshot, speed_in_haloes
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.particle_mesh.time_steps import Moment, Step, Timetable
from cosmoloom.runtime.mesh.columns import Columns, sort_into_columns
from cosmoloom.runtime.mesh.fourier import Mesh, Modes
from cosmoloom.runtime.mesh.slabs import Slabs
from cosmoloom.runtime.parallel import World
from cosmoloom.runtime.threads import Threads
from cosmoloom.snapshots.snapshot import Header, Snapshot

# The linear rms of the resolved density over which a fluid takes on the short waves. Sooner, and
# the lattice slows growth; later, and growth outruns a finer box's, where small haloes resist it.
GRAININESS_FROM, GRAININESS_BY = 0.13, 0.52
# The last octave of waves holds at most so many times the variance of the one before, at 1 Mpc/h,
# and that goes as this power of the spacing. Any more is the grain of a glass, which does not grow.
STEEPEST_OCTAVE, STEEPENING = 3.0, 0.4
# Relative costs, for the balance:
WORK_PER_CELL, WORK_PER_PARTICLE, WORK_PER_MEETING = 3, 25, 1


class Sorter:
    """Sorts particles into slabs that would have shared out the last kick's work evenly."""

    def __init__(self, gravity: "Gravity", *, with_mesh: bool) -> None:
        self._gravity = gravity
        self._work = np.ones(len(gravity.world.share(gravity.n_columns)))
        self._mesh_work = with_mesh * WORK_PER_CELL * gravity.n_mesh**3 / gravity.n_columns

    def sort(self, pieces: list[np.ndarray]) -> Columns:
        """Collective; empties `pieces`."""
        gravity = self._gravity
        slabs = Slabs.balanced(np.concatenate(gravity.world.allgather(self._work)), gravity.world)
        layout = {"period": gravity.n_mesh, "n_layers": gravity.n_layers}
        return sort_into_columns(pieces, slabs, gravity.threads, **layout)

    def note_work(self, columns: Columns, meetings: np.ndarray | int) -> None:
        counts = np.diff(columns.offsets[1:, 0])
        self._work = WORK_PER_PARTICLE * counts + WORK_PER_MEETING * meetings + self._mesh_work


class Gravity:
    """Forces in one box, in the units of `Particles`. Its methods are collective.

    Attributes
    ----------
    all_particles, substepping
        The sorters for a main step and for a substep.
    stiffest
        The highest squared frequency of an orbit at the last `kick`.
    """

    def __init__(
        self, header: Header, solver: Solver, world: World, threads: Threads, *, fluid: bool
    ) -> None:
        self.world, self.threads, self.solver = world, threads, solver
        self._header, self._fluid = header, fluid
        side = header.box_size / header.spacing
        self.n_mesh = solver.n_mesh(header.n_particles)
        self.n_columns, self.n_layers = solver.columns_and_layers(header.n_particles)
        self._spacing = self.n_mesh / side  # in cells
        self._cell = header.box_size / self.n_mesh  # in Mpc/h
        self._neutrinos = neutrino_field(header.cosmology, world)
        self._initial_rms = np.nan  # until `plan`
        self.stiffest = 0.0
        self.all_particles = Sorter(self, with_mesh=True)
        self.substepping = Sorter(self, with_mesh=False)

    def plan(self, initial: Columns, outputs: Sequence[float]) -> Timetable:
        """Examine the initial conditions of a run through these scale factors."""
        header = self._header
        self._initial_rms = self._measure_rms(initial)
        self._timetable = Timetable(header.cosmology, self.solver, header.scale_factor, outputs)
        return self._timetable

    def step_from(self, moment: Moment, columns: Columns) -> Step:
        """The next step of these particles."""
        speed = speed_in_haloes(columns) / self.solver.reach if self.solver.softening else 0.0
        rms = self._initial_rms * moment.growth
        return self._timetable.step_from(moment, rms, speed, self.haste(moment))

    def haste(self, moment: Moment) -> float:
        """A factor on the number of steps."""
        return 1.0

    def snapshot(self, columns: Columns, header: Header, moment: Moment) -> Snapshot:
        """A copy of the particles, which have had their last kick."""
        return as_snapshot(columns.own, header, self.n_mesh, moment.origin)

    def _measure_rms(self, initial: Columns) -> float:
        """Of the initial density, in the waves that the lattice resolves."""
        n, nyquist = self.n_mesh, self.n_mesh / self._spacing / 2

        def variances(modes: Modes) -> list[float]:
            x, y, z = modes.wavenumbers()
            square = x**2 + y**2 + z**2
            window = math.prod(spline_power(2 * np.pi / n * axis) for axis in (x, y, z))
            inside = (square > 0) & (square < nyquist**2)
            terms = (np.where(z > 0, 2, 1) / window * np.abs(modes.values) ** 2)[inside]
            octaves = np.searchsorted([(nyquist / 4) ** 2, (nyquist / 2) ** 2], square[inside])
            return np.bincount(octaves, terms, 3).tolist()

        parts = self.world.joined(Mesh.of_columns(initial, self.threads).read_modes(variances))
        longer, middle, last = np.sum(parts, axis=0)
        last = min(last, middle * STEEPEST_OCTAVE * self._header.spacing**STEEPENING)
        return float(np.sqrt(longer + middle + last) * (self._spacing / n) ** 3)

    def _graininess(self, moment: Moment) -> float:
        """The strength, from 0 to 1, of the force's waves that the lattice does not resolve."""
        return self._on_the_way(moment, 0 if self._fluid else moment.lattice_share, 1)

    def _on_the_way(self, moment: Moment, linear: float, nonlinear: float) -> float:
        ends = GRAININESS_FROM, GRAININESS_BY
        return float(np.interp(self._initial_rms * moment.growth, ends, (linear, nonlinear)))

    def kick(
        self, columns: Columns, factor: float, moment: Moment, kept: float = 1.0
    ) -> np.ndarray | None:
        """Scale the momenta by `kept` and add `factor` times the force. Returns as `kick_pairs`."""
        graininess = self._graininess(moment)

        def source(k: np.ndarray) -> np.ndarray:
            pull = self._neutrinos.pull(k / self._cell, moment.a) if self._neutrinos else 0
            fluid = (1 - graininess + pull) * (k < np.pi / self._spacing)
            return factor * self._spacing**3 * (graininess * self._grain(k, moment) + fluid)

        mesh_kick(columns, self.threads, source=source, kept=kept)
        stiffness = self.kick_pairs(columns, factor, moment, self.all_particles)
        if stiffness is not None:
            self.stiffest = float(max(self.world.allgather(stiffness.max(initial=0))))
        return stiffness

    def _grain(self, k: np.ndarray, moment: Moment) -> np.ndarray:
        """The transform of the shape that a particle has on the mesh."""
        if self.solver.softening:
            return cloud(k, self.solver.reach)
        # A mesh that sees an undisturbed lattice pulls it about.
        return bare_cloud(k * self._on_the_way(moment, max(self._spacing / 2, 1), 1))

    def kick_pairs(
        self, columns: Columns, factor: float, moment: Moment, sorter: Sorter
    ) -> np.ndarray | None:
        """The pair force alone. Returns each orbit's squared frequency, if there is one."""
        mass = self._graininess(moment) * self._spacing**3
        if not (moment.softening and mass):
            sorter.note_work(columns, 0)
            return None
        lengths = {"reach": self.solver.reach, "softening": moment.softening * self._spacing}
        stiffness, meetings = pair_kick(columns, factor * mass, self.threads, **lengths)
        sorter.note_work(columns, meetings)
        stiffness *= np.float32(mass / (4 * np.pi))
        return stiffness
