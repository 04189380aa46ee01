"""HDF5 snapshots of GADGET and its descendants (AREPO, GIZMO, MUSIC's output), and of SWIFT."""

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cosmoloom.errors import InputError
from cosmoloom.snapshots.formats.piece import (
    BLOCK_ROWS,
    DARK_MATTER,
    N_TYPES,
    Attributes,
    BinaryTable,
    Fill,
    Piece,
    Species,
    Strided,
    Table,
    gadget_cosmology,
    gadget_redshift,
    positive,
    truncated,
)
from cosmoloom.snapshots.snapshot import Cosmology
from cosmoloom.snapshots.units import KM_IN_CM, MPC_IN_CM, tidy

DATASETS = {
    "positions": ("Coordinates",),
    "velocities": ("Velocities", "Velocity"),
    "ids": ("ParticleIDs",),
}
SWIFT_LENGTH, SWIFT_TIME = "Unit length in cgs (U_L)", "Unit time in cgs (U_t)"

Datasets = dict[str, h5py.Dataset]


@contextmanager
def _open(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, locking=False) as file:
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


def _attributes(file: h5py.File, *locations: str) -> Attributes:
    return Attributes(*(file[location].attrs for location in locations if location in file))


def _column_attributes(datasets: Datasets, column: str) -> Attributes:
    return Attributes(datasets[column].attrs if column in datasets else {})


