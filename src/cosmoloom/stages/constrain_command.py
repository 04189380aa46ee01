"""``cosmoloom constrain``: the stages of one Cobaya input, without the workflow."""

from pathlib import Path
from typing import Any

from cosmoloom import __version__
from cosmoloom.config.loading import checked
from cosmoloom.constraints.results.folder import move_in, refuse_strangers
from cosmoloom.constraints.results.formats import FILES
from cosmoloom.constraints.running import run_constraint
from cosmoloom.constraints.settings import Constraint
from cosmoloom.report.constraints import constraint_chapter
from cosmoloom.report.terminal import in_brief, wrapped
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import describe_file
from cosmoloom.runtime.parallel import World, n_threads
from cosmoloom.runtime.scratch import scratch_folder
from cosmoloom.stages.constraints import plot_corner

_FIGURES = ("corner.png", "corner.pdf", "marginals.png", "marginals.pdf")


def constrain_input(path: Path, folder: Path, world: World, **options: Any) -> None:
    """Search the Cobaya input at `path`, fill `folder` with the results and print the intervals."""
    constraint = checked(Constraint, {"likelihood": "cobaya", "yaml": path, **options})
    if folder.is_file():
        raise InputError(f"{folder} is a file; give -o a folder")
    refuse_strangers(folder, FILES + _FIGURES)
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
            move_in(scratch, folder, FILES + _FIGURES)
            print(in_brief([constraint_chapter(path.stem, folder / "summary.json", [])]), end="")
            notes = (line for note in summary["notes"] for line in wrapped(note))
            print(*notes, f"Wrote {folder}/: summary.json, tables, samples and plots.", sep="\n")
