"""The initial conditions from which a snapshot in Lagrangian perturbation theory (LPT) was made.

A displacement is the sum of a first and a second order, and its velocity a sum with other weights.
So once a particle's lattice site is known, the two give both orders, whatever streams have crossed.
Nothing is assumed: the second order must be the one that the first implies.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from cosmoloom.cosmology.neutrinos import neutrino_field
from cosmoloom.emulation.initial_conditions import Displacements, displaced_lattice
from cosmoloom.emulation.potential import Potential, filtered, resolved_squares
from cosmoloom.emulation.settings import STARTING_REDSHIFT
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.mesh.fourier import Mesh
from cosmoloom.runtime.mesh.slabs import Slabs
from cosmoloom.runtime.parallel import SERIAL, World, n_threads
from cosmoloom.runtime.threads import Threads
from cosmoloom.snapshots.ids import IdSummary, hash_ids
from cosmoloom.snapshots.numbering import Numbering, find_numbering
from cosmoloom.snapshots.reading import CHUNK_ROWS
from cosmoloom.snapshots.snapshot import RECORD, Header, Snapshot, nearest_image, wrap

N_NUMBERED, N_FITTED = 1000, 20_000  # particles that tell the numbering, and the orders' weights
FLOW_TOLERANCE = 0.15  # of the velocities' size; codes take growth rates that are up to 8% off
MISFIT = 0.1  # that is allowed, over the second order's rms
SMOOTHED = 1 / 6  # waves per spacing in the fit; codes alias the shorter ones in different ways

_NUMBERED = np.dtype([("number", "i8"), *RECORD.descr])
"""With the velocity over a H f, which is a length: the flow."""


def rewound(share: Snapshot, world: World = SERIAL) -> Snapshot:
    """This rank's slab of the initial conditions, from its share of the rows. Collective.

    Particles keep their IDs, or are numbered by row from 1. Raises `InputError` on all ranks
    unless the snapshot is 2LPT or Zel'dovich's, on a lattice that its IDs or its rows count.
    """
    header = share.header
    slabs = Slabs.even(round(header.n_particles ** (1 / 3)), world)
    if slabs.n_slices**3 != header.n_particles:
        raise InputError(f"it has {header.n_particles:,} particles, expected the cube of a number")
    rows, origin = _numbered(share, world)
    del share
    rows = slabs.send_home(rows, rows["number"] // slabs.n_slices**2)
    moves, flows, ids = _in_order(rows)
    del rows
    origin = _displace(moves, flows, origin, header, slabs)
    growth, gains = header.cosmology.growth(header.scale_factor), None
    if neutrinos := neutrino_field(header.cosmology, world):
        k = 2 * np.pi / header.box_size * np.sqrt(np.arange(1, slabs.n_slices**2))
        factors, rates = neutrinos.growth(k, header.scale_factor)
        flows, gains = filtered(flows, growth.rate / rates, slabs), growth.factor / factors
    with Threads(n_threads()) as threads:
        mesh, ratio = Mesh(slabs, threads), growth.second_factor / growth.factor**2

        def second_order(first: np.ndarray) -> np.ndarray:
            return Potential.of_displacements(first, mesh, header.box_size).second_order()

        weights = _first_order_weights(moves, flows, lambda x: ratio * second_order(x), slabs)
        first = weights[0] * moves + weights[1] * flows
        del moves, flows
        first /= np.float32(growth.factor)
        first = first if gains is None else filtered(first, gains, slabs)
        field = Displacements(first, second_order(first), header.box_size, slabs)
    initial = displaced_lattice(field, header.cosmology, STARTING_REDSHIFT)
    np.add(initial.positions, origin, out=initial.positions)
    wrap(initial.positions, header.box_size)
    early = replace(header, redshift=STARTING_REDSHIFT, has_ids=True, other_species=())
    return replace(initial, header=early, ids=ids)


def _numbered(share: Snapshot, world: World) -> tuple[np.ndarray, np.ndarray]:
    """The particles with their sites in C order, and about where the first site is, in spacings."""
    header = share.header
    assert share.velocities is not None
    rows = np.empty(len(share.positions), _NUMBERED)
    before = world.count_before(len(rows))
    rows["id"] = np.arange(before + 1, before + 1 + len(rows)) if share.ids is None else share.ids
    rows["position"], rows["velocity"] = share.positions, share.velocities
    rows["velocity"] /= np.float32(header.cosmology.velocity_per_displacement(header.scale_factor))

    ids = _summary(rows["id"], world)
    rows["number"] = rows["id"] - ids.lowest
    rows["number"] //= max((ids.highest - ids.lowest) // (header.n_particles - 1), 1)
    if not (found := _numbering(rows, header, world)):
        rows["number"] = np.arange(before, before + len(rows))
    if not (found := found or _numbering(rows, header, world)):
        raise InputError("neither its IDs nor its rows count a lattice's sites in any usual order")
    numbering, origin = found
    for start in range(0, len(rows), CHUNK_ROWS):
        numbers = rows["number"][start : start + CHUNK_ROWS]
        numbers[:] = np.ravel_multi_index(numbering.sites(numbers), (numbering.side,) * 3)
    return rows, origin


def _in_order(rows: np.ndarray) -> list[np.ndarray]:
    """The positions, velocities and IDs of a slab's particles, by site."""
    places = rows["number"] - rows["number"].min(initial=np.iinfo(np.int64).max)
    columns = []
    for name in "position", "velocity", "id":
        columns.append(np.empty_like(rows[name]))
        columns[-1][places] = rows[name]
    return columns


