"""One constraint from its settings to its folder of results, for the workflow and the command."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from cosmoloom.constraints.assembly import assemble
from cosmoloom.constraints.results.findings import Findings
from cosmoloom.constraints.results.writing import write_results
from cosmoloom.constraints.searching import AnyRegion, Session, search
from cosmoloom.constraints.settings import Constraint
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.runtime.progress import Progress

logger = logging.getLogger(__name__)


def run_constraint(
    constraint: Constraint,
    folder: Path,
    *,
    calls: Path,
    name: str,
    theory_calls: Path,
    downloads: Path,
    seed: int,
    provenance: Provenance,
    world: World = SERIAL,
    n_processes: int = 1,
) -> dict[str, Any] | None:
    """Search a constraint and write its results. Returns the summary, on the root."""
    problem = assemble(constraint, downloads=downloads, seed=seed, calls=calls)
    seed = seed if constraint.seed is None else constraint.seed
    if world.size > constraint.batch_size:
        logger.info("Raise batch_size from %d to keep every rank busy.", constraint.batch_size)
    provenance = provenance | {"seed": seed, "packages": problem.identity["versions"]}
    summary: dict[str, Any] = {}

    def write(region: AnyRegion) -> None:
        reporting.close()
        findings = Findings(problem, region)
        with threadpool_limits(1, "blas"):  # so that no rounding depends on the threads
            summary.update(write_results(folder, findings, constraint, seed, provenance))

    with ExitStack() as reporting:
        progress = reporting.enter_context(Progress(f"{name}, calls"))
        session = Session(
            calls=calls,
            theory_calls=theory_calls,
            name=name,
            world=world,
            n_processes=n_processes,
            report=progress.update,
        )
        search(problem, constraint, session, seed=seed, then=write)
    return summary or None
