from dataclasses import replace

import h5py
import numpy as np
import pytest

from cosmoloom import fit_coefficients, read_snapshot
from cosmoloom.distributions.risk import unbiased_risk
from cosmoloom.distributions.smoother import Smoothing
from cosmoloom.emulation.fast_run import run_fast
from cosmoloom.emulation.initial_conditions import displaced_lattice, draw_displacements
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.thesis import binning, tables
from cosmoloom.emulation.thesis.fitting import Fitting, fit_simulation
from cosmoloom.emulation.thesis.grid import Grid
from cosmoloom.emulation.thesis.model import Model, train_model
from cosmoloom.emulation.thesis.prediction import predict_simulation, predict_snapshot
from cosmoloom.emulation.thesis.scoring import score_prediction
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import SERIAL
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.snapshots.snapshot import Cosmology, Header
from cosmoloom.snapshots.writing import write_snapshot


def fit(pair, folder, fitting, bin_size=4.0, velocity_scale=None):
    readers = {role: open_snapshot(path) for role, path in pair.items()}
    grid = Grid.over(readers["approximate"].header, bin_size, velocity_scale)
    binning.bin_snapshots(readers, grid, folder, SERIAL, {})
    fit_simulation(folder, fitting, folder / "fitted.h5", SERIAL, {})
    return folder / "fitted.h5"


def train(fitted, **options):
    defaults = {
        "n_terms": 3,
        "min_count": 5,
        "smoothing": Smoothing(),
        "bandwidth": None,
        "seed": 0,
    }
    return train_model({"a": fitted}, **defaults | options)


def columns(path):
    with h5py.File(path) as file:
        return {name: column[:] for name, column in file.items()}


@pytest.mark.parametrize("velocity_scale", [None, 200.0])
@pytest.mark.parametrize(
    "fitting", [Fitting(with_risks=True), Fitting(2, max_count=70, max_depth=2)]
)
def test_each_row_is_the_fit_of_the_particles_in_its_cube(
    simulations, tmp_path, monkeypatch, fitting, velocity_scale
):
    monkeypatch.setattr(binning, "PIECE_ROWS", 300)
    table = columns(fit(simulations["a"], tmp_path, fitting, 8.0, velocity_scale))
    assert (table["sides"] ** 3).sum() == 24**3
    assert len(set(table["sides"])) > 1 or not fitting.max_count
    n_terms = fitting.n_terms or (3 if velocity_scale else 8)
    for role, path in simulations["a"].items():
        snapshot = read_snapshot(path)
        for row, (corner, side) in enumerate(zip(table["corners"], table["sides"], strict=True)):
            points = (snapshot.positions - corner) / side
            if velocity_scale:
                points = np.hstack([points, (1 + np.tanh(snapshot.velocities / 200)) / 2])
            points = points[((points[:, :3] >= 0) & (points[:, :3] < 1)).all(axis=1)]
            offsets = np.array([0, len(points)])
            assert table[f"{role}_counts"][row] == len(points)
            expected = fit_coefficients(points, offsets, n_terms)[0]
            np.testing.assert_allclose(table[f"{role}_coefficients"][row], expected, atol=1e-5)
            if role == "approximate" and fitting.with_risks:
                risks = unbiased_risk(points, offsets, n_terms)[0]
                np.testing.assert_allclose(table["approximate_risks"][row], risks, atol=1e-4)


def test_one_neighbour_recalls_the_training_run_and_leaves_sparse_bins(
    simulations, tmp_path, monkeypatch
):
    monkeypatch.setattr(tables, "BLOCK_VALUES", 500)
    fitted = fit(simulations["a"], tmp_path, Fitting(3))
    train(fitted, smoothing=Smoothing(1), min_count=40).save(tmp_path / "model.h5", {})
    model, table = Model.load(tmp_path / "model.h5"), columns(fitted)
    reader = open_snapshot(simulations["a"]["approximate"])
    predict_snapshot(model, reader, tmp_path / "out.h5", {})
    predicted = columns(tmp_path / "out.h5")["coefficients"]

    sparse = table["approximate_counts"] < 40
    full = ~sparse & (table["exact_counts"] >= 40)
    assert sparse.any()
    assert np.array_equal(predicted[sparse], table["approximate_coefficients"][sparse])
    inputs, truths = table["approximate_coefficients"][full], table["exact_coefficients"][full]
    assert np.array_equal(predicted[full], truths)
    scores = score_prediction(model, "a", fitted, tmp_path / "out.h5")
    for name, guess in (
        ("prediction", truths),
        ("untouched_input", inputs),
        ("training_mean", truths.mean(0)),
    ):
        expected = np.linalg.norm(guess - truths, axis=1).mean()
        assert scores[name]["mean_l2_error"] == pytest.approx(expected, rel=1e-5)
    assert "trained on this simulation" in scores["verdict"]


