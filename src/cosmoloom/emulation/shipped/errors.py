"""The shipped model's errors on held-out boxes, and the error that a prediction carries."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cosmoloom.emulation.expected_error import expected_error
from cosmoloom.emulation.shipped.cheap_run import Conditions
from cosmoloom.runtime.format_versions import Format
from cosmoloom.snapshots.snapshot import Header

FORMAT = Format("cosmoloom held-out errors", 1)

N_ALIKE = 14  # held-out outputs, nearest in rms and step, whose worst error is the one expected
TESTED_SIDE = 64  # particles; a smaller box averages over fewer haloes


class HeldOut(NamedTuple):
    """One output of a test box against its reference run, at the scores' wavenumbers.

    Attributes
    ----------
    rms, step
        Of the run's `Conditions`. Large clusters make the step short.
    power, redshift_space_power
        Relative errors.
    haloes
        Those of 50 particles or more: in the prediction, then in the reference.
    largest_halo
        In particles.
    """

    box: str
    redshift: float
    rms: float
    step: float
    power: list[float]
    redshift_space_power: list[float]
    correlation: list[float]
    haloes: list[int]
    largest_halo: int


def write_held_out(path: Path, outputs: Sequence[HeldOut]) -> None:
    FORMAT.write_json(path, {"outputs": [output._asdict() for output in outputs]})


def read_held_out(path: Path) -> list[HeldOut]:
    return [HeldOut(**output) for output in FORMAT.read_json(path)["outputs"]]


def error_of_run(
    held_out: Sequence[HeldOut], conditions: Conditions, header: Header
) -> dict[str, Any] | None:
    """The worst errors against N-body of the held-out outputs that are clustered most alike."""
    if not held_out:
        return None
    own = np.maximum([conditions.rms, conditions.step], 1e-3)
    distances = np.square(np.log([[each.rms, each.step] for each in held_out] / own)).sum(axis=1)
    alike = [held_out[i] for i in distances.argsort()[:N_ALIKE]]
    return expected_error(
        [each._asdict() for each in alike],
        header.spacing,
        basis=f"The worst of the {len(alike)} held-out outputs that are clustered most alike",
        against_reference=True,
        widening=max(TESTED_SIDE**3 / header.n_particles, 1) ** 0.5,
    )
