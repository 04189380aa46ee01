"""Posterior samples of the surrogate, in GetDist's format."""

import io
import re
from pathlib import Path

import numpy as np

from cosmoloom.constraints.formats import SAMPLES
from cosmoloom.constraints.problem import Problem
from cosmoloom.runtime.files import write_text


def getdist_names(names: list[str]) -> list[str]:
    """GetDist splits names at spaces and gives meaning to ``*``, ``?`` and ``#``."""
    safe = [re.sub(r"[\s*?#]", "_", name) for name in names]
    return [name if safe.count(name) == 1 else f"{name}_{n}" for n, name in enumerate(safe)]


def write_getdist(
    root: Path, points: np.ndarray, chi2: np.ndarray, problem: Problem, *, headline: str
) -> None:
    """Write samples of equal weight for ``getdist.loadMCSamples(root)``, under a `headline`."""
    derived = [problem.derived(name)(points) for name in problem.derived_names]
    everything = problem.names + problem.derived_names
    names = dict(zip(everything, getdist_names(everything), strict=True))

    chain = io.StringIO()
    header = f"{headline}\nweight minuslogpost {' '.join(names.values())}"
    table = np.column_stack([np.ones(len(chi2)), chi2 / 2, points, *derived])
    np.savetxt(chain, table, fmt="%.15g", header=header)

    def symbol(name: str) -> str:
        return problem.latex.get(name) or re.sub(r"[^A-Za-z0-9]", r"\\,", name)

    star = dict.fromkeys(problem.derived_names, "*")
    files = {
        ".txt": [chain.getvalue().rstrip()],
        ".paramnames": [f"{names[n]}{star.get(n, '')}\t{symbol(n)}" for n in everything],
        ".ranges": [f"{names[n]} {low!r} {high!r}" for n, (low, high) in problem.box.items()],
        ".properties.ini": [
            *(f"{key} = {value}" for key, value in SAMPLES.tag().items()),
            "sampler = uncorrelated",
            "burn_removed = T",
        ],
    }
    for suffix, lines in files.items():
        write_text(root.with_name(root.name + suffix), "\n".join(lines) + "\n")
