"""Sections 5.6 and 5.7: does the error fall as the training set grows?

Slabs of a cube are held out in turn, so that no test bin shares a particle with a training bin.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cosmoloom.distributions.binning import bin_uniformly
from cosmoloom.distributions.cosine import fit_coefficients
from cosmoloom.distributions.smoother import Smoother, Smoothing, l2_distances, validated_bandwidth
from cosmoloom.papers.curves import Result, curve
from cosmoloom.papers.thesis.pair import APPROXIMATE, EXACT, TRANSPORT, Pair
from cosmoloom.runtime.errors import InputError

N_TERMS = 3
SMOOTHING = Smoothing(n_neighbours=10)
N_SLABS, N_DRAWS, N_SIZES, SMALLEST_SIZE = 4, 4, 10, 4
MOST_TESTED = 2000
ENOUGH_BINS, MOST_SHIFTS = 1000, 4
"""A periodic box with fewer bins is cut again by grids shifted within the slabs, up to 4 x 4."""


class _Bins(NamedTuple):
    """Series by the snapshot's name, and each bin's slab."""

    series: dict[str, np.ndarray]
    slabs: np.ndarray
    description: str


def learning_curve(
    pair: Pair,
    rng: np.random.Generator,
    most_particles: int,
    *,
    source: str,
    mean_count: int,
    min_count: int,
) -> Result:
    """Measure the test error of the map from the snapshot called `source` to the exact one."""
    bins = _cut_bins(pair, most_particles, mean_count, min_count)
    slabs, counts = np.unique(bins.slabs, return_counts=True)
    most = len(bins.slabs) - counts.max(initial=0)
    if most < SMALLEST_SIZE:
        raise InputError(f"found only {bins.description}; set paper.simulation to a larger one")
    sizes = np.unique(np.geomspace(SMALLEST_SIZE, most, N_SIZES).round().astype(int))
    errors = pd.DataFrame(
        (name, size, slab, error)
        for slab, _ in itertools.product(slabs, range(N_DRAWS))
        for name, size, error in _errors(bins, source, slab, sizes, rng)
    ).set_axis(["series", "size", "slab", "error"], axis=1)
    by_slab = errors.pivot_table("error", ["series", "size"], "slab", sort=False)
    curves = [
        curve(
            str(name),
            n_training=sizes,
            mean_l2_error=rows.mean(axis=1).to_numpy(),
            standard_error=rows.sem(axis=1).to_numpy(),
        )
        for name, rows in by_slab.groupby("series", sort=False)
    ]
    method = f"T = {N_TERMS}, K = {SMOOTHING.n_neighbours}; bands span the slabs' standard error"
    method += "; the untouched input has no error here" * (source == EXACT)
    method += "; transport is trained once, on this pair" * (TRANSPORT in pair.readers)
    return Result(f"{bins.description} of {pair.describe()}; {method}", curves)


def _errors(
    bins: _Bins, source: str, slab: int, sizes: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[str, int, float]]:
    """Yield mean errors in one slab, for nested random training sets from the others."""
    inputs, outputs = bins.series[source], bins.series[EXACT]
    test = rng.permutation(np.flatnonzero(bins.slabs == slab))[:MOST_TESTED]
    pool = rng.permutation(np.flatnonzero(bins.slabs != slab))
    for size in sizes:
        training = inputs[pool[:size]], outputs[pool[:size]], 3, SMOOTHING
        bandwidth = validated_bandwidth(*training, rng)
        guesses = {
            "Thesis's method": Smoother(*training).predict(inputs[test], bandwidth),
            "Training mean": training[1].mean(axis=0),
        }
        if source == APPROXIMATE:
            guesses["Untouched input"] = inputs[test]
        if TRANSPORT in bins.series:
            guesses[TRANSPORT] = bins.series[TRANSPORT][test]
        for name, guess in guesses.items():
            yield name, size, l2_distances(guess, outputs[test]).mean()


def _cut_bins(pair: Pair, most_particles: int, mean_count: int, min_count: int) -> _Bins:
    side = pair.side_holding(most_particles)
    n = max(2, round(side / pair.side_holding(mean_count)))
    is_periodic = side == pair.header.box_size
    n_shifts = min(math.ceil(math.sqrt(ENOUGH_BINS / n**3)), MOST_SHIFTS) if is_periodic else 1
    shifts = np.indices((1, n_shifts, n_shifts)).reshape(3, -1).T * side / n / n_shifts
    series, counts = {}, {}
    for name in pair.readers:
        positions = pair.cube(name, side)
        cuts = [bin_uniformly((positions + shift) % side, n, box_size=side) for shift in shifts]
        series[name] = np.concatenate([fit_coefficients(*cut, N_TERMS) for cut in cuts])
        counts[name] = np.concatenate([np.diff(cut.offsets) for cut in cuts])
    kept = np.minimum(counts[APPROXIMATE], counts[EXACT]) >= min_count
    slabs = np.arange(len(kept)) // n**2 % n * N_SLABS // n
    overlap = f", on {n_shifts**2} overlapping grids" * (n_shifts > 1)
    description = (
        f"{kept.sum():,} bins of {side / n:.3g} Mpc/h with {min_count} particles or more (on "
        f"average {counts[EXACT][kept].sum() / max(kept.sum(), 1):,.0f}{overlap})"
    )
    return _Bins({name: rows[kept] for name, rows in series.items()}, slabs[kept], description)
