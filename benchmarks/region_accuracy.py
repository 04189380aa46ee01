"""The search on toys with exact answers: ``python -m benchmarks.region_accuracy [N_SEEDS]``."""

import sys
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks import toys
from benchmarks.regions import end_error, off_centre_banana
from benchmarks.timing import print_table
from cosmoloom import map_region
from cosmoloom.regions.intervals.levels import standard_levels

# The toy, the calls allowed, and the error allowed in per cent of an interval's width.
TARGETS = {
    "6-D Gaussian, condition 10⁴": (toys.gaussian, 200, 1),
    "5-D, four narrow modes": (toys.separate_modes, 1000, 2),
    "6-D banana, off centre": (off_centre_banana, 800, 3),
}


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


def main(n_seeds: int = 5) -> None:
    print_table(
        "Toys as scalar χ², from the box alone",
        ["Problem", "Aim: calls; error", "Calls: median; most", "Worst end error", "Aim met"],
        toy_rows(n_seeds),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
