import subprocess
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest

from benchmarks.tiling import tiled_header, tiles
from cosmoloom import InputError, load_model, predict, read_snapshot, train
from cosmoloom.emulation.particle_mesh.solver import evolve
from cosmoloom.emulation.transport.coverage import Coverage, take_signature
from cosmoloom.emulation.transport.particles import to_particles
from cosmoloom.emulation.transport.patches import Cube
from cosmoloom.emulation.transport.prediction import predict_to_file
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.snapshots.snapshot import Cosmology, Snapshot, nearest_image, wrap
from cosmoloom.statistics.spectra import Reference

ON_RANKS = """
import sys
from pathlib import Path
from cosmoloom.emulation.transport.prediction import predict_to_file
from cosmoloom.emulation.transport.training import Pair, train_on_pairs
from cosmoloom.runtime.parallel import SERIAL, MpiWorld
from cosmoloom.snapshots.reading import open_snapshot

size, output, *paths = sys.argv[1:]
world = MpiWorld(int(size)) if int(size) > 1 else SERIAL
a, exact_a, b, exact_b = map(open_snapshot, paths)
model = train_on_pairs([Pair(a, exact_a), Pair(b, exact_b)], Path(output).parent, world)
for rewind in True, False:
    predict_to_file(model, b, f"{output}{rewind}", world, bin_size=8, rewind=rewind)
"""


def distances(first, second):
    separations = nearest_image(first.positions - second.positions, first.box_size)
    return np.linalg.norm(separations, axis=1)


def with_header(snapshot, **changes):
    return replace(snapshot, header=replace(snapshot.header, **changes))


def tiled(snapshot, n_tiles):
    columns = map(np.concatenate, zip(*tiles(snapshot, n_tiles), strict=True))
    positions, velocities, ids = columns
    header = tiled_header(snapshot.header, n_tiles)
    return Snapshot(header, positions % header.box_size, velocities, ids)


def test_bin_sizes_agree_everywhere(lpt_model, simulate):
    box = simulate(2, 36).lpt
    whole, *binned = (predict(lpt_model, box, bin_size=size) for size in (96, 18, 12))
    for other in binned:
        assert distances(whole, other).max() < 0.01
        np.testing.assert_allclose(other.velocities, whole.velocities, atol=2)


def test_ranks_change_neither_training_nor_prediction(simulate, saved, tmp_path):
    paths = [saved(run) for seed in (1, 2) for run in (simulate(seed).lpt, simulate(seed).exact)]
    for size in "1", "3":
        command = [sys.executable, "-m", "mpi4py", "-c", ON_RANKS, size, tmp_path / size, *paths]
        subprocess.run(["mpiexec", "-n", size, *command], check=True, timeout=600)
    for rewind in True, False:
        one, three = (read_snapshot(tmp_path / f"{size}{rewind}") for size in "13")
        for name in "ids", "positions", "velocities":
            np.testing.assert_array_equal(getattr(one, name), getattr(three, name))


def test_the_order_of_rows_does_not_matter(lpt_model, simulate):
    box = simulate(2).lpt
    box = replace(box, ids=box.ids * 1_000_003 + 2**40)
    rows = np.random.default_rng(0).permutation(len(box.ids))
    shuffled = Snapshot(box.header, box.positions[rows], box.velocities[rows], box.ids[rows])

    expected, found = predict(lpt_model, box), predict(lpt_model, shuffled)
    np.testing.assert_array_equal(found.ids, shuffled.ids)
    assert distances(found, replace(expected, positions=expected.positions[rows])).max() < 0.01


@pytest.mark.parametrize(("kind", "floor"), [("lpt", 0.93), ("initial", 0.995)])
def test_another_box_size_at_the_same_spacing(lpt_model, solver_model, simulate, kind, floor):
    runs = simulate(2, 36)
    predicted = predict(lpt_model if kind == "lpt" else solver_model, getattr(runs, kind))
    at_k_of_one = Reference(runs.exact.positions, 36.0, 1.0, wavenumbers=[1.0])
    comparison = at_k_of_one.compare(predicted.positions)
    assert comparison.correlation[0] > floor
    if kind == "initial":
        assert comparison.power_ratio[0] == pytest.approx(1, abs=0.02)
    assert predicted.redshift == 0


