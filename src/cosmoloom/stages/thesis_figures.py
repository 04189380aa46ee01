"""Draw one of the thesis's figures from its numbers."""

from pathlib import Path

import pandas as pd

from cosmoloom.papers.thesis.figures import plot_thesis_figure
from cosmoloom.report.figures.style import save_figure


def draw(table: Path, pdf: Path, png: Path, number: str) -> None:
    save_figure(plot_thesis_figure(number, pd.read_csv(table)), pdf, png)
