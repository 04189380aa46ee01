"""The stage that draws a constraint's corner plot."""

from pathlib import Path

from cosmoloom.constraints.formats import PROFILES, SUMMARY
from cosmoloom.report.figures.corner import corner_plot
from cosmoloom.report.figures.style import save_figure
from cosmoloom.runtime.files import read_json


def plot_corner(summary: Path, profiles: Path, figures: list[Path]) -> None:
    results, curves = read_json(summary), read_json(profiles)
    SUMMARY.check(results, summary)
    PROFILES.check(curves, profiles)
    save_figure(corner_plot(results, curves, name=summary.parent.name), *figures)
