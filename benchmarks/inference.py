"""Evidence and Feldman-Cousins intervals against exact answers, and the coverage of a real fit.

`python -m benchmarks.inference coverage` runs the last alone, which takes some minutes.
"""

import sys
import time
from collections.abc import Iterator

import emcee
import numpy as np

from benchmarks import known_answers as known
from benchmarks.timing import print_table
from cosmoloom import map_region
from cosmoloom.regions.intervals.levels import ONE_SIGMA, delta_chi2_for

EVIDENCE_CASES = {
    **{f"Gaussian, d = {d}": known.gaussian(d, seed=d) for d in (2, 5, 10, 20)},
    "Curved ridge, d = 2": known.ridge(2, bend=1.5),
    "Curved ridge, d = 8": known.ridge(8, bend=0.7),
    "Three modes, d = 3": known.modes(
        [[-14, 6, 0], [11, 9, -8], [2, -17, 12]], [1.0, 1.4, 1.8], [0.2, 0.5, 0.3]
    ),
    "Cut by a wall at its peak, d = 5": known.cut_by_wall(5, 0),
    "Cut by a wall 2σ past it, d = 3": known.cut_by_wall(3, 2),
    "A broad mode above the level, d = 4": known.modes(
        [[-12, 4, 0, 9], [13, 8, -6, -3]], [0.8, 2.6], [0.6, 0.4]
    ),
    "Student's t with 2 degrees, d = 3": known.heavy_tails(3, 2),
    "A well in a plateau, d = 3": known.on_plateau(3, 16),
}
SEEDS = 1, 2, 3

X = np.linspace(0, 4, 24)
NOISE = 0.1
BOUNDS = [[0, 4], [1, 8], [0.1, 1.5]]
N_DATA_SETS = 1000


def evidence() -> Iterator[list[object]]:
    for name, case in EVIDENCE_CASES.items():
        found = []
        for seed in SEEDS:
            region = map_region(case.function, case.bounds, seed=seed)
            began = time.process_time()
            value, error = region.log_evidence(seed)
            seconds = time.process_time() - began
            found.append([abs(value - case.log_evidence), error, region.n_evaluations, seconds])
        misses, errors, calls, times = np.transpose(found)
        covered = f"{np.sum(misses < errors)} of {len(SEEDS)}"
        yield [
            name,
            f"{misses.max():.3f}",
            f"{errors.max():.3f}",
            covered,
            int(calls.max()),
            times.mean(),
        ]


def bounded_mean() -> Iterator[list[object]]:
    for form, reduce in ("χ²", lambda r: r @ r), ("Residuals", np.asarray):
        worst = {"unified": 0.0, "profile": 0.0}
        for x in np.arange(-3, 3.2, 0.3):
            region = map_region(
                lambda p, x=x, reduce=reduce: reduce(
                    np.array([p[0] + p[1] - x, p[1]]) / [0.6, 0.8]
                ),
                [[0, 12], [-9, 11]],
            )
            for probability in ONE_SIGMA, 0.9, 0.95, 0.99:
                exact = known.bounded_mean_interval(x, probability)
                found = {
                    "unified": region.feldman_cousins(0, probability),
                    "profile": region.intervals(delta_chi2_for(probability, 1))[0],
                }
                worst = {key: max(worst[key], *np.abs(found[key] - exact)) for key in worst}
        yield [form, *(f"{error:.3f}" for error in worst.values())]


def decay(point: np.ndarray) -> np.ndarray:
    """A line that saturates as it grows, on a background that decays."""
    strength, height, rate = point
    return height * np.exp(-rate * X) + np.log1p(2 * strength) / 2 * np.exp(-((X - 1.2) ** 2))


def coverage() -> Iterator[list[object]]:
    """Each data set is searched afresh, and its intervals built from that search alone."""
    for strength in 0.0, 0.15:
        rng, truth = np.random.default_rng(round(100 * strength)), np.array([strength, 3.0, 0.6])
        hits = []
        for _ in range(N_DATA_SETS):
            data = decay(truth) + NOISE * rng.normal(size=len(X))
            region = map_region(
                lambda point, data=data: (decay(point) - data) / NOISE,
                BOUNDS,
                n_probes=0,
                start=[0.1, 3, 0.5],
            )
            for probability in ONE_SIGMA, 0.95:
                unified = region.feldman_cousins(0, probability)
                profile = region.intervals(delta_chi2_for(probability, 1))[0]
                hits.append([low <= strength <= high for low, high in (unified, profile)])
        shares = np.reshape(hits, (N_DATA_SETS, 2, 2)).mean(axis=0)
        for p, found in zip((ONE_SIGMA, 0.95), shares, strict=True):
            nominal = f"{p:.1%} ± {np.sqrt(p * (1 - p) / N_DATA_SETS):.1%}"
            yield [strength, nominal, *(f"{share:.1%}" for share in found)]


def beside_emcee() -> Iterator[list[object]]:
    """Both sample the same surrogate. emcee has its usual move, and its burn-in is left out."""
    for name in "Gaussian, d = 10", "Curved ridge, d = 8":
        case = EVIDENCE_CASES[name]
        region = map_region(case.function, case.bounds)
        began = time.process_time()
        posterior = region.posterior()
        own = posterior.effective_size / (time.process_time() - began)
        sampler = emcee.EnsembleSampler(
            128, len(case.bounds), lambda p, r=region: -r.predict(p) / 2, vectorize=True
        )
        began = time.process_time()
        sampler.run_mcmc(posterior.points[:128], 6000)
        seconds = time.process_time() - began
        plain = 128 * 6000 / sampler.get_autocorr_time(tol=0).max() / seconds
        yield [name, round(own), round(plain), f"{own / plain:.0f}×"]


def main() -> None:
    if sys.argv[1:] != ["coverage"]:
        header = ["Likelihood", "Worst miss", "Largest error", "Covered", "Most calls", "CPU s"]
        print_table(f"ln Z over {len(SEEDS)} seeds", header, evidence())
        header = ["Given as", "Feldman-Cousins", "Profile interval"]
        print_table("Worst error of an end in σ, for a mean bounded at 0", header, bounded_mean())
        header = ["Likelihood", "Cosmoloom", "Plain emcee", "Ratio"]
        print_table("Effective samples for each CPU second", header, beside_emcee())
    header = ["True strength", "Nominal", "Feldman-Cousins", "Profile interval"]
    print_table(f"Coverage over {N_DATA_SETS:,} data sets", header, coverage())


if __name__ == "__main__":
    main()
