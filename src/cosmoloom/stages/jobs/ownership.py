"""Snakemake deletes a job's outputs and log before it starts. Let it delete only what we made."""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import refuse_overwriting
from cosmoloom.stages.jobs.contents import digest, files_of, is_text, is_truncated, places
from cosmoloom.stages.jobs.receipts import read_receipt, receipt_path, written_files
from cosmoloom.stages.jobs.reruns import Job, Reruns

LOG_MARK = "# cosmoloom "
"""How every job's log begins."""
MOST_NAMED = 5


def _start_of(file: Path) -> bytes:
    if not file.is_file():
        return b""
    with file.open("rb") as stream:
        return stream.read(2**13)


def _bears_our_format(output: Path) -> bool:
    start = _start_of(output)
    return b'"format": "cosmoloom ' in start or (start[:4] == b"\x89HDF" and b"cosmoloom " in start)


def _is_our_log(log: Path) -> bool:
    return _start_of(log).startswith(LOG_MARK.encode())


def _altered(output: Path, reruns: Reruns) -> Iterator[tuple[Path, bool]]:
    """The files at `output` that differ from its receipt, and whether each is merely truncated."""
    written = written_files(reruns.last_writer(output), output, reruns.results)
    for file in files_of(output):
        if file not in written:
            yield file, False
        elif digest(file) != written[file]["digest"]:
            yield file, is_truncated(file, written[file])


def _refuse(files: list[Path], problem: str) -> None:
    if files := list(dict.fromkeys(files)):
        more = f" and {len(files) - MOST_NAMED} more" * (len(files) > MOST_NAMED)
        raise InputError(f"{', '.join(map(str, files[:MOST_NAMED]))}{more}: {problem}")


def unproven_files(jobs: list[Job], declared: Iterable[Path], reruns: Reruns) -> list[Path]:
    """Refuse `jobs` if they would replace a file of the user's; else list what to `set_aside`.

    That is whatever seems ours but has no receipt to prove it: a truncated file, or the results of
    release 0.1.0, of a job that was killed, or of a folder that has lost its logs.
    """
    taken = [
        path
        for job in jobs
        for path in (*(p for o in job.outputs() for p in places(o)), job.log, receipt_path(job.log))
    ]
    advice = "the workflow writes there, so move it or choose another folder as `results`"
    refuse_overwriting(taken, declared, advice)

    edited: list[Path] = []
    unproven: list[Path] = []
    unknown: list[Path] = []
    for job in jobs:
        for output in job.outputs():
            receipt = reruns.last_writer(output)
            if receipt and receipt["format_version"] > 1:
                altered = dict(_altered(output, reruns))
                edited += [file for file, truncated in altered.items() if not truncated]
                unproven += [output] * bool(altered)
            elif os.path.lexists(output):
                (unproven if receipt or _is_our_log(job.log) else unknown).append(output)
        if not read_receipt(receipt_path(job.log)):
            unproven += filter(os.path.lexists, [receipt_path(job.log)])
            unproven += [job.log] * (bool(_start_of(job.log)) and not _is_our_log(job.log))
    _refuse(edited, "changed since the workflow wrote it, and due to be replaced; move it away")
    if reruns.receipts or not any(map(_bears_our_format, unknown)):
        siblings = {
            o for j in jobs if any(map(_bears_our_format, j.outputs())) for o in j.outputs()
        }
        foreign = [path for path in unknown if path not in siblings]
        _refuse(foreign, f"not made by the workflow, as far as its receipts show; {advice}")
    return unproven + unknown


def refuse_altered_inputs(readers: list[Job], remade: set[Path], reruns: Reruns) -> None:
    """Refuse to build on a snapshot or a model that is no longer as an earlier run wrote it."""
    read = {path for job in readers for path in job.inputs()} - remade
    made = sorted(path for path in read if not is_text(path) and reruns.maker_of(path))
    _refuse(
        [path for path in made if any(_altered(path, reruns))],
        "damaged or changed since the workflow wrote it; move it away to have it made again",
    )


def set_aside(paths: list[Path], results: Path) -> Path:
    """Move `paths` into a new folder, which is returned."""
    folder = results / "earlier" / time.strftime("%Y-%m-%dT%H%M%S")
    while folder.exists():
        folder = folder.with_name(f"{folder.name}+")
    for place in filter(os.path.lexists, (place for path in paths for place in places(path))):
        kept = folder / place.relative_to(results)
        kept.parent.mkdir(parents=True, exist_ok=True)
        place.rename(kept)
    return folder
