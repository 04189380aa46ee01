"""Whether `converged` can be believed on cuts, long valleys, noise and very precise data.

About 90 CPU-seconds a seed: ``python -m benchmarks.hard_regions [N_SEEDS [FIRST_SEED]]``.
"""

import sys
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks import hard_problems as hard
from benchmarks.timing import print_table
from cosmoloom import map_region

# The problems, and the arguments of `map_region` for one of them.
KINDS: dict[str, tuple[dict, Callable[[hard.Problem], dict]]] = {
    "Cuts, found from the calls": (hard.CUTS, lambda p: {"function": p}),
    "Cuts, stated by `allows`": (hard.CUTS, lambda p: {"function": p, "allows": p.allows}),
    "Long valleys, as χ²": (hard.VALLEYS, lambda p: {"function": p}),
    "Long valleys, as residuals": (hard.VALLEYS, lambda p: {"function": p.residuals}),
    "Precise data, as χ²": (hard.PRECISE, lambda p: {"function": p}),
    "Noise, steps and accidents": (hard.ROUGH, lambda p: {"function": p}),
    "One parameter": (hard.ONE_PARAMETER, lambda p: {"function": p}),
}


def rows(seeds: range) -> Iterator[list[object]]:
    for kind, (makers, arguments) in KINDS.items():
        calls, errors = [], {}
        for name, seed in ((name, seed) for name in makers for seed in seeds):
            problem = makers[name](np.random.default_rng(seed))
            region = map_region(bounds=problem.bounds, seed=seed, **arguments(problem))
            calls.append(region.n_evaluations)
            if region.converged:
                errors[f"{name}, seed {seed}"] = problem.end_error(region)
        worst = max(errors, key=errors.__getitem__)
        spent = f"{np.median(calls):.0f}; {max(calls)}"
        yield [kind, f"{len(errors)} of {len(calls)}", spent, f"{errors[worst]:.1f}%", worst]


def main(n_seeds: int = 2, first_seed: int = 100) -> None:
    print_table(
        "Hard problems; the error is that of any interval's end, as a share of its width",
        ["Kind", "Converged", "Calls: median; most", "Worst error if converged", "In"],
        rows(range(first_seed, first_seed + n_seeds)),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
