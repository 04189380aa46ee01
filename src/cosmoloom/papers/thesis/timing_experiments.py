"""Chapter 4: what fitting and regression cost on this machine. Every rank takes part."""

import platform
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from cosmoloom.distributions.cosine import fit_coefficients
from cosmoloom.distributions.samples import Samples
from cosmoloom.distributions.smoother import Smoother, Smoothing, kernel_weights
from cosmoloom.papers.curves import Result, curve
from cosmoloom.papers.thesis.toy import Mixtures
from cosmoloom.runtime.parallel import SERIAL, World

REPEATS = 7
POINTS_PER_SAMPLE, TOY_TERMS = 1000, 15
N_TRAINING, N_TEST, POINTS_PER_REGRESSION_SAMPLE = 900, 100, 100
BANDWIDTH = 0.2  # about the best for the toy; the time does not depend on it
MACHINE = f"timed on {platform.machine()}, best of {REPEATS}"


def fitting_by_terms(rng: np.random.Generator, _: World) -> Result:
    points, terms = rng.random((100, 6)), range(1, 9)
    seconds = [_best_time(partial(fit_coefficients, points, [0, len(points)], t)) for t in terms]
    return Result(
        f"100 random points in six dimensions; {MACHINE}",
        [curve("One core", n_terms=list(terms), seconds=seconds)],
    )


def fitting_by_ranks(rng: np.random.Generator, world: World) -> Result:
    n_samples, ranks = 1000, list(range(1, world.size + 1))
    seconds = [_fitting_time(n_samples, n_ranks, rng, world) for n_ranks in ranks]
    return Result(
        f"{n_samples:,} toy samples of {POINTS_PER_SAMPLE:,} points, T = {TOY_TERMS}; {MACHINE}",
        [
            curve("Parallel", n_ranks=ranks, seconds=seconds),
            curve("Sequential", n_ranks=ranks, seconds=seconds[0]),
        ],
    )


def fitting_by_size(rng: np.random.Generator, world: World) -> Result:
    sizes = [100, 300, 1000, 3000, 10000]
    return Result(
        f"toy samples of {POINTS_PER_SAMPLE:,} points, T = {TOY_TERMS}; {MACHINE}; "
        f"MPI ranks in parallel: {world.size}",
        [
            curve(
                name, n_samples=sizes, seconds=[_fitting_time(n, ranks, rng, world) for n in sizes]
            )
            for name, ranks in (("Parallel", world.size), ("Sequential", 1))
        ],
    )


def regression_by_terms(
    rng: np.random.Generator, world: World, *, n_dimensions: int, most_terms: int, k: int
) -> Result:
    """Time building the search and predicting, with one toy mixture along each axis."""
    from sklearn.neighbors import BallTree

    shape = N_TRAINING + N_TEST, POINTS_PER_REGRESSION_SAMPLE
    axes = [Mixtures.draw(shape[0], rng).sample(shape[1], rng) for _ in range(n_dimensions)]
    samples, terms = Samples.of(np.stack(axes, axis=-1)), range(2, most_terms + 1)

    def smooth(smoothing: Smoothing, training: np.ndarray, queries: np.ndarray) -> np.ndarray:
        return Smoother(training, training, n_dimensions, smoothing).predict(queries, BANDWIDTH)

    def by_ball_tree(training: np.ndarray, queries: np.ndarray) -> np.ndarray:
        distances, rows = BallTree(training).query(queries, k)
        return (kernel_weights(distances, BANDWIDTH, "gaussian")[:, None] @ training[rows])[:, 0]

    methods: dict[str, Callable[..., np.ndarray]] = {
        "K nearest": partial(smooth, Smoothing(k)),
        "All training data": partial(smooth, Smoothing("all")),
        "K nearest, by ball tree": by_ball_tree,
    }
    series = [np.split(samples.coefficients(t), [N_TRAINING]) for t in terms]
    return Result(
        f"{N_TRAINING} training and {N_TEST} test samples of {shape[1]} toy points in "
        f"{n_dimensions}-D, K = {k}; {MACHINE}",
        [
            curve(name, n_terms=list(terms), seconds=[_best_time(partial(run, *s)) for s in series])
            for name, run in methods.items()
        ],
    )


def _fitting_time(n_samples: int, n_ranks: int, rng: np.random.Generator, world: World) -> float:
    """Time the first `n_ranks` ranks at fitting an equal share of the samples each."""
    n_own = -(-n_samples // n_ranks) if world.rank < n_ranks else 1
    samples = Samples.of(Mixtures.draw(n_own, rng).sample(POINTS_PER_SAMPLE, rng))
    return _best_time(partial(samples.coefficients, TOY_TERMS), world)


def _best_time(work: Callable[[], object], world: World = SERIAL) -> float:
    """Return the least, over repeats, of the slowest rank's time."""
    seconds = []
    for _ in range(REPEATS):
        world.barrier()
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return float(np.max(world.allgather(seconds), axis=0).min())
