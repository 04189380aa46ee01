"""The poster's figures: likelihood calls, then numbers, then plots."""

from functools import partial
from pathlib import Path

import numpy as np

from cosmoloom.papers.curves import Result
from cosmoloom.papers.poster import illustrations
from cosmoloom.papers.poster.accuracy import accuracy_curves, predictions
from cosmoloom.papers.poster.chains import calls_record, metropolis
from cosmoloom.papers.poster.constraints import limit_curves, plane_curves
from cosmoloom.papers.poster.likelihood import PosterLikelihood, camb_spectra
from cosmoloom.papers.poster.records import Record, read_record, write_record
from cosmoloom.papers.poster.reference import BOUNDS, reference_record
from cosmoloom.papers.poster.stand_in import StandIn, cosmologies
from cosmoloom.regions.calls.evaluations import Evaluator
from cosmoloom.regions.search.poster import poster_search
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.runtime.progress import Progress
from cosmoloom.stages.jobs.versions import stage


@stage(version=1, libraries=["camb"])
def train_stand_in(record: Path, world: World, provenance: Provenance) -> None:
    spectra = camb_spectra(cosmologies(), _calls_beside(record), world)
    if spectra is not None:
        errors = StandIn(spectra).held_out_errors()
        held_out = ", ".join(f"{100 * error:.2g}% {zone}" for zone, error in errors.items())
        write_record(record, {"spectra": spectra, "held_out": held_out}, provenance)


def _calls_beside(record: Path) -> Path:
    return record.parent / "calls" / record.stem


@stage(version=1, libraries=["camb", "numpy", "scipy"])
def map_reference(
    record: Path,
    likelihood: PosterLikelihood,
    n_test_points: int,
    world: World,
    provenance: Provenance,
) -> None:
    strategy = partial(reference_record, n_test_points=n_test_points, seed=likelihood.seed)
    if result := likelihood.run(strategy, _calls_beside(record), world, vector=True):
        write_record(record, result | {"made_from": likelihood.made_from()}, provenance)


@stage(version=1, libraries=["camb", "numpy", "scipy"])
def run_search(
    record: Path,
    reference: Path,
    likelihood: PosterLikelihood,
    n_calls: int,
    batch_size: int,
    linger: bool,
    world: World,
    provenance: Provenance,
) -> None:
    with Progress(f"{record.stem}, calls", n_calls) as progress:
        strategy = partial(
            poster_search,
            bounds=BOUNDS,
            chi2_limit=read_record(reference, "limit")["limit"],
            max_evaluations=n_calls,
            seed=likelihood.seed,
            batch_size=batch_size,
            linger=linger,
            report=progress.update,
        )
        if region := likelihood.run(strategy, _calls_beside(record), world):
            write_record(record, calls_record(region.evaluations), provenance)


@stage(version=1, libraries=["camb", "numpy", "scipy"])
def run_chain(
    record: Path,
    reference: Path,
    likelihood: PosterLikelihood,
    n_calls: int,
    index: int,
    world: World,
    provenance: Provenance,
) -> None:
    posterior = read_record(reference, "centre", "axes")
    strategy = partial(
        metropolis, bounds=BOUNDS, n_calls=n_calls, seed=[likelihood.seed, index], **posterior
    )
    if chain := likelihood.run(strategy, _calls_beside(record), world):
        write_record(record, chain, provenance)


@stage(version=1, libraries=["camb", "numpy", "scipy"])
def evaluate_test_points(
    record: Path,
    reference: Path,
    likelihood: PosterLikelihood,
    index: int,
    n_shards: int,
    world: World,
    provenance: Provenance,
) -> None:
    points = np.array_split(read_record(reference, "test_points")["test_points"], n_shards)[index]

    def strategy(evaluate: Evaluator) -> Record:
        return {"chi2": [call.chi2 for call in evaluate(points)]}

    if shard := likelihood.run(strategy, _calls_beside(record), world):
        write_record(record, shard, provenance)


def _read(
    reference: Path, search: Path, lingering: Path, chains: list[Path]
) -> tuple[Record, dict[str, Record], list[Record]]:
    searches = {"Poster's search": read_record(search), "Lingering search": read_record(lingering)}
    return read_record(reference), searches, [read_record(chain) for chain in chains]


@stage(version=1, libraries=["numpy", "scipy"])
def illustrate(table: Path, name: str, seed: int) -> None:
    getattr(illustrations, name)(seed).write(table)


@stage(version=1, libraries=["numpy", "scipy"])
def measure_accuracy(
    reference: Path,
    search: Path,
    lingering: Path,
    chains: list[Path],
    shards: list[Path],
    tables: list[Path],
) -> None:
    records = _read(reference, search, lingering, chains)
    true = np.concatenate([read_record(shard)["chi2"] for shard in shards])
    curves = accuracy_curves(records[0], true, predictions(*records))
    made_from = f"{len(true):,} test points on {records[0]['made_from']}"
    for table in tables:
        Result(made_from, curves[table.stem.removeprefix("poster_")]).write(table)


@stage(version=1, libraries=["numpy", "scipy"])
def tabulate_constraints(
    reference: Path,
    search: Path,
    lingering: Path,
    chains: list[Path],
    planes: list[Path],
    limits: Path,
) -> None:
    records = _read(reference, search, lingering, chains)
    least, limit = records[0]["chi2_min"], records[0]["limit"]
    made_from = (
        f"{records[0]['made_from']}. The least χ² is {least:.1f}; good points have χ² < {limit}"
    )
    for plane in planes:
        pair = plane.stem.removeprefix("poster_constraints_")
        Result(made_from, plane_curves(pair, *records)).write(plane)
    Result(made_from, limit_curves(*records)).write(limits)


@stage(version=1)
def draw(table: Path, pdf: Path, png: Path, name: str) -> None:
    import pandas as pd

    from cosmoloom.papers.poster.figures import plot_poster_figure
    from cosmoloom.report.figures.style import save_figure

    save_figure(plot_poster_figure(name, pd.read_csv(table)), pdf, png)
