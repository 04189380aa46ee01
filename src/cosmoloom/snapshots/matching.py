"""Check that two snapshots are one realisation, and find which particle is which."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.mesh.cloud_in_cell import deposit
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.snapshots import realisation
from cosmoloom.snapshots.ids import IdSummary, hash_ids
from cosmoloom.snapshots.reading import SnapshotReader
from cosmoloom.snapshots.snapshot import Header, Snapshot, inside_cube, nearest_image
from cosmoloom.snapshots.uniqueness import check_unique_ids

N_SAMPLED = 2**16  # particles whose displacements are examined
BOX_TOLERANCE = 1e-4  # relative, like the two below
SCALE_FACTOR_TOLERANCE = 5e-3  # codes write at the step nearest to the time asked for
COSMOLOGY_TOLERANCE = 1e-2
MAX_SHIFT = 0.1  # spacings; half a cell, the usual difference in convention, is well above it
# The median particle of 2LPT ends 0.2 rms displacements from its exact position; rows that merely
# follow the same space-filling curve are further apart than this.
MAX_ROW_ERROR = 0.45
SPEED_PER_DISPLACEMENT = 50.0  # a H f in km/s per Mpc/h: near this up to z = 1, and higher before
# N-body flows exceed 2LPT's by 5% where their cosine is 0.997, and by 29% where it is 0.93.
FLOW_TOLERANCE, LEAST_LIKENESS = 0.2, 0.6

OTHER_IDS = (
    "their particle IDs differ by more than an offset; give runs that number particles alike"
)
_UNRELATED_IDS = "the same ID marks unrelated particles; give runs that number particles alike"
_UNRELATED_ROWS = (
    "without IDs they must share a row order, and the displacements show that they do not; "
    "save both with IDs, or sorted by ID"
)


class Labelling(NamedTuple):
    """Numbers particles by their ID less `lowest_id`, or by their row if that is None."""

    lowest_id: int | None

    def labels(self, chunk: Snapshot, rows: range) -> np.ndarray:
        """The number of each particle of `chunk`, which holds those `rows` of its snapshot."""
        if self.lowest_id is None or chunk.ids is None:
            return np.arange(rows.start, rows.stop)
        return chunk.ids - self.lowest_id


class Matching(NamedTuple):
    """The labellings under which the same particle has the same number in both snapshots."""

    first: Labelling
    exact: Labelling


class _Sample(NamedTuple):
    """The same few particles for any number of ranks, by label, and the density in a corner."""

    labels: np.ndarray
    positions: np.ndarray
    velocities: np.ndarray
    density: np.ndarray


def match_pair(
    first: SnapshotReader,
    exact: SnapshotReader,
    scratch: Path,
    world: World = SERIAL,
    *,
    initial: bool = False,
    velocities: bool = True,
) -> Matching:
    """Refuse, naming the cause, a pair that is not one realisation. Collective.

    `first` approximates `exact` at the same redshift or, if `initial`, is where its run began.
    IDs may differ by an offset. A snapshot without IDs must follow the other's rows or its IDs.
    If their `velocities` will be used, those must be of one size.
    """
    if cause := _header_mismatch(first.header, exact.header, initial):
        raise mismatch(first, exact, cause)
    summaries = [check_unique_ids(reader, scratch, world) for reader in (first, exact)]
    causes = []
    for matching in _candidates(*summaries):
        samples = _sample(first, matching.first, world), _sample(exact, matching.exact, world)
        by_ids = first.header.has_ids and exact.header.has_ids
        cause = _particle_mismatch(*samples, first.header, initial, by_ids)
        if velocities and not cause:
            cause = _velocity_mismatch(*samples, first.header, exact.header, initial)
        if not cause:
            return matching
        causes.append(cause)
    raise mismatch(first, exact, min(causes, key=lambda cause: cause == _UNRELATED_ROWS))


def check_realisation(
    first: SnapshotReader,
    exact: SnapshotReader,
    scratch: Path,
    world: World = SERIAL,
    *,
    velocities: bool = True,
) -> None:
    """Like `match_pair`, for comparing densities: snapshots without IDs may be in any order."""
    if first.header.has_ids and exact.header.has_ids:
        match_pair(first, exact, scratch, world, velocities=velocities)
        return
    if cause := _header_mismatch(first.header, exact.header, initial=False):
        raise mismatch(first, exact, cause)
    densities = []
    for reader in first, exact:
        check_unique_ids(reader, scratch, world)
        densities.append(_sample(reader, Labelling(None), world).density)
    if cause := _phase_mismatch(*densities):
        raise mismatch(first, exact, cause)


def mismatch(first: SnapshotReader, exact: SnapshotReader, cause: str) -> InputError:
    """The error for two snapshots that are no pair."""
    return InputError(f"{first.path} and {exact.path} are not a matched pair: {cause}")


def _header_mismatch(first: Header, exact: Header, initial: bool) -> str | None:
    if first.n_particles != exact.n_particles:
        return (
            f"their particle counts are {first.n_particles} and {exact.n_particles}; "
            "give two runs of the same initial conditions"
        )
    if not math.isclose(first.box_size, exact.box_size, rel_tol=BOX_TOLERANCE):
        return (
            f"their box sizes are {first.box_size:g} and {exact.box_size:g} Mpc/h; "
            "check the paths and length_unit"
        )
    redshifts = f"their redshifts are {first.redshift:g} and {exact.redshift:g}"
    same_time = math.isclose(first.scale_factor, exact.scale_factor, rel_tol=SCALE_FACTOR_TOLERANCE)
    if initial and (same_time or first.redshift < exact.redshift):
        return f"{redshifts}; initial conditions come earlier, so give a cheap run as approximate"
    if not initial and not same_time:
        return f"{redshifts}; give snapshots of one time, or initial conditions as initial"
    if initial and not first.has_velocities:
        return "the initial conditions have no velocities; give a file that has them"
    margins = {"omega_b": 1.0, "omega_k": 2e-3, "wa": 0.01, "mnu": 0.01}  # gravity ignores omega_b
    for name, a in first.cosmology.stated().items():
        b = getattr(exact.cosmology, name)
        if b is not None and not math.isclose(
            a, b, rel_tol=COSMOLOGY_TOLERANCE, abs_tol=margins.get(name, 0)
        ):
            return f"their cosmologies differ, with {name} = {a:g} and {b:g}; check the paths"
    return None


def _candidates(first: IdSummary, exact: IdSummary) -> Iterator[Matching]:
    by_ids = Matching(*(Labelling(ids.lowest if ids.n_ids else None) for ids in (first, exact)))
    if not (first.n_ids and exact.n_ids):
        yield Matching(Labelling(None), Labelling(None))
    if (first.n_ids and exact.n_ids) or first.is_a_full_range or exact.is_a_full_range:
        yield by_ids


def _sample(reader: SnapshotReader, labelling: Labelling, world: World) -> _Sample:
    header = reader.header
    density = np.zeros((realisation.PHASE_MESH,) * 3)
    window = realisation.window_side(header.box_size, header.spacing)
    own = []
    for rows in reader.chunk_ranges(world):
        chunk = reader.read(rows.start, rows.stop)
        deposit(density, inside_cube(chunk.positions, window), window)
        labels = labelling.labels(chunk, rows)
        chosen = np.flatnonzero(hash_ids(labels, math.ceil(header.n_particles / N_SAMPLED)) == 0)
        positions = chunk.positions[chosen].astype(float)
        velocities = 0 * positions if chunk.velocities is None else chunk.velocities[chosen]
        own.append((labels[chosen], positions, velocities))
    found = world.joined(own)
    labels, positions, velocities = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(labels)
    return _Sample(labels[order], positions[order], velocities[order], world.total(density))


def _particle_mismatch(
    first: _Sample, exact: _Sample, header: Header, initial: bool, by_ids: bool
) -> str | None:
    if not np.array_equal(first.labels, exact.labels):
        return OTHER_IDS
    box_size = header.box_size
    separations = exact.positions - first.positions
    if realisation.concentration(separations, box_size) < realisation.MIN_CONCENTRATION:
        return _UNRELATED_IDS if by_ids else _UNRELATED_ROWS

    shift = realisation.mean_shift(separations, box_size)
    moves = nearest_image(separations - shift, box_size)
    if not by_ids and not initial and first.velocities.any():
        displacement = math.sqrt(3) * first.velocities.std() / SPEED_PER_DISPLACEMENT
        if np.median(np.linalg.norm(moves, axis=1)) > MAX_ROW_ERROR * displacement:
            return _phase_mismatch(first.density, exact.density) or _UNRELATED_ROWS
    unsampled = 1 / len(moves) - 1 / header.n_particles
    if abs(shift).max() > MAX_SHIFT * header.spacing + 5 * moves.std() * math.sqrt(unsampled):
        x, y, z = shift.round(2) + 0
        return f"one box is shifted by ({x:g}, {y:g}, {z:g}) Mpc/h; give both the same origin"

    fields = [first.density, exact.density]
    if initial:  # particles move the way they set out, even where the density has lost its phases
        fields = [
            realisation.cell_means(first.positions, v, box_size) for v in (first.velocities, moves)
        ]
    return _phase_mismatch(*fields)


def _velocity_mismatch(
    first: _Sample, exact: _Sample, header: Header, final: Header, initial: bool
) -> str | None:
    box_size = header.box_size
    if not initial:
        return _speed_mismatch(first, first.velocities, exact, box_size, "the first run's")
    cosmology = final.cosmology if final.cosmology.omega_m else header.cosmology
    if cosmology.omega_m is None:
        return None
    start, end = (cosmology.growth(each.scale_factor).factor for each in (header, final))
    speed = cosmology.velocity_per_displacement(final.scale_factor) * end / (end - start)
    moves = nearest_image(exact.positions - first.positions, box_size)
    return _speed_mismatch(first, speed * moves, exact, box_size, "those that its motion implies")


def _speed_mismatch(
    first: _Sample, expected: np.ndarray, exact: _Sample, box_size: float, source: str
) -> str | None:
    """Bulk flows of one pattern must be of one size, the more so the closer the pattern."""
    a, b = (
        realisation.cell_means(first.positions, velocities, box_size).ravel()
        for velocities in (expected, exact.velocities)
    )
    if not (a.any() and b.any()):
        return None
    ratio = np.linalg.norm(b) / np.linalg.norm(a)
    likeness = a @ b / (a @ a) / ratio
    if likeness < LEAST_LIKENESS or abs(math.log(ratio)) < FLOW_TOLERANCE + 3 * (1 - likeness):
        return None
    return (
        f"the exact run's velocities are {ratio:.3g} times {source}; GADGET files hold peculiar "
        "km/s over sqrt(a), and tables peculiar km/s"
    )


def _phase_mismatch(first: np.ndarray, exact: np.ndarray) -> str | None:
    agreement = realisation.phase_agreement(first, exact)
    if agreement >= realisation.MIN_PHASE_AGREEMENT:
        return None
    return (
        f"the phases of their long waves agree to {agreement:.2f}, expected near 1, so they are "
        "different realisations; give runs of the same seed"
    )
