"""Scores and pictures of a predicted snapshot and its input, against the exact run."""

import logging
from pathlib import Path

from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.matching import check_realisation
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.stages.jobs.versions import stage
from cosmoloom.statistics.scoring import score_snapshots
from cosmoloom.statistics.storage import Slices, read_scores, write_scores

logger = logging.getLogger(__name__)


@stage(version=2, libraries=["numpy", "scipy", "numba"])
def score_prediction(
    *,
    predicted: Path,
    approximate: SnapshotSource,
    exact: SnapshotSource,
    labels: dict[str, str],
    scores: Path,
    slices: Path,
    world: World,
    provenance: Provenance,
) -> None:
    untouched, truth = (
        open_snapshot(source.path, **source.keywords, world=world)
        for source in (approximate, exact)
    )
    check_realisation(untouched, truth, scores.parent, world)
    result = score_snapshots(open_snapshot(predicted, world=world), untouched, truth, world)
    if world.is_root:
        for note in result.numbers["notes"]:
            logger.info(note)
        result.slices.write(slices, provenance)
        write_scores(scores, {"labels": labels} | result.numbers, provenance)


@stage(version=2)
def plot_scores(
    *, scores: Path, slices: Path, spectra: list[Path], haloes: list[Path], density: list[Path]
) -> None:
    from cosmoloom.report.figures.scores import draw_haloes, draw_spectra
    from cosmoloom.report.figures.slices import draw_slices
    from cosmoloom.report.figures.style import save_figure

    numbers = read_scores(scores)
    save_figure(draw_spectra(numbers), *spectra)
    save_figure(draw_haloes(numbers), *haloes)
    save_figure(draw_slices(Slices.read(slices), numbers), *density)
