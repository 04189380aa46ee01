"""Posterior samples in GetDist's format."""

import io
import re
from pathlib import Path

import numpy as np

from cosmoloom.constraints.results.findings import Findings
from cosmoloom.constraints.results.formats import SAMPLE_SUFFIXES, SAMPLES
from cosmoloom.constraints.results.latex import latex_math, latex_symbol
from cosmoloom.constraints.results.posterior import Posterior
from cosmoloom.likelihoods.protocol import SHARE
from cosmoloom.runtime.files import write_text


def write_getdist(root: Path, posterior: Posterior, findings: Findings, *, headline: str) -> None:
    """Write samples for ``getdist.loadMCSamples(root)``, under a `headline`."""
    problem, columns = findings.problem, posterior.columns
    safe = [re.sub(r"[\s*?#]", "_", name) for name in columns]  # GetDist gives these a meaning
    unique = [name if safe.count(name) == 1 else f"{name}_{n}" for n, name in enumerate(safe)]
    names = dict(zip(columns, unique, strict=True))

    chain = io.StringIO()
    header = f"{headline}\nweight minuslogpost {' '.join(unique)}"
    weights = np.ones_like(posterior.minus_log_density)
    table = np.column_stack([weights, posterior.minus_log_density, *columns.values()])
    np.savetxt(chain, table, fmt="%.15g", header=header)

    def entry(name: str) -> str:
        symbol = latex_math(problem.latex.get(name, "")) or latex_symbol(name.replace(SHARE, "χ²_"))
        return f"{names[name]}{'*' * (name not in problem.names)}\t{symbol}"

    limits = {name: ends for term in problem.terms for name, ends in term.derived.items()}
    limits |= dict(zip(problem.names, findings.region.bounds.tolist(), strict=True))
    contents = [
        [chain.getvalue().rstrip()],
        [entry(name) for name in columns],
        [
            " ".join([names[name], *("N" if end is None else repr(end) for end in limits[name])])
            for name in columns
            if name in limits
        ],
        [
            *(f"{key} = {value}" for key, value in SAMPLES.tag().items()),
            "sampler = uncorrelated",
            "burn_removed = T",
        ],
    ]
    for suffix, lines in zip(SAMPLE_SUFFIXES, contents, strict=True):
        write_text(root.with_name(root.name + suffix), "\n".join(lines) + "\n")


def read_getdist(chain: Path, names: list[str]) -> dict[str, np.ndarray]:
    """Return the samples of the first parameters that `write_getdist` wrote, under `names`."""
    columns = np.loadtxt(chain, usecols=range(2, 2 + len(names)), ndmin=2, encoding="utf-8").T
    return dict(zip(names, columns, strict=True))


def remove_getdist(root: Path) -> None:
    """Remove the samples that an earlier run wrote, if their tag shows that one did."""
    files = [root.with_name(root.name + suffix) for suffix in SAMPLE_SUFFIXES]
    if files[-1].is_file() and SAMPLES.name.encode() in files[-1].read_bytes():
        for file in files:
            file.unlink(missing_ok=True)
