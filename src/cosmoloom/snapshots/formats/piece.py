"""What every format reports about one file, in the file's own units."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cache
from io import BufferedReader
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.snapshot import Cosmology

GAS, DARK_MATTER, STARS = 0, 1, 4  # GADGET's particle types, which the other formats borrow
N_TYPES = 7  # SWIFT adds one to GADGET's six, for neutrinos
BLOCK_ROWS = 2**16  # a block is converted and checked while it is still in the processor's cache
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
    def with_masses(cls, n_particles: int, masses: np.ndarray) -> "Species":
        """Summarise a column of masses by its first, middle and last block."""
        starts = {0, len(masses) // 2, max(0, len(masses) - BLOCK_ROWS)}
        sample = np.concatenate([masses[start : start + BLOCK_ROWS] for start in sorted(starts)])
        mean = float(sample.mean(dtype=float))
        return cls(n_particles, mean, bool(np.ptp(sample) > MASS_TOLERANCE * mean))


@dataclass(frozen=True, kw_only=True)
class Piece:
    """One file of a snapshot. None stands for what it does not record.

    Attributes
    ----------
    species
        By GADGET particle type, for the types that this file holds.
    n_total
        Dark-matter particles in all `n_files` files; old headers are right only modulo 2**32.
    box_size
        In the file's unit of length.
    length_unit
        That unit in comoving Mpc/h.
    velocity_unit, velocity_a_power
        A stored velocity times ``velocity_unit * a**velocity_a_power`` is peculiar, in km/s.
    in_box_units
        The unit of length is the box, centred on the origin, and `velocity_unit` is for 1 Mpc/h.
    """

    path: Path
    table: Table
    species: Mapping[int, Species]
    n_files: int = 1
    n_total: int | None = None
    box_size: float | None = None
    redshift: float | None = None
    cosmology: Cosmology = field(default_factory=Cosmology)
    length_unit: float | None = None
    velocity_unit: float = 1.0
    velocity_a_power: float = 0.0
    in_box_units: bool = False

    @property
    def n_particles(self) -> int:
        """Dark-matter particles in this file."""
        return self.species.get(DARK_MATTER, Species(0)).n_particles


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


class Attributes:
    """Numbers from several sets of named attributes; the first set that has a name wins."""

    def __init__(self, *sets: Mapping[str, Any]) -> None:
        self._sets = sets

    def array(self, *names: str) -> np.ndarray:
        """The values under any of these alternative names; empty if there are none."""
        found = (values[name] for values in self._sets for name in names if name in values)
        return np.atleast_1d(next(found, []))

    def number(self, *names: str) -> float | None:
        """The first of those values."""
        values = self.array(*names)
        return float(values[0]) if len(values) else None


def truncated(path: Path, detail: str) -> InputError:
    """The error for a file that holds less than it promises."""
    return InputError(f"{path} is truncated or damaged ({detail}); copy or write it again")


def positive(value: float | None) -> float | None:
    """A header's value, or None if it was left at zero."""
    return float(value) if value is not None and 0 < value < np.inf else None


def gadget_redshift(time: float | None, redshift: float | None) -> float | None:
    """The redshift of a GADGET header, whose time is the scale factor; None if the two disagree."""
    time = positive(time)
    if redshift is None:
        return None if time is None else 1 / time - 1
    if time is None:
        return positive(redshift)
    return redshift if abs(time * (1 + redshift) - 1) < 1e-2 else None


def gadget_cosmology(
    omega_m: float | None, omega_lambda: float | None, h: float | None, omega_b: float | None = None
) -> Cosmology:
    """The cosmology of a GADGET header, in which zero means not set."""
    omega_m = positive(omega_m)
    return Cosmology(omega_m, omega_lambda if omega_m else None, positive(h), positive(omega_b))
