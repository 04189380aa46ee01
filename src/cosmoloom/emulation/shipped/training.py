"""The steps from nothing to the shipped model: reference runs, the fit, and the test."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.emulation.expected_error import WAVENUMBERS
from cosmoloom.emulation.particle_mesh.particles import Particles
from cosmoloom.emulation.particle_mesh.settings import CHEAP, REFERENCE, Solver
from cosmoloom.emulation.particle_mesh.solver import evolve_shares, in_rows_of
from cosmoloom.emulation.shipped.boxes import Plan, plan_named
from cosmoloom.emulation.shipped.cheap_run import CheapGravity, Conditions
from cosmoloom.emulation.shipped.errors import HeldOut
from cosmoloom.emulation.shipped.fitting import FINISH_STEPS, Lesson, fit_finish
from cosmoloom.emulation.shipped.model import ShippedModel
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.hdf5 import new_hdf5, open_stored
from cosmoloom.snapshots.snapshot import Header, Snapshot, wrap
from cosmoloom.statistics.groups import LINKING_LENGTH
from cosmoloom.statistics.linking import find_groups
from cosmoloom.statistics.points import redshift_space
from cosmoloom.statistics.spectra import Reference

BOX = Format("cosmoloom reference box", 1)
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


def read_box(path: Path) -> tuple[Plan, Snapshot, dict[float, Snapshot]]:
    """A stored box's plan, initial conditions and reference run at each redshift."""
    with open_stored(path, BOX) as file:
        plan, states = plan_named(file.attrs["name"]), file["states"][:]
    header = Header(plan.side * plan.spacing, 0, plan.side**3, plan.cosmology, generated=plan.fluid)
    initial, *references = (
        Snapshot(replace(header, redshift=z), *state)
        for z, state in zip((plan.initial_redshift, *plan.redshifts), states, strict=True)
    )
    return plan, initial, dict(zip(plan.redshifts, references, strict=True))


def cheap_run(
    initial: Snapshot,
    redshifts: Sequence[float],
    forces: Callable[..., CheapGravity] = CheapGravity,
    solver: Solver = CHEAP,
) -> Iterator[tuple[Snapshot, Conditions]]:
    """The outputs of one run under these `forces`."""
    made: list[CheapGravity] = []

    def noted(*arguments: Any, **keywords: Any) -> CheapGravity:
        made.append(forces(*arguments, **keywords))
        return made[0]

    for share in evolve_shares(Particles.of(initial), redshifts, solver, forces=noted):
        yield share, made[0].conditions


def learn_finish(boxes: Sequence[Path], seed: int = 0, n_steps: int = FINISH_STEPS) -> ShippedModel:
    """Fit the finish to each output of each box: from its list, and from a run of its own."""
    lessons, rng = [], np.random.default_rng(seed)
    for plan, initial, references in map(read_box, boxes):
        runs = [plan.listed, *([z] for z in plan.redshifts[bool(plan.listed) :])]
        outputs = [
            output
            for redshifts in filter(None, runs)
            for output in cheap_run(initial, redshifts, solver=_as_in_a_larger_box(rng))
        ]
        lessons += [
            Lesson(run, conditions, references[run.redshift])
            for run, conditions in outputs
            if run.redshift in references
        ]
    return ShippedModel(fit_finish(lessons, rng, n_steps))


def _as_in_a_larger_box(rng: np.random.Generator) -> Solver:
    """Settings with the steps and substeps that other clusters, outside the box, would set."""
    more_steps, more_substeps = rng.uniform(0.8, 1.35), max(rng.uniform(0.5, 1.8), 1)
    steps, phase = round(CHEAP.steps * more_steps), CHEAP.substep_phase / more_substeps
    return CHEAP.model_copy(update={"steps": steps, "substep_phase": phase})


def held_out_errors(
    model: Callable[..., CheapGravity], box: Path, solver: Solver = CHEAP
) -> list[HeldOut]:
    """The model's errors at each output of a stored box, from its list if it has one."""
    plan, initial, references = read_box(box)
    return [
        compared(run, references[run.redshift], plan.name, conditions.rms, conditions.step)
        for redshifts in ([plan.listed] if plan.listed else [[z] for z in references])
        for run, conditions in cheap_run(initial, redshifts, model, solver)
        if run.redshift in references
    ]


def compared(
    predicted: Snapshot, exact: Snapshot, name: str, rms: float = 0.0, step: float = 0.0
) -> HeldOut:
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
        round(step, 4),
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