def test_clusters_beyond_the_model_raise_its_error_or_are_refused(simulate, saved, tmp_path):
    def stepped(runs):
        return evolve(runs.initial, 0.0, steps=8, mesh_factor=2)

    model = train([(saved(stepped(simulate(1))), saved(simulate(1).exact))])
    outcomes = set()
    for runs in simulate(1), simulate(3), simulate(2, 36), simulate(2, 48):
        try:
            error = predict_to_file(model, open_snapshot(saved(stepped(runs))), tmp_path / "out")
        except InputError as refusal:
            outcomes.add(str(refusal).partition(" holds ")[2][:18])
            assert not list(tmp_path.iterdir())
            continue
        predicted, side = read_snapshot(tmp_path / "out"), runs.exact.box_size
        ratios = Reference(runs.exact.positions, side, 1.0).compare(predicted.positions).power_ratio
        assert abs(ratios[-1] - 1) < min(error["power"][-1], 0.2)
        outcomes.add("predicted")
        (tmp_path / "out").unlink()
    assert outcomes == {"predicted", "clusters too large"}


def test_a_void_in_a_large_box_is_not_taken_for_another_kind(simulate):
    box, cube = simulate(2, 48).lpt, Cube(0.0, 48.0, 12.0)
    particles, densities, signatures = to_particles(box), [], []
    for shift in np.random.default_rng(0).uniform(0, 48, (12, 3)):
        particles["position"] = wrap((box.positions + shift).astype("f4"), 48)
        densities.append(cube.core.holds(particles["position"]).sum() / 24**3)
        signatures.append(take_signature(particles, cube))
    whole = take_signature(particles, Cube(0.0, 48.0))
    assert min(densities) < 0.6
    assert not any(signature.departure([whole]) for signature in signatures)


def test_one_model_serves_its_redshifts_and_those_between(simulate, saved, tmp_path):
    pairs = [
        (saved(runs.lpt), saved(runs.exact)) for runs in (simulate(1, 24, z) for z in (1.5, 0.5))
    ]
    train(pairs, rewind=False).save(tmp_path / "model.h5")
    model = load_model(tmp_path / "model.h5")
    for redshift in 0.5, 1.0, 1.5:
        runs = simulate(2, 24, redshift)
        predicted = predict(model, runs.lpt)
        comparison = Reference(runs.exact.positions, 24.0, 1.0).compare(predicted.positions)
        np.testing.assert_allclose(comparison.power_ratio[1:4], 1, atol=0.12)
        assert predicted.redshift == redshift
        assert "reference solver" in predicted.expected_error["basis"]
    with pytest.raises(InputError, match="redshift 0, expected"):
        predict(model, simulate(2).lpt)


def test_one_model_serves_its_cosmologies_and_those_between(simulate, saved):
    def mesh_alone(runs):
        return evolve(runs.initial, 0.0, steps=20, mesh_factor=2)

    taught = simulate(1, omega_m=0.12), simulate(3, omega_m=0.9)
    model = train([(saved(mesh_alone(runs)), saved(runs.exact)) for runs in taught])
    runs = simulate(2, omega_m=0.35)  # beyond the margins of either pair
    reference = Reference(runs.exact.positions, 24.0, 1.0)
    before, after = (
        reference.compare(box.positions).power_ratio
        for box in (mesh_alone(runs), predict(model, mesh_alone(runs)))
    )
    assert before[-1] < 0.75
    np.testing.assert_allclose(after[1:], 1, atol=0.05)


