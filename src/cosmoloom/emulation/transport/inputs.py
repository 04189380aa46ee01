"""The particles that a model's passes start from: the input's own, or those of a fast run."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cosmoloom.emulation.particle_mesh.limits import check_run, memory_needed
from cosmoloom.emulation.particle_mesh.particles import Particles
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.particle_mesh.solver import evolve_shares
from cosmoloom.emulation.rewinding import rewound
from cosmoloom.emulation.settings import STARTING_REDSHIFT
from cosmoloom.emulation.transport.settings import LARGEST_REWOUND
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.reading import CHUNK_ROWS, SnapshotReader
from cosmoloom.snapshots.snapshot import Header, Snapshot
from cosmoloom.snapshots.uniqueness import check_unique_ids

logger = logging.getLogger(__name__)

Input = Snapshot | SnapshotReader
"""An open file, or this rank's share of the rows."""
Chunks = Iterator[tuple[int, Snapshot]]
"""This rank's particles, a few at a time, with the number of each chunk's first row."""

HOW_TO_ASK = "--rewind, `rewind=True` in Python, or `emulation.rewind: true`"


def name_of(source: Input) -> object:
    return source.path if isinstance(source, SnapshotReader) else "The snapshot"


def own_chunks(source: Input, world: World, scratch: Path | None = None) -> Chunks:
    """The input's particles. Given a `scratch` folder, a file's IDs are checked. Collective."""
    if isinstance(source, SnapshotReader):
        if scratch:
            check_unique_ids(source, scratch, world)
        for run in source.chunk_ranges(world):
            yield run.start, source.read(run.start, run.stop)
        return
    before = world.count_before(len(source.positions))
    for start in range(0, len(source.positions), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        velocities, ids = (c if c is None else c[rows] for c in (source.velocities, source.ids))
        yield before + start, Snapshot(source.header, source.positions[rows], velocities, ids)


def evolved_chunks(initial: Particles, redshift: float, solver: Solver) -> Chunks:
    """Those of a fast run, which begins when the first is asked for. Collective."""
    (share,) = evolve_shares(initial, [redshift], solver)
    yield from own_chunks(share, initial.world)


def rewound_particles(
    source: Input, header: Header, solver: Solver, world: World, asked: bool | None
) -> Particles | None:
    """The initial conditions behind an approximation with this `header`. Collective.

    If it cannot be rewound that is an error where it was `asked` for, and else gives None.
    """

    def declined(cause: object) -> None:
        message = f"{name_of(source)} is not rewound to its initial conditions: {cause}"
        if asked:
            raise InputError(f"{message}. To correct it as it is, leave `rewind` out.")
        if world.is_root:
            logger.info("%s.", message)

    if asked is False:
        return None
    if not asked and header.n_particles > LARGEST_REWOUND**3:
        needed = memory_needed(header.n_particles, solver, world.size) / 1e9
        declined(f"that takes {needed:.1f} GB. 2LPT gains much by it; ask with {HOW_TO_ASK}")
        return None
    early = replace(header, redshift=STARTING_REDSHIFT, other_species=())
    try:
        check_run(early, [header.redshift], solver, world)
    except InputError as error:
        declined(str(error).rstrip("."))
        return None
    if isinstance(source, SnapshotReader):
        own = world.share(header.n_particles)
        held = [source.read(own.start, own.stop)]
    else:
        held = [source]
    try:
        return Particles.of(rewound(replace(held.pop(), header=header), world), world)
    except InputError as error:
        declined(error)
        return None
