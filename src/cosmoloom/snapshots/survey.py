"""Gather a snapshot's files and make sure that they are one whole, uniform box."""

import os
from pathlib import Path

import h5py
import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.formats import fastpm, gadget_binary, hdf5, npy, text, tipsy
from cosmoloom.snapshots.formats.piece import (
    DARK_MATTER,
    GAS,
    MASS_TOLERANCE,
    STARS,
    Piece,
    Species,
    truncated,
)
from cosmoloom.snapshots.locating import locate, numbered_piece

N_SIGNATURE_BYTES = 512
NEUTRINOS, BLACK_HOLES = 2, 5
SPECIES_NAMES = {
    GAS: "gas",
    NEUTRINOS: "neutrinos",
    STARS: "stars",
    BLACK_HOLES: "black holes",
    6: "neutrinos",
}
BOUNDARY_TYPES = (2, 3, 5)  # where zoom runs keep their heavy particles
MAX_BLACK_HOLE_SHARE = 0.01  # of the dark matter's mass; real ones hold under 1e-4


def _describe(path: Path) -> Piece:
    """Choose the format by a file's contents: names and suffixes vary too much."""
    if path.is_dir():
        return fastpm.describe(path)
    with path.open("rb") as file:
        beginning = file.read(N_SIGNATURE_BYTES)
    if not beginning:
        raise truncated(path, "it is empty")
    if h5py.is_hdf5(path):
        return hdf5.describe(path)
    if beginning.startswith(np.lib.format.MAGIC_PREFIX):
        return npy.describe(path)
    if tipsy.byte_order(beginning):
        return tipsy.describe(path)
    if gadget_binary.byte_order(beginning):
        return gadget_binary.describe(path)
    if text.is_text(beginning):
        return text.describe(path)
    raise InputError(
        f"{path} is damaged or of no known format; expected GADGET (HDF5 or binary), SWIFT, "
        "tipsy, bigfile, .npy or a text table"
    )


def find_pieces(path: str | os.PathLike[str]) -> list[Piece]:
    """Describe every file of the snapshot at `path`, in order."""
    found = locate(path)
    given = _describe(found)
    pieces = [given]
    if given.n_files > 1:
        files = (numbered_piece(found, number) for number in range(given.n_files))
        pieces = [given if file == found else _fellow(given, file) for file in files]
    n_particles = sum(piece.n_particles for piece in pieces)
    if given.n_total and (n_particles - given.n_total) % 2**32:
        raise truncated(found, f"found {n_particles} of the {given.n_total} particles it lists")
    if n_particles == 0:
        raise InputError(f"{found} holds no dark-matter particles; expected them as type 1")
    _refuse_zoom(found, pieces)
    return pieces


def _fellow(given: Piece, file: Path) -> Piece:
    if not file.is_file():
        raise InputError(
            f"{file} is missing: {given.path.name} is one piece of {given.n_files}; restore it"
        )
    piece = _describe(file)
    for name in ("n_files", "n_total", "box_size", "redshift"):
        if getattr(piece, name) != getattr(given, name):
            raise InputError(
                f"{file} has {name} {getattr(piece, name)} and {given.path.name} has "
                f"{getattr(given, name)}; expected pieces of one snapshot"
            )
    if (
        piece.n_particles
        and given.n_particles
        and set(piece.table.dtypes) != set(given.table.dtypes)
    ):
        raise truncated(file, f"its columns differ from those of {given.path.name}")
    return piece


def census(pieces: list[Piece]) -> dict[int, Species]:
    """Each particle type over all the files."""
    totals = {}
    for kind in sorted({kind for piece in pieces for kind in piece.species}):
        counts, masses, varies = zip(
            *(piece.species[kind] for piece in pieces if kind in piece.species), strict=True
        )
        mass = float(np.average(masses, weights=counts))
        totals[kind] = Species(
            sum(counts), mass, any(varies) or np.ptp(masses) > MASS_TOLERANCE * mass
        )
    return totals


def other_species(pieces: list[Piece]) -> tuple[str, ...]:
    """Names of what the files hold besides dark matter."""
    kinds = sorted(set(census(pieces)) - {DARK_MATTER})
    return tuple(SPECIES_NAMES.get(kind, f"particles of type {kind}") for kind in kinds)


def _refuse_zoom(path: Path, pieces: list[Piece]) -> None:
    species = census(pieces)
    dark = species[DARK_MATTER]
    cause = "dark-matter particles of several masses" if dark.mass_varies else None
    for kind in set(BOUNDARY_TYPES) & set(species):
        ratio = species[kind].mean_mass / dark.mean_mass
        share = ratio * species[kind].n_particles / dark.n_particles
        if not (ratio < 1 or (kind == BLACK_HOLES and not share > MAX_BLACK_HOLE_SHARE)):
            cause = f"{species[kind].n_particles} low-resolution particles of type {kind}"
    if cause:
        raise InputError(
            f"{path} is a zoom run: it holds {cause}; expected a periodic box of equal masses"
        )
