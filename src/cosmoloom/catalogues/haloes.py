"""Halo catalogues: friends-of-friends groups, with masses within 200 times the mean density."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

from cosmoloom.catalogues.settings import HaloSettings
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.mesh.columns import Columns
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.snapshots.snapshot import Header
from cosmoloom.statistics.counts import DEFINITIONS, MassDefinition
from cosmoloom.statistics.groups import LINKING_LENGTH, MIN_MEMBERS, Groups, find_groups_in, ids_of
from cosmoloom.statistics.neighbours import count_within, to_root
from cosmoloom.statistics.points import Points, Source

OVERDENSITY = 200  # times the mean density of the particles
MASS_UNIT = 1e10  # Msun/h, as in GADGET's files


def particle_mass(header: Header) -> float:
    """In Msun/h, if the particles stand for all the cold matter, baryons included."""
    if header.particle_mass is None:
        header.cosmology.require("omega_m", purpose="A halo's mass")
    return MASS_UNIT * cast(float, header.particle_mass)


def radius_holding(n_particles: np.ndarray, spacing: float) -> np.ndarray:
    """Of the sphere in which so many particles make the `OVERDENSITY`."""
    return spacing * np.cbrt(n_particles / (4 / 3 * np.pi * OVERDENSITY))


@dataclass(frozen=True, eq=False)
class Haloes:
    """A halo catalogue, largest first. ``haloes[haloes.masses > 1e13]`` is a part of it.

    Lengths are in comoving Mpc/h, masses in M☉/h and velocities in peculiar km/s.

    Attributes
    ----------
    header
        The snapshot's box, redshift and cosmology.
    n_members, masses
        Of the friends-of-friends group.
    positions, velocities
        Of its centre of mass. Velocities are None if the snapshot has none.
    dispersions
        The members' rms velocity about that, along one axis; None likewise.
    peaks
        Its densest place.
    m200m, r200m, n200m
        The mass, radius and particle count of the sphere about the peak that has 200 times the
        mean density, from all particles. They are zero for a group that is nowhere so dense.
    member_ids
        If asked for: the first halo's `n_members`, then the second's, and so on.
    """

    header: Header
    linking_length: float
    min_members: int
    n_members: np.ndarray
    positions: np.ndarray
    velocities: np.ndarray | None
    dispersions: np.ndarray | None
    peaks: np.ndarray
    n200m: np.ndarray
    member_ids: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.n_members)

    def __getitem__(self, selection: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[selection])
        values = {each.name: getattr(self, each.name) for each in fields(self)[3:-1]}
        chosen = {name: value[rows] for name, value in values.items() if value is not None}
        if self.member_ids is not None:
            chosen["member_ids"] = ids_of(rows, self.n_members, self.member_ids)
        return replace(self, **chosen)

    @property
    def particle_mass(self) -> float:
        return particle_mass(self.header)

    @property
    def masses(self) -> np.ndarray:
        return self.n_members * self.particle_mass

    @property
    def m200m(self) -> np.ndarray:
        return self.n200m * self.particle_mass

    @property
    def r200m(self) -> np.ndarray:
        return radius_holding(self.n200m, self.header.spacing)

    def mass(self, definition: MassDefinition) -> np.ndarray:
        """`masses` for "fof", or `m200m` for "m200m"."""
        if definition not in DEFINITIONS:
            raise InputError(f"{definition!r} is no definition of mass; expected 'fof' or 'm200m'")
        return self.masses if definition == "fof" else self.m200m

    def write(self, path: str | Path, provenance: Provenance | None = None) -> None:
        """Store as a GADGET-4 group catalogue, which yt and `read_haloes` open."""
        from cosmoloom.catalogues.storage import write_haloes

        write_haloes(Path(path), self, provenance)


def find_haloes(
    snapshot: Source,
    *,
    linking_length: float = LINKING_LENGTH,
    min_members: int = MIN_MEMBERS,
    member_ids: bool = False,
    world: World = SERIAL,
) -> Haloes:
    """Find the friends-of-friends haloes of a periodic snapshot, given in memory or by its path.

    Parameters
    ----------
    linking_length
        In mean particle spacings. Positions are taken in single precision.
    min_members
        The particles in the smallest halo.
    member_ids
        Whether to list each halo's particles.
    world
        The ranks that share the search. The root gets the catalogue, and the others an empty one.
    """
    HaloSettings.of(linking_length=linking_length, min_members=min_members, member_ids=member_ids)
    if isinstance(snapshot, np.ndarray):
        raise InputError("find_haloes got an array; expected a snapshot or the path of one")
    points = Points.of(snapshot, world)
    header = points.header
    particle_mass(header)
    if points.count != header.n_particles:
        raise InputError(
            f"The snapshot has {points.count} of its header's {header.n_particles} particles; "
            "haloes need the whole box"
        )
    if member_ids and not (header.has_ids and getattr(points.source, "ids", True) is not None):
        raise InputError("The snapshot has no particle IDs, so member_ids cannot be listed")
    groups, cells = find_groups_in(
        points, linking_length=linking_length, min_members=min_members, member_ids=member_ids
    )
    n200m = to_root(_overdense_counts(cells, groups, header.spacing), world)
    del cells
    groups = groups.gathered(world)
    order = groups.largest_first()
    groups, moving = groups.take(order), points.has_velocities
    return Haloes(
        header,
        linking_length,
        min_members,
        groups.n_members,
        groups.positions,
        groups.velocities if moving else None,
        groups.dispersions if moving else None,
        groups.peaks,
        n200m[order],
        groups.member_ids if member_ids else None,
    )


def _overdense_counts(cells: Columns, groups: Groups, spacing: float) -> np.ndarray:
    """For each group, the n for which `radius_holding` n about its peak does hold n. Collective.

    Recounting moves n steadily from the group's size to the nearest such number, outwards if the
    first sphere is denser than that and inwards if not.
    """
    counts, moving = groups.n_members.copy(), np.arange(len(groups.n_members))
    while any(cells.slabs.world.allgather(len(moving))):
        found = count_within(cells, groups.peaks[moving], radius_holding(counts[moving], spacing))
        changed = found != counts[moving]
        counts[moving] = found
        moving = moving[changed]
    return counts
