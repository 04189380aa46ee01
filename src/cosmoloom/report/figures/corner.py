"""The corner plot of a constraint: profile curves on the diagonal, profile contours below it."""

import textwrap
from collections.abc import Mapping
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from cosmoloom.constraints.results.wording import LEVEL_TITLES, headline
from cosmoloom.report.figures.style import BLACK, BLUE, GREY, PURPLE, VERMILION, new_figure, plain

# In inches. The panels are placed by hand: a layout engine takes seconds over 36 of them.
PANEL, LEAST_GRID, LEFT, BOTTOM, RIGHT, TOP = 1.45, 5.0, 1.0, 0.9, 0.55, 0.85
CHARACTERS_PER_INCH = 13
PADDING = 0.12  # of an axis's range, beyond the widest interval
HEADROOM = 1.2  # above the highest level
GAP = 0.1  # of a curve's range: a longer step lies between modes

PALE_BLUE = "#B5D8EE"
LEVEL_LINES: dict[str, Any] = {"profile_68": ":", "profile_95": "--", "joint_95": "-."}
WALL: dict[str, Any] = {"facecolor": "#FBE9DD", "edgecolor": VERMILION, "hatch": "////"}
FAILURE: dict[str, Any] = {"color": PURPLE, "linestyle": "--", "linewidth": 1.5}
BEST: dict[str, Any] = {"color": BLACK, "marker": "+", "linestyle": "none", "zorder": 4}
CALL: dict[str, Any] = {"color": BLUE, "marker": ".", "markersize": 3, "linestyle": "none"}


def corner_plot(summary: Mapping[str, Any], profiles: Mapping[str, Any], *, name: str) -> Figure:
    """Draw the constraint `name` from the contents of its summary.json and profiles.json."""
    shown = profiles["shown"]
    figure, grid = new_triangle(len(shown))
    for (column, x), (row, y) in combinations_with_replacement(enumerate(shown), 2):
        axes = figure.add_subplot(grid[row, column])
        frame_axis(axes, "x", summary, x, labelled=row == len(shown) - 1)
        if row == column:
            _draw_curve(axes, summary, profiles, x)
        else:
            frame_axis(axes, "y", summary, y, labelled=column == 0)
            _draw_surface(axes, summary, profiles, x, y)
    add_title(figure, f"{name}. {headline(summary)}", summary["converged"], left=LEFT)
    add_legend(figure, _legend(figure, summary, profiles))
    return figure


def new_triangle(n_panels: int) -> tuple[Figure, GridSpec]:
    """Return an empty figure, and a grid with `n_panels` a side."""
    side = max(PANEL * n_panels, LEAST_GRID)
    width, height = LEFT + side + RIGHT, BOTTOM + side + TOP
    figure, frame = new_figure(size=(width, height))
    frame.remove()
    figure.set_layout_engine("none")
    margins = {"left": LEFT / width, "right": 1 - RIGHT / width, "bottom": BOTTOM / height}
    grid = figure.add_gridspec(
        n_panels, n_panels, top=1 - TOP / height, wspace=0.07, hspace=0.07, **margins
    )
    return figure, grid


def add_title(figure: Figure, verdict: str, converged: bool, *, left: float) -> None:
    """Write the verdict across the top, from `left` inches in."""
    width, height = figure.get_size_inches()
    title = textwrap.fill(verdict, int(CHARACTERS_PER_INCH * (width - left - RIGHT)))
    colour = BLACK if converged else VERMILION
    figure.text(left / width, 1 - 0.15 / height, plain(title), va="top", color=colour)


def add_legend(figure: Figure, handles: list[Artist], title: str | None = None) -> None:
    """Put a legend in a triangle's empty corner."""
    width, height = figure.get_size_inches()
    corner = (1 - 0.1 / width, 1 - TOP / height)
    figure.legend(handles=handles, title=title, bbox_to_anchor=corner, fontsize=8.5)


def without_gaps(curve: Mapping[str, Any], *, log: bool) -> np.ndarray:
    """Return a profile's values and rises, with NaN between modes, where nothing is known."""
    table = np.array([curve["values"], curve["delta_chi2"]], dtype=float)
    along = np.log(table[0]) if log else table[0]
    return np.insert(table, np.flatnonzero(np.diff(along) > GAP * np.ptp(along)) + 1, np.nan, 1)


def _widest(summary: Mapping[str, Any]) -> tuple[float, Mapping[str, Any]]:
    """The rise in chi2 and the intervals of the joint level, or of the mapped region if larger."""
    region, joint = summary["region"], summary["levels"]["joint_95"]
    if region["delta_chi2"] > joint:
        return region["delta_chi2"], region
    return joint, _at_level(summary, "joint_95")


def _at_level(summary: Mapping[str, Any], level: str) -> dict[str, Any]:
    return {key: summary[key][level] for key in ("intervals", "ends")}


