"""Haloes, multipoles and galaxies beside their peers: speed in CPU time, and agreement.

Peers that are not installed are left out: pip install halotools kdcount Pylians yt-astro-analysis.
Give a snapshot to use it in place of the GADGET-4 run.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import pairwise

import numpy as np
from scipy import sparse, spatial

from benchmarks.tiling import tiled_header, tiles
from benchmarks.timing import SHARED, best_time, print_table
from cosmoloom import (
    Haloes,
    correlation_function,
    find_haloes,
    populate_haloes,
    power_multipoles,
    read_snapshot,
)
from cosmoloom.snapshots.snapshot import Snapshot, wrap

cpu_time = partial(best_time, clock=time.process_time)
Rows = Iterator[tuple[object, ...]]
N_MOCKS = 20


def by_scipy(positions: np.ndarray, box_size: float, length: float) -> np.ndarray:
    links = spatial.KDTree(positions, boxsize=box_size).query_pairs(length, output_type="ndarray")
    graph = sparse.coo_array((np.ones(len(links), bool), tuple(links.T)), (len(positions),) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def by_kdcount(positions: np.ndarray, box_size: float, length: float) -> np.ndarray:
    from kdcount import cluster

    return cluster.fof(cluster.dataset(positions, boxsize=box_size), length, np=0).labels


def by_yt(positions: np.ndarray, box_size: float, length: float) -> np.ndarray:
    from yt_astro_analysis.halo_analysis.halo_finding.fof.EnzoFOF import RunFOF

    tags = RunFOF(*np.ascontiguousarray(positions.T / np.float64(box_size)), length / box_size)
    return tags[tags >= 0]


FINDERS = {"scipy": by_scipy, "kdcount": by_kdcount, "yt_astro_analysis": by_yt}


def timed(work: Callable[[], object], repeats: int = 2) -> tuple[float, object]:
    results = []
    return cpu_time(lambda: results.append(work()), repeats=repeats), results[-1]


def finders(snapshot: Snapshot) -> Rows:
    """The peers only label particles; our time includes every property, and M200m."""
    ours, haloes = timed(lambda: find_haloes(snapshot))
    arguments = snapshot.positions, snapshot.box_size, 0.2 * snapshot.header.spacing
    for name in filter(find_spec, FINDERS):
        FINDERS[name](snapshot.positions[:99], *arguments[1:])  # so that its import is not timed
        theirs, labels = timed(partial(FINDERS[name], *arguments), repeats=1)
        sizes = np.sort(np.bincount(labels))[::-1]
        same = np.array_equal(sizes[sizes >= 20], haloes.n_members)
        yield len(snapshot.positions), ours, name, theirs / ours, same


def by_pylians(snapshot: Snapshot, n_mesh: int) -> object:
    import MAS_library
    import Pk_library
    import redshift_space_library

    header, positions = snapshot.header, snapshot.positions.copy()
    hubble = 100 * header.cosmology.expansion_rate(header.scale_factor)
    box = header.box_size
    redshift_space_library.pos_redshift_space(
        positions, snapshot.velocities, box, hubble, header.redshift, 2
    )
    density = np.zeros((n_mesh,) * 3, np.float32)
    MAS_library.MA(positions, density, box, "CIC")
    density *= n_mesh**3 / len(positions)
    density -= 1
    return Pk_library.Pk(density, box, 2, "CIC", 1, False)


def multipoles(snapshot: Snapshot) -> Rows:
    side = round(snapshot.box_size / snapshot.header.spacing)
    for n_mesh in side, 2 * side:
        ours, table = timed(partial(power_multipoles, snapshot, n_mesh=n_mesh))
        theirs, peer = timed(partial(by_pylians, snapshot, n_mesh))
        found = np.column_stack([table[name] for name in table.measured])
        errors = abs(found - peer.Pk[: len(found)]) / found[:, :1]
        worst = errors[
            table.monopole > table.notes["shot_noise"]
        ].max()  # a tiling lacks some modes
        yield len(snapshot.positions), n_mesh, ours, theirs / ours, worst


def by_halotools(haloes: Haloes) -> Callable[[int], tuple[np.ndarray, np.ndarray]]:
    """Positions and velocities of a mock, for a seed. Concentrations are fixed at 6."""
    from astropy.cosmology import FlatLambdaCDM
    from halotools import empirical_models as models
    from halotools.sim_manager import UserSuppliedHaloCatalog

    header = haloes.header
    cosmology = FlatLambdaCDM(100 * header.cosmology.h, header.cosmology.omega_m)
    epoch = {"cosmology": cosmology, "redshift": 0.0, "mdef": "200m"}
    mass = {"prim_haloprop_key": "halo_m200m", "threshold": -21}
    centrals = models.Zheng07Cens(**mass)
    centrals._suppress_repeated_param_warning = True
    model = models.HodModelFactory(
        centrals_occupation=centrals,
        centrals_profile=models.TrivialPhaseSpace(**epoch),
        satellites_occupation=models.Zheng07Sats(
            **mass, modulate_with_cenocc=True, cenocc_model=centrals
        ),
        satellites_profile=models.NFWPhaseSpace(
            **epoch, concentration_bins=np.array([5.9, 6, 6.1])
        ),
    )
    radii = header.spacing * np.cbrt(haloes.n_members / (800 / 3 * np.pi))
    columns = {f"halo_{axis}": x for axis, x in zip("xyz", haloes.positions.T, strict=True)}
    columns |= {f"halo_v{axis}": v for axis, v in zip("xyz", haloes.velocities.T, strict=True)}
    columns |= dict.fromkeys(["halo_id", "halo_hostid"], np.arange(len(haloes)))
    columns |= dict.fromkeys(["halo_m200m", "halo_mvir"], haloes.masses)
    columns |= dict.fromkeys(["halo_r200m", "halo_rvir"], radii)
    columns |= {"halo_upid": np.full(len(haloes), -1), "halo_nfw_conc": np.full(len(haloes), 6.0)}
    box = {"Lbox": header.box_size, "particle_mass": haloes.particle_mass, "redshift": 0.0}
    model.populate_mock(UserSuppliedHaloCatalog(**box, **columns), Num_ptcl_requirement=0)

    def mock(seed: int) -> tuple[np.ndarray, np.ndarray]:
        model.mock.populate(seed=seed)
        table = model.mock.galaxy_table
        return tuple(np.column_stack([table[v + axis] for axis in "xyz"]) for v in ("", "v"))

    return mock


def galaxies(haloes: Haloes) -> Rows:
    """Each quantity's mean over the mocks of either code, and the difference in one's scatter."""
    edges = [0.1, 0.3, 1, 3, 10]

    def ours(seed: int) -> tuple[np.ndarray, np.ndarray]:
        mock = populate_haloes(haloes, concentration=6, seed=seed)
        return mock.positions, mock.velocities

    def measured(positions: np.ndarray, velocities: np.ndarray) -> list[float]:
        sample = Snapshot(haloes.header, positions, velocities)
        real, seen = (correlation_function(sample, r_edges=edges, axis=a) for a in (None, 2))
        return [len(positions), velocities.std(), *real.correlation, *seen.correlation]

    codes = ours, by_halotools(haloes)
    a, b = (np.array([measured(*mock(100 * i)) for i in range(N_MOCKS)]) for mock in codes)
    bins = [f"{low} to {high} Mpc/h" for low, high in pairwise(edges)]
    names = ["Galaxies", "rms velocity", *(f"{xi}, {r}" for xi in ("ξ", "ξ(s)") for r in bins)]
    yield from zip(names, a.mean(0), b.mean(0), (a.mean(0) - b.mean(0)) / b.std(0), strict=True)
    seconds = [cpu_time(partial(mock, 0)) for mock in codes]
    yield "CPU s", *seconds, ""


def main(paths: list[str]) -> None:
    snapshots = [read_snapshot(paths[0] if paths else SHARED / "data/nbody/seed1/nbody_fine.hdf5")]
    if not paths:
        x, v, _ = map(np.concatenate, zip(*tiles(snapshots[0], 2), strict=True))
        header = tiled_header(snapshots[0].header, 2)
        snapshots.append(Snapshot(header, wrap(np.float32(x), header.box_size), v))
    heads = ["Particles", "CPU s", "Peer", "Speed / peer's", "Same sizes"]
    print_table("Haloes", heads, (row for each in snapshots for row in finders(each)))
    if find_spec("Pk_library"):
        heads = ["Particles", "Mesh", "CPU s", "Speed / Pylians'", "Worst difference / P0"]
        print_table("Multipoles", heads, (row for each in snapshots for row in multipoles(each)))
    if find_spec("halotools"):
        heads = ["", "Ours", "halotools", "Difference / scatter"]
        print_table("Galaxies at z = 0", heads, galaxies(find_haloes(snapshots[-1])))


if __name__ == "__main__":
    main(sys.argv[1:])
