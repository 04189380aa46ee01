"""What each release stored still opens, whole. Add a folder for a release; never edit one."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml

from cosmoloom import load_model, predict, read_snapshot
from cosmoloom.cli import main
from cosmoloom.report.constraints import constraint_chapter
from cosmoloom.snapshots.snapshot import nearest_image

each_release = pytest.mark.parametrize(
    "stored", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda folder: folder.name
)


@each_release
def test_a_transport_model_predicts_as_it_did(stored):
    now = predict(load_model(stored / "transport.h5"), read_snapshot(stored / "approximate.hdf5"))
    then = read_snapshot(stored / "predicted.hdf5")
    np.testing.assert_array_equal(now.ids, then.ids)
    assert abs(nearest_image(now.positions - then.positions, then.box_size)).max() < 0.01


@each_release
def test_a_thesis_model_predicts_as_it_did(stored, tmp_path):
    inputs = str(stored / "thesis.h5"), str(stored / "approximate.hdf5")
    assert main(["predict", *inputs, "-o", str(tmp_path / "now.h5")]) == 0
    with h5py.File(tmp_path / "now.h5") as now, h5py.File(stored / "coefficients.h5") as then:
        np.testing.assert_allclose(now["coefficients"], then["coefficients"], atol=1e-4)


@each_release
def test_paid_calls_are_reused_and_their_summary_reads(stored, tmp_path, run_workflow):
    run = shutil.copytree(stored / "search", tmp_path / "run")
    folder = run / "results/constraints/bowl"
    assert "Converged" in constraint_chapter("bowl", folder / "summary.json", []).verdict
    paid = pd.read_csv(folder / "evaluations.csv")
    (folder / "evaluations.csv").unlink()
    config = yaml.safe_load((run / "config.yaml").read_text())
    done = run_workflow(run, config, "results/constraints/bowl/evaluations.csv")
    assert f"Reusing {len(paid)} stored calls" in done.stdout
    assert set(paid.chi2) <= set(pd.read_csv(folder / "evaluations.csv").chi2)


@each_release
@pytest.mark.parametrize(
    ("model", "array"), [("thesis.h5", "outputs"), ("transport.h5", "passes/0/network/1/weights")]
)
@pytest.mark.parametrize("damage", [0.0, np.nan])
def test_damage_to_a_stored_model_is_noticed(stored, tmp_path, caplog, model, array, damage):
    with h5py.File(shutil.copy(stored / model, tmp_path), "r+") as file:
        file[array][1] = damage
    inputs = str(tmp_path / model), str(stored / "approximate.hdf5")
    assert main(["predict", *inputs, "-o", str(tmp_path / "out.h5")]) == 1
    assert "damaged" in caplog.text
