"""The scores of the thesis's method: L2 errors of bins' densities, beside two baselines."""

from typing import Any

from matplotlib.figure import Figure

from cosmoloom.report.figures.style import BLUE, GREY, VERMILION, new_figure, plain

GUESSES = {
    "prediction": ("Prediction", BLUE, "o-"),
    "untouched_input": ("Untouched input", VERMILION, "s--"),
    "training_mean": ("Training mean", GREY, "^:"),
}


def plot_bin_errors(scores: dict[str, Any]) -> Figure:
    """Draw the mean error of all bins, and of bins by how many particles they hold."""
    figure, (overall, by_count) = new_figure(1, 2, sharey=True)
    for guess, (label, colour, line) in GUESSES.items():
        overall.bar_label(
            overall.bar(label, scores[guess]["mean_l2_error"], color=colour), fmt="%.3g"
        )
        by_count.semilogx(
            scores["by_count"]["count"], scores["by_count"][guess], line, color=colour, label=label
        )
    overall.set_ylabel("Mean L2 error of density (dimensionless)")
    by_count.set_xlabel(f"Particles in the bin: {plain(scores['labels']['exact'])}")
    by_count.legend()
    name = plain(scores["labels"]["simulation"])
    figure.suptitle(
        f"{name}: the thesis's method on {scores['n_bins_scored']:,} bins, "
        f"{scores['n_terms']} terms on each of {scores['n_dimensions']} axes"
    )
    return figure
