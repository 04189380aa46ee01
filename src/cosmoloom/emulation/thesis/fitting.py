"""The second stage: each rank fits a cosine series to each bin of its share."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cosmoloom.distributions.cosine import fit_coefficients
from cosmoloom.distributions.octree import Leaves, finest_cells, grow_leaves, within_leaves
from cosmoloom.distributions.risk import MOST_TERMS, mean_squares, risk_of_moments
from cosmoloom.emulation.thesis.binning import BinnedSimulation, bins_per_bucket
from cosmoloom.emulation.thesis.grid import Grid
from cosmoloom.emulation.thesis.tables import Columns, write_table
from cosmoloom.runtime.buckets import group_by_key
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.runtime.progress import Progress

FORMAT = Format("cosmoloom thesis fitted bins", 1)

MAX_VALUES = 2**31
"""Coefficients of one snapshot, which take 8 GiB on disk."""

MAX_BUCKET_VALUES = 2**23
"""Coefficients that a rank holds at a time, in several copies."""

LEAVES_PER_FULL_BIN = 4
"""Adaptive bins hold a quarter of `max_count` particles or more, on average."""


class Fitting(NamedTuple):
    """How bins are fitted.

    Attributes
    ----------
    n_terms
        Terms per axis. None fits as many as might be chosen.
    max_count, max_depth
        A bin with more than `max_count` particles of the approximation is split into octants, up to
        `max_depth` times. The exact run gets the same bins.
    with_risks
        Whether to record the approximation's unbiased risk for each number of terms.
    """

    n_terms: int | None = None
    max_count: int | None = None
    max_depth: int = 0
    with_risks: bool = False

    def terms(self, grid: Grid) -> int:
        """Return the terms per axis to be fitted."""
        return self.n_terms or MOST_TERMS[grid.n_dimensions]

    def require_within_limits(self, grid: Grid) -> None:
        """Refuse to make more coefficients than is sensible to store, or to fit at once."""
        splits = LEAVES_PER_FULL_BIN * grid.n_particles // self.max_count if self.max_count else 0
        n_bins = min(grid.n_bins + splits, grid.n_bins * 8**self.max_depth)
        per_bin = self.terms(grid) ** grid.n_dimensions
        limit = min(MAX_VALUES, MAX_BUCKET_VALUES * -(-grid.n_bins // bins_per_bucket(grid)))
        if n_bins * per_bin > limit:
            raise InputError(
                f"about {n_bins:,} bins of {per_bin:,} coefficients exceed the limit of "
                f"{limit:,} in all; in emulation.thesis, lower n_terms or bins_per_side, "
                "or raise max_count"
            )


def fit_simulation(
    folder: Path, fitting: Fitting, path: Path, world: World, provenance: Provenance
) -> None:
    """Fit the simulation binned in `folder`, and write the table of its series. Collective."""
    binned = BinnedSimulation(folder)
    fitting.require_within_limits(binned.grid)

    def blocks() -> Iterator[Columns]:
        share = binned.share(world)
        with Progress("Fitting buckets", len(share)) as progress:
            for done, bucket in enumerate(share, 1):
                yield _fit_bucket(binned, bucket, fitting)
                progress.update(done)

    description = {"grid": binned.grid, "fitting": fitting._asdict(), "provenance": provenance}
    write_table(path, FORMAT, description, blocks(), world)


def _fit_bucket(binned: BinnedSimulation, bucket: int, fitting: Fitting) -> Columns:
    grid, leaves = binned.grid, _grow_bins(binned, bucket, fitting)
    roots = np.unravel_index(binned.bins(bucket).start + leaves.roots, (grid.bins_per_side,) * 3)
    columns = {
        "corners": (np.column_stack(roots) + leaves.corners) * grid.bin_size,
        "sides": grid.bin_size / 2**leaves.depths,
    }
    for role in binned.buckets:
        fitted = _fit_leaves(binned, role, bucket, leaves, fitting)
        columns |= {f"{role}_{name}": column for name, column in fitted.items()}
    return columns


def _grow_bins(binned: BinnedSimulation, bucket: int, fitting: Fitting) -> Leaves:
    depth = fitting.max_depth
    counts = np.zeros(len(binned.bins(bucket)) * 8**depth, np.int64)
    for roots, points in binned.pieces("approximate", bucket) if depth else ():
        counts += np.bincount(finest_cells(roots, points[:, :3], depth), minlength=len(counts))
    return grow_leaves(counts, max_count=fitting.max_count or 0, max_depth=depth, n_dimensions=3)


def _fit_leaves(
    binned: BinnedSimulation, role: str, bucket: int, leaves: Leaves, fitting: Fitting
) -> Columns:
    grid, with_risks = binned.grid, fitting.with_risks and role == "approximate"
    n_bins, n_terms = len(leaves.roots), fitting.terms(grid)
    moments = (fit_coefficients, mean_squares) if with_risks else (fit_coefficients,)
    counts = np.zeros(n_bins, np.int64)
    sums = np.zeros((len(moments), n_bins, n_terms**grid.n_dimensions))
    for bins, points in binned.pieces(role, bucket):
        if fitting.max_depth:
            bins = leaves.of_cell[finest_cells(bins, points[:, :3], fitting.max_depth)]
            points[:, :3] = within_leaves(points[:, :3], leaves.depths[bins])
        points, offsets = group_by_key(bins, points, n_bins)
        counts += np.diff(offsets)
        for total, moment in zip(sums, moments, strict=True):
            total += np.diff(offsets)[:, np.newaxis] * moment(points, offsets, n_terms)
    means = sums / np.maximum(counts, 1)[:, np.newaxis]
    columns = {"counts": counts, "coefficients": means[0].astype(np.float32)}
    if with_risks:
        columns["risks"] = risk_of_moments(means[0], means[1], counts, grid.n_dimensions)
    return columns
