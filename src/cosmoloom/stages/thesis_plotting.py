"""The thesis's method: the picture of its scores."""

from pathlib import Path

from cosmoloom.report.figures.bin_errors import plot_bin_errors
from cosmoloom.report.figures.style import save_figure
from cosmoloom.runtime.files import read_json


def plot_scores(scores: Path, figure: Path) -> None:
    save_figure(plot_bin_errors(read_json(scores)), figure)
