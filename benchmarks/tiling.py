"""Repeat a periodic snapshot along each axis: a large box whose right answer is the small one's."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosmoloom.snapshots.snapshot import Header, Snapshot, nearest_image
from cosmoloom.snapshots.writing import write_piecewise


def tiled_header(header: Header, n_tiles: int) -> Header:
    n_particles = header.n_particles * n_tiles**3
    return replace(header, box_size=header.box_size * n_tiles, n_particles=n_particles)


def tiles(snapshot: Snapshot, n_tiles: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Positions, velocities and IDs of each copy of a run whose IDs count a lattice from 1.

    A particle that has crossed the small box's edge goes into the next tile, and the IDs count the
    large lattice, so that the tilings of a matched pair match too.
    """
    assert snapshot.ids is not None
    assert snapshot.velocities is not None
    box_size, side = snapshot.box_size, round(snapshot.box_size / snapshot.header.spacing)
    sites = np.column_stack(np.unravel_index(snapshot.ids - 1, (side,) * 3))
    starts = sites * (box_size / side)
    positions = starts + nearest_image(snapshot.positions - starts, box_size)
    for tile in itertools.product(range(n_tiles), repeat=3):
        own_sites = sites + side * np.array(tile)
        ids = 1 + np.ravel_multi_index(tuple(own_sites.T), (side * n_tiles,) * 3)
        yield positions + box_size * np.array(tile), snapshot.velocities, ids


def write_tiling(path: Path, snapshot: Snapshot, n_tiles: int) -> None:
    with write_piecewise(path, tiled_header(snapshot.header, n_tiles)) as writer:
        for tile in tiles(snapshot, n_tiles):
            writer.append(*tile)
