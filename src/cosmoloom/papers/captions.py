"""The line under a paper's figure that says what it was made from."""

import textwrap

import pandas as pd
from matplotlib.figure import Figure

from cosmoloom.report.figures.style import GREY, plain

CHARACTERS_PER_INCH = 17


def add_source(figure: Figure, table: pd.DataFrame) -> None:
    """Write the `made_from` of the figure's `table` beneath it."""
    width = int(CHARACTERS_PER_INCH * figure.get_figwidth())
    caption = textwrap.fill(f"Made from {table['made_from'].iloc[0]}.", width)
    figure.supxlabel(plain(caption), fontsize=7, color=GREY)