def frame_axis(
    axes: Axes,
    which: str,
    summary: Mapping[str, Any],
    name: str,
    *,
    labelled: bool,
    span: tuple[float, float] | None = None,
) -> None:
    """Set the range, which holds `span`, ticks and label of an axis; mark walls and cuts."""
    _, widest = _widest(summary)
    results = widest if name in widest["intervals"] else _at_level(summary, "joint_95")
    ends, walls = results["intervals"][name], summary["bounds"].get(name, (-np.inf, np.inf))
    is_log = name in summary.get("log_scale", ())
    scale, unscale = (np.log, np.exp) if is_log else (np.asarray, np.asarray)
    low, high = scale([min(*ends, *span or ends), max(*ends, *span or ends)])
    padding = PADDING * (high - low or abs(low) or 1)
    limits = unscale([low - padding, high + padding])
    band, line = (axes.axvspan, axes.axvline) if which == "x" else (axes.axhspan, axes.axhline)
    for limit, wall, end, kind in zip(limits, walls, ends, results["ends"][name], strict=True):
        if not walls[0] <= limit <= walls[1]:
            band(limit, wall, linewidth=0.8, zorder=3, **WALL)
        if kind == "failure":
            line(end, **FAILURE)
    label_axis(axes, which, name, summary["latex"].get(name), limits, log=is_log, labelled=labelled)


def label_axis(
    axes: Axes,
    which: str,
    name: str,
    symbol: str | None,
    limits: np.ndarray,
    *,
    log: bool,
    labelled: bool,
) -> None:
    """Set the scale, `limits` and ticks of an axis, and name it by its LaTeX `symbol` if it can."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    if log and limits[1] > 10 * limits[0]:
        axes.set(**{f"{which}scale": "log"})
        axis.set(major_locator=LogLocator(numticks=4), minor_formatter=NullFormatter())
    else:
        axis.set_major_locator(MaxNLocator(4))
    axes.set(**{f"{which}lim": tuple(limits)})
    axis.set_tick_params(label1On=labelled, labelsize=8, labelrotation=45 * (which == "x"))
    axis.get_offset_text().set_visible(labelled)
    if labelled:
        axis.set_label_text(f"${symbol}$" if symbol and _is_drawable(symbol) else plain(name))


def _is_drawable(symbol: str) -> bool:
    """Cobaya's labels may use more of LaTeX than Matplotlib knows."""
    try:
        MathTextParser("path").parse(f"${symbol}$")
    except ValueError:
        return False
    return True


def _draw_curve(
    axes: Axes, summary: Mapping[str, Any], profiles: Mapping[str, Any], name: str
) -> None:
    if calls := profiles["calls"]:
        axes.plot(calls["values"][name], calls["delta_chi2"], **CALL)
    else:
        is_log = name in summary.get("log_scale", ())
        axes.plot(*without_gaps(profiles["curves"][name], log=is_log), color=BLUE)
    for level, style in LEVEL_LINES.items():
        axes.axhline(summary["levels"][level], color=GREY, linestyle=style, linewidth=0.7)
    axes.set_ylim(0, HEADROOM * _widest(summary)[0])
    axes.yaxis.set_major_locator(MaxNLocator(3, prune="lower"))
    axes.yaxis.set(ticks_position="right", label_position="right", label_text=r"$\Delta\chi^2$")
    axes.tick_params(axis="y", labelsize=8)


def _draw_surface(
    axes: Axes, summary: Mapping[str, Any], profiles: Mapping[str, Any], x: str, y: str
) -> None:
    if calls := profiles["calls"]:
        axes.plot(calls["values"][x], calls["values"][y], **CALL)
    else:
        surface = next(s for s in profiles["surfaces"] if s["names"] == [x, y])
        # The root of the rise is nearly linear between grid points, so contours come out smooth.
        distance = np.sqrt(np.maximum(np.array(surface["delta_chi2"], dtype=float), 0))
        grid = surface["x"], surface["y"], distance
        axes.contourf(*grid, [-1, *np.sqrt(profiles["surface_levels"])], colors=[BLUE, PALE_BLUE])
        joint = np.sqrt(summary["levels"]["joint_95"])
        axes.contour(*grid, [joint], colors=GREY, linestyles="-.", linewidths=0.7)
    fits = [mode["best_fit"] for mode in summary["modes"]] or [summary["best_fit"]]
    axes.plot([fit[x] for fit in fits], [fit[y] for fit in fits], **BEST)


def _legend(
    figure: Figure, summary: Mapping[str, Any], profiles: Mapping[str, Any]
) -> list[Artist]:
    def with_rise(title: str, rise: float) -> str:
        return rf"{title}, $\Delta\chi^2$ = {rise:.3g}"

    entries: list[Artist] = []
    if profiles["calls"]:
        entries.append(Line2D([], [], label="calls inside the region", **CALL))
    elif profiles["surfaces"]:
        shades = zip(("68%", "95%"), profiles["surface_levels"], (BLUE, PALE_BLUE), strict=True)
        entries += [Patch(color=c, label=with_rise(f"{p} for two", r)) for p, r, c in shades]
    for level, style in LEVEL_LINES.items():
        label = with_rise(LEVEL_TITLES[level], summary["levels"][level])
        entries.append(Line2D([], [], color=GREY, linestyle=style, linewidth=0.9, label=label))
    if len(profiles["shown"]) > 1:
        entries.append(Line2D([], [], label="best fit", **BEST))
    if any(axes.patches for axes in figure.axes):
        entries.append(Patch(label="wall of the box", **WALL))
    if any("failure" in ends for ends in _widest(summary)[1]["ends"].values()):
        entries.append(Line2D([], [], label="a cut, or calls fail beyond", **FAILURE))
    return entries
