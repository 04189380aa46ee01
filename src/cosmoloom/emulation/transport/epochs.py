"""One model at several redshifts and spacings.

The features have no scale, so the networks learn from all pairs at once. Only the last pass's few
amplitudes are calibrated for each epoch, and interpolated between them.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cosmoloom.emulation.transport.particles import background
from cosmoloom.snapshots.snapshot import Header

RMS_SLOPE = 0.6  # the linear rms falls as about this power of the spacing, from 0.5 to 4 Mpc/h
SAME = 0.03  # in ln a and in ln spacing, within which two pairs are of one epoch


class Epoch(NamedTuple):
    """What a model keeps of its pairs at one redshift and spacing.

    Attributes
    ----------
    maturity
        The logarithm of the linear rms at the spacing, but for a constant.
    signature
        Of the first pair's input, as a `Signature`'s first four.
    errors
        In a held-out cube, as `expected_error` takes them.
    against_reference
        Whether an exact run was one of the built-in solver.
    """

    redshift: float
    spacing: float
    maturity: float
    position_amplitudes: list[float]
    velocity_amplitudes: list[float]
    signature: list[float]
    errors: dict[str, Any]
    against_reference: bool

    def holds(self, header: Header) -> bool:
        return _alike(header, self.redshift, self.spacing)


def _alike(header: Header, redshift: float, spacing: float) -> bool:
    ratios = (1 + redshift) * header.scale_factor, spacing / header.spacing
    return all(abs(math.log(ratio)) < SAME for ratio in ratios)


def epoch_numbers(headers: Sequence[Header]) -> list[int]:
    """For each header, the place of the first that is of its epoch."""
    firsts: list[int] = []
    for number, header in enumerate(headers):
        alike = (i for i in firsts if _alike(header, headers[i].redshift, headers[i].spacing))
        firsts.append(next(alike, number))
    return firsts


def errors_in(scores: dict[str, Any]) -> dict[str, Any]:
    """An epoch's `errors`, from scores as in ``scores.json``."""
    found = scores["prediction"]
    errors = {
        name: [None if ratio is None else ratio - 1 for ratio in ratios]
        for name in ("power", "redshift_space_power")
        for ratios in [found.get(f"{name}_ratio") or found["power_ratio"]]
    }
    return errors | {"correlation": found["correlation"]}


def maturity(header: Header) -> float:
    growth = background(header).growth(header.scale_factor).factor
    return float(np.log(growth) - RMS_SLOPE * np.log(header.spacing))


def around(epochs: Sequence[Epoch], header: Header) -> list[tuple[Epoch, float]]:
    """The epoch of `header`, or else the one or two nearest in maturity, with their weights."""
    if own := [epoch for epoch in epochs if epoch.holds(header)]:
        return [(own[0], 1.0)]
    ordered = sorted(epochs, key=lambda epoch: epoch.maturity)
    ages = [epoch.maturity for epoch in ordered]
    weights = [float(np.interp(maturity(header), ages, unit)) for unit in np.eye(len(ages))]
    return [(epoch, weight) for epoch, weight in zip(ordered, weights, strict=True) if weight]


def interpolated(weighted: Sequence[tuple[Epoch, float]], field: str) -> np.ndarray:
    """One of the epochs' lists of numbers."""
    return np.sum([weight * np.array(getattr(epoch, field)) for epoch, weight in weighted], axis=0)
