"""Neutrino mass and evolving dark energy from Planck, DESI DR2 and Union3, checked by true calls.

`python -m benchmarks.desi FOLDER [N_SAMPLES] [NAME ...]` keeps all calls and results in FOLDER.
With 200 samples it makes about 500 CAMB calls.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import yaml

from benchmarks.timing import SHARED, print_table
from cosmoloom.constraints.assembly import assemble
from cosmoloom.constraints.comparisons.settings import Comparison
from cosmoloom.constraints.results.findings import Findings
from cosmoloom.constraints.results.formats import COMPARISON
from cosmoloom.constraints.results.posterior import draw_posterior
from cosmoloom.constraints.results.walls import unified_intervals
from cosmoloom.constraints.results.writing import write_results
from cosmoloom.constraints.searching import Session, search
from cosmoloom.constraints.settings import Constraint
from cosmoloom.runtime.files import read_json
from cosmoloom.stages.comparisons import compare_constraints

INPUTS = SHARED / "data/cobaya"


def constraint_of(name: str, folder: Path) -> Constraint:
    """ΛCDM is the input for w0 and wa, less those two and their prior."""
    file = "planck_desi_mnu.yaml" if name == "mnu" else "planck_desi_union3_w0wa.yaml"
    info = yaml.safe_load((INPUTS / file).read_text())
    if name == "lcdm":
        del info["params"]["w"], info["params"]["wa"], info["prior"]
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(info, sort_keys=False))
    return Constraint(likelihood="cobaya", yaml=folder / f"{name}.yaml")


def constrain(name: str, folder: Path) -> None:
    constraint = constraint_of(name, folder)
    problem = assemble(constraint, downloads=folder, seed=0)
    session = Session(theory_calls=folder / "theory_calls", name=name, n_processes=os.cpu_count())
    findings = Findings(problem, search(problem, constraint, session, seed=0))
    began = time.process_time()
    draw_posterior(findings, 0)
    unified_intervals(findings, constraint)
    print(f"{name}: posterior, evidence and Feldman-Cousins in {time.process_time() - began:.1f} s")
    write_results(folder / name, findings, constraint, 0, {})


def errors_at_samples(name: str, folder: Path, n_samples: int) -> np.ndarray:
    """Return the sampled chi2 less the true one. Every prior here is flat, or counts in chi2."""
    problem, store = assemble(constraint_of(name, folder), downloads=folder, seed=0), folder / name
    true_file, likelihood = store / "true_chi2.txt", problem.load()
    table = np.loadtxt(store / "samples.txt", max_rows=n_samples)
    true_file.touch()
    for point in table[len(true_file.read_text().split()) :, 2 : 2 + len(problem.names)]:
        with true_file.open("a") as file:
            print(likelihood(problem.space.values(point)).chi2, file=file)
    return 2 * table[:, 1] - np.loadtxt(true_file, max_rows=n_samples)


def dark_energy(folder: Path) -> str:
    names, numbers = ["lcdm", "w0wa"], folder / "dark_energy/comparison.json"
    files = "summary.json", "profiles.json", "samples.txt"
    inputs = ([folder / name / file for name in names] for file in files)
    outputs = numbers, numbers.with_suffix(".tex"), [numbers.with_suffix(".png")]
    compare_constraints(*inputs, *outputs, Comparison(constraints=names), {})
    return COMPARISON.read_json(numbers)["verdict"]


def main(folder: Path, n_samples: int, names: list[str]) -> None:
    os.environ["COBAYA_PACKAGES_PATH"], rows = str(INPUTS), []
    folder.mkdir(exist_ok=True)
    for name in names:
        if not (folder / name / "summary.json").exists():
            constrain(name, folder)
        summary = read_json(folder / name / "summary.json")
        print((folder / name / "intervals.tex").read_text(), summary["sampling"])
        if n_samples and name != "lcdm":
            weights = np.exp((errors := errors_at_samples(name, folder, n_samples)) / 2)
            share, moved = weights.mean() ** 2 / np.mean(weights**2), np.log(weights.mean())
            numbers = [errors.std(), share, moved, summary["log_evidence_error"]]
            rows.append([name, summary["n_theory_calls"], *(f"{each:.3f}" for each in numbers)])
    header = ["Model", "Theory calls", "rms χ² error", "Effective share", "ln Z moves", "Its error"]
    print_table(f"Reweighting {n_samples} samples by true calls", header, rows)
    if all((folder / name / "summary.json").exists() for name in ("lcdm", "w0wa")):
        print(dark_energy(folder))


if __name__ == "__main__":
    count = int(sys.argv[2]) if len(sys.argv) > 2 else 200
    main(Path(sys.argv[1]), count, sys.argv[3:] or ["mnu", "w0wa", "lcdm"])
