"""Draw the stored scores of a predicted snapshot."""

from pathlib import Path

from cosmoloom.report.figures.scores import draw_haloes, draw_slices, draw_spectra
from cosmoloom.report.figures.style import save_figure
from cosmoloom.statistics.storage import Slices, read_scores


def plot_scores(
    *, scores: Path, slices: Path, spectra: list[Path], haloes: list[Path], density: list[Path]
) -> None:
    numbers = read_scores(scores)
    save_figure(draw_spectra(numbers), *spectra)
    save_figure(draw_haloes(numbers), *haloes)
    save_figure(draw_slices(Slices.read(slices), numbers), *density)
