"""What a run needs, and whether the solver can do it, judged before anything is allocated."""

import math
import os
import socket
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import SERIAL, World

if TYPE_CHECKING:
    from cosmoloom.snapshots.snapshot import Header

MAX_MESH = 8192  # cells a side; single-precision positions then still resolve 1/2000 of a cell
BYTES_PER_PARTICLE = 32  # and as many again while they are sorted, when there is no mesh
WORKING_BYTES_PER_PARTICLE = 12  # orbital frequencies, messages, and the ranks' unequal shares
BYTES_PER_RANK = 300e6  # Python and its libraries
PLANES_PER_RANK = 24  # of the mesh: its margins, the neighbours' particles, and the FFT's blocks
# One core's seconds for a step, in a clustered box:
SECONDS_PER_CELL, SECONDS_PER_PARTICLE, PAIR_SECONDS_PER_PARTICLE = 10e-9, 150e-9, 300e-9

_OWN_RUN = "To correct another code's run, name it as 'approximate' in a config."


def memory_needed(n_particles: float, solver: Solver, n_ranks: int = 1) -> float:
    """The peak memory of all ranks together, in bytes."""
    n_mesh = solver.n_mesh(n_particles)
    n_columns, n_layers = solver.columns_and_layers(n_particles)
    sources = 16 * n_particles + 4 * n_columns**2 * n_layers
    spare = max(4 * n_mesh**3, sources, BYTES_PER_PARTICLE * n_particles)
    per_rank = BYTES_PER_RANK + PLANES_PER_RANK * 4 * n_mesh**2
    own = (BYTES_PER_PARTICLE + WORKING_BYTES_PER_PARTICLE) * n_particles
    return own + spare + n_ranks * per_rank


def cpu_seconds_needed(n_particles: float, solver: Solver, n_outputs: int = 1) -> float:
    """An estimate, over all cores. Earlier outputs shorten the steps before them."""
    per_particle = SECONDS_PER_PARTICLE + PAIR_SECONDS_PER_PARTICLE * bool(solver.softening)
    step = SECONDS_PER_CELL * solver.n_mesh(n_particles) ** 3 + per_particle * n_particles
    return step * (solver.steps * (1 + math.log(n_outputs)) + 3 * n_outputs)


def memory_of_node() -> float:
    """The bytes that this process's machine has, or its container or SLURM job there."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    membership = Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else ():
        own = Path(line.split(":", 2)[2].lstrip("/"))
        for group in own, *own.parents:
            for name in f"{group}/memory.max", f"memory/{group}/memory.limit_in_bytes":
                file = Path("/sys/fs/cgroup", name)
                if os.access(file, os.R_OK) and (limit := file.read_text().strip()).isdecimal():
                    limits.append(int(limit))
    return min(limits)


def check_size(
    n_particles: float,
    solver: Solver,
    *,
    n_ranks: int,
    n_nodes: int,
    node_bytes: float,
    advice: str,
) -> None:
    """Refuse a run past the solver's limit, or one that these nodes cannot hold."""
    if (n_mesh := solver.n_mesh(n_particles)) > MAX_MESH:
        raise InputError(
            f"{n_particles:,.0f} particles on a {n_mesh}^3 mesh are past the built-in solver's "
            f"limit of a {MAX_MESH}^3 mesh. {_OWN_RUN}"
        )
    if (needed := memory_needed(n_particles, solver, n_ranks)) > n_nodes * node_bytes:
        shared = memory_needed(n_particles, solver, 0)
        left = node_bytes - (needed - shared) / n_nodes
        remedy = f"{math.ceil(shared / left)} such nodes" if left > 0 else "fewer ranks on each"
        raise InputError(
            f"{n_particles:,.0f} particles need {needed / 1e9:,.1f} GB; found "
            f"{n_nodes} node{'s' * (n_nodes > 1)} of {node_bytes / 1e9:,.1f} GB. "
            f"Use {remedy}: {advice}."
        )


def check_fit(n_particles: int, solver: Solver, world: World = SERIAL) -> None:
    """`check_size` on the nodes of these ranks. Collective."""
    nodes = dict(world.allgather((socket.gethostname(), memory_of_node())))
    advice = "start 'cosmoloom simulate' under srun or mpiexec, or set mpi_nodes in the profile"
    placed = {"n_ranks": world.size, "n_nodes": len(nodes)}
    check_size(n_particles, solver, **placed, node_bytes=fmean(nodes.values()), advice=advice)


def check_redshifts(redshifts: Sequence[float]) -> None:
    """Refuse outputs that no run can have."""
    if not (0 < len(redshifts) == len(set(redshifts)) and all(z >= -0.5 for z in redshifts)):
        raise InputError(
            f"Found the redshifts {list(redshifts)}; expected one or more, each once and none "
            "below -0.5."
        )


def check_run(
    header: "Header", redshifts: Sequence[float], solver: Solver, world: World = SERIAL
) -> None:
    """Refuse initial conditions that are too large, too late, or have other physics. Collective."""
    from cosmoloom.cosmology.neutrinos import check_neutrinos

    if header.other_species:
        raise InputError(
            f"The initial conditions hold {' and '.join(header.other_species)}; the built-in "
            f"solver has only particles of cold matter. {_OWN_RUN}"
        )
    if not header.has_velocities:
        raise InputError("The initial conditions have no velocities; the solver needs them.")
    header.cosmology.require("omega_m", purpose="The built-in solver")
    check_neutrinos(header.cosmology)
    check_redshifts(redshifts)
    for redshift in redshifts:
        if not redshift < header.redshift:
            raise InputError(
                f"The initial conditions are at z = {header.redshift:.4g}; expected them earlier "
                f"than the target, z = {redshift:.4g}. Give the file that the simulation starts "
                f"from. {_OWN_RUN}"
            )
    check_fit(header.n_particles, solver, world)
