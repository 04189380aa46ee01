import io
import logging
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from cosmoloom.cli import main
from cosmoloom.runtime import progress
from cosmoloom.runtime.launch import launched_ranks, share_of_cores


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"SLURM_NTASKS": "4", "SLURM_PROCID": "0"}, 1),  # a batch script runs once
        ({"SLURM_STEP_NUM_TASKS": "4"}, 4),
        ({"SLURM_STEP_NUM_TASKS": "2", "PMI_SIZE": "8"}, 8),
        ({"OMPI_COMM_WORLD_SIZE": "3", "COSMOLOOM_SERIAL": "1"}, 1),
    ],
)
def test_launchers_are_recognised(monkeypatch, environment, expected):
    monkeypatch.setattr(os, "environ", environment)
    assert launched_ranks() == expected


@pytest.mark.parametrize(
    "environment",
    [
        {"SLURM_STEP_NUM_TASKS": "2", "PMIX_RANK": "0"},
        {"SLURM_STEP_NUM_TASKS": "2"},
        {"PALS_RANKID": "1"},
    ],
)
def test_copies_that_are_not_one_world_are_refused(tmp_path, environment):
    command = [sys.executable, "-m", "cosmoloom", "init", tmp_path]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "srun --mpi=pmi2" in done.stderr
    assert not list(tmp_path.iterdir())


def test_ranks_with_different_arguments_are_refused(tmp_path):
    command = ["mpiexec", "-n", "2", "sh", "-c", f"{sys.executable} -m cosmoloom init $PMI_RANK"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "different arguments" in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_workflow_is_started_once(monkeypatch, capsys):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    assert main(["run"]) == 1
    assert "2 copies" in capsys.readouterr().err


def test_a_rank_gets_its_share_of_the_cores():
    node, low, high = set(range(12)), set(range(6)), set(range(6, 12))
    assert [share_of_cores(node, [node] * n) for n in (1, 3, 5, 20)] == [12, 4, 2, 1]
    assert share_of_cores(low, [low, high, high]) == 6
    assert share_of_cores(high, [low, high, high]) == 3


@pytest.mark.parametrize("on_terminal", [False, True])
def test_progress_shows_users_text_as_it_is(monkeypatch, caplog, on_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: on_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(os, "environ", {"TERM": "xterm"})
    monkeypatch.setattr(progress, "TERMINAL_SECONDS", 0)
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    with caplog.at_level(logging.INFO, "cosmoloom"), progress.Progress("[red]a", 8) as bar:
        bar.update(3, "note")
    shown = screen.getvalue() if on_terminal else caplog.text
    assert all(part in shown for part in ("[red]a", "3 of 8", "note"))


def test_a_message_gets_a_line_of_its_own_above_the_bars(monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(os, "environ", {"TERM": "xterm"})
    handler = progress.AboveTheBars()
    with progress.waiting("Outer"), progress.waiting("Inner"):
        handler.handle(logging.makeLogRecord({"msg": "z = 1 is written"}))
    before, _, after = screen.getvalue().partition("z = 1 is written\n")
    assert before.endswith("\x1b[2K")  # the bars' lines are cleared
    assert "Outer" in after and "Inner" in after


def test_the_time_left_ignores_a_slow_first_step(monkeypatch, caplog):
    clock = iter([0, 100, 112])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with caplog.at_level(logging.INFO, "cosmoloom"), progress.Progress("Steps", 9) as bar:
        bar.update(1)
        bar.update(3)
    assert caplog.messages == ["Steps: 1 of 9", "Steps: 3 of 9, about 36 s left"]
