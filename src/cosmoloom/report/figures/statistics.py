"""The statistics of a box or of an ensemble's mean, and an ensemble's covariances."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from cosmoloom.report.figures.style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    VERMILION,
    new_figure,
    plain,
    wavenumber_axis,
)
from cosmoloom.statistics.covariance import Covariance, gaussian_variance
from cosmoloom.statistics.modes import ratio
from cosmoloom.statistics.tables import Statistic

TRACERS = {"matter": ("Matter", BLUE), "halo": ("Haloes", VERMILION), "galaxy": ("Galaxies", GREEN)}
THEORIES = {"linear": ("Linear theory", GREY, "--"), "hmcode": ("HMcode", BLACK, "-")}
STYLES: tuple[Any, ...] = "-", "--", ":"
PANEL_SIZE = 3.7, 2.9  # inches

Tables = Mapping[str, Statistic]


def _grid(n_panels: int, title: str) -> tuple[Figure, list[Axes]]:
    n_columns = 2 if n_panels in (2, 4) else min(n_panels, 3)
    n_rows = -(-n_panels // n_columns)
    size = 0.5 + PANEL_SIZE[0] * n_columns, 0.8 + PANEL_SIZE[1] * n_rows
    figure, axes = new_figure(n_rows, n_columns, size=size, squeeze=False)
    for unused in axes.flat[n_panels:]:
        unused.remove()
    figure.suptitle(plain(title))
    return figure, list(axes.flat[:n_panels])


def _title(name: str, power: Statistic) -> str:
    notes = power.notes
    boxes = f"{n:,} boxes of " if (n := notes.get("n_realisations")) else ""
    return (
        f"{name}: {boxes}{notes['n_particles']:,} particles in {notes['box_size']:g} Mpc/h "
        f"at z = {notes['redshift']:.3g}"
    )


def _curve(
    ax: Axes, table: Statistic, column: str, tracer: str, scale: Any = 1.0, **line: Any
) -> None:
    """A column times `scale`, within the scatter of one box if the table is a mean."""
    x, colour = next(iter(table.columns.values())), TRACERS[tracer][1]
    ax.plot(x, table[column] * scale, color=colour, **line)
    if np.isnan(table[column] * scale).all():  # an empty catalogue's axis still needs a range
        ax.update_datalim(np.column_stack([x, x]), updatey=False)
    if (scatter := table.columns.get(f"{column}_std")) is not None:
        low, high = ((table[column] + sign * scatter) * scale for sign in (-1, 1))
        ax.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)


def _of_tracers(tables: Tables, statistic: str) -> dict[str, Statistic]:
    found = {tracer: tables.get(f"{tracer}_{statistic}") for tracer in TRACERS}
    return {tracer: table for tracer, table in found.items() if table is not None}


def _styles(ax: Axes, *labels: str) -> None:
    ax.legend([Line2D([], [], color=GREY, linestyle=s) for s in STYLES[: len(labels)]], labels)


def _power(ax: Axes, tables: Tables) -> None:
    for tracer, table in _of_tracers(tables, "power").items():
        _curve(ax, table, "power", tracer)
    matter = tables["matter_power"]
    for name in filter(matter.columns.__contains__, THEORIES):
        _, colour, style = THEORIES[name]
        ax.plot(matter.k, matter[name], style, color=colour, linewidth=1)
    ax.set(yscale="log", ylabel="$P$ with shot noise [(Mpc/$h$)$^3$]")
    wavenumber_axis(ax)


def _power_over_theory(ax: Axes, tables: Tables) -> None:
    table = tables["matter_power"]
    best = "hmcode" if "hmcode" in table.columns else "linear"
    noise = np.sqrt(2 / table.n_modes)
    if "power_std" not in table.columns:
        ax.fill_between(table.k, 1 - noise, 1 + noise, color=GREY, alpha=0.15, linewidth=0)
    _curve(ax, table, "power", "matter", 1 / table[best], marker="o", markersize=2.5)
    for name, (_, colour, style) in THEORIES.items():
        if name in table.columns:
            ax.plot(table.k, table[name] / table[best], style, color=colour, linewidth=1)
    if np.nanmax(table.power / table[best], initial=0) > 3:
        ax.set_yscale("log")
    else:
        ax.set_ylim(
            bottom=max(ax.get_ylim()[0], min(0.5, 0.9 * np.nanmin(table.power / table[best])))
        )
    ax.set_ylabel(f"Matter over {THEORIES[best][0].replace('Linear', 'linear')}")
    wavenumber_axis(ax)
    ax.set_xlabel(ax.get_xlabel() + " (shaded: one box's scatter)")


def _as_power_of_ten(value: float, _: int) -> str:
    digit, exponent = f"{value:.0e}".split("e")
    return "$" + rf"{digit}\!\times\!" * (digit != "1") + f"10^{{{int(exponent)}}}$"


def _mass_function(ax: Axes, tables: Tables) -> None:
    for suffix, style in zip(("", "_m200m"), STYLES, strict=False):
        table = tables[f"halo_mass_function{suffix}"]
        _curve(ax, table, "dn_dlog10m", "halo", np.where(table.count, 1, np.nan), linestyle=style)
    ax.set(xscale="log", xlabel=r"$M$ [M$_\odot/h$]")
    ax.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter=_as_power_of_ten)
    ax.set_ylabel(r"d$n$ / d$\log_{10} M$ [($h$/Mpc)$^3$]")
    density = tables["halo_mass_function"].dn_dlog10m
    if len(filled := density[density > 0]):
        ax.set(yscale="log", ylim=(filled.min() / 2, filled.max() * 2))
    _styles(ax, "Friends-of-friends", r"$M_\mathrm{200m}$")


def _multipoles(ax: Axes, tables: Tables) -> None:
    for tracer, table in _of_tracers(tables, "multipoles").items():
        signal = table.monopole - (table.notes.get("shot_noise") or 0) * (tracer != "matter")
        shown = Statistic(table.columns | {"monopole": signal}, table.units, (), {})
        _curve(ax, shown, "monopole", tracer, table.k)
        for name, style in zip(table.measured[1:], STYLES[1:], strict=True):
            ax.plot(table.k, table.k * table[name], style, color=TRACERS[tracer][1], linewidth=1)
    ax.set_ylabel(r"$k P_\ell$ less shot noise [(Mpc/$h$)$^2$]")
    wavenumber_axis(ax)
    _styles(ax, *(rf"$\ell = {order}$" for order in (0, 2, 4)))


def _correlation(ax: Axes, tables: Tables) -> None:
    for tracer, table in _of_tracers(tables, "correlation").items():
        _curve(ax, table, "correlation", tracer, table.r**2)
    wavenumber_axis(ax)  # for its ticks
    ax.set(xlabel="$r$ [Mpc/$h$]", ylabel=r"$r^2 \xi$ [(Mpc/$h$)$^2$]")


def _bias(ax: Axes, tables: Tables) -> None:
    for tracer, table in _of_tracers(tables, "bias").items():
        _curve(ax, table, "bias", tracer)
    ax.set_ylabel("Bias")
    wavenumber_axis(ax)


def draw_statistics(tables: Tables, name: str) -> Figure:
    """A panel for each kind among `tables`, which are named as their files are."""
    matter = tables["matter_power"]
    wanted: dict[Callable[[Axes, Tables], None], object] = {
        _power: True,
        _power_over_theory: any(np.isfinite(matter.columns.get(t, np.nan)).any() for t in THEORIES),
        _mass_function: "halo_mass_function" in tables,
        _multipoles: _of_tracers(tables, "multipoles"),
        _correlation: _of_tracers(tables, "correlation"),
        _bias: _of_tracers(tables, "bias"),
    }
    panels = [draw for draw, present in wanted.items() if present]
    figure, axes = _grid(len(panels), _title(name, matter))
    for draw, ax in zip(panels, axes, strict=True):
        draw(ax, tables)
        ax.xaxis.set_minor_formatter(NullFormatter())
    drawn = {key.partition("_")[0] for key in tables}
    lines: dict[str, Any] = {
        label: (colour, "-") for tracer, (label, colour) in TRACERS.items() if tracer in drawn
    }
    lines |= {label: line for key, (label, *line) in THEORIES.items() if key in matter.columns}
    handles = [Line2D([], [], color=colour, linestyle=style) for colour, style in lines.values()]
    figure.legend(handles, lines, loc="outside lower center", ncols=len(lines))
    return figure


def draw_covariances(results: Mapping[str, Covariance], name: str) -> Figure:
    """The variance of power against a Gaussian field's, and each table's correlation matrix."""
    means = {key: result.mean for key, result in results.items()}
    shown = {key: each for key, each in results.items() if not key.endswith(("_bias", "_m200m"))}
    figure, (variances, *axes) = _grid(1 + len(shown), _title(name, means["matter_power"]))
    for tracer, table in _of_tracers(means, "power").items():
        label, colour = TRACERS[tracer]
        excess = ratio(table.power_std**2, gaussian_variance(table))
        variances.plot(table.k, excess, color=colour, label=label)
    noise = np.sqrt(2 / (results["matter_power"].n_realisations - 1))
    variances.axhspan(1 - noise, 1 + noise, color=GREY, alpha=0.15, linewidth=0)
    variances.set(yscale="log", ylabel="Variance of $P$ over a Gaussian field's")
    wavenumber_axis(variances)
    variances.legend()
    for ax, (key, result) in zip(axes, shown.items(), strict=True):
        scatter = np.sqrt(np.diag(result.matrix))
        coefficients = ratio(result.matrix, np.outer(scatter, scatter))
        image = ax.imshow(coefficients, cmap="RdBu_r", vmin=-1, vmax=1, origin="lower")
        order = ", ".join(result.mean.measured) if len(result.mean.measured) > 1 else ""
        ax.set(title=key.replace("_", " ").capitalize(), xlabel=order.capitalize() or "Bin")
        ax.locator_params(integer=True)
    figure.colorbar(image, ax=[variances, *axes], shrink=0.5, label="Correlation coefficient")
    return figure
