"""The stages that make the likelihood calls behind the poster's figures."""

from functools import partial
from pathlib import Path

import numpy as np

from cosmoloom.papers.poster.chains import calls_record, metropolis
from cosmoloom.papers.poster.likelihood import PosterLikelihood
from cosmoloom.papers.poster.records import Record, read_record, write_record
from cosmoloom.papers.poster.reference import BOUNDS, survey
from cosmoloom.regions.calls.evaluations import Evaluator
from cosmoloom.regions.search.poster import poster_search
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.runtime.progress import Progress


def _calls_beside(record: Path) -> Path:
    return record.parent / "calls" / record.stem


def map_reference(
    record: Path,
    likelihood: PosterLikelihood,
    n_test_points: int,
    world: World,
    provenance: Provenance,
) -> None:
    strategy = partial(survey, n_test_points=n_test_points, seed=likelihood.seed)
    if result := likelihood.run(strategy, _calls_beside(record), world, vector=True):
        write_record(record, result | {"made_from": likelihood.made_from()}, provenance)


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
