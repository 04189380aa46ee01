"""The inputs that a model is measured to handle, and the refusal of all others.

``python -m benchmarks.transport_range`` measures the error at the ends of these margins.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cosmoloom.emulation.transport.signature import Signature
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.snapshot import Header

# The factors by which input may lie beyond the training pairs. A model that must form the haloes
# itself has learnt more of its cosmology than one that only adjusts them.
SCALE_FACTOR_MARGIN = 1.05
FORMED_MARGINS = {"spacing": 1.1, "omega_m": 1.8, "h": 1.25}
UNFORMED_MARGINS = {"spacing": 1.05, "omega_m": 1.25, "h": 1.12}
ROUNDING = 0.01  # of parameters that must equal those of training: curvature, w0 and wa
SMALLEST_SIDE = 12  # spacings; the coarsest splines must fit in the box

_RETRAIN = "Train a model on pairs like this input."


@dataclass(frozen=True)
class Coverage:
    """The lowest and highest value accepted of each quantity, and the training signatures."""

    ranges: dict[str, tuple[float, float]]
    signatures: list[Signature]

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

    def check_signature(self, signature: Signature, name: object, *, same_solver: bool) -> None:
        """Refuse input unlike every training input. The `same_solver` vouches for its kind."""
        cause = "cosmology" if same_solver else "kind of approximation"
        if found := signature.departure(self.signatures, ["clustering"] if same_solver else None):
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
    omega_m, omega_lambda = cosmology.omega_m, cosmology.omega_lambda
    return {
        "redshift": header.redshift,
        "spacing": header.spacing,
        "omega_m": omega_m,
        "h": cosmology.h,
        "omega_k": None if omega_m is None or omega_lambda is None else 1 - omega_m - omega_lambda,
        "w0": -1.0 if cosmology.w0 is None else cosmology.w0,
        "wa": cosmology.wa or 0.0,
    }
