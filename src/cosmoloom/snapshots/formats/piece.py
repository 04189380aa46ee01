"""What every format reports about one file, in the file's own units."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cache
from io import BufferedReader
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from cosmoloom.cosmology.background import Cosmology
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.units import Length

GAS, DARK_MATTER, STARS = 0, 1, 4  # GADGET's particle types, which the other formats borrow
N_TYPES = 7  # SWIFT adds one to GADGET's six, for neutrinos
BLOCK_ROWS = 2**16  # a block is converted and checked while it is still in the processor's cache
MASS_ROWS = 2**13
MASS_TOLERANCE = 1e-3  # masses that differ by less are equal but for rounding

ByteOrder = Literal["<", ">"]
BYTE_ORDERS: tuple[ByteOrder, ...] = ("<", ">")

Fill = Callable[[int, Mapping[str, np.ndarray]], None]
"""Copies rows, from the given one on, into arrays named "positions", "velocities" or "ids"."""


class Table(Protocol):
    """The dark-matter rows of one file. It holds no open handle, so it can be sent to any rank."""

    @property
    def dtypes(self) -> Mapping[str, np.dtype]:
        """The columns that are present, with their types."""

    @property
    def block_rows(self) -> int:
        """Reading is cheapest in blocks that begin at multiples of this."""

    def opened(self) -> AbstractContextManager[Fill]:
        """Open the file for reading rows."""


class Species(NamedTuple):
    """The particles of one type in one file. Masses are NaN if unknown."""

    n_particles: int
    mean_mass: float = np.nan
    mass_varies: bool = False

    @classmethod
    def with_masses(cls, n_particles: int, masses: Any) -> "Species":
        """Summarise a column of masses by its first, middle and last rows."""
        n_rows = min(n_particles, MASS_ROWS)
        starts = sorted({0, (n_particles - n_rows) // 2, n_particles - n_rows})
        sample = np.concatenate([masses[start : start + n_rows] for start in starts])
        mean = float(sample.mean(dtype=float))
        return cls(n_particles, mean, bool(np.ptp(sample) > MASS_TOLERANCE * mean))


@dataclass(frozen=True, kw_only=True)
class Piece:
    """One file of a snapshot. None stands for what it does not record.

    Attributes
    ----------
    species
        By GADGET particle type, for the types that this file holds.
    n_files
        None for tables, whose pieces only their names tie together.
    n_total
        Dark-matter particles in all `n_files` files; old headers are right only modulo 2**32.
    box_size, box_unit
        The box's side and, if that is not in `length_unit`, its own unit.
    mass_unit
        In 1e10 solar masses, over h if the lengths are.
    velocity_unit, velocity_a_power
        A stored velocity times ``velocity_unit * a**velocity_a_power`` is peculiar, in km/s.
    in_box_units
        The box runs from -0.5 to 0.5, and the critical density and G are 1.
    integer_bits
        If not 0, coordinates are integers of this many bits that span the box.
    """

    path: Path
    table: Table
    species: Mapping[int, Species]
    n_files: int | None = 1
    n_total: int | None = None
    box_size: float | None = None
    box_unit: Length | None = None
    redshift: float | None = None
    cosmology: Cosmology = field(default_factory=Cosmology)
    length_unit: Length | None = None
    mass_unit: float = 1.0
    velocity_unit: float = 1.0
    velocity_a_power: float = 0.0
    in_box_units: bool = False
    integer_bits: int = 0
    generated: bool = False

    @property
    def n_particles(self) -> int:
        """Dark-matter particles in this file."""
        return self.species.get(DARK_MATTER, Species(0)).n_particles

    @property
    def position_unit(self) -> float:
        """Of the stored coordinates, in `length_unit`; GADGET-4's integers span the box."""
        bits = self.integer_bits
        return (self.box_size or 1.0) / 2**bits if bits else 1.0


class Strided(NamedTuple):
    """Where an array lies in a binary file; `strides` is None if it is contiguous."""

    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int
    strides: tuple[int, ...] | None = None

    @classmethod
    def of(cls, view: np.ndarray, mapped: np.ndarray, offset: int = 0) -> "Strided":
        """Locate a `view` of an array that is `mapped` from a file, from byte `offset` on."""
        start = offset + view.ctypes.data - mapped.ctypes.data
        return cls(view.shape, view.dtype, start, None if view.flags.c_contiguous else view.strides)

    def within(self, contents: np.ndarray) -> np.ndarray:
        """A view of the array in a file's bytes."""
        return np.ndarray(self.shape, self.dtype, contents, self.offset, self.strides)


@dataclass(frozen=True)
class BinaryTable:
    """Columns at known places in an uncompressed file."""

    path: Path
    columns: Mapping[str, Strided]
    block_rows: int = BLOCK_ROWS

    @property
    def dtypes(self) -> Mapping[str, np.dtype]:
        """The columns that are present, with their types."""
        return {name: column.dtype for name, column in self.columns.items()}

    @contextmanager
    def opened(self) -> Iterator[Fill]:
        """Open the file for reading rows."""
        with self.path.open("rb") as file:

            def fill(start: int, out: Mapping[str, np.ndarray]) -> None:
                for name, target in out.items():
                    column = self.columns[name]
                    if column.strides:
                        _gather(column.within(mapped())[start:][: len(target)], target)
                    else:
                        _read_contiguous(file, column, start, target)

            mapped = cache(lambda: np.memmap(file, mode="r"))
            yield fill


def _read_contiguous(file: BufferedReader, column: Strided, start: int, target: np.ndarray) -> None:
    stored = target if target.dtype == column.dtype else np.empty(target.shape, column.dtype)
    file.seek(column.offset + start * stored.strides[0])
    if file.readinto(stored.data) != stored.nbytes:
        raise truncated(Path(file.name), "it ends inside the particles")
    if stored is not target:
        target[...] = stored


def _gather(source: np.ndarray, target: np.ndarray) -> None:
    for axis in range(source.shape[1]):  # NumPy is slow to loop over rows of three
        target[:, axis] = source[:, axis]


def truncated(path: Path, detail: str) -> InputError:
    """The error for a file that holds less than it promises."""
    return InputError(f"{path} is truncated or damaged ({detail}); copy or write it again")
