"""Draw one of the poster's figures from its numbers."""

from pathlib import Path

import pandas as pd

from cosmoloom.papers.poster.figures import plot_poster_figure
from cosmoloom.report.figures.style import save_figure


def draw(table: Path, pdf: Path, png: Path, name: str) -> None:
    save_figure(plot_poster_figure(name, pd.read_csv(table)), pdf, png)
