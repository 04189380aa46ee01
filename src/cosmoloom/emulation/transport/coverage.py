"""The inputs that a model is measured to handle, and the refusal of all others.

``python -m benchmarks.transport_range`` measures the error at the ends of these margins.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cosmoloom.emulation.transport.features import LOG_DENSITY, ROOT_DISPERSION, Surroundings, View
from cosmoloom.emulation.transport.patches import Cube
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.snapshot import Header

N_SAMPLED = 20_000
# Most statistics are taken at one log density, which cancels most of the scatter between boxes.
LOG_DENSITY_TAKEN, LOG_DENSITY_WIDTH = 1.0, 0.4
LATTICE_FLOOR = 0.02  # keeps the disorder of a perfect lattice positive
TOLERANCES = {"sharpness": 0.06, "dispersion": 0.2, "disorder": 0.35, "clustering": 0.5}
# A cube of a larger box may lie in a void. Two statistics go as these powers of its mean density.
DISPERSION_RESPONSE, CLUSTERING_RESPONSE = 0.35, 0.5
NOISY_SIDE = 24  # spacings; in a volume this small, chance doubles the tolerances

# The factors by which input may lie beyond the training pairs. A model that must form the haloes
# itself has learnt more of its cosmology than one that only adjusts them.
SCALE_FACTOR_MARGIN = 1.05
FORMED_MARGINS = {"spacing": 1.1, "omega_m": 1.8, "h": 1.25}
UNFORMED_MARGINS = {"spacing": 1.05, "omega_m": 1.25, "h": 1.12}
ROUNDING = 0.01  # of parameters that must equal those of training: curvature, w0 and wa
SMALLEST_SIDE = 12  # spacings; the coarsest splines must fit in the box

_RETRAIN = "Train a model on pairs like this input."


class Signature(NamedTuple):
    """All but `side` are logarithms, so that their differences are ratios.

    Attributes
    ----------
    sharpness
        Density at half a spacing over that at one: high where forces were resolved.
    dispersion
        Of velocities: high where streams have passed through each other unchecked.
    disorder
        Of the particles run back along their velocities: none in the Zel'dovich approximation.
    clustering
        The typical particle's log density at two spacings.
    side
        Of the volume that was examined, in spacings.
    """

    sharpness: float
    dispersion: float
    disorder: float
    clustering: float
    side: float

    def departure(
        self, known: Sequence["Signature"], statistics: Sequence[str] | None = None
    ) -> str | None:
        """Describe how this differs from the closest `known`, if by more than chance allows."""

        def worst(other: Signature) -> tuple[float, str, float, float]:
            widening = 1 + NOISY_SIDE / min(self.side, other.side)
            gaps = [
                (name, getattr(self, name) - getattr(other, name), TOLERANCES[name] * widening)
                for name in statistics or TOLERANCES
            ]
            return max((abs(gap) / allowed, name, gap, allowed) for name, gap, allowed in gaps)

        excess, name, gap, allowed = min(map(worst, known))
        if excess <= 1:
            return None
        return (
            f"its {name} is {math.exp(gap):.2f} times as high, "
            f"expected {math.exp(-allowed):.2f} to {math.exp(allowed):.2f}"
        )


def take_signature(particles: np.ndarray, cube: Cube) -> Signature:
    """Examine the particles of `cube`, whose positions start at its corner."""
    rows = np.flatnonzero(cube.core.holds(particles["position"]))
    density = len(rows) / cube.core.side**3
    rows = rows[np.linspace(0, len(rows) - 1, min(N_SAMPLED, len(rows))).astype(int)]
    features = Surroundings(particles, View(0.0, (0.5, 1.0, 2.0)), cube.side).sample(rows)
    rewound = Surroundings(particles, View(1.0, (1.0,)), cube.side).sample(rows)
    fine, middle, coarse = features.scalar(LOG_DENSITY).astype(float)
    weights = np.exp(-0.5 * ((coarse - LOG_DENSITY_TAKEN) / LOG_DENSITY_WIDTH) ** 2)
    dispersion = np.average(features.scalar(ROOT_DISPERSION)[1], weights=weights) ** 2
    clustering = (coarse.mean() - np.log(density)) / density**CLUSTERING_RESPONSE
    return Signature(
        float(np.average(fine - middle, weights=weights)),
        float(np.log(dispersion / density**DISPERSION_RESPONSE)),
        float(np.log(np.median(abs(rewound.scalar(LOG_DENSITY))) + LATTICE_FLOOR)),
        float(np.log(abs(clustering) + LATTICE_FLOOR)),
        cube.core.side,
    )


@dataclass(frozen=True)
class Coverage:
    """The lowest and highest value accepted of each quantity, and the training signatures.

    Attributes
    ----------
    hottest
        As in `clusters`; None in a model from before 0.2.0.
    """

    ranges: dict[str, tuple[float, float]]
    signatures: list[Signature]
    hottest: float | None = None

    @classmethod
    def of(
        cls, headers: Sequence[Header], signatures: Sequence[Signature], *, formed: bool
    ) -> "Coverage":
        """What is covered by training on these inputs; `formed` says that they have haloes."""
        margins = FORMED_MARGINS if formed else UNFORMED_MARGINS
        ranges = {}
        for name in _quantities(headers[0]):
            values = [v for header in headers if (v := _quantities(header)[name]) is not None]
            if not values:
                continue
            low, high = min(values), max(values)
            if name == "redshift":
                earliest = (1 + high) * SCALE_FACTOR_MARGIN - 1
                ranges[name] = (1 + low) / SCALE_FACTOR_MARGIN - 1, earliest
            elif name in margins:
                ranges[name] = low / margins[name], high * margins[name]
            else:
                ranges[name] = low - ROUNDING, high + ROUNDING
        return cls(ranges, list(signatures))

    def outlier(self, header: Header, quantities: Iterable[str]) -> str | None:
        """Describe the first of `quantities` that lies outside its range, if one does."""
        for quantity in quantities:
            value, (low, high) = _quantities(header)[quantity], self.ranges[quantity]
            if value is not None and not low <= value <= high:
                label = _LABELS.get(quantity, f"a cosmology with {quantity} =")
                return f"{label} {value:.4g}, expected {low:.3g} to {high:.3g}"
        return None

    def check_header(self, header: Header, name: object) -> None:
        """Refuse a redshift, particle spacing or cosmology outside the ranges."""
        check_side(header, name)
        if found := self.outlier(header, self.ranges):
            raise InputError(f"{name} has {found}, which the model covers. {_RETRAIN}")

    def check_signature(
        self, signature: Signature, name: object, *, only: str | None, also: Sequence[Signature]
    ) -> None:
        """Refuse input unlike every training input and those that are `also` expected.

        Where the rest is vouched for, `only` one statistic is compared.
        """
        cause = "cosmology" if only == "clustering" else "kind of approximation"
        if found := signature.departure([*self.signatures, *also], [only] if only else None):
            raise InputError(
                f"{name} is not of the {cause} that the model was trained on: {found}. {_RETRAIN}"
            )


def check_side(header: Header, name: object) -> None:
    """Refuse a box too small for the features."""
    if header.n_particles < SMALLEST_SIDE**3:
        raise InputError(
            f"{name} has {header.n_particles:,} particles; transport needs at least "
            f"{SMALLEST_SIDE}^3. Use a larger box."
        )


_LABELS = {"redshift": "redshift", "spacing": "a particle spacing, in Mpc/h, of"}


def _quantities(header: Header) -> dict[str, float | None]:
    cosmology = header.cosmology
    shaped = cosmology.omega_m and (cosmology.omega_lambda, cosmology.omega_k) != (None, None)
    return {
        "redshift": header.redshift,
        "spacing": header.spacing,
        "omega_m": cosmology.omega_m,
        "h": cosmology.h,
        "omega_k": cosmology.curvature if shaped else None,
        "w0": -1.0 if cosmology.w0 is None else cosmology.w0,
        "wa": cosmology.wa or 0.0,
    }
