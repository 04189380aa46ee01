"""A results folder outside the workflow, in which only our own unchanged files are replaced."""

from collections.abc import Sequence
from pathlib import Path

from cosmoloom.constraints.results.formats import WRITTEN
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import sha256

_RECORD = "calls/written.json"


def strangers(folder: Path, names: Sequence[str]) -> list[Path]:
    """Return those of the files `names` that exist, and are not as a run left them."""
    written, files = _written(folder), (folder / name for name in names)
    return [f for f in files if f.exists() and (f.is_dir() or sha256(f) not in written)]


def refuse_strangers(folder: Path, names: Sequence[str]) -> None:
    """Raise an `InputError` if there are any."""
    for file in strangers(folder, names):
        raise InputError(
            f"{file} is not as this command wrote it, and would be replaced; move it, or give -o "
            "another folder"
        )


def move_in(scratch: Path, folder: Path, names: Sequence[str]) -> None:
    """Replace the files `names` by those in `scratch`, and remove any that it lacks."""
    refuse_strangers(folder, names)
    made = [name for name in names if (scratch / name).exists()]
    written = {*_written(folder), *(sha256(scratch / name) for name in made)}
    WRITTEN.write_json(folder / _RECORD, {"sha256": sorted(written)})
    for name in reversed(names):  # the summary last
        if name in made:
            (scratch / name).replace(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)


def _written(folder: Path) -> list[str]:
    return WRITTEN.read_json(folder / _RECORD)["sha256"] if (folder / _RECORD).exists() else []
