"""The search over many seeds: toys with exact answers, and the coverage of its intervals.

A few CPU-minutes: ``python -m benchmarks.region_accuracy [N_SEEDS]``.
"""

import sys
from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import least_squares

from benchmarks import toys
from benchmarks.regions import PROFILE_95, end_error, off_centre_banana
from benchmarks.timing import print_table
from cosmoloom import map_region
from cosmoloom.regions.intervals.levels import standard_levels

# The toy, the calls allowed, and the error allowed in per cent of an interval's width.
TARGETS = {
    "6-D Gaussian, condition 10⁴": (toys.gaussian, 200, 1),
    "5-D, four narrow modes": (toys.separate_modes, 1000, 2),
    "6-D banana": (toys.banana, 800, 3),
    "6-D banana, off centre": (off_centre_banana, 800, 3),
}

TIMES, NOISE = np.linspace(0, 5, 20), 0.3
TRUTH = {"amplitude": 3.0, "lifetime": 1.2, "background": 0.5}
DECAY_BOX = np.array([[0, 10], [0.1, 10], [-3, 3]])
N_DATA_SETS = 200


def failing(make: Callable[..., toys.Toy], seed: int) -> toys.Toy:
    """The first toy from `seed` on, in steps of 1,000, whose modes leave room for the plane."""
    try:
        return toys.with_failing_third(make(seed=seed), seed=seed)
    except ValueError:
        return failing(make, seed + 1000)


def outcome(toy: toys.Toy, seed: int) -> tuple[int, float, bool]:
    """The calls, the worst error of any mode's intervals at any level, and whether all is found."""
    region = map_region(toy.chi2, toy.bounds, seed=seed)
    nearest = np.linalg.norm(toy.modes[:, None] - region.modes, axis=2).argmin(axis=1)
    errors = []
    for level in standard_levels(len(toy.bounds)).values():
        for exact, mode in zip(toy.mode_intervals(level), nearest, strict=True):
            errors.append(end_error(exact, region.extent(level, mode).ends))
    return region.n_evaluations, max(errors), region.converged and len(region.modes) == len(nearest)


def toy_rows(n_seeds: int) -> Iterator[list[object]]:
    for fails in False, True:
        for name, (make, allowed_calls, allowed_error) in TARGETS.items():
            problems = (
                failing(make, seed) if fails else make(seed=seed) for seed in range(n_seeds)
            )
            calls, errors, found = np.array([outcome(t, s) for s, t in enumerate(problems)]).T
            limit = round(allowed_calls * (1.5 if fails else 1))
            met = np.sum((calls <= limit) & (errors <= allowed_error) & (found == 1))
            yield [
                name + ", a third failing" * fails,
                f"{limit:,}; {allowed_error}%",
                f"{np.median(calls):.0f}; {calls.max():.0f}",
                f"{errors.max():.2f}%",
                f"{met} of {n_seeds}",
            ]


def decay(parameters: np.ndarray) -> np.ndarray:
    amplitude, lifetime, background = parameters
    return amplitude * np.exp(-TIMES / lifetime) + background


def covered(seed: int) -> np.ndarray:
    """Whether each true value lies in its interval: the search's, and one from direct fits."""
    truth = np.array(list(TRUTH.values()))
    data = decay(truth) + NOISE * np.random.default_rng(seed).normal(size=len(TIMES))

    def residuals(parameters: np.ndarray) -> np.ndarray:
        return (data - decay(parameters)) / NOISE

    def least_chi2(free: np.ndarray) -> float:
        def of_free(values: np.ndarray) -> np.ndarray:
            parameters = truth.copy()
            parameters[free] = values
            return residuals(parameters)

        return 2 * least_squares(of_free, truth[free], bounds=DECAY_BOX[free].T).cost

    low, high = map_region(residuals, DECAY_BOX, seed=seed).intervals(PROFILE_95).T
    profiled = np.array([least_chi2(free) for free in ~np.eye(3, dtype=bool)])
    direct = profiled - least_chi2(np.ones(3, dtype=bool)) <= PROFILE_95
    return np.array([(low <= truth) & (truth <= high), direct])


def coverage_rows() -> Iterator[list[object]]:
    outcomes = np.array([covered(seed) for seed in range(N_DATA_SETS)])
    for name, (ours, direct) in zip(TRUTH, outcomes.T, strict=True):
        yield [name, ours.sum(), direct.sum(), np.sum(ours != direct)]


def main(n_seeds: int = 20) -> None:
    print_table(
        "Toys as scalar χ², from the box alone",
        ["Problem", "Aim: calls; error", "Calls: median; most", "Worst end error", "Aim met"],
        toy_rows(n_seeds),
    )
    print_table(
        f"Of {N_DATA_SETS} noisy decay curves, those whose 95% profile interval holds the truth",
        ["Parameter", "Search", "Direct fits", "Data sets on which they differ"],
        coverage_rows(),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
