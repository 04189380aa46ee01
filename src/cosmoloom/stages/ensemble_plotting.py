"""The figure of an ensemble."""

from pathlib import Path

from cosmoloom.emulation.ensemble import Ensemble
from cosmoloom.report.figures.ensemble import draw_ensemble
from cosmoloom.report.figures.style import save_figure


def plot_ensemble(*, power: Path, figures: list[Path], name: str) -> None:
    save_figure(draw_ensemble(Ensemble.read(power), name), *figures)
