"""A predicted snapshot beside its input and the exact run."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosmoloom.report.figures.style import (
    BLACK,
    BLUE,
    GREY,
    VERMILION,
    new_figure,
    plain,
    wavenumber_axis,
)
from cosmoloom.statistics.storage import MEASURES

LINES: dict[str, dict[str, Any]] = {
    "input": {"color": VERMILION, "linestyle": "--", "zorder": 3},
    "prediction": {"color": BLUE, "zorder": 4},
    "exact": {"color": BLACK, "linewidth": 3, "alpha": 0.35, "zorder": 2},
}
BAND = 0.05  # shaded about a ratio of 1
SPECTRA = "power_ratio", "correlation", "redshift_space_power_ratio", "quadrupole_over_monopole"

Scores = dict[str, Any]
Spectra = dict[str, np.ndarray]


def title_of(scores: Scores) -> str:
    return (
        f"{plain(scores['labels']['simulation'])}: {scores['n_particles']:,} particles in "
        f"{scores['box_size']:g} Mpc/h at z = {scores['redshift']:.3g}"
    )


def label_of(scores: Scores, name: str) -> str:
    return plain(scores["labels"].get(name, name.capitalize()))


def draw_spectra(scores: Scores) -> Figure:
    """Power, its ratio and the correlation; below, the multipoles in redshift space, if known."""
    spectra = {
        name: {key: np.array(values, float) for key, values in scores[name]["spectra"].items()}
        for name in LINES
    }
    exact = spectra["exact"]
    distorted = "monopole" in exact
    figure, axes = new_figure(1 + distorted, 3, size=(11, 3.6 + 2.8 * distorted), squeeze=False)

    def panel(ax: Axes, label: str, needs: str, values: Callable[[Spectra], np.ndarray]) -> None:
        for name, own in spectra.items():
            if needs in own:
                ax.semilogx(own["k"], values(own), label=label_of(scores, name), **LINES[name])
        ax.set_ylabel(label)
        wavenumber_axis(ax)

    panel(axes[0, 0], "$P$ [(Mpc/$h$)$^3$]", "power", lambda s: s["power"])
    panel(axes[0, 1], r"$P\,/\,P_\mathrm{exact}$", "power", lambda s: s["power_ratio"])
    panel(axes[0, 2], "Correlation with exact", "power", lambda s: s["correlation"])
    if distorted:
        ratio = r"Redshift-space $P_0\,/\,P_{0,\mathrm{exact}}$"
        panel(
            axes[1, 0], "Redshift-space $P_0$ [(Mpc/$h$)$^3$]", "monopole", lambda s: s["monopole"]
        )
        panel(axes[1, 1], ratio, "monopole", lambda s: s["monopole"] / exact["monopole"])
        panel(
            axes[1, 2],
            "Quadrupole $P_2\\,/\\,P_0$",
            "monopole",
            lambda s: s["quadrupole"] / s["monopole"],
        )
    for absolute, relative, _ in axes:
        absolute.set_yscale("log")
        relative.axhspan(1 - BAND, 1 + BAND, color=GREY, alpha=0.15, lw=0, label=f"±{BAND:.0%}")
    figure.legend(*axes[0, 1].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle(title_of(scores))
    return figure


def draw_haloes(scores: Scores) -> Figure:
    """The distribution of density, haloes by size, and the scores that `draw_spectra` leaves."""
    others = [key for key in MEASURES if key not in SPECTRA and scores["exact"].get(key)]
    has_masses = "mass_function" in scores["exact"]
    n_rows = -(-(2 + has_masses + len(others)) // 3)
    figure, axes = new_figure(n_rows, 3, size=(11.5, 0.9 + 2.9 * n_rows))
    density, haloes, *spare = axes.flat
    if has_masses:
        _draw_mass_function(spare.pop(0), scores)
    for key in others:
        _draw_measure(spare.pop(0), scores, key)
    for unused in spare:
        unused.remove()
    sizes = scores["halo_sizes"]
    places = np.arange(len(sizes))
    for offset, (name, line) in enumerate(LINES.items(), start=-1):
        shares = np.array(scores[name]["density_histogram"])
        edges = scores["density_edges"]
        label = label_of(scores, name)
        density.stairs(
            np.where(shares > 0, shares, np.nan),
            edges,
            baseline=None,
            label=label,
            **{"linewidth": 1.5} | line,
        )
        bars = haloes.bar(
            places + 0.28 * offset,
            scores[name]["halos"],
            0.26,
            color=line["color"],
            alpha=line.get("alpha"),
        )
        haloes.bar_label(bars, fontsize=7.5)
    density.set(xscale="log", yscale="log", ylabel="Share of cells")
    density.set_xlabel("Density / mean in a spacing (first bin: or less)")
    classes = [f"{low}\N{EN DASH}{high - 1}" for low, high in pairwise(sizes)]
    haloes.set_xticks(places, [*classes, f"{sizes[-1]}+"])
    haloes.set(xlabel="Particles in the halo", ylabel="Friends-of-friends haloes")
    figure.legend(loc="outside lower center", ncols=3)
    figure.suptitle(title_of(scores))
    return figure


def _draw_mass_function(ax: Axes, scores: Scores) -> None:
    edges, exact = scores["mass_function_edges"], np.array(scores["exact"]["mass_function"], float)
    exact[exact == 0] = np.nan
    noise = exact**-0.5
    ax.stairs(1 + noise, edges, baseline=1 - noise, fill=True, color=GREY, alpha=0.15)
    for name, line in LINES.items():
        counts = scores[name]["mass_function"]
        ax.stairs(counts / exact, edges, baseline=None, linewidth=1.5).set(**line)
    ax.set(xscale="log", ylim=(0, 2), ylabel="Mass function / exact")
    ax.set_xlabel("Particles in the halo (shaded: Poisson error)")


def _draw_measure(ax: Axes, scores: Scores, key: str) -> None:
    for name, line in LINES.items():
        if values := scores[name].get(key):
            ax.plot(scores["k"], np.array(values, float), marker="o", markersize=3, **line)
    if key.endswith("_ratio"):
        ax.axhspan(1 - BAND, 1 + BAND, color=GREY, alpha=0.15, lw=0)
    ax.set_ylabel(MEASURES[key])
    wavenumber_axis(ax)
