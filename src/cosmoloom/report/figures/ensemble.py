"""The spread of an ensemble's nonlinear power."""

import textwrap

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from cosmoloom.emulation.ensemble import Ensemble
from cosmoloom.report.figures.style import VERMILION, new_figure, plain, wavenumber_axis


def draw_ensemble(ensemble: Ensemble, name: str) -> Figure:
    figure, (absolute, relative) = new_figure(1, 2, size=(9.5, 4.2), sharex=True)
    sigma8 = np.array([cosmology["sigma8"] for cosmology in ensemble.cosmologies])
    colours = ScalarMappable(Normalize(min(sigma8), max(sigma8)))
    for axes, curves in (absolute, ensemble.power), (relative, ensemble.power / ensemble.power[0]):
        for curve, colour in zip(curves[1:], colours.to_rgba(sigma8[1:]), strict=True):
            axes.plot(ensemble.k, curve, color=colour, linewidth=1.1)
        axes.plot(ensemble.k, curves[0], "--", color=VERMILION, linewidth=2, label="best fit")
        wavenumber_axis(axes)
    absolute.set(yscale="log", ylabel="$P(k)$ [(Mpc/$h$)$^3$]")
    absolute.legend()
    relative.set_ylabel("$P(k)$ over the best fit's")
    figure.colorbar(colours, ax=relative, label=r"$\sigma_8$")
    title = (
        f"{name}: {len(sigma8)} emulated universes at z = {ensemble.redshift:.3g}, spread over the "
        f"joint 95% region of {ensemble.likelihood}. {ensemble.verdict}"
    )
    figure.suptitle(plain(textwrap.fill(title, 125)), fontsize=9)
    return figure
