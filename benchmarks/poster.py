"""The cost of a step of the poster's search as its calls pile up, beside two other ways."""

import time
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from benchmarks.timing import best_time, print_table
from benchmarks.toys import gaussian
from cosmoloom.regions.calls.evaluations import in_process
from cosmoloom.regions.search.poster import poster_search
from cosmoloom.regions.surrogate.neighbour_process import NeighbourProcess

N_STEPS, N_CANDIDATES, N_NEIGHBOURS = 300, 250, 45
LARGEST_DENSE = 4000  # at 40,000 points the covariance alone fills 13 GB
TOY = gaussian(6, condition=100)


def sample(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Points of the unit cube, and the toy's chi2 there."""
    unit = np.random.default_rng(n).random((n, len(TOY.bounds)))
    return unit, TOY.chi2(TOY.bounds[:, 0] + unit * np.ptp(TOY.bounds, axis=1))


def our_step(n: int) -> float:
    """The mean time of a whole step, once `n` calls are known."""
    evaluate, stamps = in_process(TOY.chi2), []
    known = evaluate(np.random.default_rng(n).uniform(*TOY.bounds.T, (n, len(TOY.bounds))))
    poster_search(
        evaluate,
        TOY.bounds,
        chi2_limit=12.59,
        known=known,
        max_evaluations=n + N_STEPS + 1,
        report=lambda *_: stamps.append(time.process_time()),
    )
    return (stamps[-1] - stamps[1]) / N_STEPS


def dense(points: np.ndarray, chi2: np.ndarray, queries: np.ndarray) -> None:
    process = GaussianProcessRegressor(Matern(3, nu=2.5), optimizer=None, normalize_y=True)
    process.fit(points, chi2).predict(queries, return_std=True)


def local(tree: KDTree, chi2: np.ndarray, queries: np.ndarray) -> None:
    """The same neighbourhoods by SciPy's tree, whose rebuilding is not counted, and NumPy."""
    near = tree.query(queries, N_NEIGHBOURS)[1]
    members = np.concatenate([tree.data[near], queries[:, None]], axis=1)
    norms = np.sum(members**2, axis=2)
    s = np.sqrt(np.abs(norms[:, None] + norms[:, :, None] - 2 * members @ members.mT))
    covariance = (1 + s + s**2 / 3) * np.exp(-s)
    weights = np.linalg.solve(covariance[:, :-1, :-1], covariance[:, :-1, -1:])[..., 0]
    np.sum(weights * chi2[near], axis=1), np.sum(weights * covariance[:, -1, :-1], axis=1)


def cpu_time(function, *arguments, repeats: int = 3) -> float:
    return best_time(lambda: function(*arguments), repeats=repeats, clock=time.process_time)


def steps() -> Iterator[list]:
    candidates = sample(N_CANDIDATES)[0]
    for n in 400, 4000, 40_000:
        points, chi2 = sample(n)
        ours, numpy = our_step(n), cpu_time(local, KDTree(points), chi2, candidates)
        row = [f"{n:,}", 1e3 * ours, 1e3 * numpy, numpy / ours]
        if n > LARGEST_DENSE:
            yield [*row, "not run", ""]
        else:
            peer = cpu_time(dense, points, chi2, candidates, repeats=2)
            yield [*row, 1e3 * peer, peer / ours]


def predictions() -> Iterator[list]:
    points, chi2 = sample(40_000)
    process, tree = NeighbourProcess(points.shape[1], len(points)), KDTree(points)
    process.add(points, chi2)
    for n in 1000, 10_000:
        queries = sample(n)[0]
        ours = cpu_time(process.predict, queries, repeats=2)
        numpy = sum(cpu_time(local, tree, chi2, q, repeats=1) for q in np.split(queries, n // 50))
        yield [f"{n:,}", 1e6 * ours / n, 1e6 * numpy / n, numpy / ours]


def main() -> None:
    print_table(
        f"A step of the poster's search: six parameters, {N_CANDIDATES} candidates, CPU ms",
        ["Calls so far", "Cosmoloom", "SciPy + NumPy", "Ratio", "scikit-learn's process", "Ratio"],
        steps(),
    )
    print_table(
        "Prediction from 40,000 calls, CPU µs a point",
        ["Points", "Cosmoloom", "SciPy + NumPy", "Ratio"],
        predictions(),
    )


if __name__ == "__main__":
    main()
