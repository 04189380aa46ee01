"""The workflow replaces only what it can show that it made."""

import json
import os
import shutil

import pytest

SKY = "results/constraints/sky"
UNSEEN = "b <B> & c"
PREDICTED = f"results/emulation/{UNSEEN}/predicted.hdf5"


def everything(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def assert_refused(run, cause, *arguments):
    before = everything(run.results)
    done = run(*arguments, check=False)
    assert done.returncode == 1
    assert cause in done.stdout.splitlines()[-1]
    assert everything(run.results) == before


def test_an_edited_result_is_kept_whatever_is_asked(run):
    table = run.folder / SKY / "intervals.tex"
    table.write_bytes(table.read_bytes()[:-20])
    os.truncate(run.folder / PREDICTED, 1000)
    before = everything(run.results)
    assert "map_constraint" not in run.pending()
    assert everything(run.results) == before
    assert_refused(run, "intervals.tex: changed since", "--forcerun", "map_constraint")
    assert_refused(
        run, "intervals.tex: changed since", f"{SKY}/summary.json", "--delete-all-output"
    )


def test_a_small_file_of_the_users_is_not_taken_for_a_truncated_result(run):
    (run.folder / PREDICTED).write_text("mine")
    run.config["emulation"]["solver"] = {"steps": 30}
    assert_refused(run, "predicted.hdf5: changed since")


def test_a_file_of_the_users_at_an_outputs_path_stays(run):
    run.config["constraints"]["new"] = run.config["constraints"]["sky"]
    (run.results / "figures/constraints_new.png").write_text("mine")
    (run.results / "logs/mine.json").write_text("[]")
    assert_refused(run, "constraints_new.png: not made by the workflow")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_declared_input_stays_though_the_workflow_made_it(run, link):
    link(run.folder / PREDICTED, run.folder / "mine.hdf5")
    run.config["simulations"]["mine"] = {"approximate": "results/../mine.hdf5"}
    run.config["emulation"]["predict"].append("mine")
    assert_refused(run, "is one of the inputs", "--forcerun", "predict_particles")


def test_nothing_is_built_on_a_damaged_snapshot(run):
    with (run.results / f"simulations/{UNSEEN}/approximate.hdf5").open("r+b") as file:
        file.seek(200_000)
        file.write(b"rot")
    (run.folder / PREDICTED).unlink()
    assert_refused(run, "approximate.hdf5: damaged or changed")


def test_results_of_the_first_release_are_kept_and_their_calls_reused(run):
    shutil.rmtree(run.folder / ".snakemake")
    receipt = run.results / "logs/map_constraint/sky.json"
    now = json.loads(receipt.read_text())
    sizes = {name: files[name]["bytes"] for name, files in now["outputs"].items()}
    then = {key: now[key] for key in ("format", "seconds", "ranks", "provenance")}
    receipt.write_text(
        json.dumps(then | {"format_version": 1, "outputs": [*sizes], "bytes": sizes})
    )
    before = {name: (run.results / name).read_bytes() for name in sizes}
    n_calls = json.loads(before["constraints/sky/summary.json"])["n_evaluations"]
    assert f"Reusing {n_calls} stored calls" in run(f"{SKY}/summary.json", cores=1).stdout
    (earlier,) = (run.results / "earlier").iterdir()
    assert {name: (earlier / name).read_bytes() for name in sizes} == before
