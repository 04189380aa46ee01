"""Users' initial conditions: whether to accept them, and the fast run that a model corrects."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from cosmoloom.cosmology import radiation
from cosmoloom.emulation.particle_mesh.limits import check_run
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.particle_mesh.solver import evolve
from cosmoloom.emulation.settings import LATEST_START
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.snapshots.lattice import check_velocities
from cosmoloom.snapshots.reading import SnapshotReader
from cosmoloom.snapshots.snapshot import Header, Snapshot, require_physical
from cosmoloom.snapshots.uniqueness import check_unique_ids

logger = logging.getLogger(__name__)

Initial = TypeVar("Initial", Snapshot, SnapshotReader)

# Second-order terms scatter the ratio of velocity to displacement by this, times a / box size.
RATIO_SCATTER = 2.5  # Mpc/h


def are_initial_conditions(header: Header, redshift: float) -> bool:
    """Whether a snapshot is early enough to start a run that ends at `redshift`."""
    return header.redshift > max(LATEST_START - 0.01, 1.5 * redshift)


def accepted(
    initial: Initial,
    redshifts: Sequence[float],
    solver: Solver,
    world: World = SERIAL,
    *,
    scratch: Path | None = None,
) -> Initial:
    """`initial` with the expansion that it was made for, unless it is refused. Collective.

    A file is read only once its header has been accepted. Several ranks need a `scratch` folder
    that they share.
    """
    is_file = isinstance(initial, SnapshotReader)
    try:
        check_run(initial.header, redshifts, solver, world)
    except InputError as error:
        raise InputError(f"{initial.path}: {error}" if is_file else str(error)) from None  # type: ignore[attr-defined]
    if isinstance(initial, SnapshotReader):
        check_unique_ids(initial, scratch or Path(tempfile.gettempdir()), world)
    else:
        require_physical(initial, "the initial conditions")
    if not are_initial_conditions(initial.header, -1):  # an evolved box has no growing mode
        return initial
    ratio = check_velocities(initial, world)
    return replace(initial, header=_with_radiation(initial.header, ratio))


def _with_radiation(header: Header, ratio: float | None) -> Header:
    """Add the radiation that a header leaves out, where the file clearly shows it.

    Some codes scale a spectrum back with radiation, and GADGET's header cannot say so. Their
    velocity per displacement, `ratio`, is then lower by 0.24% at z = 49. Massive neutrinos hide
    that sign, but the codes that allow for them include radiation.
    """
    stated, a = header.cosmology, header.scale_factor
    if header.generated or stated.TCMB or stated.h is None:
        return header
    closed = replace(stated, omega_lambda=None, omega_k=stated.curvature)
    radiant = replace(closed, TCMB=radiation.TEMPERATURE)
    without, expected = stated.velocity_per_displacement(a), radiant.velocity_per_displacement(a)
    gap, scatter = abs(expected / without - 1), RATIO_SCATTER * a / header.box_size
    is_shown = ratio and gap > 4.5 * scatter and abs(ratio / expected - 1) < 0.4 * gap
    if not (is_shown or stated.mnu):
        return header
    logger.info("The initial conditions were made with radiation, so the run includes it.")
    return replace(header, cosmology=radiant)


def run_fast(initial: Snapshot | SnapshotReader, redshift: float, solver: Solver) -> Snapshot:
    """Check initial conditions and evolve them in this process, keeping their rows."""
    if isinstance(initial, SnapshotReader):
        return evolve(accepted(initial, [redshift], solver).read(), redshift, **solver.model_dump())
    return evolve(accepted(initial, [redshift], solver), redshift, **solver.model_dump())
