"""Neighbour search and `DistributionRegressor` on one core, beside scikit-learn."""

import itertools
import time
from functools import partial

import numpy as np
from sklearn.neighbors import KNeighborsRegressor, NearestNeighbors
from threadpoolctl import threadpool_limits

from benchmarks.timing import SHARED, best_time, print_table
from cosmoloom import DistributionRegressor, fit_coefficients, read_snapshot
from cosmoloom.distributions.binning import bin_uniformly
from cosmoloom.distributions.cosine import cosine_basis
from cosmoloom.distributions.neighbours import NeighbourIndex
from cosmoloom.papers.thesis.toy import Mixtures

cpu_time = partial(best_time, clock=time.process_time)
K, TOY_TERMS, TOY_BANDWIDTH = 10, 15, 0.17


def real_vectors(seed):
    """32,768 series of 64 terms: an N-body run in 16³ bins, on eight grids half a bin apart."""
    snapshot = read_snapshot(SHARED / "data/nbody" / seed / "nbody.hdf5")
    unit = snapshot.positions / snapshot.box_size
    shifts = itertools.product([0, 1 / 32], repeat=3)
    return np.concatenate([fit_coefficients(*bin_uniformly((unit + s) % 1, 16), 4) for s in shifts])


def search_row(name, points, queries):
    """Time building the index and searching; compare distances, since equal ones tie."""
    found = {}

    def own():
        found["own"] = NeighbourIndex(points).query(queries, K).distances

    def peer(algorithm):
        search = NearestNeighbors(n_neighbors=K, algorithm=algorithm).fit(points)
        found[algorithm] = search.kneighbors(queries)[0]

    seconds, method = cpu_time(own), NeighbourIndex(points).method
    ball, brute = (cpu_time(partial(peer, kind), repeats=1) for kind in ("ball_tree", "brute"))
    same = np.allclose(found["own"], found["ball_tree"], rtol=1e-12, atol=0)
    return name, f"{len(points):,}", method, 1e3 * seconds, ball / seconds, brute / seconds, same


def regression_row(n_pairs, rng):
    mixtures = Mixtures.draw(n_pairs, rng)
    inputs, outputs = list(mixtures.sample(300, rng)), list(mixtures.mirrored().sample(300, rng))

    def own(**options):
        return DistributionRegressor(**options).fit(inputs, outputs).predict(inputs)

    def peer():
        def series(samples):
            return np.array([cosine_basis(sample, TOY_TERMS).mean(axis=0) for sample in samples])

        model = KNeighborsRegressor(K, weights=lambda d: np.exp(-0.5 * (d / TOY_BANDWIDTH) ** 2))
        return model.fit(series(inputs), series(outputs)).predict(series(inputs))

    given = cpu_time(partial(own, n_terms=TOY_TERMS, bandwidth=TOY_BANDWIDTH))
    return f"{n_pairs:,}", 1e3 * cpu_time(own), 1e3 * given, cpu_time(peer, repeats=1) / given


def main():
    rng = np.random.default_rng(0)
    cases = [("Random, 3-D", *np.split(rng.random((n + n // 10, 3)), [n])) for n in (10**4, 10**5)]
    if SHARED.is_dir():
        points, queries = real_vectors("seed1"), real_vectors("seed2")
        cases += [("N-body bins, 64 terms", points[::s], queries[:: 10 * s]) for s in (10, 1)]
    with threadpool_limits(1):
        print_table(
            f"{K} nearest neighbours of a tenth as many queries",
            ["Vectors", "Number", "Method", "ms", "Ball tree ÷", "Brute force ÷", "Same"],
            (search_row(*case) for case in cases),
        )
        print_table(
            "Fitting and predicting the toy, 300 points a sample",
            ["Pairs", "ms, choosing T and b", "ms, given them", "NumPy and scikit-learn ÷"],
            (regression_row(n, rng) for n in (1000, 10_000)),
        )


if __name__ == "__main__":
    main()
