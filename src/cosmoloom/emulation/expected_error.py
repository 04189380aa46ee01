"""The error by scale that a prediction carries, as `Snapshot.expected_error`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

WAVENUMBERS = (0.2, 0.5, 1.0, 2.0, 3.0)  # per particle spacing
REFERENCE_ERRORS = {
    "power": (0.001, 0.001, 0.002, 0.008, 0.01),
    "redshift_space_power": (0.001, 0.003, 0.005, 0.016, 0.016),
}
"""The reference solver's worst against four runs of GADGET-4: ``benchmarks.shipped_model``."""
LONGEST_SHARE = 1 / 3
"""Of the second error, which the first is at least: a small box has too few of those waves."""
CHANCE_VOLUME = 50_000
"""Particles in a box whose power differs by chance by about half the root of 1 − r, in rms."""


def expected_error(
    held_out: Sequence[Mapping[str, Any]],
    spacing: float,
    *,
    basis: str,
    against_reference: bool,
    widening: float = 1.0,
    n_particles: float = np.inf,
    added: np.ndarray | float = 0.0,
) -> dict[str, Any]:
    """The worst of some measured errors, at each of `WAVENUMBERS` that all of them have.

    Parameters
    ----------
    held_out
        Each has relative errors of `power` and `redshift_space_power`, and a `correlation`.
    basis
        Says what they were measured on.
    against_reference
        Whether the reference solver stood in for N-body, so that its own error adds to them.
    widening
        A factor on them.
    n_particles
        Of the predicted box, if they are too few to show the errors that it has by chance.
    added
        Errors that they lack.
    """
    found = {
        name: np.array([each[name] for each in held_out], float)
        for name in (*REFERENCE_ERRORS, "correlation")
    }
    errors = {"k": np.array(WAVENUMBERS) / spacing}
    decorrelation = (1 - found["correlation"].min(axis=0)).clip(0)
    by_chance = np.sqrt(decorrelation * CHANCE_VOLUME / n_particles)
    for name, of_reference in REFERENCE_ERRORS.items():
        own = np.hypot(np.maximum(widening * abs(found[name]).max(axis=0), by_chance), added)
        own[0] = np.maximum(own[0], LONGEST_SHARE * own[1])
        errors[name] = np.hypot(own, against_reference * np.array(of_reference))
    errors["correlation"] = found["correlation"].min(axis=0)
    known = np.isfinite(list(errors.values())).all(axis=0)
    basis += f", widened {widening:.2g} times for so small a box" * (widening > 1.05)
    basis += ", with the reference solver's own error in quadrature" * against_reference
    rounded = {name: [float(f"{x:.4g}") for x in row[known]] for name, row in errors.items()}
    return rounded | {"basis": f"{basis}."}


def in_words(error: Mapping[str, Any]) -> str:
    """The worst bin, in one sentence."""
    return (
        f"Expect the power within {max(error['power']):.1%} of N-body's, from "
        f"k = {error['k'][0]:.2g} to {error['k'][-1]:.2g} h/Mpc."
    )
