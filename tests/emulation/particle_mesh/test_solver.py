from dataclasses import replace

import numpy as np
import pytest

from cosmoloom import InputError, read_snapshot, simulate
from cosmoloom.emulation.initial_conditions import displaced_lattice, draw_displacements
from cosmoloom.emulation.particle_mesh.mesh_force import cloud, mesh_kick
from cosmoloom.emulation.particle_mesh.pair_force import pair_kick
from cosmoloom.emulation.particle_mesh.solver import evolve
from cosmoloom.runtime.mesh.columns import sort_into_columns
from cosmoloom.runtime.mesh.slabs import Slabs
from cosmoloom.runtime.threads import Threads
from cosmoloom.snapshots.snapshot import Cosmology, Header, Snapshot, nearest_image
from cosmoloom.statistics.scoring import score_snapshots

MATTER_ONLY = Cosmology(1.0, 0.0, 0.7)


def plane_wave(side, a, amplitude):
    """Zel'dovich's pancake in a matter-only universe, which is exact until a = 1 / amplitude."""
    sites = np.indices((side,) * 3).reshape(3, -1).T + 0.3
    k = 2 * np.pi / side
    displacements = np.outer(amplitude / k * np.sin(k * sites[:, 0]), [1, 0, 0])
    header = Header(float(side), 1 / a - 1, side**3, MATTER_ONLY)
    return Snapshot(header, (sites + a * displacements) % side, 100 * a**0.5 * displacements)


def lattice(side, box_size):
    return np.indices((side,) * 3).reshape(3, -1).T * box_size / side


