"""The bigfile folders of FastPM and MP-Gadget, through the `bigfile` library."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.formats.piece import (
    DARK_MATTER,
    N_TYPES,
    Attributes,
    Fill,
    Piece,
    Species,
    gadget_cosmology,
    gadget_redshift,
    positive,
    truncated,
)
from cosmoloom.snapshots.units import KM_IN_CM, MPC_IN_CM, tidy

BLOCK_ROWS = 2**20  # the library takes long over each call
BLOCKS = {"positions": "1/Position", "velocities": "1/Velocity", "ids": "1/ID"}


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    try:
        import bigfile
    except ImportError as error:
        raise InputError(
            f"{path} is a bigfile folder, which needs a further library: pip install bigfile"
        ) from error
    try:
        with bigfile.File(str(path)) as file:
            yield file
    except bigfile.Error as error:
        raise truncated(path, " ".join(str(error).split())) from error


@dataclass(frozen=True)
class BigfileTable:
    """The dark matter's blocks in a folder."""

    path: Path
    dtypes: Mapping[str, np.dtype]
    block_rows: int = BLOCK_ROWS

    @contextmanager
    def opened(self) -> Iterator[Fill]:
        """Open the blocks."""
        with _open(self.path) as file, ExitStack() as stack:
            blocks = {name: stack.enter_context(file[BLOCKS[name]]) for name in self.dtypes}

            def fill(start: int, out: Mapping[str, np.ndarray]) -> None:
                for name, target in out.items():
                    if target.dtype == self.dtypes[name]:
                        blocks[name].read(start, len(target), out=target)
                    else:
                        target[...] = blocks[name].read(start, len(target))

            yield fill


def describe(path: Path) -> Piece:
    """Read everything about a bigfile snapshot but its particles."""
    with _open(path) as file:
        with file["Header"] as block:
            header = Attributes({name: block.attrs[name] for name in block.attrs})
        masses = dict(enumerate(header.array("MassTable")))
        species = {}
        for kind in range(N_TYPES):
            if (path / f"{kind}/Position").is_dir():
                with file[f"{kind}/Position"] as block:
                    if block.size:
                        species[kind] = Species(block.size, positive(masses.get(kind)) or np.nan)
        n_rows = species.get(DARK_MATTER, Species(0)).n_particles
        present = {column: name for column, name in BLOCKS.items() if (path / name).is_dir()}
        dtypes = {
            column: _whole_block(path, file, name, n_rows) for column, name in present.items()
        }

    totals = header.array("TotNumPart")
    peculiar = header.number("UsePeculiarVelocity")
    if peculiar is None:  # from before the flag: FastPM stored a dx/dt, and MP-Gadget a^2 dx/dt
        peculiar = header.number("ScalingFactor")
    centimetres = positive(header.number("UnitLength_in_cm"))
    fastpm_unit = 1.0 if header.number("ScalingFactor") else None  # it always uses Mpc/h
    return Piece(
        path=path,
        table=BigfileTable(path, dtypes),
        species=species,
        n_total=int(totals[DARK_MATTER]) if len(totals) > DARK_MATTER else None,
        box_size=positive(header.number("BoxSize")),
        redshift=gadget_redshift(header.number("ScalingFactor", "Time"), header.number("Redshift")),
        cosmology=gadget_cosmology(
            header.number("OmegaM", "Omega0"),
            header.number("OmegaLambda"),
            header.number("HubbleParam"),
            header.number("OmegaBaryon"),
        ),
        length_unit=tidy(centimetres / MPC_IN_CM) if centimetres else fastpm_unit,
        velocity_unit=(header.number("UnitVelocity_in_cm_per_s") or KM_IN_CM) / KM_IN_CM,
        velocity_a_power=0.0 if peculiar else -1.0,
    )


def _whole_block(path: Path, file: Any, name: str, n_rows: int) -> np.dtype:
    """The type of a block's numbers, once its files are known to hold all `n_rows`."""
    with file[name] as block:
        parts = [path / name / f"{number:06X}" for number in range(block.Nfile)]
        if missing := [part for part in parts if not part.is_file()]:
            raise InputError(f"{missing[0]} is missing from the snapshot {path}; restore it")
        n_bytes = sum(part.stat().st_size for part in parts)
        if block.size != n_rows or n_bytes < n_rows * block.dtype.itemsize:
            raise truncated(path / name, f"{n_bytes} bytes do not fit {n_rows} particles")
        return np.dtype(block.dtype.base)
