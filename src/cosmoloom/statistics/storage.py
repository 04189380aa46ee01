"""The stored forms of scores and of density slices."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.hdf5 import new_hdf5, open_stored

SCORES = Format("cosmoloom snapshot scores", 1)
SLICES = Format("cosmoloom density slices", 1)
MEASURES = {
    "power_ratio": "Power ratio",
    "correlation": "Cross-correlation",
    "redshift_space_power_ratio": "Redshift-space power ratio",
    "quadrupole_over_monopole": "Quadrupole over monopole",
    "bispectrum_ratio": "Equilateral bispectrum ratio",
    "halo_power_ratio": "Halo power ratio",
    "halo_bias": "Halo bias",
    "halo_monopole_ratio": "Halo redshift-space power ratio",
    "halo_quadrupole_over_monopole": "Halo quadrupole over monopole",
    "halo_hexadecapole_over_monopole": "Halo hexadecapole over monopole",
}
"""The scores that have a value at each ``k``, or else None. The report shows all of them."""


class CloseUp(NamedTuple):
    """The particles and haloes in a block with three `sides`, in Mpc/h from its centre.

    `haloes` has a row for each: x, y, z and the number of particles.
    """

    sides: np.ndarray
    positions: np.ndarray
    haloes: np.ndarray


class Slices(NamedTuple):
    """The density of "input", "prediction" and "exact" in one slab, in units of the mean.

    Each image is indexed by x, then y. Both span `extent`, and the slab spans `depth`, in Mpc/h.
    The `close_ups` are of the exact run's largest halo, if it has one.
    """

    images: dict[str, np.ndarray]
    extent: tuple[float, float]
    depth: tuple[float, float]
    close_ups: dict[str, CloseUp]

    def write(self, path: Path, provenance: Provenance) -> None:
        """Store the slices as HDF5."""
        with new_hdf5(path, SLICES, provenance) as file:
            file.attrs.update(extent=self.extent, depth=self.depth)
            file.update({name: image.astype(np.float32) for name, image in self.images.items()})
            for name, close_up in self.close_ups.items():
                file.create_group(f"close_ups/{name}").update(close_up._asdict())

    @classmethod
    def read(cls, path: Path) -> "Slices":
        """Load what `write` stored."""
        with open_stored(path, SLICES) as file:
            images = {name: image[:] for name, image in file.items() if name != "close_ups"}
            close_ups = {
                name: CloseUp(*(group[key][()] for key in CloseUp._fields))
                for name, group in file.get("close_ups", {}).items()
            }
            return cls(images, tuple(file.attrs["extent"]), tuple(file.attrs["depth"]), close_ups)


def write_scores(path: Path, numbers: dict[str, Any], provenance: Provenance) -> None:
    """Store scores as JSON, in which null stands for a shell that holds no mode."""
    SCORES.write_json(path, numbers | {"provenance": provenance})


def read_scores(path: Path) -> dict[str, Any]:
    """Load what `write_scores` stored."""
    return SCORES.read_json(path)
