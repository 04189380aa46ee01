"""The thesis's method: checks that need a pass over a simulation's particles."""

from pathlib import Path

from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.runtime.files import write_json
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.matching import check_realisation
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.snapshots.uniqueness import check_unique_ids

FORMAT = Format("cosmoloom checked snapshots", 1)


def check_snapshots(
    checked: Path, snapshots: dict[str, SnapshotSource], world: World, provenance: Provenance
) -> None:
    readers = {
        role: open_snapshot(source.path, **source.keywords, world=world)
        for role, source in snapshots.items()
    }
    if "exact" in readers:
        check_realisation(readers["approximate"], readers["exact"], checked.parent, world)
    else:
        check_unique_ids(readers["approximate"], checked.parent, world)
    if world.is_root:
        write_json(checked, FORMAT.tag() | {"provenance": provenance})
