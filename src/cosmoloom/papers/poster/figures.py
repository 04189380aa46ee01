"""The figures of Daniel, Connolly & Schneider's poster, drawn from their tables alone."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from cosmoloom.cosmology.derived import LATEX
from cosmoloom.papers.captions import add_source
from cosmoloom.regions.surrogate.kernels import STRADDLE_WIDTH
from cosmoloom.report.figures.style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    new_figure,
)

COLOURS = {
    "Poster's search": GREEN,
    "Lingering search": BLUE,
    "MCMC": VERMILION,
    "Default method": BLACK,
}
CHAIN_LOOKS = [(ORANGE, ":"), (VERMILION, "--"), (PURPLE, "-.")]
LABELS = {
    "delta_chi2": r"True $\chi^2 - \chi^2_\mathrm{min}$",
    "distance": "Distance from the region's centre [sides of the box]",
    "inaccuracy": r"Fractional inaccuracy, mean $|(\chi^2 - \mu) / \chi^2|$",
    "mischaracterised": "Fraction of points mischaracterised",
}


def _methods(table: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield each method's name, its label with the calls that it made, and its rows."""
    for (name, n_calls), rows in table.groupby(["series", "n_calls"], sort=False):
        yield name, f"{name}, {int(n_calls):,} calls", rows


def _toy(table: pd.DataFrame) -> Figure:
    figure, panels = new_figure(1, 3, size=(10.5, 4.2), sharex=True, sharey=True)
    boundary = table[table["series"] == "95% boundary"]
    for axes, (name, label, rows) in zip(panels, _methods(table), strict=True):
        axes.plot("x", "y", "+", data=rows, color=COLOURS[name], markersize=4, markeredgewidth=0.6)
        axes.plot("x", "y", "-", data=boundary, color=BLACK, linewidth=0.8)
        axes.set(title=label, xlabel="x", ylabel="y", aspect="equal")
        axes.label_outer()
    figure.suptitle("Calls on a likelihood of two modes; the circles are their 95% boundaries")
    return figure


def _gaussian_process(table: pd.DataFrame) -> Figure:
    figure, axes = new_figure(size=(6.5, 4.2))
    series = dict(iter(table.groupby("series")))
    x, mean, std = series["Prediction"][["x", "y", "std"]].to_numpy().T
    band = mean - STRADDLE_WIDTH * std, mean + STRADDLE_WIDTH * std
    axes.fill_between(x, *band, color=SKY, alpha=0.4, linewidth=0, label=r"$\mu \pm 1.96\,\sigma$")
    axes.plot(x, mean, color=BLUE, label=r"Prediction, $\mu$")
    for name, style in ("True function", "--"), ("Samples", "o"):
        axes.plot("x", "y", style, data=series[name], color=BLACK, label=name)
    axes.set(title="A Gaussian process in one dimension", xlabel="x", ylabel="f(x)")
    axes.legend()
    return figure


def _accuracy(table: pd.DataFrame) -> Figure:
    figure, axes = new_figure(size=(8.2, 4.4))
    (x, y), chain_looks = table.columns[2:4], iter(CHAIN_LOOKS)
    for name, label, rows in _methods(table):
        colour, style = next(chain_looks) if name == "MCMC" else (COLOURS[name], "-")
        axes.plot(x, y, data=rows, color=colour, linestyle=style, marker=".", label=label)
    if x == "delta_chi2":
        axes.set_xscale("log")
        least, limit = table.loc[0, ["chi2_min", "chi2_limit"]]
        marks = axes.secondary_xaxis("top")
        marks.set_xticks(
            [limit - least, 2 * limit - least],
            [r"$\chi^2_\mathrm{lim}$", r"$2\chi^2_\mathrm{lim}$"],
        )
        marks.minorticks_off()
        for place in marks.get_xticks():
            axes.axvline(place, color=GREY, linewidth=0.6)
    if y == "inaccuracy":
        axes.set_yscale("log")
    else:  # linear near zero, so that a bin with no error is drawn
        axes.set_yscale("symlog", linthresh=1e-4, linscale=0.4)
        axes.set_ylim(-2e-5, 1.3)
    axes.set(xlabel=LABELS[x], ylabel=LABELS[y])
    figure.legend(loc="outside right center")
    return figure


def _constraints(table: pd.DataFrame) -> Figure:
    figure, axes = new_figure(size=(8.2, 4.8))
    x, y = table.columns[2:4]
    for name, label, rows in _methods(table):
        if name == "MCMC":
            axes.fill(
                x,
                y,
                data=rows,
                color=ORANGE,
                alpha=0.45,
                linewidth=0,
                label=f"{label}:\n95% credible region",
            )
        elif name == "Default method":
            axes.plot(x, y, data=rows, color=BLACK, label=f"{label}:\nedge of all good points")
        else:
            look = (
                {"marker": ".", "ms": 4}
                if name == "Lingering search"
                else {"marker": "D", "mec": BLACK, "ms": 5}
            )
            label += f":\n{rows[x].count():,} good points"
            axes.plot(x, y, data=rows, linestyle="", color=COLOURS[name], label=label, **look)
    axes.set(xlabel=f"${LATEX[x]}$", ylabel=f"${LATEX[y]}$")
    figure.legend(loc="outside right center", labelspacing=1)
    return figure


def _limits(table: pd.DataFrame) -> Figure:
    figure, axes = new_figure(size=(10.5, 3.4))
    low, high = (
        table[end].map("{:#.3g}".format) + table[f"{end}_at_wall"].map({True: "*", False: ""})
        for end in ("low", "high")
    )
    ranges = (low + " to " + high).where(table["low"].notna(), "none")
    cells = ranges.to_numpy().reshape(-1, table["parameter"].nunique()).T
    methods = table[:: len(cells)].itertuples()
    grid = axes.table(
        cells,
        rowLabels=[f"${LATEX[name]}$" for name in table["parameter"].unique()],
        colLabels=[f"{m.series}\n{m.n_calls:,} calls\n{m.kind}" for m in methods],
        cellLoc="center",
        edges="horizontal",
        bbox=(0, 0, 1, 1),
    )
    for column in range(cells.shape[1]):
        grid[0, column].set_height(2.4 * grid[1, column].get_height())
    axes.set_title("95% limits on single parameters (* a wall of the box, not a measurement)")
    axes.set_axis_off()
    return figure


PLOTS = {
    "toy": _toy,
    "gaussian": _gaussian_process,
    "inaccuracy": _accuracy,
    "mischaracterised": _accuracy,
    "constraints": _constraints,
    "limits": _limits,
}
"""By the first word of a figure's name."""


def plot_poster_figure(name: str, table: pd.DataFrame) -> Figure:
    """Draw the figure called `name`, such as "inaccuracy_chi2", from its table."""
    figure = PLOTS[name.partition("_")[0]](table)
    add_source(figure, table)
    return figure
