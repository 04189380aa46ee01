"""Gather a snapshot's files and make sure that they are one whole, uniform box."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.formats import FORMATS
from cosmoloom.snapshots.formats.piece import (
    DARK_MATTER,
    MASS_TOLERANCE,
    Piece,
    Species,
    truncated,
)
from cosmoloom.snapshots.locating import are_pieces, locate, namesakes, numbered_piece

N_SIGNATURE_BYTES = 512
BLACK_HOLES = 5
SPECIES_NAMES = {0: "gas", 2: "neutrinos", 4: "stars", BLACK_HOLES: "black holes", 6: "neutrinos"}
BOUNDARY_TYPES = (2, 3, 5)  # where zoom runs keep their heavy particles
MAX_BLACK_HOLE_SHARE = 0.01  # of the dark matter's mass; real ones hold under 1e-4
SHARED_BY_PIECES = ("n_files", "n_total", "box_size", "redshift", "length_unit", "velocity_unit")


@dataclass(frozen=True)
class Files:
    """The `pieces` of a snapshot that hold dark matter, in order, and all `species` by type."""

    pieces: list[Piece]
    species: dict[int, Species]

    @property
    def n_particles(self) -> int:
        return self.species[DARK_MATTER].n_particles

    @property
    def mass(self) -> float:
        """Of all particles, in the files' unit; NaN if any is unknown."""
        return sum(kind.n_particles * kind.mean_mass for kind in self.species.values())

    @property
    def other_species(self) -> tuple[str, ...]:
        kinds = sorted(set(self.species) - {DARK_MATTER})
        return tuple(SPECIES_NAMES.get(kind, f"particles of type {kind}") for kind in kinds)

    def stored_positions(self, n_rows: int) -> Iterator[np.ndarray]:
        """All coordinates in the files' unit of length, from the end, `n_rows` at a time."""
        for piece in reversed(self.pieces):
            with piece.table.opened() as fill:
                for stop in range(piece.n_particles, 0, -n_rows):
                    positions = np.empty((min(stop, n_rows), 3))
                    fill(stop - len(positions), {"positions": positions})
                    yield np.nan_to_num(positions * piece.position_unit, nan=0, posinf=0, neginf=0)


def find_files(path: str | os.PathLike[str]) -> Files:
    """Describe every file of the snapshot at `path`."""
    found = locate(path)
    given = _describe(found)
    if given.n_files is None:
        pieces = _pieces_of_table(given, by_name=found == Path(path))
    elif given.n_files > 1:
        pieces = [_fellow(given, numbered_piece(found, number)) for number in range(given.n_files)]
    else:
        pieces = [given]
    n_particles, listed = sum(piece.n_particles for piece in pieces), given.n_total
    if listed and (n_particles < listed or (given.n_files and (n_particles - listed) % 2**32)):
        raise truncated(found, f"found {n_particles} of the {listed} particles it lists")
    if n_particles == 0:
        raise InputError(f"{found} holds no dark-matter particles; expected them as type 1")
    files = Files([piece for piece in pieces if piece.n_particles], _all_species(pieces))
    _refuse_zoom(found, files.species)
    return files


def records_length_unit(path: str | os.PathLike[str]) -> bool:
    """Whether the snapshot at `path` says what its unit of length is."""
    piece = _describe(locate(path))
    return piece.in_box_units or piece.length_unit is not None


def _describe(path: Path) -> Piece:
    """Choose the format by a file's contents: names and suffixes vary too much."""
    beginning = b""
    if not path.is_dir():
        with path.open("rb") as file:
            if not (beginning := file.read(N_SIGNATURE_BYTES)):
                raise truncated(path, "it is empty")
    for name in FORMATS:
        module = import_module(f"cosmoloom.snapshots.formats.{name}")
        if module.recognises(path, beginning):
            return module.describe(path)
    raise InputError(
        f"{path} is damaged or of no known format; expected one of {', '.join(FORMATS)}"
    )


def _pieces_of_table(given: Piece, *, by_name: bool) -> list[Piece]:
    """A table does not say whether it is whole. Given `by_name`, a cubic count must show that."""
    numbered = namesakes(given.path)
    if not numbered or (by_name and not are_pieces(numbered)):
        return [given]
    if by_name and _is_cube(given.n_particles) and not _is_cube(len(numbered)):
        return [given]
    numbers = range(min(*numbered, 1), max(numbered) + 1)
    pieces = [_fellow(given, numbered_piece(given.path, number)) for number in numbers]
    if by_name and (
        _is_cube(given.n_particles) or not _is_cube(sum(p.n_particles for p in pieces))
    ):
        raise InputError(
            f"{given.path} may be whole, or one of the pieces {pieces[0].path.name} to "
            f"{pieces[-1].path.name}; to read them all leave the number out of the path, or else "
            "rename it"
        )
    return pieces


def _is_cube(count: int) -> bool:
    return round(count ** (1 / 3)) ** 3 == count


def _fellow(given: Piece, file: Path) -> Piece:
    if file == given.path:
        return given
    if not file.is_file():
        raise InputError(f"{file} is missing: {given.path.name} is a piece of a whole; restore it")
    piece = _describe(file)
    for name in SHARED_BY_PIECES:
        if getattr(piece, name) != getattr(given, name) and (given.n_files or name != "n_total"):
            raise InputError(
                f"{file} has {name} {getattr(piece, name)} and {given.path.name} has "
                f"{getattr(given, name)}; expected pieces of one snapshot"
            )
    if (
        piece.n_particles
        and given.n_particles
        and piece.table.dtypes.keys() != given.table.dtypes.keys()
    ):
        raise truncated(file, f"its columns differ from those of {given.path.name}")
    return piece


def _all_species(pieces: list[Piece]) -> dict[int, Species]:
    totals = {}
    for kind in sorted({kind for piece in pieces for kind in piece.species}):
        counts, masses, varies = zip(
            *(piece.species[kind] for piece in pieces if kind in piece.species), strict=True
        )
        mass = float(np.dot(masses, counts) / sum(counts))
        totals[kind] = Species(
            sum(counts), mass, any(varies) or np.ptp(masses) > MASS_TOLERANCE * mass
        )
    return totals


def _refuse_zoom(path: Path, species: dict[int, Species]) -> None:
    dark = species[DARK_MATTER]
    cause = "dark-matter particles of several masses" if dark.mass_varies else None
    for kind in set(BOUNDARY_TYPES) & set(species):
        ratio = species[kind].mean_mass / (dark.mean_mass or np.nan)
        share = ratio * species[kind].n_particles / dark.n_particles
        if not (ratio < 1 or (kind == BLACK_HOLES and not share > MAX_BLACK_HOLE_SHARE)):
            cause = f"{species[kind].n_particles} low-resolution particles of type {kind}"
    if cause:
        raise InputError(
            f"{path} is a zoom run: it holds {cause}; expected a periodic box of equal masses"
        )
