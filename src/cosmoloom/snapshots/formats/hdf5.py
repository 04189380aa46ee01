"""HDF5 snapshots laid out like GADGET's: those of AREPO, GIZMO, SWIFT, MUSIC and monofonIC too."""

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.hdf5 import open_hdf5
from cosmoloom.snapshots.formats.hdf5_conventions import with_conventions
from cosmoloom.snapshots.formats.headers import Attributes, positive
from cosmoloom.snapshots.formats.piece import (
    BLOCK_ROWS,
    DARK_MATTER,
    N_TYPES,
    BinaryTable,
    Fill,
    Piece,
    Species,
    Strided,
    Table,
    truncated,
)

DATASETS = {
    "positions": ("Coordinates", "IntCoordinates"),
    "velocities": ("Velocities", "Velocity"),
    "ids": ("ParticleIDs",),
}

STAMP = "stamp"
"""In our own files: a checksum of each part's first rows, by which the whole knows its parts."""

Datasets = dict[str, h5py.Dataset]


@contextmanager
def _open(path: Path) -> Iterator[h5py.File]:
    try:
        with open_hdf5(path) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise truncated(path, " ".join(str(error).split())) from error


@dataclass(frozen=True)
class Hdf5Table:
    """Chunked or virtual datasets of one file, by column."""

    path: Path
    datasets: Mapping[str, str]
    dtypes: Mapping[str, np.dtype]
    block_rows: int

    @contextmanager
    def opened(self) -> Iterator[Fill]:
        """Open the file, with Blosc and the other compression filters."""
        importlib.import_module("hdf5plugin")
        with _open(self.path) as file:
            datasets = {name: file[location] for name, location in self.datasets.items()}

            def fill(start: int, out: Mapping[str, np.ndarray]) -> None:
                for name, target in out.items():
                    _read_rows(datasets[name].id, self.dtypes[name], start, target)

            yield fill


def _read_rows(dataset: h5py.h5d.DatasetID, dtype: np.dtype, start: int, out: np.ndarray) -> None:
    stored = out if out.dtype == dtype else np.empty(out.shape, dtype)  # NumPy converts faster
    rows = dataset.get_space()
    rows.select_hyperslab((start, 0)[: out.ndim], out.shape)
    dataset.read(h5py.h5s.create_simple(out.shape), rows, stored)
    if stored is not out:
        out[...] = stored


def recognises(path: Path, beginning: bytes) -> bool:
    return bool(h5py.is_hdf5(path))


def describe(path: Path) -> Piece:
    """Read everything about an HDF5 snapshot file but its particles."""
    with _open(path) as file:
        if "Header" not in file:
            raise InputError(f"{path} has no Header group; expected a GADGET or SWIFT snapshot")
        groups = [name for name in ("Cosmology", "Header", "Parameters", "Units") if name in file]
        header = Attributes(*(file[name].attrs for name in groups))
        datasets = _datasets(path, file)
        integers = (
            datasets.get("positions") if f"PartType{DARK_MATTER}/IntCoordinates" in file else None
        )
        piece = Piece(
            path=path,
            table=_table(path, datasets),
            species=_species(path, file, header),
            n_files=max(1, int(header.number("NumFilesPerSnapshot") or 1)),
            n_total=_total(header),
            generated=bool(header.number("CosmoloomGenerated")),
            box_size=_box_size(path, header.array("BoxSize")),
            integer_bits=0 if integers is None else integers.id.get_type().get_precision(),
        )
        positions, velocities = (
            Attributes(datasets[name].attrs if name in datasets else {})
            for name in ("positions", "velocities")
        )
        if "format" in file.attrs and not header.has("UnitMass_in_g"):  # ours, of unknown mass
            piece = replace(piece, species={DARK_MATTER: Species(piece.n_particles)})
        return with_conventions(piece, header, positions, velocities)


def _total(header: Attributes) -> int | None:
    """Some codes count in 64 bits, some in two words of 32, and some in both."""
    totals, high_words = header.array("NumPart_Total"), header.array("NumPart_Total_HighWord")
    if len(totals) <= DARK_MATTER:
        return None
    total = int(totals[DARK_MATTER])
    high_word = int(high_words[DARK_MATTER]) if len(high_words) > DARK_MATTER else 0
    return total if total >= 2**32 else total % 2**32 + (high_word << 32)


