"""Each parameter's profile likelihood and posterior, one over the other."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from cosmoloom.constraints.results.wording import headline, in_order_of_interest, shifted
from cosmoloom.report.figures.corner import CALL, add_title, frame_axis, without_gaps
from cosmoloom.report.figures.style import BLUE, ORANGE, VERMILION, new_figure

# In inches. The panels are placed by hand: a layout engine takes seconds over dozens of them.
WIDTH, HEIGHT, SIDE, TOP, BOTTOM = 2.3, 1.25, 0.3, 1.15, 0.85
LEAST_WIDTH, MOST_COLUMNS = 6.6, 4

POSTERIOR: dict[str, Any] = {"color": ORANGE, "alpha": 0.45, "linewidth": 0}


def marginals_plot(summary: Mapping[str, Any], profiles: Mapping[str, Any], *, name: str) -> Figure:
    """Draw the constraint `name` from the contents of its summary.json and profiles.json."""
    names = list(summary["bounds"]) if profiles["calls"] else in_order_of_interest(summary)
    n_rows = -(-len(names) // MOST_COLUMNS)
    n_columns = -(-len(names) // n_rows)
    width, height = max(WIDTH * n_columns, LEAST_WIDTH), TOP + n_rows * (HEIGHT + BOTTOM)
    figure, frame = new_figure(size=(width, height))
    frame.remove()
    figure.set_layout_engine("none")
    margins = {"left": SIDE / width, "right": 1 - SIDE / width, "bottom": BOTTOM / height}
    grid = figure.add_gridspec(
        n_rows, n_columns, top=1 - TOP / height, wspace=0.12, hspace=BOTTOM / HEIGHT, **margins
    )
    for index, parameter in enumerate(names):
        _draw(figure.add_subplot(grid[index]), summary, profiles, parameter)
    add_title(figure, f"{name}. {headline(summary)}", summary["converged"], left=SIDE)
    label = r"profile likelihood, $e^{-\Delta\chi^2/2}$"
    handles = [Line2D([], [], color=BLUE, label=label), Patch(label="posterior", **POSTERIOR)]
    if profiles["calls"]:
        handles = [Line2D([], [], label=r"$e^{-\Delta\chi^2/2}$ of each call", **CALL)]
    corner = SIDE / width, 1 - (TOP - 0.05) / height
    figure.legend(handles=handles, loc="lower left", bbox_to_anchor=corner, ncols=2)
    return figure


def _draw(axes: Axes, summary: Mapping[str, Any], profiles: Mapping[str, Any], name: str) -> None:
    posterior = profiles["posteriors"].get(name)
    span = posterior and (posterior["values"][0], posterior["values"][-1])
    frame_axis(axes, "x", summary, name, labelled=True, span=span)
    axes.set(ylim=(0, 1.25), yticks=[])
    if calls := profiles["calls"]:
        axes.plot(calls["values"][name], np.exp(-np.array(calls["delta_chi2"]) / 2), **CALL)
        return
    axes.fill_between(posterior["values"], posterior["density"], **POSTERIOR)
    if curve := profiles["curves"].get(name) or profiles["derived_curves"].get(name):
        values, rise = without_gaps(curve, log=name in summary["log_scale"])
        axes.plot(values, np.exp(-rise / 2), color=BLUE)
    if shift := shifted(summary).get(name):
        note = rf"they differ by {abs(shift):.1f}$\sigma$"
        axes.text(0.5, 0.97, note, ha="center", va="top", color=VERMILION, transform=axes.transAxes)
