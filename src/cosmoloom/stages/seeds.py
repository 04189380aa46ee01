"""An ensemble of seeds: its boxes in groups, and the mean and covariance of their statistics."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import write_text
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.runtime.progress import Progress
from cosmoloom.stages.jobs.grouping import Order
from cosmoloom.stages.jobs.versions import stage
from cosmoloom.statistics.covariance import covariance
from cosmoloom.statistics.tables import Statistic, write_tables

MOST_NAMED = 20


@stage(version=1)
def run_seeds(
    *, members: list[str], orders: Path, tasks: list[Any], finished: Path, world: World
) -> list[Path]:
    """Carry out each member's order, whatever becomes of the others'.

    `tasks` are the first member's. They are not used here, but a change to them reruns the group.
    """
    paths = {member: orders / f"{member}.job" for member in members}
    due = world.broadcast([m for m in members if world.is_root and Order.read(paths[m]).jobs])
    own, failures = due[world.rank :: world.size], []
    with Progress("Boxes", len(due)) as progress:
        for number, member in enumerate(own, start=1):
            order = Order.read(paths[member])
            if cause := order.carry_out():
                failures.append((member, cause))
            else:  # so that a second attempt at the group leaves it alone
                order._replace(jobs=[]).write(paths[member])
            progress.update(min(number * world.size, len(due)))
    if causes := dict(world.joined(failures)):
        failed = [member for member in members if member in causes]
        named = ", ".join(failed[:MOST_NAMED]) + ", ..." * (len(failed) > MOST_NAMED)
        raise InputError(
            f"{len(failed)} of {len(members)} boxes failed: {named}. The others are kept, and the "
            f"same command runs only these again.\n  {failed[0]}: {causes[failed[0]]}"
        )
    results: list[Path] = []
    if world.is_root:
        for path in paths.values():
            results += map(Path, Order.read(path).results)
            path.unlink()
        with suppress(OSError):
            orders.rmdir()
        write_text(finished, "".join(f"{member}\n" for member in members))
    return results


@stage(version=1, libraries=["numpy"])
def combine_seeds(
    *,
    folders: list[Path],
    name: str,
    means: list[Path],
    covariances: list[Path],
    statistics_figures: list[Path],
    covariance_figures: list[Path],
    provenance: Provenance,
) -> None:
    """Each of the members' `folders` has a table of the name of each of the `means`."""
    from cosmoloom.report.figures.statistics import draw_covariances, draw_statistics
    from cosmoloom.report.figures.style import save_figure

    results = {
        mean.stem: covariance([Statistic.read(folder / mean.name) for folder in folders])
        for mean in means
    }
    tables = {key: result.mean for key, result in results.items()}
    write_tables(list(tables.values()), means, provenance)
    write_tables([result.table for result in results.values()], covariances, provenance)
    save_figure(draw_statistics(tables, name), *statistics_figures)
    save_figure(draw_covariances(results, name), *covariance_figures)
