"""Find a snapshot's files from any one of them, from their base name or from their folder."""

import os
import re
from pathlib import Path

from cosmoloom.runtime.errors import InputError

_NUMBERED = re.compile(r"(?P<base>.+)\.(?P<number>0|[1-9]\d*)(?P<suffix>(\.[A-Za-z]\w*)?)")
_HDF5_SUFFIXES = (".hdf5", ".hdf", ".h5")
_SUFFIXES = (*_HDF5_SUFFIXES, "", ".txt", ".csv", ".dat", ".npy")
_BIGFILE_BLOCKS = ("Header", "1/Position", "1/Velocity", "1/ID", "1/Mass")


def parts_folder(path: Path) -> Path:
    """Where a snapshot written to `path` keeps its particles when one file would be too large."""
    return path.with_name(f"{path.stem}.parts" if path.suffix == ".hdf5" else f"{path.name}_parts")


def numbered_piece(piece: Path, number: int) -> Path:
    """The file with that `number` in the split snapshot to which `piece` belongs."""
    match = _NUMBERED.fullmatch(piece.name)
    if match is None:
        raise InputError(
            f"{piece} is one piece of a split snapshot, but is not named like NAME.0 or "
            "NAME.0.hdf5, so the others cannot be found; restore its name"
        )
    return piece.with_name(f"{match['base']}.{number}{match['suffix']}")


def namesakes(file: Path) -> dict[int, Path]:
    """The files that are named like `file` but for their number, by that number."""
    match = _NUMBERED.fullmatch(file.name)
    return _split_snapshots(file.parent)[match["base"], match["suffix"]] if match else {}


def are_pieces(numbered: dict[int, Path]) -> bool:
    """Whether namesakes count up, as pieces do; z0.0.txt and z0.5.txt do not."""
    return any(number + 1 in numbered for number in numbered)


def locate(path: str | os.PathLike[str]) -> Path:
    """One file of the snapshot at `path`, or its folder if it is a bigfile."""
    path = Path(path)
    if path.is_file() or (path / "Header").is_dir():
        return path
    if path.is_dir():
        return _only_snapshot_in(path)
    for suffix in _HDF5_SUFFIXES:
        if (whole := path.with_name(path.name + suffix)).is_file():
            return whole
    if pieces := _pieces_named_after(path):
        return pieces[0]
    raise InputError(
        f"{path} does not exist; give a snapshot file, or the base name or folder of a split one"
    )


def snapshot_files(path: str | os.PathLike[str]) -> list[Path]:
    """Every file of the snapshot at `path`, judged by names alone."""
    found = locate(path)
    if found.is_dir():
        return sorted(file for block in _BIGFILE_BLOCKS for file in (found / block).glob("*"))
    numbered = namesakes(found)
    split = are_pieces(numbered) and (0 in numbered or found.suffix not in _HDF5_SUFFIXES)
    files = list(numbered.values()) if split else [found]
    if found.suffix in _HDF5_SUFFIXES:
        files += _pieces_named_after(found)
    return [*files, *sorted(parts_folder(found).glob("part.*.hdf5"))]


def _split_snapshots(folder: Path) -> dict[tuple[str, str], dict[int, Path]]:
    """The numbered files in `folder`, in order, by base name and suffix."""
    names = [file.name for file in folder.iterdir()] if folder.is_dir() else []
    matches = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    groups: dict[tuple[str, str], dict[int, Path]] = {}
    for match in sorted(matches, key=lambda match: int(match["number"])):
        group = groups.setdefault((match["base"], match["suffix"]), {})
        group[int(match["number"])] = folder / match.string
    return groups


def _pieces_named_after(path: Path) -> list[Path]:
    groups = _split_snapshots(path.parent)
    names = [(path.stem, path.suffix), *((path.name, end) for end in _SUFFIXES)]
    return next((list(groups[name].values()) for name in names if name in groups), [])


def _only_snapshot_in(folder: Path) -> Path:
    split = [next(iter(pieces.values())) for pieces in _split_snapshots(folder).values()]
    visible = [file for file in folder.iterdir() if not file.name.startswith(".")]
    hdf5 = [file for file in visible if file.suffix in _HDF5_SUFFIXES]
    split = [file for file in split if file in hdf5] or split  # SWIFT and GADGET leave logs there
    candidates = sorted(file for file in split or hdf5 or visible if not file.name.startswith("."))
    if len(candidates) == 1:
        return locate(candidates[0])
    if not candidates:
        raise InputError(f"{folder} is empty; expected the files of one snapshot")
    raise InputError(
        f"{folder} holds more than one snapshot ({candidates[0].name}, {candidates[1].name}); "
        "name the one to read"
    )
