"""Particles, haloes or galaxies in a periodic box, as every statistic takes them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from cosmoloom.cosmology.background import HUBBLE
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.snapshots.reading import CHUNK_ROWS, SnapshotReader, open_snapshot
from cosmoloom.snapshots.snapshot import Header, Snapshot

FEWEST_PER_SIDE = 64  # a bare array may be a sparse sample, whose own spacing says little


class InMemory(Protocol):
    """A snapshot or a catalogue; under MPI, this rank's share. The header is the simulation's."""

    @property
    def header(self) -> Header: ...
    @property
    def positions(self) -> np.ndarray: ...
    @property
    def velocities(self) -> np.ndarray | None: ...


Source = InMemory | SnapshotReader | np.ndarray | str | os.PathLike[str]


@dataclass(frozen=True)
class Points:
    """All ranks' points, from memory or from a file."""

    source: InMemory | SnapshotReader
    header: Header
    count: int
    world: World

    @classmethod
    def of(
        cls, source: Source, world: World = SERIAL, *, box_size: float | None = None
    ) -> "Points":
        """An array of positions needs the `box_size`, which other sources know. Collective."""
        if isinstance(source, str | os.PathLike):
            source = open_snapshot(source, box_size=box_size, world=world)
        elif not hasattr(source, "header"):
            source = _bare(np.asarray(source), box_size, world)
        assert not isinstance(source, np.ndarray)
        header = source.header
        if box_size is not None and not np.isclose(box_size, header.box_size):
            raise InputError(
                f"box_size is {box_size}, but the points' own is {header.box_size}; leave it out"
            )
        if isinstance(source, SnapshotReader):
            return cls(source, header, header.n_particles, world)
        return cls(source, header, sum(world.allgather(len(source.positions))), world)

    @property
    def has_velocities(self) -> bool:
        if isinstance(self.source, SnapshotReader):
            return self.source.header.has_velocities
        return self.source.velocities is not None

    @property
    def has_redshift_space(self) -> bool:
        """Whether the velocities and the expansion rate are known."""
        header = self.header
        at_present = abs(header.redshift) < 1e-6
        known = header.cosmology.omega_m is not None and np.isfinite(header.redshift)
        return self.has_velocities and (at_present or known)

    def chunks(self, *, velocities: bool = False, ids: bool = False) -> Iterator[Snapshot]:
        """This rank's points, in as many chunks as every other rank's.

        A file's rows are dealt in turn, so that chunk after chunk, rank after rank, they come in
        the same order on any number of ranks.
        """
        source, world = self.source, self.world
        if isinstance(source, SnapshotReader):
            for first in range(0, self.count, CHUNK_ROWS * world.size):
                own = world.share(min(CHUNK_ROWS * world.size, self.count - first))
                rows = first + own.start, first + own.stop
                yield replace(
                    source.read(*rows, velocities=velocities, ids=ids), header=self.header
                )
            return
        columns: list[Any] = [
            source.positions,
            source.velocities if velocities else None,
            getattr(source, "ids", None) if ids else None,
        ]
        for start in range(0, max(world.allgather(len(source.positions))), CHUNK_ROWS):
            part: list[Any] = [c if c is None else c[start : start + CHUNK_ROWS] for c in columns]
            if not all(c is None or np.isfinite(c).all() for c in part[:2]):
                raise InputError("Some positions or velocities are not finite; remove those rows")
            yield Snapshot(self.header, *part)

    def positions(self, line_of_sight: int | None = None) -> Iterator[np.ndarray]:
        """The chunks' positions, or those seen from afar along an axis, which is then the last."""
        if line_of_sight is None:
            return (chunk.positions for chunk in self.chunks())
        if line_of_sight not in (0, 1, 2):
            raise InputError(f"axis is {line_of_sight!r}; expected 0, 1 or 2")
        if not self.has_velocities:
            raise InputError("Redshift space needs velocities, and these points have none")
        return (redshift_space(chunk, line_of_sight) for chunk in self.chunks(velocities=True))


def redshift_space(points: InMemory, axis: int = 2) -> np.ndarray:
    """s = x + v / (a H) along `axis`, with the axes turned so that it is the last. Not wrapped."""
    header, a = points.header, points.header.scale_factor
    assert points.velocities is not None
    if not np.isfinite(a):
        raise InputError("Redshift space needs the redshift; give it when reading the snapshot")
    rate = 1.0
    if abs(a - 1) >= 1e-6:
        header.cosmology.require("omega_m", purpose="Redshift space")
        rate = float(header.cosmology.expansion_rate(a))
    seen = points.positions.copy() if axis == 2 else np.roll(points.positions, 2 - axis, axis=1)
    seen[:, 2] += points.velocities[:, axis] / (a * HUBBLE * rate)
    return seen


def _bare(positions: np.ndarray, box_size: float | None, world: World) -> Snapshot:
    if positions.ndim != 2 or positions.shape[1] != 3:
        raise InputError(f"The positions have shape {positions.shape}; expected (n, 3)")
    if box_size is None or not 0 < box_size < np.inf:
        raise InputError(f"box_size is {box_size}; an array of positions needs it, in Mpc/h")
    count = max(sum(world.allgather(len(positions))), FEWEST_PER_SIDE**3)
    header = Header(box_size, np.nan, count, has_ids=False, has_velocities=False)
    return Snapshot(header, positions.astype(np.promote_types(positions.dtype, "f4"), copy=False))
