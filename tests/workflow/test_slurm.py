"""The workflow on a real SLURM of two nodes, started for these tests."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import yaml

from cosmoloom.constraints.assembly import assemble
from cosmoloom.constraints.searching import Session, search
from cosmoloom.constraints.settings import Constraint

ROOT = Path(__file__).parents[2]
UNSEEN = "b <B> & c"
PREDICTED = f"results/emulation/{UNSEEN}/predicted.hdf5"
PREDICTION_LOG = f"logs/predict_particles/{UNSEEN}.log"


@pytest.fixture(scope="module")
def cluster(shared):
    """The environment in which SLURM's commands reach the test cluster."""
    if os.geteuid() != 0 or not shutil.which("slurmctld"):
        pytest.skip("needs root and SLURM's daemons")
    tool = shared / "tools/slurm-up"
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # short, since it holds sockets
        subprocess.run([tool, folder], env=os.environ | {"ACCOUNTING": "0"}, check=True)
        path = f"{folder}/bin:{os.environ['PATH']}"
        yield {"SLURM_CONF": f"{folder}/etc/slurm.conf", "PATH": path}
        subprocess.run([tool, "--down", folder], check=True)


@pytest.fixture
def submit(run, cluster, monkeypatch):
    """Start the literal command in a folder that looks like the project's root."""
    for key, value in cluster.items():
        monkeypatch.setenv(key, value)
    for name in "Snakefile", "workflow", "profiles", "slurm":
        (run.folder / name).symlink_to(ROOT / name)

    def submit(*arguments, program=("snakemake",)):
        (run.folder / "config.yaml").write_text(yaml.safe_dump(run.config, sort_keys=False))
        command = [*program, *arguments, "--profile", "slurm", "--configfile", "config.yaml"]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=run.folder, **output)

    return submit


def ended(process):
    output, _ = process.communicate(timeout=600)
    return process.returncode, output


def stalled_job(marker, process):
    """The ID of the one job in the queue, once its sabotaged rank has come to a halt."""
    while not marker.exists():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.2)
    marker.unlink()
    return subprocess.check_output(["squeue", "-h", "-t", "R", "-o", "%i"], text=True).strip()


def test_the_cluster_gives_the_local_results(run, finished, submit):
    names = "constraints/sky/summary.json", f"emulation/{UNSEEN}/scores.json"
    for folder in "emulation", "constraints":
        shutil.rmtree(run.results / folder)
    targets = (f"results/{name}" for name in names)
    status, output = ended(submit(*targets, program=("cosmoloom", "run", "--verbose")))
    assert status == 0, output
    np.testing.assert_array_equal(run.particles(UNSEEN), finished.particles(UNSEEN))
    for name in names:
        assert (run.results / name).read_text() == (finished.results / name).read_text()
    for job in "train_transport", f"predict_particles/{UNSEEN}", "map_constraint/sky":
        ranks = json.loads((run.results / f"logs/{job}.json").read_text())["ranks"]
        assert len(ranks) == 4
        assert {rank["host"] for rank in ranks} == {"node1", "node2"}
    assert output.count("has been submitted") <= 4  # those three, and scoring


LINE = """
import os, subprocess, time
def shape(a, b):
    job = os.environ.get("SLURM_JOB_ID")
    with open("jobs.txt", "a") as file:
        print(job, file=file)
        is_tenth = file.tell() == 10 * len(f"{job}\\n")
    if job:
        time.sleep(0.2)
    if job and is_tenth:
        subprocess.run(["scancel", job])
        time.sleep(60)
    return [a, a + b**3]
def misfit(shape):
    return [(shape[0] - 1) / 0.1, (shape[1] - 2) / 0.1]
"""


def test_a_batch_is_spread_over_jobs_and_survives_a_cancelled_one(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for key, value in cluster.items():
        monkeypatch.setenv(key, value)
    Path("line.py").write_text(LINE)
    given = {"likelihood": "python", "theory": "line.py:shape", "function": "line.py:misfit"}
    given |= {"bounds": {"a": (0, 2), "b": (0, 2)}, "batch_size": 2}

    def points(**more):
        Path("jobs.txt").write_text("")
        constraint = Constraint(**given, **more)
        problem = assemble(constraint, downloads=tmp_path, seed=0)
        return [call.point for call in search(problem, constraint, Session(), seed=0).evaluations]

    np.testing.assert_array_equal(points(), spread := points(launcher="srun --time=2 --mem=500"))
    jobs = Path("jobs.txt").read_text().split()
    assert len(jobs) == len(spread) + 1 and len(set(jobs)) == 3
    deadline = time.monotonic() + 30
    while subprocess.check_output(["squeue", "-h", "-t", "R,PD"]):
        assert time.monotonic() < deadline, "a job outlives the search"


def test_a_launcher_that_starts_singletons_is_caught(run, submit):
    (run.folder / PREDICTED).unlink()
    launcher = "mpi_launcher=srun --mpi=none"
    status, _ = ended(submit(PREDICTED, "--retries", "0", "--default-resources", launcher))
    assert status != 0
    assert "MPI world of size 1; expected 4" in (run.results / PREDICTION_LOG).read_text()
    assert not (run.folder / PREDICTED).exists()


def test_a_job_is_cancelled_then_times_out_and_is_retried_with_more(
    run, finished, submit, sabotage
):
    (run.folder / PREDICTED).unlink()
    marker = sabotage.with_name("stalled")
    sabotage.write_text(f"import time; open({str(marker)!r}, 'w').close(); time.sleep(600)")

    process = submit(PREDICTED, "--retries", "0")
    subprocess.run(["scancel", stalled_job(marker, process)], check=True)
    status, output = ended(process)
    assert status != 0
    assert "CANCELLED" in output
    assert not (run.folder / PREDICTED).exists()

    process = submit(PREDICTED)
    job = stalled_job(marker, process)
    sabotage.unlink()
    subprocess.run(["scontrol", "update", f"JobId={job}", "EndTime=now"], check=True)
    status, output = ended(process)
    assert status == 0, output
    assert "TIMEOUT" in output
    requests = [line for line in output.splitlines() if "mem_mb_per_cpu=" in line]
    for resource in "mem_mb_per_cpu", "runtime":
        first, second = (int(line.split(f" {resource}=")[1].split(",")[0]) for line in requests)
        assert second == 2 * first
    np.testing.assert_array_equal(run.particles(UNSEEN), finished.particles(UNSEEN))


def test_a_simulation_on_two_nodes_resumes_after_a_killed_rank(run, submit, sabotage):
    box = {"particles": 24, "box_size": 32, "redshift": [1, 0]}
    run.config = {"simulations": {"box": {"generate": box}}}
    last = "results/emulation/box/z0/predicted.hdf5"
    run(last)
    local = run.particles("box/z1"), run.particles("box/z0")
    shutil.rmtree(run.results / "emulation/box")

    kill = f"os.unlink({str(sabotage)!r}); os.kill(os.getpid(), 9)"
    sabotage.write_text(f"if '/z0/.scratch' in str(arguments[0]): {kill}")
    status, output = ended(submit(last))
    assert status == 0, output
    assert not sabotage.exists()
    log = (run.results / "logs/simulate_box/box.log").read_text()
    assert "2 ranks on node1, node2" in log
    assert "Resuming from a checkpoint" in log
    resumed = run.particles("box/z1"), run.particles("box/z0")
    np.testing.assert_allclose(resumed, local, rtol=0, atol=1e-3)  # the network's sums round
