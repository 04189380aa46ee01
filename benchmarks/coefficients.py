"""Binning and `fit_coefficients` on one core, beside NumPy and FINUFFT."""

import itertools
import time
from functools import partial, reduce

import finufft
import numpy as np

from benchmarks.timing import best_time, print_table
from cosmoloom import fit_coefficients
from cosmoloom.distributions.binning import bin_uniformly, default_bins_per_side
from cosmoloom.distributions.cosine import cosine_basis, transform_axes

cpu_time = partial(best_time, clock=time.process_time)
PEER_POINTS, PEER_BINS = 2**15, 1000  # the peers go bin by bin, so a part shows their rate
CASES = [  # dimensions, points a bin (or the mean of ragged bins), terms
    *((3, count, n_terms) for count in (64, 4096) for n_terms in (4, 8)),
    (3, 2, 4),
    (3, "ragged", 4),
    (1, 1000, 20),
    (2, 256, 10),
    (4, 256, 4),
    (5, 256, 3),
    (6, 256, 3),
    (6, 4096, 4),
]


def by_numpy(points, offsets, n_terms):
    """One matrix product a bin, between the products of each half of the axes."""

    def outer(left, right):
        return (left[:, :, None] * right[:, None]).reshape(len(left), -1)

    rows, half = [], points.shape[1] // 2
    for start, stop in itertools.pairwise(offsets):
        bases = cosine_basis(points[start:stop].T, n_terms)
        left = reduce(outer, bases[:half]) if half else np.ones((stop - start, 1))
        rows.append((left.T @ reduce(outer, bases[half:])).ravel() / (stop - start))
    return np.array(rows)


def by_finufft(points, offsets, n_terms):
    """One type-1 transform a bin with a shared plan, folded from exponentials into cosines."""
    n_dimensions, n_modes = points.shape[1], 2 * n_terms - 1
    plan = finufft.Plan(1, (n_modes,) * n_dimensions, eps=1e-5, nthreads=1)
    angles, modes = np.ascontiguousarray(np.pi * points.T), []
    for start, stop in itertools.pairwise(offsets):
        plan.setpts(*angles[:, start:stop])
        modes.append(plan.execute(np.full(stop - start, 1 / (stop - start), complex)).real.ravel())
    fold = (np.arange(n_terms)[:, None] == abs(np.arange(n_modes) - n_terms + 1)) / np.sqrt(2)
    fold[0] *= np.sqrt(2)
    return transform_axes(np.array(modes), fold, n_dimensions)


def fitting_row(n_dimensions, count, n_terms, rng):
    counts = rng.lognormal(3, 1.5, 2**15).astype(int) + 1 if count == "ragged" else [count] * 2**19
    offsets = np.concatenate([[0], np.cumsum(counts)])
    points = rng.random((2**20 + 10**5, n_dimensions))

    def nanoseconds(method, n_points, n_bins=None):
        part = offsets[offsets <= n_points][:n_bins]
        return 1e9 * cpu_time(partial(method, points[: part[-1]], part, n_terms)) / part[-1]

    small, large = (nanoseconds(fit_coefficients, n) for n in (10**5, 10**6))
    peers = by_numpy, *[by_finufft] * (n_dimensions <= 3)
    times = [nanoseconds(peer, PEER_POINTS, PEER_BINS) for peer in peers]
    first = points[: offsets[8]], offsets[:9], n_terms
    error = abs(fit_coefficients(*first) - by_numpy(*first)).max()
    assert abs(peers[-1](*first) - by_numpy(*first)).max() < 1e-3
    return n_dimensions, count, n_terms, small, large, *[*times, ""][:2], min(times) / large, error


def bin_by_numpy(positions, n):
    cells, points = np.divmod(positions * n, 1)
    bins = np.ravel_multi_index(cells.astype(int).T, (n, n, n), mode="clip")
    order = np.argsort(bins.astype(np.uint16), kind="stable")  # a radix sort
    return points.take(order, axis=0), np.cumsum(np.bincount(bins))


def binning_row(n_points, rng):
    arguments = rng.random((n_points, 3), np.float32), default_bins_per_side(n_points)
    own, peer = (cpu_time(partial(f, *arguments)) for f in (bin_uniformly, bin_by_numpy))
    return f"{n_points:,}", 1e9 * own / n_points, 1e9 * peer / n_points, peer / own


def main():
    rng = np.random.default_rng(0)
    print_table(
        "Cosine coefficients, in ns a point",
        ["D", "Points a bin", "T", "10⁵ points", "10⁶", "NumPy", "FINUFFT", "Ratio", "Error"],
        (fitting_row(*case, rng) for case in CASES),
    )
    print_table(
        "Binning in memory, in ns a point",
        ["Points", "Cosmoloom", "NumPy", "Ratio"],
        (binning_row(n, rng) for n in (400_000, 4_000_000)),
    )


if __name__ == "__main__":
    main()
