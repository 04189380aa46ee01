"""What `cosmoloom run` shows."""

import io
import os
import pty
import signal
import subprocess
from contextlib import suppress
from types import SimpleNamespace

import pytest
import yaml

from cosmoloom.cli import PIPELINE
from cosmoloom.report import terminal
from cosmoloom.report.page import Chapter, Number, Table
from cosmoloom.report.terminal import in_brief
from cosmoloom.stages.jobs.watching import cause_of_failure

COMMAND = ["cosmoloom", "run", "--cores", "1", "--configfile", "config.yaml"]


def shown(run):
    (run.folder / "config.yaml").write_text(yaml.safe_dump(run.config, sort_keys=False))
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(COMMAND, cwd=run.folder, **output)
    return done.returncode, done.stdout.splitlines()


def test_a_run_ends_with_its_results(run):
    (run.results / "report.html").unlink()
    status, lines = shown(run)
    assert status == 0
    assert lines[0].startswith("[1/1] Figures and report")
    (row,) = (line.split() for line in lines if line.startswith("  h "))
    assert [float(row[i]) for i in (1, 2, 4)] == pytest.approx([0.70, 0.69, 0.71], abs=1e-3)
    assert "results/report.html" in lines[-1]
    assert len(lines) < 35


def test_a_failure_ends_with_its_cause_and_its_log(run):
    with (run.folder / "sky.py").open("a") as file:
        file.write("open('absent.dat')\n")
    status, lines = shown(run)
    assert status == 1
    assert lines[-2].startswith("Error: ")
    assert "absent" in lines[-2]
    assert lines[-1] == "  Log: results/logs/map_constraint/sky.log"
    assert "Traceback" not in "".join(lines)


def test_a_terminal_gets_live_bars_and_an_interrupt_is_no_failure(run):
    (run.folder / "config.yaml").write_text(yaml.safe_dump(run.config, sort_keys=False))
    with (run.folder / "sky.py").open("a") as file:
        file.write("import time\ntime.sleep(100)\n")
    ours, theirs = pty.openpty()
    options = dict.fromkeys(["stdin", "stdout", "stderr"], theirs) | {"start_new_session": True}
    environment, seen = os.environ | {"TERM": "xterm"}, b""
    with subprocess.Popen(COMMAND, cwd=run.folder, env=environment, **options) as process:
        os.close(theirs)
        while seen.count(b"Map constraint") < 3:
            seen += os.read(ours, 4096)
        os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                seen += chunk
    os.close(ours)
    assert b"All jobs" in seen
    assert b"\x1b[?25h" in seen  # the cursor is given back
    assert (process.returncode, b"Error" in seen) == (1, False)
    assert seen.rstrip().endswith(b"Stopped. The same command carries on from here.")


@pytest.mark.parametrize(("columns", "shown"), [(100, True), (60, False)])
def test_results_fit_the_terminal(monkeypatch, columns, shown):
    monkeypatch.setenv("COLUMNS", str(columns))
    table = Table("", ["Name", "Best fit", "Interval"], [["a" * 30, "0.5", "b" * 20]], ["Best fit"])
    brief = in_brief([Chapter("Constraints: a", "Converged. " * 20, in_brief=table)])
    assert columns - 12 < max(map(len, brief.splitlines())) <= columns
    assert ("0.5" in brief) == shown


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("# cosmoloom a\nTraceback:\n  x\nKeyError: 1\nError: no box\nAbort(1)", "no box"),
        (
            "KeyError: 1\n\nDuring handling:\nnp.LinAlgError: singular\nAbort(1)",
            "np.LinAlgError: singular",
        ),
        ("SLURM-job '7' failed, SLURM status is: 'TIMEOUT'. Reason", "TIMEOUT"),
        ("= EXIT STRING: Killed (signal 9)\n", "memory"),
    ],
)
def test_the_one_cause_is_picked_from_a_log(log, cause):
    assert cause in cause_of_failure(log)


def test_without_a_terminal_a_silence_is_broken_ever_more_seldom(monkeypatch):
    clock, screen = SimpleNamespace(now=1.0), io.StringIO()
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=lambda: clock.now))
    display = terminal.RunDisplay(screen)
    display.plan({"run_reference": 4, "plot_scores": 1, "write_report": 1})
    display.start("run_reference")
    clock.now += 20
    display.finish("run_reference")
    display.start("run_reference")
    display.note("run_reference", "Gravity steps: 3 of 80")
    for _ in range(3600):
        clock.now += 1
        display.refresh()
    first, *others = screen.getvalue().splitlines()
    state = "31 s so far; 1 of 4 jobs, about 2 min left; Gravity steps: 3 of 80"
    assert first == f"[1/6] Run reference: {state}"
    assert 5 < len(others) < 15


def test_many_results_are_told_in_one_verdict_that_names_the_doubtful():
    chapters = [
        Chapter(f"Box: b{i}", "Fine.", i == 150, key_numbers=[Number("Error", i / 1000, ".1%")])
        for i in range(201)
    ]
    told = "Box. 201 results, 1 in doubt (b150). Error: 0.0% to 20.0%, median 10.0%.\n"
    assert in_brief(chapters) == told


def test_a_report_of_thousands_of_simulations_starts(tmp_path):
    (tmp_path / "config").symlink_to(PIPELINE / "config")
    (tmp_path / "Snakefile").write_text(f"""
include: {str((PIPELINE / "Snakefile").resolve())!r}

use rule write_report as many with:
    input: []
    output: page=RESULTS / "many.html", brief=RESULTS / "many.txt"
    params:
        **job("report.write_report", title="",
            chapters=[chapter("page.Chapter", title="x" * 500)] * 5000),
""")
    subprocess.run(["snakemake", "-c1", "many"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "results/many.html").read_text().count("x" * 500) >= 5000
