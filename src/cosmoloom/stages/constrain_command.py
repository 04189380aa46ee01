"""``cosmoloom constrain``: the stages of one Cobaya input, without the workflow."""

import textwrap
from pathlib import Path
from typing import Any

from cosmoloom import __version__
from cosmoloom.config.loading import checked
from cosmoloom.constraints.results.formats import FILES, WRITTEN
from cosmoloom.constraints.running import run_constraint
from cosmoloom.constraints.settings import Constraint
from cosmoloom.report.constraints import constraint_chapter
from cosmoloom.report.terminal import WIDTH, in_brief
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import describe_file, sha256
from cosmoloom.runtime.parallel import World, n_threads
from cosmoloom.runtime.scratch import scratch_folder
from cosmoloom.stages.constraints import plot_corner

_FIGURES = ("corner.png", "corner.pdf", "marginals.png", "marginals.pdf")


def constrain_input(path: Path, folder: Path, world: World, **options: Any) -> None:
    """Search the Cobaya input at `path`, fill `folder` with the results and print the intervals."""
    constraint = checked(Constraint, {"likelihood": "cobaya", "yaml": path, **options})
    _refuse_strangers(folder)
    folder.mkdir(parents=True, exist_ok=True)
    provenance = {
        "version": __version__,
        "settings": constraint.model_dump(mode="json", exclude_defaults=True),
        "inputs": {str(file): describe_file(file) for file in constraint.local_files},
    }
    with scratch_folder(folder, world) as scratch:
        summary = run_constraint(
            constraint,
            scratch,
            calls=folder / "calls",
            name=path.stem,
            theory_calls=folder / "calls/theory",
            downloads=folder,
            seed=0,
            provenance=provenance,
            world=world,
            n_processes=min(n_threads(), -(-constraint.batch_size // world.size)),
        )
        if summary:
            stored = scratch / "summary.json", scratch / "profiles.json"
            figures = [scratch / name for name in _FIGURES]
            plot_corner(*stored, figures[:2], figures[2:], path.stem)
            _move_in([scratch / name for name in [*_FIGURES, *FILES[::-1]]], folder)
            print(in_brief([constraint_chapter(path.stem, folder / "summary.json", [])]), end="")
            notes = (
                textwrap.fill(note, WIDTH, subsequent_indent="  ") for note in summary["notes"]
            )
            print(*notes, f"Wrote {folder}/: summary.json, tables, samples and plots.", sep="\n")


def _refuse_strangers(folder: Path) -> list[str]:
    """Return the checksums of all that was written here, if no other file is in the way."""
    record = folder / "calls/written.json"
    written = WRITTEN.read_json(record)["sha256"] if record.exists() else []
    for file in (folder / name for name in [*FILES, *_FIGURES]):
        if file.exists() and (file.is_dir() or sha256(file) not in written):
            raise InputError(
                f"{file} is not as this command wrote it, and would be replaced; move it, or give "
                "-o another folder"
            )
    return written


def _move_in(files: list[Path], folder: Path) -> None:
    made = [file for file in files if file.exists()]
    written = sorted({*_refuse_strangers(folder), *map(sha256, made)})
    WRITTEN.write_json(folder / "calls/written.json", {"sha256": written})
    for file in files:
        if file in made:
            file.replace(folder / file.name)
        else:
            (folder / file.name).unlink(missing_ok=True)
