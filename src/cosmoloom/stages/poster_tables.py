"""The stages that turn stored calls into the numbers of the poster's figures."""

from pathlib import Path

import numpy as np

from cosmoloom.papers.curves import Result
from cosmoloom.papers.poster import illustrations
from cosmoloom.papers.poster.accuracy import accuracy_curves, predictions
from cosmoloom.papers.poster.constraints import limit_curves, plane_curves
from cosmoloom.papers.poster.records import Record, read_record


def _read(
    reference: Path, search: Path, lingering: Path, chains: list[Path]
) -> tuple[Record, dict[str, Record], list[Record]]:
    searches = {"Poster's search": read_record(search), "Lingering search": read_record(lingering)}
    return read_record(reference), searches, [read_record(chain) for chain in chains]


def illustrate(table: Path, name: str, seed: int) -> None:
    getattr(illustrations, name)(seed).write(table)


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
