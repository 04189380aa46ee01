"""How near the predicted series come to the exact run's, beside two baselines."""

from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.distributions.cosine import with_terms
from cosmoloom.distributions.smoother import Errors, errors_beside_baselines
from cosmoloom.emulation.thesis.fitting import FORMAT as FITTED
from cosmoloom.emulation.thesis.model import ROLES, Model
from cosmoloom.emulation.thesis.prediction import FORMAT as PREDICTED
from cosmoloom.emulation.thesis.tables import open_table
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Format

FORMAT = Format("cosmoloom thesis scores", 1)
COUNT_CLASSES = 8


def score_prediction(model: Model, name: str, fitted: Path, predicted: Path) -> dict[str, Any]:
    """Return the mean L2 errors over the bins that are full enough in both snapshots.

    Each bin's density is normalised to one on the unit cube, so the errors have no unit.
    """
    with open_table(fitted, FITTED) as table, open_table(predicted, PREDICTED) as prediction:
        counts = table["exact_counts"][:]
        scored = prediction["is_predicted"][:] & (counts >= model.min_count)
        if not scored.any():
            raise InputError(
                f"{name}: no bin holds {model.min_count} particles in both snapshots; "
                "lower emulation.thesis.min_count"
            )
        mean, blocks = model.outputs.mean(axis=0, dtype=float), []
        for rows in table.blocks("exact_coefficients"):
            inputs, truths = (
                with_terms(
                    table[f"{role}_coefficients"][rows], model.n_terms, model.grid.n_dimensions
                )
                for role in ROLES
            )
            guess = prediction["coefficients"][rows]
            blocks.append(errors_beside_baselines(guess, inputs, mean, truths))
    errors = dict(zip(Errors._fields, np.concatenate(blocks, axis=1)[:, scored], strict=True))
    means = {guess: float(values.mean()) for guess, values in errors.items()}
    return {
        "method": "thesis",
        "verdict": _verdict(means, name in model.trained_on),
        "trained_on": model.trained_on,
        "n_bins": len(scored),
        "n_bins_scored": scored.sum(),
        "n_terms": model.n_terms,
        "n_dimensions": model.grid.n_dimensions,
        "bandwidth": model.bandwidth,
        **{
            guess: {"mean_l2_error": means[guess], "median_l2_error": np.median(values)}
            for guess, values in errors.items()
        },
        "by_count": _by_count(counts[scored], errors),
    }


def _by_count(counts: np.ndarray, errors: dict[str, np.ndarray]) -> dict[str, list[float]]:
    """Average over equally many bins at a time, from the emptiest to the fullest."""
    classes = np.array_split(np.argsort(counts, kind="stable"), min(COUNT_CLASSES, len(counts)))
    columns = {"count": counts} | errors
    return {name: [column[rows].mean() for rows in classes] for name, column in columns.items()}


def _verdict(means: dict[str, float], is_training: bool) -> str:
    error, untouched, mean = means["prediction"], means["untouched_input"], means["training_mean"]
    beaten = {2: "both baselines", 1: "one baseline only", 0: "neither baseline"}
    caveat = " The model was trained on this simulation, so that flatters it." * is_training
    return (
        f"The prediction beats {beaten[(error < untouched) + (error < mean)]}: its mean L2 error "
        f"is {error:.3g}, the untouched input's {untouched:.3g} and the training mean's {mean:.3g}."
        + caveat
    )
