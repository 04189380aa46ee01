"""Theory calls and errors on real likelihoods through CAMB, beside Cobaya's minimiser and MCMC.

``python -m benchmarks.theory [INPUT ...] [--seeds N] [--priors-alone] [--peers]``. An input takes
5 to 10 CPU-minutes a seed, most of them for the true calls that judge it.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cobaya
import numpy as np
import yaml

from benchmarks.timing import SHARED, best_time, print_table
from cosmoloom.constraints.assembly import assemble
from cosmoloom.constraints.problem import Problem
from cosmoloom.constraints.searching import Session, search
from cosmoloom.constraints.settings import Constraint
from cosmoloom.likelihoods.cmb.published import WIDE_BOX
from cosmoloom.regions.intervals.boundary import extremes
from cosmoloom.regions.theory.result import TheoryRegion

COBAYA = ["planck", "planck_desi_mnu", "planck_desi_union3_w0wa", "spt3g"]
NO_CMB = "desi_union3_w0wa"
BUILT_IN = {"planck2018_lite": "planck2018", "wmap7_tt": "wmap7"}
N_FRESH = 40
RISE_95 = 3.841
PRIMORDIAL = {"logA", "lnA", "ns"}  # Cobaya changes these without new transfer functions


def without_cmb() -> Path:
    """Write DESI and Union3 alone, whose joint region has a long shelf towards low omch2."""
    given = yaml.safe_load((SHARED / "data/cobaya/planck_desi_union3_w0wa.yaml").read_text())
    given["likelihood"] = {k: v for k, v in given["likelihood"].items() if "planck" not in k}
    kept = "H0", "ombh2", "omch2", "w", "wa"
    given["params"] = {name: {"prior": given["params"][name]["prior"]} for name in kept}
    given["params"]["ombh2"]["prior"] = {"dist": "norm", "loc": 0.02218, "scale": 0.00055}
    given["params"] |= {"mnu": 0.06, "omegam": None, "rdrag": None}
    path = Path(tempfile.mkdtemp(), f"{NO_CMB}.yaml")
    path.write_text(yaml.safe_dump(given, sort_keys=False))
    return path


def searched(name: str, seed: int, *, priors_alone: bool) -> tuple[Problem, TheoryRegion]:
    if name in BUILT_IN:
        data = SHARED / "data/cmb" / BUILT_IN[name]
        constraint = Constraint(likelihood=name, data=data, bounds=WIDE_BOX)
    else:
        path = without_cmb() if name == NO_CMB else SHARED / f"data/cobaya/{name}.yaml"
        constraint = Constraint(likelihood="cobaya", yaml=path)
    problem = assemble(constraint, downloads=Path(tempfile.gettempdir()), seed=seed)
    if priors_alone:
        parameters = problem.space.parameters.items()
        bare = {key: replace(each, start=None, step=None) for key, each in parameters}
        problem = replace(problem, space=replace(problem.space, parameters=bare))
    return problem, search(problem, constraint, Session(n_processes=2), seed=seed)


def errors(problem: Problem, region: TheoryRegion) -> list[float]:
    """The rms error of chi2 at fresh posterior samples, and the worst end of an interval in σ.

    The ends are those of the theory's parameters. A true call at an end's best fit should lie
    1.96σ above the best true call.
    """
    likelihood, rng = problem.load(), np.random.default_rng(7)

    def true(points: np.ndarray) -> np.ndarray:
        return np.array([likelihood(problem.space.values(point)).chi2 for point in points])

    points, chi2 = region.posterior_samples(4000)
    rows = rng.choice(len(points), N_FRESH, replace=False)
    dear = region.theory_parameters
    ends = region.box.from_cube(extremes(region._patches(RISE_95)[0], rng)[dear])
    ends = ends[~region.extent(RISE_95).at_wall[dear]]
    offsets = np.sqrt(true(ends) - region.chi2_min) - np.sqrt(RISE_95)
    return [float(np.sqrt(np.mean((chi2[rows] - true(points[rows])) ** 2))), np.abs(offsets).max()]


def accuracy_row(name: str, seed: int, *, priors_alone: bool) -> list[object]:
    began = time.perf_counter()
    problem, region = searched(name, seed, priors_alone=priors_alone)
    counts = [region.n_theory_calls, region.converged, region.n_replays]
    return [name, seed, *counts, time.perf_counter() - began, *errors(problem, region)]


def counted_run(
    problem: Problem, region: TheoryRegion, chi2: Callable[[np.ndarray], np.ndarray], sampler: dict
) -> tuple[int, cobaya.sampler.Sampler]:
    """Run one of Cobaya's samplers on `chi2`, and count the transfer functions that it needs.

    It starts as the input says, and is told CAMB's speeds so that it oversamples the fast blocks.
    """
    dear = [problem.names[index] for index in region.theory_parameters]
    calls = []

    class Transfers(cobaya.Theory):
        params, speed = dict.fromkeys(name for name in dear if name not in PRIMORDIAL), 0.3

        def calculate(self, state: dict, want_derived: bool = True, **values: float) -> None:
            calls.append(values)

        def get_transfers(self) -> None:
            pass

    class Spectra(cobaya.Theory):
        params, speed = dict.fromkeys(name for name in dear if name in PRIMORDIAL), 0.8

        def get_requirements(self) -> list[str]:
            return ["transfers"]

        def get_spectra(self) -> None:
            pass

    class Data(cobaya.Likelihood):
        params, speed = dict.fromkeys(name for name in problem.names if name not in dear), 300

        def get_requirements(self) -> list[str]:
            return ["spectra", *dear]

        def logp(self, **values: float) -> float:
            point = np.array([self.provider.get_param(problem.names)])
            return -chi2(point)[0] / 2 if region.allows(point)[0] else -np.inf

    params = {
        name: {
            "prior": [each.low, each.high],
            "ref": [each.start, each.step],
            "proposal": each.step,
        }
        for name, each in problem.space.parameters.items()
    }
    model = {"theory": {"transfers": Transfers, "spectra": Spectra}, "likelihood": {"data": Data}}
    info = model | {"params": params, "sampler": sampler, "debug": 40}
    finished = cobaya.run(info, no_mpi=True)[1]
    return len(calls), finished


def peer_rows(name: str, problem: Problem, region: TheoryRegion) -> list[list[object]]:
    """Cobaya's defaults: the minimiser on the replayed likelihood, the MCMC on its surrogate."""
    values = problem.space.values(region.best_fit)
    seconds = best_time(partial(problem.load(), values), repeats=1, clock=time.process_time)

    def surrogate(points: np.ndarray) -> np.ndarray:
        return region._modes[0].surrogate.chi2(region.box.to_cube(points))

    n_fit, fit = counted_run(problem, region, region.predict, {"minimize": {"seed": 0}})
    excess = fit.products()["minimum"]["chi2"] - region.predict(region.best_fit)[0]
    mcmc = {"mcmc": {"seed": 0, "measure_speeds": False}}
    n_chain = counted_run(problem, region, surrogate, mcmc)[0]
    runs = [
        ("Cosmoloom", region.n_theory_calls, "best fit, profiles, posterior, evidence"),
        ("Cobaya's minimize", n_fit, f"best fit, {excess:+.2f} in χ²"),
        ("Cobaya's mcmc", n_chain, "posterior, to R - 1 < 0.01"),
    ]
    return [[name, tool, n_calls, n_calls * seconds / 60, gives] for tool, n_calls, gives in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", default=[*COBAYA, NO_CMB, *BUILT_IN])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--priors-alone", action="store_true", help="ignore ref and proposal")
    parser.add_argument("--peers", action="store_true", help="count Cobaya's calls instead")
    options = parser.parse_args()
    os.environ.setdefault("COBAYA_PACKAGES_PATH", str(SHARED / "data/cobaya"))
    if options.peers:
        names = [name for name in options.inputs if name in COBAYA]
        rows = (r for n in names for r in peer_rows(n, *searched(n, 0, priors_alone=False)))
        print_table(
            "Beside Cobaya", ["Input", "Tool", "Calls", "CAMB's CPU-minutes", "Gives"], rows
        )
        return
    header = ["Input", "Seed", "Theory calls", "Converged", "Replays", "Seconds on two cores"]
    header += ["rms χ² error", "Worst 95% end, σ"]
    runs = ((name, seed) for name in options.inputs for seed in range(options.seeds))
    rows = (accuracy_row(*run, priors_alone=options.priors_alone) for run in runs)
    print_table("Searches on a model of the theory", header, rows)


if __name__ == "__main__":
    main()
