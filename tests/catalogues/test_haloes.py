import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, spatial

from cosmoloom import (
    Cosmology,
    InputError,
    Statistic,
    correlation_function,
    find_haloes,
    mass_function,
    power_multipoles,
    read_haloes,
    read_snapshot,
    write_snapshot,
)

PARTICLE_MASS = 0.3 * 2.77537e11 * 2**3

ON_RANKS = """
import sys
from cosmoloom import *
from cosmoloom.runtime.parallel import MpiWorld
world, folder = MpiWorld(int(sys.argv[1])), sys.argv[2]
for number, path in enumerate(sys.argv[3:]):
    haloes = find_haloes(path, member_ids=True, world=world)
    if world.is_root:
        haloes.write(f"{folder}/{number}.hdf5")
for function in power_multipoles, correlation_function:
    for name, points in ("matter", path), ("haloes", haloes):
        if name == "haloes" or function is power_multipoles:
            table = function(points, world=world)
            if world.is_root:
                table.write(f"{folder}/{name}_{function.__name__}.csv")
"""


def groups_by_scipy(snapshot):
    tree = spatial.KDTree(snapshot.positions, boxsize=snapshot.box_size)
    links = tree.query_pairs(0.2 * snapshot.header.spacing, output_type="ndarray")
    graph = sparse.coo_array((np.ones(len(links), bool), tuple(links.T)), (tree.n,) * 2)
    labels = sparse.csgraph.connected_components(graph, directed=False)[1]
    large = np.flatnonzero(np.bincount(labels) >= 20)
    return {frozenset(snapshot.ids[labels == label].tolist()) for label in large}


def members(haloes):
    return np.split(haloes.member_ids, np.cumsum(haloes.n_members)[:-1])


@pytest.fixture(scope="module")
def haloes(clumpy):
    return find_haloes(clumpy, member_ids=True)


def check_on_ranks(n_ranks, path, folder):
    command = ["mpiexec", "-n", str(n_ranks), sys.executable, "-m", "mpi4py", "-c", ON_RANKS]
    subprocess.run([*command, str(n_ranks), folder, path], check=True, timeout=240)
    found, alone = read_haloes(folder / "0.hdf5"), find_haloes(path, member_ids=True)
    assert {frozenset(ids.tolist()) for ids in members(found)} == groups_by_scipy(
        read_snapshot(path)
    )
    for name in "n_members", "positions", "peaks", "n200m", "dispersions", "member_ids":
        assert np.array_equal(getattr(found, name), getattr(alone, name)), name
    return alone


def test_three_ranks_find_scipy_s_groups_and_the_numbers_of_one(clumpy, tmp_path):
    write_snapshot(path := tmp_path / "snapshot.hdf5", clumpy)
    haloes = check_on_ranks(3, path, tmp_path)
    for name, table in {
        "matter_power_multipoles": power_multipoles(path),
        "haloes_power_multipoles": power_multipoles(haloes),
        "haloes_correlation_function": correlation_function(haloes),
    }.items():
        np.testing.assert_equal(Statistic.read(tmp_path / f"{name}.csv").columns, table.columns)


def test_two_ranks_find_scipy_s_groups_in_a_gadget_run(shared, tmp_path):
    assert len(check_on_ranks(2, shared / "data/nbody/z1_seed11/nbody.hdf5", tmp_path)) > 100


def test_properties_are_those_of_the_members(clumpy, haloes):
    assert (np.diff(haloes.n_members) <= 0).all()
    assert abs((haloes.positions[0] + 24) % 48 - 24).max() < 0.1  # the corner
    assert haloes.masses == pytest.approx(haloes.n_members * PARTICLE_MASS)
    for row, ids in enumerate(members(haloes)):
        x, v = clumpy.positions[ids - 2**40], clumpy.velocities[ids - 2**40]
        if np.ptp(x[:, 2]) > 0.5:  # not the ring, which has no centre in a periodic box
            offsets = (x - haloes.positions[row] + 24) % 48 - 24
            assert offsets.mean(axis=0) == pytest.approx(0, abs=1e-4)
        assert haloes.velocities[row] == pytest.approx(v.mean(axis=0), abs=1e-2)
        assert haloes.dispersions[row] == pytest.approx(np.sqrt(v.var(axis=0).mean()), rel=1e-4)


def test_the_sphere_holds_200_times_the_mean_density(clumpy, haloes):
    tree = spatial.KDTree(clumpy.positions, boxsize=48)
    inside = tree.query_ball_point(haloes.peaks, haloes.r200m, return_length=True)
    assert haloes.m200m == pytest.approx(inside * PARTICLE_MASS)
    assert inside == pytest.approx(200 * 4 / 3 * np.pi * haloes.r200m**3 / 2**3)
    assert np.median(haloes.m200m / haloes.masses) == pytest.approx(1, abs=0.1)


def test_the_peak_of_a_bridged_pair_is_in_its_larger_part(clumpy):
    rng = np.random.default_rng(1)
    lattice = 2 * np.indices((24,) * 3, "f4").reshape(3, -1).T
    bridge = np.linspace([11, 11, 11], [15, 11, 11], 20)
    pair = [rng.normal(bridge[0], 0.2, (300, 3)), bridge, rng.normal(bridge[-1], 0.2, (200, 3))]
    lattice[:520] = np.vstack(pair)
    (halo,) = find_haloes(replace(clumpy, positions=lattice))
    assert halo.positions[0] == pytest.approx([12.6, 11, 11], abs=0.1)
    assert halo.peaks[0] == pytest.approx([11, 11, 11], abs=0.1)


def test_a_selection_keeps_its_members_and_the_mass_function_counts_all(haloes):
    assert np.array_equal(haloes[[4, 2]].member_ids, np.r_[members(haloes)[4], members(haloes)[2]])
    table = mass_function(haloes)
    per_bin = table.dn_dlog10m * np.log10(table.mass_high / table.mass_low) * 48**3
    assert per_bin.sum() == pytest.approx(len(haloes))
    assert table.count[0] == (haloes.n_members < 32).sum()


def test_a_box_without_haloes_or_velocities_gives_an_empty_catalogue(clumpy, tmp_path):
    lattice = 2 * np.indices((24,) * 3).reshape(3, -1).T
    find_haloes(replace(clumpy, positions=lattice * 1.0, velocities=None)).write(tmp_path / "h.h5")
    empty = read_haloes(tmp_path / "h.h5")
    assert (len(empty), empty.velocities, mass_function(empty).count.sum()) == (0, None, 0)


def test_bad_input_is_refused(clumpy):
    bare = replace(clumpy, header=replace(clumpy.header, cosmology=Cosmology()))
    for snapshot, keywords, message in (
        (clumpy, {"linking_length": 20}, "linking_length: found 20"),
        (bare, {}, "needs omega_m"),
        (replace(clumpy, ids=None), {"member_ids": True}, "no particle IDs"),
        (replace(clumpy, positions=clumpy.positions[:99]), {}, "the whole box"),
    ):
        with pytest.raises(InputError, match=message):
            find_haloes(snapshot, **keywords)
