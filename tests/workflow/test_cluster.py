"""What a run does about a site's quirks, with stand-ins for SLURM's commands."""

import os
import subprocess

import pytest
from snakemake_executor_plugin_slurm.job_status_query import query_job_status_squeue

from cosmoloom.config.settings import Settings
from cosmoloom.runtime.errors import InputError
from cosmoloom.stages.jobs.cluster import read_site, remember_slurm_jobs


def test_a_job_that_slurm_has_forgotten_counts_as_ended(tmp_path, monkeypatch):
    """As after `MinJobAge`; Snakemake's plugin would wait for it for ever."""
    queue = tmp_path / "queue"
    for name, script in ("sbatch", 'echo "$1"'), ("squeue", f"cat '{queue}'"):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    remember_slurm_jobs(tmp_path / "it's hidden")
    for answer in "7", "8;cluster", "9":
        assert subprocess.check_output(["sbatch", answer], text=True) == f"{answer}\n"

    def asked():
        command = query_job_status_squeue("run")
        return subprocess.run(command, shell=True, capture_output=True, text=True).stdout.split()

    assert asked() == []  # the controller does not answer, so no job may be given up
    queue.write_text("7|RUNNING\n9_1|PENDING\n")
    assert asked() == ["7|RUNNING", "9_1|PENDING", "8|COMPLETED"]


def test_a_refused_submission_is_the_cause_whatever_an_earlier_log_says(tmp_path, monkeypatch):
    for name in "sbatch", "squeue", "sacct", "sacctmgr", "scancel", "scontrol", "sinfo", "sshare":
        refusal = "echo 'sbatch: error: invalid partition' >&2; exit 1" * (name == "sbatch")
        (tmp_path / name).write_text(f"#!/bin/sh\n{refusal}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "ics").touch()
    (tmp_path / "a.yaml").write_text("simulations: {a: {initial: ics, redshift: 0}}")
    (log := tmp_path / "results/logs/simulate_box/a.log").parent.mkdir(parents=True)
    log.write_text("# cosmoloom simulate_box\nError: since mended\n")
    command = ["cosmoloom", "run", "a.yaml", "--profile", "slurm", "--retries", "0"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "refused the job: sbatch: error: invalid partition" in done.stderr.splitlines()[-1]


def test_a_sites_mistakes_are_named():
    assert read_site({"tmpdir": "/tmp"}, Settings()) is None
    with pytest.raises(InputError, match="expected at least mpi_nodes"):
        read_site({"mpi_nodes": 8}, Settings())
    with pytest.raises(InputError, match="mpi_rank: unknown key; did you mean 'mpi_ranks'"):
        read_site({"mpi_rank": 8}, Settings())
    with pytest.raises(InputError, match=r"a\$b holds \$"):
        read_site({"slurm_account": "x"}, Settings(simulations={"a$b": {"generate": {}}}))
