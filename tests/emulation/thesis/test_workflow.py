import json
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from cosmoloom.stages.jobs.receipts import read_receipts

OTHER = "b <&> 'x'"

ALL_STAGES = """
import sys
from pathlib import Path
from cosmoloom.emulation.thesis import binning
from cosmoloom.emulation.thesis.fitting import Fitting
from cosmoloom.emulation.thesis.model import Model
from cosmoloom.emulation.thesis.prediction import predict_snapshot
from cosmoloom.runtime.parallel import MpiWorld
from cosmoloom.snapshots.reading import open_snapshot

binning.PIECE_ROWS = 100
ranks, model, snapshot, output = sys.argv[1:]
model = Model.load(Path(model))._replace(fitting=Fitting(None, max_count=60, max_depth=2))
predict_snapshot(model, open_snapshot(snapshot), Path(output), {}, MpiWorld(int(ranks)))
"""


def config_of(simulations, predict=(OTHER,), **thesis):
    emulation = {"method": "thesis", "train": ["a"], "predict": list(predict), "thesis": thesis}
    return {"simulations": simulations, "emulation": emulation}


@pytest.fixture(scope="module")
def folder(run_workflow, simulations, tmp_path_factory):
    folder = tmp_path_factory.mktemp("thesis")
    run_workflow(folder, config_of(simulations))
    return folder


def test_the_run_writes_coefficients_scores_and_a_figure(folder):
    results = folder / "results"
    scores = json.loads((results / "emulation" / OTHER / "scores.json").read_text())
    assert scores["prediction"]["mean_l2_error"] < scores["training_mean"]["mean_l2_error"]
    assert scores["provenance"]["upstream"]["train_smoother"]["names"] == ["a"]
    with h5py.File(results / "emulation" / OTHER / "coefficients.h5") as file:
        assert file["coefficients"].shape == (5**3, scores["n_terms"] ** 3)
        assert file["counts"][:].sum() == 24**3
    assert (results / "figures" / f"emulation_{OTHER}_scores.png").stat().st_size > 10_000


def test_the_stages_give_the_numbers_of_their_versions(folder, assert_as_recorded):
    results, earlier = folder / "results", ["thesis.check_snapshots"]
    receipts = {
        each["provenance"]["stage"]: each for _, each in sorted(read_receipts(results).items())
    }
    for name in "bin_simulation", "fit_bins", "train", "predict", "score":
        outputs = receipts[f"thesis.{name}"]["outputs"].values()
        files = {Path(file).name: results / file for output in outputs for file in output}
        assert_as_recorded(f"thesis.{name}", files, after=earlier)
        earlier.append(f"thesis.{name}")


def test_the_number_of_ranks_changes_nothing(folder, simulations, tmp_path):
    found = []
    for ranks in "13":
        files = (
            folder / "results/emulation/model.h5",
            simulations[OTHER]["approximate"],
            tmp_path / ranks,
        )
        command = ["mpiexec", "-n", ranks, sys.executable, "-m", "mpi4py", "-c", ALL_STAGES, ranks]
        subprocess.run([*command, *files], check=True, timeout=300)
        with h5py.File(tmp_path / ranks) as file:
            found.append(file["coefficients"][:])
    assert len(found[0]) > 512
    assert np.array_equal(*found)


@pytest.mark.parametrize(
    ("change", "spared"),
    [
        ({"n_neighbours": 3}, {"check_snapshots", "bin_particles", "fit_bins"}),
        ({"n_terms": 3}, {"check_snapshots", "bin_particles"}),
        ({"bins_per_side": 4}, {"check_snapshots"}),
    ],
)
def test_a_setting_reruns_only_the_stages_that_use_it(
    folder, run_workflow, simulations, change, spared
):
    plan = run_workflow(folder, config_of(simulations, **change), "--dry-run").stdout
    stages = {
        "check_snapshots",
        "bin_particles",
        "fit_bins",
        "train_smoother",
        "predict_coefficients",
    }
    assert stages - set(re.findall(r"rule (\w+):", plan)) == spared


def test_another_simulation_leaves_the_others_alone(folder, run_workflow, simulations):
    more = simulations | {"c": {"approximate": simulations["a"]["approximate"]}}
    plan = run_workflow(folder, config_of(more, predict=[OTHER, "c"]), "--dry-run").stdout
    assert set(re.findall(r"wildcards: simulation=(.*)", plan)) == {"c"}
    assert "rule train_smoother" not in plan


def test_a_pair_of_two_realisations_is_refused(run_workflow, simulations, tmp_path):
    mixed = {"a": simulations["a"] | {"exact": simulations[OTHER]["exact"]}}
    done = run_workflow(tmp_path, config_of(mixed, predict=[]), check=False, cores=1)
    assert done.returncode
    assert "are not a matched pair" in done.stdout
    assert not (tmp_path / "results/emulation/model.h5").exists()


def test_gadget_runs_are_predicted_better_than_by_the_mean(shared, run_workflow, tmp_path):
    runs = {"a": shared / "data/nbody/seed1", OTHER: shared / "data/nbody/seed2"}
    pairs = {
        name: {"approximate": str(run / "lpt.hdf5"), "exact": str(run / "nbody.hdf5")}
        for name, run in runs.items()
    }
    path = f"results/emulation/{OTHER}/scores.json"
    run_workflow(tmp_path, config_of(pairs), path, cores=1)
    scores = json.loads((tmp_path / path).read_text())
    assert scores["n_bins_scored"] == 512
    assert scores["prediction"]["mean_l2_error"] < 0.95 * scores["training_mean"]["mean_l2_error"]
