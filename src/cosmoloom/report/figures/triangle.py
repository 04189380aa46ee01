"""The posteriors of compared constraints, laid over each other."""

from collections.abc import Mapping
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.ndimage import gaussian_filter

from cosmoloom.constraints.results.posterior import density
from cosmoloom.regions.intervals.levels import ONE_SIGMA
from cosmoloom.report.figures.corner import LEFT, add_legend, add_title, label_axis, new_triangle
from cosmoloom.report.figures.style import COLOURS, GREY, plain

N_BINS, SMOOTHING = 90, 2.2  # of a contour's grid; in bins
TAIL, PADDING = 1e-3, 0.08  # the share of samples left off an axis, and its margin
SHADES = 0.2, 0.5  # of the 95% and the 68% region
HELD: dict[str, Any] = {"linestyle": "--", "linewidth": 1}

Columns = Mapping[str, np.ndarray]


def overlaid_triangle(
    comparison: Mapping[str, Any], samples: Mapping[str, Columns], *, name: str
) -> Figure:
    """Draw the comparison `name` from its comparison.json and each constraint's samples."""
    drawn, members = comparison["drawn"], comparison["constraints"]
    logarithmic = {key for each in members.values() for key in each["log_scale"]}
    logarithmic = {n for n in logarithmic if min(_values(comparison, samples, n)) > 0}
    limits = {n: _limits(_values(comparison, samples, n), log=n in logarithmic) for n in drawn}
    colours = dict(zip(members, COLOURS, strict=False))
    figure, grid = new_triangle(len(drawn))
    for (column, x), (row, y) in combinations_with_replacement(enumerate(drawn), 2):
        axes = figure.add_subplot(grid[row, column])
        panel = {"x": x} if row == column else {"x": x, "y": y}
        for key, member in members.items():
            _draw(axes, panel, member, samples[key], logarithmic, colours[key])
        for which, each in panel.items():
            labelled = row == len(drawn) - 1 if which == "x" else column == 0
            log, symbol = each in logarithmic, comparison["latex"].get(each)
            label_axis(axes, which, each, symbol, limits[each], log=log, labelled=labelled)
        if row == column:
            axes.set(ylim=(0, 1.1), yticks=[])
    add_title(figure, f"{name}. {comparison['verdict']}", comparison["converged"], left=LEFT)
    handles: list[Any] = [Patch(color=c, alpha=0.6, label=plain(key)) for key, c in colours.items()]
    if any(set(drawn) & set(member["held"]) for member in members.values()):
        handles.append(Line2D([], [], color=GREY, label="held fixed", **HELD))
    add_legend(figure, handles, title="Posteriors, 68% and 95%")
    return figure


def _values(
    comparison: Mapping[str, Any], samples: Mapping[str, Columns], name: str
) -> list[float]:
    """Return the values that a parameter's axis must show."""
    held = [
        each["held"][name] for each in comparison["constraints"].values() if name in each["held"]
    ]
    ranges = (
        np.quantile(each[name], [TAIL, 1 - TAIL]) for each in samples.values() if name in each
    )
    return [*held, *np.concatenate([*ranges])]


def _limits(values: list[float], *, log: bool) -> np.ndarray:
    ends = (np.log if log else np.asarray)([min(values), max(values)])
    ends = ends + PADDING * (np.ptp(ends) or 1) * np.array([-1, 1])
    return np.exp(ends) if log else ends


def _draw(
    axes: Axes,
    panel: Mapping[str, str],
    member: Mapping[str, Any],
    columns: Columns,
    logarithmic: set[str],
    colour: str,
) -> None:
    """Draw one constraint's curve or contours, or a line where it holds a parameter fixed."""
    for which, name in panel.items():
        if name in member["held"]:
            line = axes.axvline if which == "x" else axes.axhline
            line(member["held"][name], color=colour, **HELD)
    names = list(panel.values())
    if not set(names) <= columns.keys():
        return
    if len(names) == 1:
        axes.plot(*density(columns[names[0]], log=names[0] in logarithmic), color=colour)
        return
    # The first of the two keeps a sharp edge, so that is the one that meets a wall.
    order = slice(None, None, -1 if member["posterior"][names[1]]["limit"] else 1)
    scaled = [np.log(columns[n]) if n in logarithmic else columns[n] for n in names]
    *mesh, enclosed = _enclosed_shares(*scaled[order])
    mesh = [np.exp(m) if n in logarithmic else m for n, m in zip(names, mesh[order], strict=True)]
    fills = [to_rgba(colour, shade) for shade in SHADES[::-1]]
    axes.contourf(*mesh, enclosed, [-1, ONE_SIGMA, 0.95], colors=fills)
    axes.contour(*mesh, enclosed, [ONE_SIGMA, 0.95], colors=colour, linewidths=0.8)


def _enclosed_shares(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a mesh, and at each node the share of samples that lie at a higher density.

    The mesh is sheared along the degeneracy, so that smoothing does not widen a thin one.
    """
    offsets = x - x.mean()
    slope = offsets @ y / (offsets @ offsets or 1)
    counts, *edges = np.histogram2d(x, y - slope * offsets, N_BINS)
    heights = gaussian_filter(counts, SMOOTHING).ravel()  # which reflects at a wall
    order, enclosed = np.argsort(-heights), np.empty(N_BINS**2)
    enclosed[order] = np.cumsum(counts.ravel()[order]) / len(x)
    first, second = np.meshgrid(*(np.linspace(e[0], e[-1], N_BINS) for e in edges), indexing="ij")
    return first, second + slope * (first - x.mean()), enclosed.reshape(first.shape)
