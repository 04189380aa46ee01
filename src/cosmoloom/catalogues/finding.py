"""What ``cosmoloom haloes`` does: from a snapshot's files to a stored catalogue."""

from pathlib import Path
from typing import Any

from cosmoloom import __version__
from cosmoloom.catalogues.haloes import find_haloes
from cosmoloom.catalogues.settings import HaloSettings
from cosmoloom.catalogues.storage import HALOES, check_writable
from cosmoloom.runtime.files import describe_file, refuse_overwriting
from cosmoloom.runtime.hdf5 import refuse_replacing
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.locating import snapshot_files
from cosmoloom.snapshots.reading import open_snapshot


def find_in_file(
    snapshot: Path, output: Path, world: World, search: dict[str, Any], reading: dict[str, Any]
) -> str:
    """Write the haloes, and sum them up in a line. Collective.

    `search` holds keywords of `find_haloes`, and `reading` those of `open_snapshot`.
    """
    search, inputs = HaloSettings.of(**search).model_dump(), snapshot_files(snapshot)
    refuse_overwriting([output], inputs)
    refuse_replacing(output, HALOES)
    reader = open_snapshot(snapshot, **reading, world=world)
    check_writable(reader.header, moving=reader.header.has_velocities)
    haloes = find_haloes(reader, **search, world=world)
    if world.is_root:
        provenance = {
            "version": __version__,
            "stage": "cosmoloom haloes",
            "settings": reading | search,
            "inputs": {str(path): describe_file(path) for path in inputs},
        }
        haloes.write(output, provenance)
    summary = f"Found {len(haloes):,} haloes of {haloes.min_members} particles or more"
    if len(haloes):
        summary += f", from {haloes.masses[-1]:.2e} to {haloes.masses[0]:.2e} Msun/h"
    return f"{summary}."