def test_a_redshift_that_the_model_cannot_give_is_refused(lpt_model, solver_model, simulate):
    for model, snapshot in (lpt_model, simulate(2).lpt), (solver_model, simulate(2).initial):
        with pytest.raises(InputError, match=r"redshift.1"):
            predict(model, snapshot, redshift=1)


def test_training_on_patches_of_a_large_box(simulate, saved, monkeypatch):
    monkeypatch.setattr("cosmoloom.emulation.transport.patches.LARGEST_PATCH", 36)
    monkeypatch.setattr("cosmoloom.emulation.transport.patches.EDGE", 6)
    runs = simulate(1)
    model = train([(saved(tiled(runs.lpt, 3)), saved(tiled(runs.exact, 3)))], rewind=False)

    assert len(model.coverage.signatures) == 2
    reference = Reference(runs.exact.positions, 24.0, 1.0, wavenumbers=[1.0, 2.0])
    comparison = reference.compare(predict(model, runs.lpt).positions)
    np.testing.assert_allclose(comparison.power_ratio, 1, atol=0.15)
    assert comparison.correlation[0] > 0.95


@pytest.mark.parametrize("ids", ["offset", "absent"])
def test_other_numberings_of_a_pair_give_the_same_model(solver_model, simulate, saved, ids):
    runs = simulate(1)
    path = saved(replace(runs.exact, ids=runs.exact.ids + 1000))
    if ids == "absent":
        with h5py.File(path, "r+") as file:
            del file["PartType1/ParticleIDs"]
    model = train([(saved(runs.initial), path)])
    expected = solver_model.passes[-1].position_amplitudes
    np.testing.assert_array_equal(model.passes[-1].position_amplitudes, expected)


def test_a_saved_model_predicts_the_same_file(lpt_model, simulate, saved, tmp_path):
    lpt_model.save(tmp_path / "model.h5")
    model, path = load_model(tmp_path / "model.h5"), saved(simulate(2).lpt)
    predict_to_file(model, open_snapshot(path), tmp_path / "out.hdf5")

    found, expected = read_snapshot(tmp_path / "out.hdf5"), predict(lpt_model, read_snapshot(path))
    np.testing.assert_array_equal(found.positions[np.argsort(found.ids)], expected.positions)
    assert model.description() == lpt_model.description()
    assert sorted(p.name for p in tmp_path.iterdir()) == ["model.h5", "out.hdf5"]


def test_held_out_scores_stand_beside_the_input(lpt_model):
    at_k_of_one = {
        key: lpt_model.held_out[key]["correlation"][2] for key in ("input", "prediction")
    }
    assert at_k_of_one["prediction"] > max(0.9, at_k_of_one["input"])
    assert lpt_model.held_out["box_size"] == 12


def test_a_missing_cosmology_stays_unknown_but_particles_get_a_mass(lpt_model, simulate):
    box = simulate(2).lpt
    found = predict(lpt_model, replace(with_header(box, cosmology=Cosmology()), ids=None))
    assert found.header.cosmology == Cosmology()
    assert found.header.particle_mass == pytest.approx(0.27 * 27.754, rel=1e-3)
    np.testing.assert_array_equal(found.positions, predict(lpt_model, box).positions)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"redshift": 1.0}, "redshift 1, expected"),
        ({"redshift": 49.0}, "holds initial conditions"),
        ({"box_size": 48.0}, "particle spacing"),
        ({"cosmology": Cosmology(0.5, 0.5, 0.7)}, "omega_m = 0.5"),
        ({"cosmology": Cosmology(0.27, 0.5, 0.7)}, "omega_k = 0.23"),
        ({"cosmology": Cosmology(0.27, 0.73, 0.7, w0=-0.8)}, "w0 = -0.8"),
        ({"has_velocities": False}, "no velocities"),
        ({"n_particles": 512, "box_size": 8.0}, "at least 12"),
    ],
)
def test_headers_outside_the_models_range_are_refused(lpt_model, simulate, change, cause):
    with pytest.raises(InputError, match=cause):
        predict(lpt_model, with_header(simulate(2).lpt, **change))


