"""The steps from nothing to the shipped model: reference runs, two fits, and the test."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosmoloom.emulation.expected_error import WAVENUMBERS
from cosmoloom.emulation.particle_mesh.particles import Particles
from cosmoloom.emulation.particle_mesh.settings import REFERENCE
from cosmoloom.emulation.particle_mesh.solver import evolve_shares, in_rows_of
from cosmoloom.emulation.shipped.boxes import Plan, plan_named
from cosmoloom.emulation.shipped.cheap_run import Force
from cosmoloom.emulation.shipped.errors import HeldOut
from cosmoloom.emulation.shipped.fitting import FINISH_STEPS, Case, Lesson, fit_finish, fit_force
from cosmoloom.emulation.shipped.model import ShippedModel
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.hdf5 import new_hdf5, open_stored
from cosmoloom.snapshots.snapshot import Header, Snapshot, wrap
from cosmoloom.statistics.groups import LINKING_LENGTH
from cosmoloom.statistics.linking import find_groups
from cosmoloom.statistics.points import redshift_space
from cosmoloom.statistics.spectra import Reference

BOX = Format("cosmoloom reference box", 1)
N_FORCE_CASES = 8  # outputs, evenly spread in clustering, to which the force is fitted
RESOLVED_HALO = 50  # particles


def run_box(plan: Plan, path: Path, provenance: Provenance | None = None) -> None:
    """Store a box's initial conditions and reference runs."""
    from cosmoloom.cosmology.boltzmann import linear_power

    initial = plan.initial_conditions(linear_power)
    shares = evolve_shares(Particles.of(initial), plan.redshifts, REFERENCE)
    states = [initial, *(in_rows_of(initial, share) for share in shares)]
    with new_hdf5(path, BOX, provenance) as file:
        file.attrs["name"] = plan.name
        file["states"] = np.array([(state.positions, state.velocities) for state in states], "f4")


def read_cases(path: Path) -> tuple[Plan, list[Case]]:
    """A stored box's plan, and a case for each of its cheap runs."""
    with open_stored(path, BOX) as file:
        plan, states = plan_named(file.attrs["name"]), file["states"][:]
    header = Header(plan.side * plan.spacing, 0, plan.side**3, plan.cosmology, generated=plan.fluid)
    initial, *references = (
        Snapshot(replace(header, redshift=z), *state)
        for z, state in zip((plan.initial_redshift, *plan.redshifts), states, strict=True)
    )
    runs = [references] if plan.together else [[reference] for reference in references]
    return plan, [Case(initial, outputs) for outputs in runs]


def learn_force(boxes: Sequence[Path], seed: int = 0) -> Force:
    """Fit the force to a few of the boxes' outputs, from the smoothest to the most clustered."""
    cases = [case for path in boxes for case in read_cases(path)[1] if len(case.references) == 1]
    cases.sort(key=lambda case: _group_sizes(case.references[0]).max())
    picks = np.sqrt(np.linspace(0.005, 0.95, N_FORCE_CASES)) * len(cases)
    return fit_force([cases[int(pick)] for pick in picks], np.random.default_rng(seed))


def learn_finish(
    boxes: Sequence[Path], force: Force, seed: int = 0, n_steps: int = FINISH_STEPS
) -> ShippedModel:
    """Fit the finish to the cheap runs of all the boxes."""
    lessons = [
        Lesson(*output, reference)
        for _, cases in map(read_cases, boxes)
        for case in cases
        for output, reference in zip(case.cheap_run(force), case.references, strict=True)
    ]
    return ShippedModel(force, fit_finish(lessons, np.random.default_rng(seed), n_steps))


def held_out_errors(model: ShippedModel, box: Path) -> list[HeldOut]:
    """The model's errors at each output of a stored box that it does not refuse."""
    plan, cases = read_cases(box)
    found = []
    for case in cases:
        with suppress(InputError):
            for (run, conditions), exact in zip(case.outputs(model), case.references, strict=True):
                found.append(compared(run, exact, plan.name, conditions.rms))
    return found


def compared(predicted: Snapshot, exact: Snapshot, name: str, rms: float) -> HeldOut:
    """The errors of one snapshot against another."""
    geometry, wavenumbers = (exact.box_size, exact.header.spacing), np.array(WAVENUMBERS)
    real, distorted = (
        Reference(view(exact), *geometry, wavenumbers=wavenumbers).compare(view(predicted))
        for view in (lambda snapshot: snapshot.positions, redshift_space)
    )
    sizes = [_group_sizes(snapshot) for snapshot in (predicted, exact)]
    return HeldOut(
        name,
        exact.redshift,
        round(rms, 3),
        (real.power_ratio - 1).round(4).tolist(),
        (distorted.power_ratio - 1).round(4).tolist(),
        real.correlation.round(4).tolist(),
        [int((each >= RESOLVED_HALO).sum()) for each in sizes],
        int(sizes[1].max()),
    )


def _group_sizes(snapshot: Snapshot) -> np.ndarray:
    points = wrap(snapshot.positions.astype(np.float32), snapshot.box_size)
    length = LINKING_LENGTH * snapshot.header.spacing
    return np.bincount(find_groups(points, length, snapshot.box_size))
