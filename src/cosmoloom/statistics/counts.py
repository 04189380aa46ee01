"""The halo mass function."""

from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.snapshot import Header
from cosmoloom.statistics.power import checked_edges
from cosmoloom.statistics.tables import Statistic

BIN_WIDTH = 0.2  # in log10 of mass
LARGEST_MASS = 5e15  # Msun/h; default bins end here whatever a box holds, so that boxes compare
MassDefinition = Literal["fof", "m200m"]
DEFINITIONS = {
    "fof": "of the friends-of-friends group",
    "m200m": "within the sphere about its peak that has 200 times the mean density",
}


class Weighed(Protocol):
    """What the mass function needs of a halo catalogue."""

    @property
    def header(self) -> Header: ...
    @property
    def particle_mass(self) -> float: ...
    @property
    def min_members(self) -> int: ...
    def mass(self, definition: MassDefinition) -> np.ndarray: ...


def size_edges(smallest: int, largest: float) -> np.ndarray:
    """Logarithmic bins of particle number. Their edges lie between whole numbers."""
    steps = np.arange(max(np.log10(largest / smallest), BIN_WIDTH) / BIN_WIDTH + 1)
    return np.unique(np.rint(smallest * 10 ** (BIN_WIDTH * steps))) - 0.5


def mass_function(
    haloes: Weighed,
    definition: MassDefinition = "fof",
    *,
    mass_edges: Sequence[float] | np.ndarray | None = None,
) -> Statistic:
    """The number of haloes in a (Mpc/h)³ and a decade of mass, ``dn_dlog10m``.

    Parameters
    ----------
    definition
        "fof" for the group's mass, or "m200m" for that within 200 times the mean density.
    mass_edges
        In M☉/h. By default, five bins a decade from the smallest group's mass.

    Returns
    -------
    table
        Also with ``mass`` (the bin's middle in the logarithm), ``count`` and its ``poisson_error``.
    """
    masses, unit = haloes.mass(definition), haloes.particle_mass
    if mass_edges is None:
        largest = min(LARGEST_MASS / unit, haloes.header.n_particles)
        mass_edges = unit * size_edges(haloes.min_members, largest)
    edges = checked_edges("mass_edges", mass_edges)
    if edges[0] < unit * (haloes.min_members - 1):
        raise InputError(
            f"mass_edges begin at {edges[0]:g}, where haloes are missing; expected at least the "
            f"smallest group's mass, {unit * haloes.min_members:.4g} Msun/h"
        )
    counts = np.histogram(masses, edges)[0]
    weights = 1 / (haloes.header.box_size**3 * np.diff(np.log10(edges)))
    columns = {
        "mass": (np.sqrt(edges[:-1] * edges[1:]), "Msun/h"),
        "dn_dlog10m": (counts * weights, "(h/Mpc)^3"),
        "poisson_error": (np.sqrt(counts) * weights, "(h/Mpc)^3"),
        "count": (counts, ""),
        "mass_low": (edges[:-1], "Msun/h"),
        "mass_high": (edges[1:], "Msun/h"),
    }
    return Statistic.of(
        columns,
        ("dn_dlog10m",),
        statistic="Mass function",
        mass=DEFINITIONS[definition],
        particle_mass=unit,
        box_size=haloes.header.box_size,
    )
