"""The figures of Klein (2014), drawn from their tables of numbers alone."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cosmoloom.papers.captions import add_source
from cosmoloom.report.figures.style import BLACK, BLUE, GREEN, GREY, SKY, VERMILION, new_figure

LABELS = {
    "x": "x",
    "value": r"$\phi_j(x)$",
    "density": "Probability density",
    "n_terms": "Terms per axis, T",
    "risk": r"Unbiased risk, $\hat{J}(T)$",
    "n_neighbours": "Neighbours, K",
    "mean_l2_error": "Mean L2 test error (dimensionless)",
    "seconds": "Time [s]",
    "n_ranks": "MPI ranks",
    "n_samples": "Training samples",
    "n_training": "Training bins",
    "bin": "Bin number",
    "n_bins": "Number of bins",
    "n_particles": "Particles in a bin",
    "x_mpc_h": "x [Mpc/h]",
    "y_mpc_h": "y [Mpc/h]",
}
LOOKS: dict[str, dict[str, Any]] = {
    "Exact": {"color": BLACK},
    "Approximate": {"color": VERMILION, "linestyle": "--"},
    "Untouched input": {"color": VERMILION, "linestyle": "--"},
    "Training mean": {"color": GREY, "linestyle": ":"},
    "Transport": {"color": GREEN, "linestyle": "-."},
    "Thesis's method": {"color": BLUE, "marker": "o"},
    "K nearest": {"color": BLUE, "marker": "o"},
    "K nearest, by ball tree": {"color": VERMILION, "marker": "s"},
    "All training data": {"color": BLACK, "linestyle": "--"},
    "One core": {"color": BLUE, "marker": "o"},
    "Parallel": {"color": BLUE, "marker": "o"},
    "Sequential": {"color": BLACK, "marker": "s", "linestyle": "--"},
    "Sample": {"color": VERMILION, "drawstyle": "steps-mid", "linewidth": 1},
    "20-term estimate": {"color": BLACK},
    "Fewer terms": {"color": SKY, "linewidth": 0.5},
    "More terms": {"color": VERMILION, "linewidth": 0.4, "alpha": 0.5},
    "Rule of thumb": {"color": BLACK, "linestyle": "--", "zorder": 3},
    "Least risk": {"color": GREEN, "linestyle": ":"},
}


def _lines(axes: Axes, rows: pd.DataFrame, table: pd.DataFrame, **look: Any) -> None:
    """Draw a series: one point as a vertical mark, and a curve for each T if it has several."""
    x, y = table.columns[2:4]
    name = rows["series"].iloc[0]
    look = {"label": name, "markersize": 4} | LOOKS.get(name, {}) | look
    if len(rows) == 1 and "marker" not in look:
        axes.axvline(rows[x].iloc[0], **look)
    elif "n_terms" in table.columns[4:]:
        for line in axes.plot(rows.pivot(index=x, columns="n_terms", values=y), **look)[1:]:
            line.set_label("")
    else:
        axes.plot(rows[x], rows[y], **look)
    if rows[x].dtype.kind == "i":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()


def _learning_curves(axes: Axes, rows: pd.DataFrame, table: pd.DataFrame) -> None:
    _lines(axes, rows, table)
    line, errors = axes.lines[-1], rows["mean_l2_error"]
    band = errors - rows["standard_error"], errors + rows["standard_error"]
    axes.fill_between(rows["n_training"], *band, color=line.get_color(), alpha=0.12, linewidth=0)
    axes.set_ylim(0, 1.25 * table["mean_l2_error"].max())
    axes.legend(loc="upper right", ncols=2)


def _steps(axes: Axes, rows: pd.DataFrame, table: pd.DataFrame) -> None:
    _lines(axes, rows, table, drawstyle="steps-mid")


def _image(axes: Axes, rows: pd.DataFrame, table: pd.DataFrame) -> None:
    pixels = rows.pivot(index="y_mpc_h", columns="x_mpc_h", values="n_particles")
    norm = SymLogNorm(2, vmin=0, vmax=max(table["n_particles"].max(), 1))
    mesh = axes.pcolormesh(pixels.columns, pixels.index, pixels, norm=norm, rasterized=True)
    axes.set_aspect("equal")
    if rows.index[-1] == table.index[-1]:
        axes.figure.colorbar(mesh, ax=axes.figure.axes, label="Particles in a pixel", shrink=0.7)


def _scatter(axes: Axes, rows: pd.DataFrame, _: pd.DataFrame) -> None:
    colour = LOOKS[rows["series"].iloc[0]]["color"]
    axes.scatter(rows["x_mpc_h"], rows["y_mpc_h"], s=2, color=colour, linewidths=0, rasterized=True)
    axes.set_aspect("equal")


class Layout(NamedTuple):
    """How a figure draws each series, which axes are logarithmic, and if panels share a scale."""

    title: str
    draw: Callable[[Axes, pd.DataFrame, pd.DataFrame], None] = _lines
    logarithmic: str = ""
    one_scale: bool = True


LAYOUTS = {
    "2_2": Layout("The first cosine basis functions"),
    "3_1": Layout("An input distribution and its output"),
    "3_2": Layout("A sample, its density and a series estimate"),
    "3_3": Layout("Series estimates with too few terms and too many"),
    "3_4": Layout("Risk against the number of terms, in one dimension"),
    "3_5": Layout("Test error against the number of neighbours", logarithmic="y"),
    "4_1": Layout("Time to fit a series in six dimensions", logarithmic="y"),
    "4_2": Layout("Risk against the number of terms, in three dimensions", one_scale=False),
    "4_3": Layout("Time to fit against the number of ranks"),
    "4_4": Layout("Time to fit against the number of samples", logarithmic="xy"),
    "4_5": Layout("Time to regress in one dimension", logarithmic="y"),
    "4_6": Layout("Time to regress in two dimensions", logarithmic="y"),
    "5_1": Layout("Distribution of the counts in coarse bins", _steps),
    "5_2": Layout("Counts in corresponding coarse bins"),
    "5_3": Layout("Corresponding slices of an example bin", _image),
    "5_4": Layout("Particles in the example bin's top slice", _scatter),
    "5_5": Layout("Distribution of the counts within the example bin", _steps),
    "5_6": Layout("Learning the identity: small bins", _learning_curves, "x"),
    "5_7": Layout("Learning the identity: medium bins", _learning_curves, "x"),
    "5_8": Layout("Learning the identity: large bins", _learning_curves, "x"),
    "5_9": Layout("From approximate to exact: small bins", _learning_curves, "x"),
    "5_10": Layout("From approximate to exact: medium bins", _learning_curves, "x"),
    "5_11": Layout("From approximate to exact: large bins", _learning_curves, "x"),
}


def plot_thesis_figure(number: str, table: pd.DataFrame) -> Figure:
    """Draw the figure with this `number`, such as "3_5", from the table of its experiment."""
    layout, panels = LAYOUTS[number], table.groupby("panel", sort=False, dropna=False)
    shape = (2, 2) if panels.ngroups == 4 else (1, panels.ngroups)
    size = 2.6 + 3.2 * shape[1], 1.5 + 3.1 * shape[0]
    figure, grid = new_figure(
        *shape, size=size, squeeze=False, sharex=True, sharey=layout.one_scale
    )
    for axes, (title, panel) in zip(grid.flat, panels, strict=True):
        for _, rows in panel.groupby("series", sort=False):
            layout.draw(axes, rows, table)
        x, y = table.columns[2:4]
        axes.set(title=title if pd.notna(title) else "", xlabel=LABELS[x], ylabel=LABELS[y])
        axes.set(**{f"{axis}scale": "log" for axis in layout.logarithmic})
        if layout.one_scale:
            axes.label_outer()
    figure.suptitle(f"Figure {number.replace('_', '.')}. {layout.title}")
    add_source(figure, table)
    return figure