def _datasets(path: Path, file: h5py.File) -> Datasets:
    group = file.get(f"PartType{DARK_MATTER}", {})
    datasets = {
        column: group[name] for column, names in DATASETS.items() for name in names if name in group
    }
    n_rows = len(datasets.get("positions", ()))
    for column, dataset in datasets.items():
        shape = (n_rows,) if column == "ids" else (n_rows, 3)
        if dataset.shape != shape:
            raise truncated(path, f"{dataset.name} has shape {dataset.shape}, expected {shape}")
        if dataset.is_virtual:
            _check_sources(path, dataset)
        elif n_rows and dataset.id.get_storage_size() == 0:
            raise truncated(path, f"{dataset.name} was never written")
    return datasets


def _table(path: Path, datasets: Datasets) -> Table:
    offsets = {column: dataset.id.get_offset() for column, dataset in datasets.items()}
    # NumPy has no type for GADGET-4's 48-bit IDs or 128-bit coordinates, so HDF5 converts them.
    sizes = {column: dataset.id.get_type().get_size() for column, dataset in datasets.items()}
    odd = {column for column, size in sizes.items() if size not in (1, 2, 4, 8)}
    dtypes = {
        column: np.dtype("u8" if column == "ids" else "f8") if column in odd else dataset.dtype
        for column, dataset in datasets.items()
    }
    if all(offsets.values()) and not odd:  # threads can read these without the library's lock
        return BinaryTable(
            path, {name: Strided(d.shape, d.dtype, offsets[name]) for name, d in datasets.items()}
        )
    chunk_rows = max(
        (dataset.chunks[0] for dataset in datasets.values() if dataset.chunks), default=1
    )
    return Hdf5Table(
        path,
        {column: dataset.name for column, dataset in datasets.items()},
        dtypes,
        block_rows=chunk_rows * max(1, BLOCK_ROWS // chunk_rows),
    )


def _check_sources(path: Path, dataset: h5py.Dataset) -> None:
    """HDF5 reads the missing parts of a virtual dataset as zeros, so look for each."""
    stamps = set(dataset.file.attrs.get(STAMP, ()))
    for source in dataset.virtual_sources():
        if source.file_name == ".":
            continue
        part = path.resolve().parent / source.file_name.replace("%%", "%")
        if not part.is_file():
            raise InputError(f"{path} is missing its part {part}; restore it or write it again")
        with _open(part) as file:
            if file[source.dset_name].size < source.vspace.get_select_npoints():
                raise truncated(part, f"it holds fewer particles than {path.name} lists")
            if stamps and stamps.isdisjoint(file.attrs.get(STAMP, ())):
                raise InputError(
                    f"{part} belongs to another snapshot than {path}; restore it or write it again"
                )


def _species(path: Path, file: h5py.File, header: Attributes) -> dict[int, Species]:
    masses = dict(enumerate(header.array("MassTable")))
    listed = dict(enumerate(header.array("NumPart_ThisFile")))
    groups, species = set(file), {}
    for kind in range(max(len(listed), N_TYPES)):
        group = file[name] if (name := f"PartType{kind}") in groups else {}
        count = next((len(group[name]) for name in DATASETS["positions"] if name in group), 0)
        if kind != DARK_MATTER:
            count = max(count, int(listed.get(kind, 0)))
        elif count != listed.get(kind, count):
            raise truncated(path, f"it holds {count} of the {listed[kind]} particles it lists")
        column = next((group[name] for name in ("Masses", "Mass") if name in group), None)
        if count and column is not None:
            if column.chunks:
                importlib.import_module("hdf5plugin")
            species[kind] = Species.with_masses(len(column), column)
        elif count:
            species[kind] = Species(count, positive(masses.get(kind)) or np.nan)
    return species


def _box_size(path: Path, sides: np.ndarray) -> float | None:
    if len(sides) > 1 and not np.allclose(sides, sides[0]):
        raise InputError(f"{path} has a box with sides {sides.tolist()}; expected a cube")
    return positive(sides[0]) if len(sides) else None