def test_other_kinds_of_input_are_refused(lpt_model, solver_model, simulate):
    runs = simulate(2)
    coarse_mesh = evolve(runs.initial, 0.0, steps=10, mesh_factor=1)
    wrong_units = replace(runs.lpt, velocities=runs.lpt.velocities / 4)
    for other in runs.exact, runs.zeldovich, coarse_mesh, wrong_units:
        with pytest.raises(InputError, match="kind of approximation"):
            predict(lpt_model, other)
    with pytest.raises(InputError, match="another kind of input"):
        predict(solver_model, runs.lpt)
    with pytest.raises(InputError, match="hold gas"):
        predict(solver_model, with_header(runs.initial, other_species=("gas",)))


def test_pairs_that_do_not_belong_together_are_refused(simulate, saved):
    first, second = simulate(1), simulate(2)
    pair = saved(first.lpt), saved(first.exact)
    for pairs, cause in (
        ([(pair[0], saved(second.exact))], "not a matched pair"),
        ([(saved(second.initial), pair[1])], "not a matched pair"),
        ([pair, (saved(second.initial), saved(second.exact))], "another kind of approximation"),
        (pair, "list of"),
    ):
        with pytest.raises(InputError, match=cause):
            train(pairs)


def test_an_input_without_any_error_is_left_as_it_is(simulate, saved):
    model = train([(saved(simulate(1).exact),) * 2])
    assert distances(predict(model, simulate(2).exact), simulate(2).exact).mean() < 0.02


def test_a_file_that_is_no_model_is_refused(lpt_model, simulate, saved, tmp_path):
    cut = tmp_path / "cut.h5"
    lpt_model.save(cut)
    cut.write_bytes(cut.read_bytes()[:9000])
    causes = {
        cut: "damaged",
        tmp_path / "absent.h5": "not a file",
        saved(simulate(1).lpt): "snapshot",
    }
    for path, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            load_model(path)


def test_a_cluster_larger_than_any_in_training_is_not_made_worse(solver_model, simulate):
    """The fast run alone is within 3% here; extrapolated corrections would be 9% off."""
    runs = simulate(2, 36)
    predicted = predict(solver_model, runs.initial)
    comparison = Reference(runs.exact.positions, 36.0, 1.0).compare(predicted.positions)
    np.testing.assert_allclose(comparison.power_ratio, 1, atol=0.03)


def test_a_model_of_wmap7s_best_fit_covers_its_joint_region(simulate):
    def header(omega_m, h):
        return replace(simulate(1).exact.header, cosmology=Cosmology(omega_m, 1 - omega_m, h))

    coverage = Coverage.of([header(0.284, 0.691)], [], formed=True)
    for end in header(0.163, 0.83), header(0.434, 0.6):
        assert coverage.outlier(end, coverage.ranges) is None


@pytest.mark.parametrize("checksum", [True, False])
@pytest.mark.parametrize("damage", [0.0, np.nan, 1e20])
def test_a_damaged_model_is_refused(lpt_model, tmp_path, damage, checksum):
    lpt_model.save(tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5", "r+") as file:
        file["passes/0/network/0/weights"][3, :4] = damage
        if not checksum:
            del file.attrs["checksum"]
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "model.h5")


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("velocities", 1e30, "velocity"),
        ("velocities", -1e5, "velocity"),
        ("velocities", np.nan, "velocity"),
        ("positions", np.inf, "position"),
        ("ids", 9, "duplicate"),
    ],
)
def test_one_absurd_particle_is_refused(lpt_model, solver_model, simulate, column, value, cause):
    for model, snapshot in (lpt_model, simulate(2).lpt), (solver_model, simulate(2).initial):
        values = getattr(snapshot, column).copy()
        values[77] = value
        with pytest.raises(InputError, match=cause):
            predict(model, replace(snapshot, **{column: values}))
