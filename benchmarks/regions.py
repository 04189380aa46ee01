"""The search beside its peers, its growth with the number of parameters, and its own CPU time."""

import time
from collections.abc import Iterator
from dataclasses import replace

import emcee
import numpy as np
from iminuit import Minuit

from benchmarks import toys
from benchmarks.timing import best_time, print_table
from cosmoloom import map_region
from cosmoloom.regions.calls.evaluations import in_process
from cosmoloom.regions.intervals.levels import delta_chi2_for
from cosmoloom.regions.search.poster import poster_search

PROFILE_95 = delta_chi2_for(0.95, 1)
POSTER_CALLS = 10_000
WALKERS, STEPS = 128, 1250


def off_centre_banana(n_parameters: int = 6, *, seed: int = 0) -> toys.Toy:
    """The banana in a shifted box, since a search's first call is the middle of the box."""
    toy = toys.banana(n_parameters, seed=seed)
    shift = np.random.default_rng([seed, 1]).uniform(-6, 6, (n_parameters, 1))
    shift[1] = abs(shift[1])  # the valley's tips stay inside
    return replace(toy, bounds=toy.bounds + shift)


def end_error(exact: np.ndarray, intervals: np.ndarray) -> float:
    """The worst error of an interval's end, in per cent of the interval's width."""
    return float(100 * np.max(np.abs(intervals - exact) / np.ptp(exact, axis=1, keepdims=True)))


def by_default(toy: toys.Toy) -> tuple[int, np.ndarray]:
    region = map_region(toy.chi2, toy.bounds)
    return region.n_evaluations, region.intervals(PROFILE_95)


def by_poster(toy: toys.Toy) -> tuple[int, np.ndarray]:
    region = poster_search(
        in_process(toy.chi2), toy.bounds, max_evaluations=POSTER_CALLS, batch_size=8, linger=True
    )
    return region.n_evaluations, region.intervals(PROFILE_95)


def by_iminuit(toy: toys.Toy) -> tuple[int, np.ndarray]:
    """MIGRAD from the middle of the box, then MINOS: intervals alone, and of one mode."""
    minuit = Minuit(lambda point: float(toy.chi2(np.array(point))), toy.bounds.mean(axis=1))
    minuit.limits, minuit.errors = toy.bounds, np.ptp(toy.bounds, axis=1) / 20
    minuit.migrad().minos(cl=0.95)
    offsets = [[error.lower, error.upper] for error in minuit.merrors.values()]
    return minuit.nfcn, np.array(minuit.values)[:, None] + offsets


def by_emcee(toy: toys.Toy) -> tuple[int, np.ndarray]:
    """The extent of the samples below the level, which is how a chain gives a profile interval."""
    low, high = toy.bounds.T

    def log_density(points: np.ndarray) -> np.ndarray:
        inside = np.all((low <= points) & (points <= high), axis=1)
        return np.where(inside, -toy.chi2(points) / 2, -np.inf)

    start = np.random.default_rng(0).uniform(low, high, (WALKERS, len(low)))
    sampler = emcee.EnsembleSampler(WALKERS, len(low), log_density, vectorize=True)
    state = emcee.State(start, random_state=np.random.RandomState(0).get_state())
    sampler.run_mcmc(state, STEPS)
    chi2 = -2 * sampler.get_log_prob(flat=True)
    below = sampler.get_chain(flat=True)[chi2 <= chi2.min() + PROFILE_95]
    return WALKERS * STEPS, np.column_stack([below.min(axis=0), below.max(axis=0)])


def beside_peers() -> Iterator[list[object]]:
    problems = {
        "6-D Gaussian": toys.gaussian(),
        "5-D, four modes": toys.separate_modes(),
        "6-D banana": off_centre_banana(),
    }
    for name, toy in problems.items():
        results = (method(toy) for method in (by_default, by_poster, by_iminuit, by_emcee))
        exact = toy.intervals(PROFILE_95)
        yield [name, *(f"{n:,}; {end_error(exact, ends):.2f}%" for n, ends in results)]


def growth() -> Iterator[list[object]]:
    for name, make in ("Gaussian", toys.gaussian), ("banana", off_centre_banana):
        for d in 2, 6, 12, 20:
            toy, cells = make(d), []
            for function in toy.chi2, toy.residuals:
                start = time.process_time()
                region = map_region(function, toy.bounds)
                seconds = (time.process_time() - start) / region.n_evaluations
                error = end_error(toy.intervals(region.delta_chi2), region.intervals())
                cells += [region.n_evaluations, f"{error:.2f}%", 1e3 * seconds]
            yield [name, d, *cells, by_iminuit(toy)[0]]


def after_the_search() -> Iterator[list[object]]:
    toy = off_centre_banana()
    region = map_region(toy.chi2, toy.bounds)
    points = region.posterior_samples(100_000).points
    levels = iter(np.linspace(3, 4, 10))  # a level that was asked for before is remembered
    pairs = list(zip(*np.triu_indices(6, 1), strict=True))
    work = {
        "Intervals at one level": lambda: region.intervals(next(levels)),
        "Six profile curves": lambda: [region.profile(index) for index in range(6)],
        "Fifteen 2-D profiles": lambda: [region.profile_2d(*pair) for pair in pairs],
        "10,000 predictions": lambda: region.predict(points[:10_000]),
        "100,000 predictions": lambda: region.predict(points),
        "10,000 posterior samples": lambda: region.posterior_samples(10_000),
        "100,000 posterior samples": lambda: region.posterior_samples(100_000),
    }
    for name, task in work.items():
        yield [name, best_time(task, repeats=1, clock=time.process_time)]


def main() -> None:
    print_table(
        "Calls; worst error of a 95% profile interval's end, as a share of its width",
        ["Scalar χ²", "Default", "Poster's method, lingering", "iminuit", "emcee"],
        beside_peers(),
    )
    measures = ["error", "own CPU ms a call"]
    print_table(
        "Growth with the number of parameters",
        ["Toy", "d", "Scalar: calls", *measures, "Residuals: calls", *measures, "iminuit: calls"],
        growth(),
    )
    print_table("From the surrogate of a 6-D banana", ["Work", "CPU s"], after_the_search())


if __name__ == "__main__":
    main()
