"""What ``keep_particles: false`` does."""

import logging
from contextlib import suppress
from pathlib import Path

from cosmoloom.runtime.format_versions import Format
from cosmoloom.snapshots.locating import parts_folder
from cosmoloom.stages.jobs.contents import digest
from cosmoloom.stages.jobs.receipts import read_receipt, receipt_path, written_files
from cosmoloom.stages.jobs.versions import stage

logger = logging.getLogger(__name__)

FORMAT = Format("cosmoloom discarded particles", 1)


@stage(version=1)
def discard_particles(*, snapshots: dict[Path, Path], results: Path, record: Path) -> None:
    """Remove each snapshot that is, byte for byte, what the job with the given log wrote."""
    removed = []
    for snapshot, log in snapshots.items():
        written = written_files(read_receipt(receipt_path(log)), snapshot, results)
        files = [file for file in written if file.exists()]
        if snapshot.exists() and not written:
            logger.warning("%s is kept, since no receipt shows it to be the workflow's.", snapshot)
        elif any(file.is_symlink() or digest(file) != written[file]["digest"] for file in files):
            logger.warning("%s is kept, since it has changed since it was made.", snapshot)
        else:
            for file in files:
                file.unlink()
            with suppress(OSError):  # there is none, or it holds other files too
                parts_folder(snapshot).rmdir()
            removed += [str(file.relative_to(results)) for file in written]
    FORMAT.write_json(record, {"removed": removed})
