"""The stage that maps a likelihood's confidence regions."""

import logging
from functools import partial
from pathlib import Path

from cosmoloom.constraints.assembly import assemble
from cosmoloom.constraints.results import write_results
from cosmoloom.constraints.settings import Constraint
from cosmoloom.constraints.strategies import run_strategy
from cosmoloom.constraints.summary import summarise
from cosmoloom.constraints.wording import headline
from cosmoloom.regions.calls.child_pool import ChildPool
from cosmoloom.regions.calls.resuming import search_durably
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.runtime.progress import Progress

logger = logging.getLogger(__name__)


def map_constraint(
    folder: Path,
    constraint: Constraint,
    downloads: Path,
    seed: int,
    world: World,
    provenance: Provenance,
) -> None:
    problem, load, identity = assemble(constraint, downloads=downloads, seed=seed)
    if world.size > constraint.batch_size:
        logger.info("Raise batch_size from %d to keep every rank busy.", constraint.batch_size)
    with (
        ChildPool(load, timeout=constraint.timeout) as pool,
        Progress(f"{folder.name}, calls of {problem.label}") as progress,
    ):
        search = partial(
            run_strategy,
            constraint=constraint,
            bounds=problem.bounds,
            seed=seed,
            report=progress.update,
        )
        region = search_durably(
            search, pool, folder=folder / "calls", identity=identity, world=world
        )
    if region is None:
        return
    summary = summarise(region, problem, method=constraint.method, chi2_limit=constraint.chi2_limit)
    summary["provenance"] = provenance | {"packages": identity["versions"]}
    write_results(folder, region, problem, summary, seed=seed, contours=constraint.contours)
    level = logging.INFO if summary["converged"] else logging.WARNING
    logger.log(level, "%s: %s Least χ² %.2f.", folder.name, headline(summary), region.chi2_min)
