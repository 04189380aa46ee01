"""The card that stands beside the shipped model: what it learnt from, and how wrong it is."""

from collections.abc import Iterable, Sequence

import numpy as np

from cosmoloom.emulation.expected_error import REFERENCE_ERRORS, WAVENUMBERS
from cosmoloom.emulation.shipped import limits
from cosmoloom.emulation.shipped.boxes import Plan, plans
from cosmoloom.emulation.shipped.errors import HeldOut
from cosmoloom.emulation.shipped.model import ShippedModel

CLASSES = (0, 1), (1, 2), (2, 3.3), (3.3, limits.HIGHEST_RMS)  # of the linear rms
COUNTABLE = 100  # haloes; in fewer, one that crosses the threshold is over 1% of the count


def card_text(model: ShippedModel, held_out: Sequence[HeldOut]) -> str:
    """In Markdown."""
    n_weights = sum(array.size for layer in model.finish.network.layers for array in layer)
    ranges = ", ".join(f"`{name}` {a:g} to {b:g}" for name, (a, b) in limits.RANGES.items())
    of_reference = {name: max(errors) for name, errors in REFERENCE_ERRORS.items()}
    errors = ["Power, %", "Correlation at k = 3", "Redshift space, %", "Haloes of 50+"]
    by_name = {plan.name: plan for plan in plans("test")}
    summary = [
        [f"{low:g} to {high:g}", len(rows), *worst_errors(rows)]
        for low, high in CLASSES
        if (rows := [each for each in held_out if low <= each.rms < high])
    ]
    outputs = [
        [
            each.box,
            *_described(by_name[each.box]),
            f"{each.redshift:g}",
            f"{each.rms:.2f}",
            each.largest_halo,
            *_errors(each),
        ]
        for each in held_out
    ]
    training = [
        [plan.name, *_described(plan), f"{plan.side}³", ", ".join(f"{z:g}" for z in plan.redshifts)]
        for plan in plans("training")
    ]
    box = ["Box", "Cosmology", "Spacing, Mpc/h", "Start"]
    return f"""# The shipped model

`snakemake shipped_model` writes this folder. The model is a network of {n_weights:,} weights that \
finishes each output of a cheap run. It learnt from reference runs of Cosmoloom's own solver alone.

It accepts {ranges}; spacings from {limits.FINEST_SPACING:g} Mpc/h; z ≥ 0; and a linear rms of \
the density at the particle spacing of up to {limits.HIGHEST_RMS:g}.

## Worst errors

Of {len(held_out)} outputs of {len(by_name)} boxes of 64³ or 96³ particles that played no \
part in its training or its design, against their reference \
runs. Those are themselves up to \
{of_reference["power"]:.1%} from GADGET-4 in power, and {of_reference["redshift_space_power"]:.1%} \
in redshift space. Power is taken at k = {", ".join(f"{k:g}" for k in WAVENUMBERS)} per particle \
spacing, and in redshift space up to 2. Haloes are judged here where there are {COUNTABLE} or more.

{_table(["Linear rms", "Outputs", *errors], summary)}

## Each test output

{_table([*box, "z", "Linear rms", "Largest halo", *errors], outputs)}

## Training boxes

Every second `training` box has the highest peak of several seeds. \
The `giant` ones also have stronger \
long waves, for the sake of their clusters. A start is on a lattice, as in an N-body code, or as a \
fluid.

{_table([*box, "Particles", "Redshifts"], training)}
"""


def _described(plan: Plan) -> list[str]:
    shown = "omega_m", "sigma8", "mnu", "w0", "wa", "omega_k"
    stated = plan.cosmology.stated()
    cosmology = ", ".join(f"{name} {stated[name]:.2g}" for name in shown if name in stated)
    start = f"z = {plan.initial_redshift:g}, {'fluid' if plan.fluid else 'lattice'}"
    return [cosmology, f"{plan.spacing:g}", start]


def _errors(each: HeldOut) -> list[str]:
    power, distorted = (
        f"{100 * max(errors, key=abs):+.1f}"
        for errors in (each.power, each.redshift_space_power[:4])
    )
    return [power, f"{each.correlation[-1]:.3f}", distorted, "{} for {}".format(*each.haloes)]


def worst_errors(rows: Sequence[HeldOut]) -> list[str]:
    """Of the power, the correlation, redshift space and the count of haloes."""
    counts = [abs(own / true - 1) for own, true in (r.haloes for r in rows) if true >= COUNTABLE]
    return [
        f"{100 * np.abs([each.power for each in rows]).max():.1f}",
        f"{min(each.correlation[-1] for each in rows):.3f}",
        f"{100 * np.abs([each.redshift_space_power[:4] for each in rows]).max():.1f}",
        f"{max(counts):.1%}" if counts else "too few",
    ]


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = header, ["---"] * len(header), *rows
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