def test_a_model_of_fast_runs_evolves_initial_conditions_itself(simulations, tmp_path):
    moves = draw_displacements(lambda k: 8 / (0.3 + k**3), side=24, box_size=24.0, seed=5)
    initial, solver = displaced_lattice(moves, Cosmology(0.3, 0.7, 0.7), 49.0), Solver(steps=5)
    write_snapshot(tmp_path / "initial.hdf5", initial)
    write_snapshot(
        tmp_path / "evolved.hdf5", run_fast(open_snapshot(tmp_path / "initial.hdf5"), 0.0, solver)
    )
    model = train(fit(simulations["a"], tmp_path, Fitting(3), bin_size=8.0))
    model._replace(solver=solver).save(tmp_path / "model.h5", {})

    def predicted(model, name):
        predict_snapshot(model, open_snapshot(tmp_path / name), tmp_path / "out.h5", {})
        return columns(tmp_path / "out.h5")["coefficients"]

    found = predicted(Model.load(tmp_path / "model.h5"), "initial.hdf5")
    assert np.array_equal(found, predicted(model, "evolved.hdf5"))
    with pytest.raises(InputError, match="training redshift"):
        predicted(model, "initial.hdf5")


def test_terms_follow_the_rule_that_is_asked_for(simulations, tmp_path):
    fitted = fit(simulations["a"], tmp_path, Fitting(with_risks=True), bin_size=12.0)
    assert train(fitted, n_terms="rule_of_thumb").n_terms == round(5 * np.log10(12))
    least = columns(fitted)["approximate_risks"].mean(axis=0).argmin() + 1
    assert train(fitted, n_terms="risk").inputs.shape == (8, least**3)


def test_a_clumpier_kind_of_input_is_refused(simulations, tmp_path):
    model = train(fit(simulations["a"], tmp_path / "a", Fitting(3)))
    smooth = model._replace(inputs=model.inputs * np.float32([1] + [0.5] * 26))
    arguments = "b", tmp_path / "a/fitted.h5", tmp_path / "out.h5", SERIAL, {}
    with pytest.raises(InputError, match="same kind of approximation"):
        predict_simulation(smooth, *arguments)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"redshift": 0.5}, "expansion factor is 0.6667"),
        ({"box_size": 128.0}, "particle spacing is 2 Mpc/h"),
        ({"box_size": 20.0, "n_particles": 20**3}, "bin size is 10 Mpc/h"),
        ({"cosmology": Cosmology(omega_m=1.0)}, "matter density is 1"),
    ],
)
def test_unlike_boxes_are_refused(change, message):
    header = Header(64.0, 0.0, 64**3, Cosmology(omega_m=0.3))
    training = Grid.over(header, 8.0, None)
    Grid.over(replace(header, box_size=100.0, n_particles=100**3), 8.0, None).require_like(
        training, "b"
    )
    with pytest.raises(InputError, match=message):
        Grid.over(replace(header, **change), 8.0, None).require_like(training, "b")


def test_impossible_settings_are_refused(simulations, tmp_path):
    with pytest.raises(InputError, match="lower n_terms"):
        fit(simulations["a"], tmp_path, Fitting(32), velocity_scale=500.0)
    with pytest.raises(InputError, match="0 training bins"):
        train(fit(simulations["a"], tmp_path, Fitting(3)), min_count=10**6)
    with pytest.raises(InputError, match="expected a 'cosmoloom thesis model'"):
        Model.load(tmp_path / "fitted.h5")
