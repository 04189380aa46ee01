"""One look for every figure."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from cosmoloom.runtime.files import atomic_path

# The Okabe-Ito palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
SKY, PURPLE, YELLOW, BLACK, GREY = "#56B4E9", "#CC79A7", "#F0E442", "#000000", "#777777"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE, BLACK, YELLOW)
DENSITY_COLOURS = "cividis"

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.titlesize": 10,
    "font.size": 9.5,
    "image.cmap": DENSITY_COLOURS,
    "legend.frameon": False,
    "savefig.dpi": 140,
    "xtick.direction": "in",
    "ytick.direction": "in",
}
OPTIONS: dict[str, Any] = {".png": {"pil_kwargs": {"compress_level": 3}}}  # the default is slow


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, as from `Figure.subplots`. `size` is in inches."""
    mpl.rcParams.update(STYLE)
    figure = Figure(figsize=size or (1.4 + 3.8 * columns, 0.8 + 3.0 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def wavenumber_axis(axes: Axes) -> None:
    """Make x a logarithmic k, with labels that stay apart over a decade or two."""
    axes.set(xscale="log", xlabel="$k$ [$h$/Mpc]")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}")


def save_figure(figure: Figure, *paths: str | Path) -> None:
    """Write the figure to each path, as PNG or PDF, with no date: a rerun gives the same bytes."""
    if engine := figure.get_layout_engine():  # once, where `savefig` would draw it all to do so
        engine.execute(figure)
        figure.set_layout_engine(None)
    for path in paths:
        with atomic_path(path) as partial:
            figure.savefig(
                partial, metadata={"CreationDate": None}, **OPTIONS.get(partial.suffix, {})
            )


def plain(text: str) -> str:
    """A user's text, safe from being read as mathematics."""
    return text.replace("$", r"\$")