def describe(path: Path) -> Piece:
    """Read everything about an HDF5 snapshot file but its particles."""
    with _open(path) as file:
        if "Header" not in file:
            raise InputError(f"{path} has no Header group; expected a GADGET or SWIFT snapshot")
        header = _attributes(file, "Header", "Parameters", "Units")
        datasets = _datasets(path, file)
        totals = header.array("NumPart_Total")
        piece = Piece(
            path=path,
            table=_table(path, datasets),
            species=_species(path, file, header),
            n_files=max(1, int(header.number("NumFilesPerSnapshot") or 1)),
            n_total=int(totals[DARK_MATTER]) if len(totals) > DARK_MATTER else None,
            box_size=_box_size(path, header.array("BoxSize")),
        )
        if header.number(SWIFT_LENGTH) is not None:
            return replace(piece, **_swift_conventions(path, file, datasets))
        return replace(piece, **_gadget_conventions(path, datasets, header))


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
    is_plain = all(offsets.values()) and not any(
        d.chunks or d.is_virtual for d in datasets.values()
    )
    if is_plain:  # plain arrays, which threads can read without the library's lock
        return BinaryTable(
            path, {name: Strided(d.shape, d.dtype, offsets[name]) for name, d in datasets.items()}
        )
    chunk_rows = max(
        (dataset.chunks[0] for dataset in datasets.values() if dataset.chunks), default=1
    )
    return Hdf5Table(
        path,
        {column: dataset.name for column, dataset in datasets.items()},
        {column: dataset.dtype for column, dataset in datasets.items()},
        block_rows=chunk_rows * max(1, BLOCK_ROWS // chunk_rows),
    )


def _check_sources(path: Path, dataset: h5py.Dataset) -> None:
    """HDF5 reads the missing parts of a virtual dataset as zeros, so look for each."""
    for source in dataset.virtual_sources():
        if source.file_name == ".":
            continue
        part = path.resolve().parent / source.file_name.replace("%%", "%")
        if not part.is_file():
            raise InputError(f"{path} is missing its part {part}; restore it or write it again")
        with _open(part) as file:
            if file[source.dset_name].size < source.vspace.get_select_npoints():
                raise truncated(part, f"it holds fewer particles than {path.name} lists")


def _species(path: Path, file: h5py.File, header: Attributes) -> dict[int, Species]:
    masses = dict(enumerate(header.array("MassTable")))
    listed = dict(enumerate(header.array("NumPart_ThisFile")))
    species = {}
    for kind in range(max(len(listed), N_TYPES)):
        group = file.get(f"PartType{kind}", {})
        count = len(group["Coordinates"]) if "Coordinates" in group else 0
        if kind != DARK_MATTER:
            count = max(count, int(listed.get(kind, 0)))
        elif count != listed.get(kind, count):
            raise truncated(path, f"it holds {count} of the {listed[kind]} particles it lists")
        column = next((group[name] for name in ("Masses", "Mass") if name in group), None)
        if count and column is not None:
            if column.chunks:
                importlib.import_module("hdf5plugin")
            species[kind] = Species.with_masses(count, column)
        elif count:
            species[kind] = Species(count, positive(masses.get(kind)) or np.nan)
    return species


def _box_size(path: Path, sides: np.ndarray) -> float | None:
    if len(sides) > 1 and not np.allclose(sides, sides[0]):
        raise InputError(f"{path} has a box with sides {sides.tolist()}; expected a cube")
    return positive(sides[0]) if len(sides) else None


def _gadget_conventions(path: Path, datasets: Datasets, header: Attributes) -> dict[str, Any]:
    """Lengths are comoving and over h, and velocities over sqrt(a), unless a dataset says not."""
    if header.number("ComovingIntegrationOn") == 0:
        raise InputError(f"{path} has ComovingIntegrationOn = 0; expected a cosmological box")
    positions, velocities = (
        _column_attributes(datasets, column) for column in ("positions", "velocities")
    )
    to_cgs = ("to_cgs", "CGSConversionFactor")
    centimetres = positive(positions.number(*to_cgs)) or positive(header.number("UnitLength_in_cm"))
    speed = positive(velocities.number(*to_cgs)) or header.number("UnitVelocity_in_cm_per_s")
    velocity_unit = (speed or KM_IN_CM) / KM_IN_CM
    h, length_unit = positive(header.number("HubbleParam")), None
    if centimetres:
        length_unit = tidy(centimetres / MPC_IN_CM)
        # GADGET-4 can run free of h, with HubbleParam = 1 and the true constant in Hubble.
        if h and (hubble := positive(header.number("Hubble"))):
            hidden_h = tidy(hubble * velocity_unit / length_unit / 100)
            h, length_unit = h * hidden_h, length_unit * hidden_h
        if positions.number("h_scaling", "h-scale-exponent") == 0:
            length_unit = length_unit * h if h else None
    a_power = velocities.number("a_scaling", "aexp-scale-exponent")
    cosmology = gadget_cosmology(
        header.number("Omega0", "Omega_Matter"),
        header.number("OmegaLambda", "Omega_Lambda"),
        h,
        header.number("OmegaBaryon", "Omega_Baryon"),
    )
    return {
        "redshift": gadget_redshift(header.number("Time"), header.number("Redshift")),
        "cosmology": replace(cosmology, w0=header.number("w0"), wa=header.number("wa")),
        "length_unit": length_unit,
        "velocity_unit": velocity_unit,
        "velocity_a_power": 0.5 if a_power is None else a_power,
    }


def _swift_conventions(path: Path, file: h5py.File, datasets: Datasets) -> dict[str, Any]:
    """Lengths are comoving with no h, and velocities are peculiar."""
    values = _attributes(file, "Cosmology", "Header", "Units")
    if values.number("Cosmological run") == 0:
        raise InputError(f"{path} is not a cosmological run; expected a cosmological box")
    centimetres, seconds = values.array(SWIFT_LENGTH)[0], values.array(SWIFT_TIME)[0]
    h = positive(values.number("h", "HubbleParam"))
    if h is None:
        raise InputError(f"{path} has lengths with no h and does not record h; add Cosmology/h")
    omega_b, omega_cdm = values.number("Omega_b"), values.number("Omega_cdm")
    omega_m = (
        omega_cdm + (omega_b or 0) if omega_cdm else positive(values.number("Omega_m", "Omega0"))
    )
    velocities = _column_attributes(datasets, "velocities")
    return {
        "redshift": gadget_redshift(values.number("Scale-factor"), None)
        or values.number("Redshift"),
        "cosmology": Cosmology(
            omega_m,
            values.number("Omega_lambda", "OmegaLambda"),
            h,
            omega_b,
            values.number("w_0"),
            values.number("w_a"),
        ),
        "length_unit": tidy(centimetres / MPC_IN_CM) * h,
        "velocity_unit": tidy(centimetres / seconds / KM_IN_CM),
        "velocity_a_power": velocities.number("a-scale exponent") or 0.0,
    }
