import json
import logging
import os
import re
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

import cosmoloom
from cosmoloom.runtime.parallel import SERIAL
from cosmoloom.stages.jobs.description import Files, fingerprint
from cosmoloom.stages.jobs.receipts import describe_outputs, write_receipt
from cosmoloom.stages.jobs.reruns import Job, Reruns

UNSEEN = "b <B> & c"
PREDICTED = f"results/emulation/{UNSEEN}/predicted.hdf5"
AFTER_PREDICTION = {"score_prediction", "plot_scores", "write_report"}
AFTER_PREDICTION |= {"measure_matter", "plot_statistics"}
AFTER_TRAINING = {"predict_particles"} | AFTER_PREDICTION


def rules_in(output):
    return set(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


def assert_recovers(run, finished):
    assert rules_in(run(PREDICTED).stdout) == {"predict_particles"}
    np.testing.assert_array_equal(run.particles(UNSEEN), finished.particles(UNSEEN))
    assert not list(run.results.rglob(".*"))


def test_a_finished_run_has_nothing_to_do_even_when_moved_or_touched(run):
    shutil.rmtree(run.folder / ".snakemake")
    run.config["results"] = str(run.results.rename(run.folder / "moved"))
    for seconds, file in enumerate(sorted(run.folder.rglob("*"))):  # simulations come out newest
        os.utime(file, (seconds, seconds))
    (run.folder / "sky.py").touch()
    assert run.pending() == set()


def test_an_input_replaced_by_an_older_one_of_its_size_is_noticed(run):
    shutil.rmtree(run.folder / ".snakemake")
    file = run.folder / "sky.py"
    file.write_text(file.read_text().replace("0.112", "0.113"))
    os.utime(file, (0, 0))
    assert run.pending() == {"map_constraint", "plot_corner", "write_report"}


def test_intermediates_may_be_cleared_away_and_a_forced_job_carries_on(run):
    shutil.rmtree(run.results / "simulations")
    assert run.pending() == set()
    assert run.pending("--forcerun", "map_constraint") == {
        "map_constraint",
        "plot_corner",
        "write_report",
    }


def test_a_rank_raises_or_is_killed(run, finished, sabotage):
    (run.folder / PREDICTED).unlink()
    for statement, cause in {
        "raise RuntimeError('cosmic ray')": "RuntimeError: cosmic ray",
        "os.kill(os.getpid(), 9)": "signal 9",
    }.items():
        sabotage.write_text(statement)
        assert run(PREDICTED, check=False).returncode != 0
        assert cause in (run.results / f"logs/predict_particles/{UNSEEN}.log").read_text()
        assert not (run.folder / PREDICTED).exists()
    sabotage.unlink()
    assert_recovers(run, finished)


def test_the_disk_fills(run, finished):
    folder = (run.folder / PREDICTED).parent
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder]).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        assert run(PREDICTED, check=False).returncode != 0
        log = (run.results / f"logs/predict_particles/{UNSEEN}.log").read_text()
        assert "No space left on device" in log
        assert "Traceback" not in log
        assert not (run.folder / PREDICTED).exists()
        subprocess.run(["mount", "-o", "remount,size=100m", folder], check=True)
        assert_recovers(run, finished)
    finally:
        subprocess.run(["umount", folder], check=True)


def test_a_truncated_intermediate_is_made_again(run, finished):
    os.truncate(run.results / f"simulations/{UNSEEN}/approximate.hdf5", 300_000)
    assert "must be made again" in run(PREDICTED).stdout
    np.testing.assert_array_equal(run.particles(UNSEEN), finished.particles(UNSEEN))
    model = "emulation/model.h5"
    assert (run.results / model).stat().st_mtime == (finished.results / model).stat().st_mtime


def test_a_deleted_intermediate_is_made_again_when_needed(run):
    (run.results / f"simulations/{UNSEEN}/approximate.hdf5").unlink()
    (run.folder / PREDICTED).unlink()
    assert run.pending(PREDICTED) == {"evolve_initial_conditions", "predict_particles"}


def test_a_lost_part_makes_its_job_due(tmp_path, caplog):
    output, part, log = tmp_path / "a.hdf5", tmp_path / "a.parts/0.hdf5", tmp_path / "logs/a.log"
    part.parent.mkdir()
    for file in output, part:
        file.write_text(file.name)
    files = Files(results=tmp_path, named={}, inputs=[], outputs=[output], makers={}, seed=0)
    outputs = describe_outputs(files, [], SERIAL)
    write_receipt(log, task=fingerprint("", tmp_path), inputs=[], outputs=outputs)

    def is_due():
        job = Job(log, outputs=lambda: [output], inputs=list, task=str, files=str)
        return Reruns(tmp_path, lambda _: None, logging.getLogger()).is_due(job)

    assert not is_due()
    part.unlink()
    assert is_due()
    assert "0.hdf5 is missing" in caplog.text


def test_a_setting_reruns_just_the_stages_that_use_it(run):
    run.config["constraints"]["sky"]["max_evaluations"] = 500
    assert run.pending() == {"map_constraint", "plot_corner", "write_report"}
    del run.config["constraints"]["sky"]["max_evaluations"]
    run.config["emulation"]["solver"] = {"steps": 30}
    assert run.pending() == {"evolve_initial_conditions", "train_transport"} | AFTER_TRAINING


def test_a_stages_version_reruns_it_and_other_edits_of_the_code_do_not(run, tmp_path, monkeypatch):
    copy = tmp_path / "code/cosmoloom"
    ignored = shutil.ignore_patterns("__pycache__", "pipeline")
    shutil.copytree(Path(cosmoloom.__file__).parent, copy, ignore=ignored)
    for module in copy.glob("stages/*.py"):
        source = re.sub(r"version=(\d+\)\ndef plot_corner)", r"version=9\1", module.read_text())
        module.write_text(source + "# a comment\n")
    monkeypatch.setenv("PYTHONPATH", str(copy.parent))
    assert run.pending() == {"plot_corner", "write_report"}


def test_another_camb_reruns_what_rests_on_it(run, tmp_path, monkeypatch):
    (tmp_path / "camb-99.dist-info").mkdir()
    (tmp_path / "camb-99.dist-info/METADATA").write_text("Name: camb\nVersion: 99\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert {"solve_linear_theory", "predict_particles"} <= run.pending()


def test_adding_a_simulation_leaves_the_others_alone(run):
    run.config["simulations"]["new"] = {"generate": {"particles": 32, "seed": 9}}
    run.config["emulation"]["predict"].append("new")
    wildcards = {line.strip() for line in run("-n").stdout.splitlines() if "wildcards:" in line}
    assert wildcards == {"wildcards: simulation=new", "wildcards: simulation=new, epoch="}
    assert "train_transport" not in run.pending()


def test_results_record_what_made_them(finished):
    with h5py.File(finished.folder / PREDICTED) as file:
        record = json.loads(file.attrs["provenance"])
    assert (record["version"], record["seed"]) == (cosmoloom.__version__, 0)
    assert record["upstream"][f"generate_initial_conditions/{UNSEEN}"]["box"]["seed"] == 1
    summary = json.loads((finished.results / "constraints/sky/summary.json").read_text())
    digest = subprocess.check_output(["sha256sum", finished.folder / "sky.py"], text=True)
    assert summary["provenance"]["inputs"]["sky.py"]["sha256"] == digest.split()[0]