def clumpy_box(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    positions = np.concatenate([rng.uniform(0, 14, (n - 600, 3)), rng.normal(0, 0.4, (600, 3))])
    header = Header(14.0, 1.0, n, Cosmology(0.3, 0.7, 0.7))
    return Snapshot(header, positions % 14, rng.normal(0, 50, (n, 3)), rng.permutation(n))


@pytest.mark.parametrize("softening", [None, 0.2])
@pytest.mark.parametrize("amplitude", [0.02, 0.5], ids=["linear", "nonlinear"])
def test_a_plane_wave_grows_as_theory_says(amplitude, softening):
    initial, expected = plane_wave(32, 0.02, amplitude), plane_wave(32, 1.0, amplitude)
    found = evolve(initial, 0.0, steps=24, mesh_factor=2, softening=softening)

    moved = nearest_image(found.positions - initial.positions, 32)
    should_move = nearest_image(expected.positions - initial.positions, 32)
    for own, exact in (moved, should_move), (found.velocities, expected.velocities):
        assert np.linalg.norm(own - exact) < 0.03 * np.linalg.norm(exact)


def test_a_few_long_steps_follow_second_order_perturbation_theory():
    def long_waves(k):
        return 1e4 * np.exp(-((k / 0.03) ** 2))

    field = draw_displacements(long_waves, side=32, box_size=800.0, seed=1)
    initial, expected = (displaced_lattice(field, MATTER_ONLY, z) for z in (3, 0))
    initial = replace(initial, header=replace(initial.header, generated=True))
    first_order = initial.positions + 3 * nearest_image(initial.positions - lattice(32, 800), 800)
    found = evolve(initial, 0.0, steps=3, mesh_factor=2)

    ours, zeldovich = (
        np.linalg.norm(nearest_image(x - expected.positions, 800))
        for x in (found.positions, first_order)
    )
    assert ours < 0.1 * zeldovich


@pytest.mark.parametrize("seed", range(3))
def test_pairs_follow_their_formula_across_the_walls(seed):
    rng, n, reach, softening = np.random.default_rng(seed), 6, 2.0, 0.8
    rows = np.zeros((n**3 + 1, 8), np.float32)
    # One particle in each unit cube about the corner, but for two in one place, which merge.
    rows[1:, :3] = np.indices((n,) * 3).reshape(3, -1).T - 3 + rng.uniform(0.1, 0.9, (n**3, 3))
    rows[0] = rows[rng.integers(1, n**3)]
    with Threads(1) as threads:
        columns = sort_into_columns([rows], Slabs.even(8), threads, period=16, n_layers=16)
        pair_kick(columns, 4 * np.pi, threads, reach=reach, softening=softening)

    apart = nearest_image(columns.own[None, :, :3] - columns.own[:, None, :3], 16)
    r = np.linalg.norm(apart, axis=2).clip(softening, reach)
    pull = r**-3 - (5 - 3 * r**2 / reach**2) / (2 * reach**3)
    np.testing.assert_allclose(columns.own[:, 3:6], (pull[..., None] * apart).sum(1), atol=5e-3)


def test_mesh_and_pairs_add_up_to_newtons_force():
    rng, n_mesh, source = np.random.default_rng(1), 60, np.array([0.3, 59.6, 30.2])
    directions = rng.normal(size=(400, 3))
    radii = np.geomspace(0.5, 6, 400)[:, None]
    offsets = radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    n_heavy = 400_000  # beside them the probes weigh next to nothing
    phase = np.zeros((n_heavy + 400, 8), np.float32)
    phase[:, :3] = source
    phase[:400, :3] += offsets
    phase[:, 6] = np.arange(len(phase))
    with Threads(1) as threads:
        columns = sort_into_columns([phase], Slabs.even(20), threads, period=n_mesh, n_layers=200)
        mass = n_mesh**3 / len(phase)
        mesh_kick(columns, threads, source=lambda k: mass * cloud(k, 2.9))
        pair_kick(columns, mass, threads, reach=2.9, softening=0.1)

    forces = columns.own[np.argsort(columns.own[:, 6])[:400], 3:6]
    newton = -offsets * (n_mesh**3 / (4 * np.pi * radii**3) - 1 / 3)  # less the mean density's
    errors = np.linalg.norm(forces - newton, axis=1) / np.linalg.norm(newton, axis=1)
    assert np.median(errors) < 0.03
    assert errors.max() < 0.2


@pytest.mark.parametrize("softening", [None, 0.15])
def test_threads_do_not_change_the_result(softening):
    one, three = (
        evolve(clumpy_box(), 0.0, steps=5, mesh_factor=2, softening=softening, n_threads=n)
        for n in (1, 3)
    )
    np.testing.assert_array_equal(one.positions, three.positions)
    np.testing.assert_array_equal(one.velocities, three.velocities)
    np.testing.assert_array_equal(one.ids, clumpy_box().ids)
    assert 0 <= one.positions.min() <= one.positions.max() < 14


def test_substeps_keep_a_dense_halo_together():
    def core_count(steps):
        evolved = evolve(clumpy_box(), 0.5, steps=steps, mesh_factor=2, softening=0.15)
        clump = nearest_image(evolved.positions[-600:], 14)
        return (np.linalg.norm(clump - np.median(clump, axis=0), axis=1) < 0.6).sum()

    assert core_count(10) == pytest.approx(core_count(150), rel=0.1)


def test_added_steps_keep_a_giant_cluster_together(monkeypatch):
    rng, n = np.random.default_rng(2), 4096
    radii = 1.5 * rng.uniform(0, 1, (n, 1))
    directions = rng.normal(size=(n, 3))
    positions = 8 + radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    header = Header(16.0, 0.5, n, MATTER_ONLY)
    cluster = Snapshot(header, positions, rng.normal(0, 1250, (n, 3)))

    def core_count(steps, adaptive):
        box = evolve(cluster, 0.0, steps=steps, mesh_factor=2, softening=0.2, adaptive=adaptive)
        return (np.linalg.norm(box.positions - np.median(box.positions, axis=0), axis=1) < 1).sum()

    adaptive, fixed, few = core_count(20, True), core_count(12, False), core_count(5, False)
    monkeypatch.setattr("cosmoloom.emulation.particle_mesh.time_steps.GIANTS_SHARE", 0)
    converged = core_count(100, False)
    assert core_count(3, False) < 0.7 * converged
    assert core_count(5, False) < few - 0.03 * converged
    assert [adaptive, fixed] == pytest.approx([converged] * 2, rel=0.1)


@pytest.mark.parametrize("run", ["seed1/nbody_fine.hdf5", "z1_seed11/nbody.hdf5"])
def test_the_reference_matches_gadget(shared, run):
    path = shared / "data/nbody" / run
    exact = read_snapshot(path)
    evolved = simulate(path.with_name("ics.hdf5"), exact.redshift, accuracy="reference")

    scores = score_snapshots(evolved, evolved, exact).numbers["prediction"]
    np.testing.assert_allclose(scores["power_ratio"], 1, atol=0.015)
    np.testing.assert_allclose(scores["redshift_space_power_ratio"][:4], 1, atol=0.025)
    assert min(scores["correlation"]) > 0.995


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"other_species": ("gas",)}, "hold gas"),
        ({"other_species": ("neutrinos",)}, "hold neutrinos"),
        ({"cosmology": Cosmology(0.3, h=0.7, mnu=0.9)}, "mnu = 0.9"),
        ({"cosmology": Cosmology()}, "needs omega_m"),
        ({"has_velocities": False}, "no velocities"),
        ({"redshift": 0.0}, "earlier than the target"),
        ({"n_particles": 4096**3}, r"Use \d+ such nodes"),
        ({"n_particles": 5000**3}, "limit of a 8192"),
    ],
)
def test_what_the_solver_lacks_is_refused(change, cause):
    box = clumpy_box()
    with pytest.raises(InputError, match=cause):
        evolve(replace(box, header=replace(box.header, **change)), 0.0, steps=2, mesh_factor=2)