def _displace(
    positions: np.ndarray, flows: np.ndarray, origin: np.ndarray, header: Header, slabs: Slabs
) -> np.ndarray:
    """Turn positions into displacements, in place, and give the first site exactly, in Mpc/h."""
    side = slabs.n_slices
    sites, sums = np.indices((1, side, side)).reshape(3, -1).T + origin, []
    planes = (vectors.reshape(-1, side**2, 3) for vectors in (positions, flows))
    for plane, own, along in zip(slabs.own, *planes, strict=True):
        sites[:, 0] = plane + origin[0]
        own[:] = along + nearest_image(own - along - sites * header.spacing, header.box_size)
        sums.append(own.sum(axis=0, dtype=float))  # by plane, to be the same on any ranks
    mean = np.sum(slabs.world.joined(sums), axis=0) / side**3
    positions -= mean.astype(np.float32)
    return (origin * header.spacing + mean).astype(np.float32)


def _summary(ids: np.ndarray, world: World) -> IdSummary:
    return IdSummary.merged(world.joined([IdSummary.of(ids)] if len(ids) else []))


def _numbering(
    rows: np.ndarray, header: Header, world: World
) -> tuple[Numbering, np.ndarray] | None:
    """As `find_numbering`, for the rows' `number`."""
    if not _summary(rows["number"], world).is_a_full_range:
        return None
    sample = rows[hash_ids(rows["number"], header.n_particles // N_NUMBERED + 1) == 0]
    sample = np.sort(np.concatenate(world.allgather(sample)), order="number")
    starts = (sample["position"] - sample["velocity"]) / header.spacing
    return find_numbering(sample["number"], starts, round(header.box_size / header.spacing))


def _first_order_weights(
    moves: np.ndarray,
    flows: np.ndarray,
    second_order: Callable[[np.ndarray], np.ndarray],
    slabs: Slabs,
) -> np.ndarray:
    """Those of `moves` and `flows` in the first order, which with its second makes up the move.

    They are about 2 and −1, but the growth rates that the snapshot's code took are not known.
    """
    side = slabs.n_slices
    sites = np.arange(slabs.own.start * side**2, slabs.own.stop * side**2)
    rows = np.flatnonzero(hash_ids(sites, side**3 // N_FITTED + 1) == 0)
    del sites

    def sample(vectors: np.ndarray) -> np.ndarray:
        smooth = filtered(vectors, np.exp(-resolved_squares(side) / (SMOOTHED * side) ** 2), slabs)
        return np.concatenate(slabs.world.allgather(smooth[rows])).ravel().astype(float)

    move, flow = sample(moves), sample(flows)
    # The second order is quadratic in the first, so these three give that of any weights.
    of_moves, of_flows = sample(second_order(moves)), sample(second_order(flows))
    mixed = of_moves + of_flows - sample(second_order(moves - flows))

    def second(weights: np.ndarray) -> np.ndarray:
        return weights[0] ** 2 * of_moves + weights[1] ** 2 * of_flows + weights.prod() * mixed

    def misfits(weights: np.ndarray) -> np.ndarray:
        return move - weights[0] * move - weights[1] * flow - second(weights)

    size = flow @ move / (move @ move) if move.any() else 0.0
    if np.std(flow - size * move) < MISFIT * np.std(of_moves):
        weights, misfit = np.array([1.0, 0.0]), 0.0  # Zel'dovich's approximation
    else:
        weights = least_squares(misfits, [2.0, -1.0], method="lm").x
        misfit = np.std(misfits(weights)) / np.std(second(weights))
        size = (1 - weights[0]) / weights[1]
    if not (misfit < MISFIT and abs(size - 1) < FLOW_TOLERANCE):
        raise InputError("its velocities are not those of 2LPT with these displacements")
    return weights.astype(np.float32)
