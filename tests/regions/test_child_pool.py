import subprocess
import sys
import time
from functools import partial
from importlib import import_module
from operator import methodcaller
from pathlib import Path

import numpy as np
import pytest

from cosmoloom.regions.calls import child_pool as children
from cosmoloom.regions.calls.child_pool import ChildPool
from cosmoloom.runtime.errors import InputError

MOODS = """
import ctypes, os, signal, subprocess, sys, time
from pathlib import Path

FINE, RAISES, NAN, INFINITE, HANGS, CRASHES, EXITS, FLAKY, STUCK_IN_C = range(9)

def load(folder):
    def chi2(point):
        mood, log = point[0], Path(folder, "log")
        with log.open("a") as file:
            print(int(mood), file=file)
        if mood == RAISES:
            raise ZeroDivisionError("no\\nluck")
        if mood == HANGS:
            time.sleep(1000)
        if mood == CRASHES or (mood == FLAKY and log.read_text().count(str(FLAKY)) == 1):
            os.kill(os.getpid(), signal.SIGKILL)
        if mood == EXITS:
            sys.exit(3)
        if mood == STUCK_IN_C:
            grandchild = subprocess.Popen(["sleep", "1000"])
            Path(folder, "pids").write_text(f"{os.getpid()} {grandchild.pid}\\n")
            ctypes.PyDLL(None).sleep(1000)  # holds the interpreter, as Fortran may
        return {NAN: float("nan"), INFINITE: float("inf")}.get(mood, 2 * point[1])
    return chi2

def leaky():
    held = []
    def chi2(point):
        held.append(point)
        if len(held) > 2 or point[0]:
            raise MemoryError
        return 1.0
    return chi2

def broken():
    import no_such_module
"""


@pytest.fixture
def moods(tmp_path, monkeypatch):
    (tmp_path / "moods.py").write_text(MOODS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "moods", raising=False)
    return import_module("moods")


def evaluate(pool, asked):
    calls = dict(pool.evaluate(np.array([[mood, row] for row, mood in enumerate(asked)], float)))
    return [calls[row] for row in range(len(asked))]


@pytest.mark.parametrize("n_processes", [1, 3])
def test_every_kind_of_failure_is_recorded_and_the_rest_go_on(moods, tmp_path, n_processes):
    asked = [*range(moods.FLAKY + 1), moods.FINE]
    with ChildPool(partial(moods.load, tmp_path), n_processes=n_processes, timeout=2) as pool:
        calls = evaluate(pool, asked)
    assert [call.chi2 for call in calls if not call.failed] == [0, 14, 16]
    assert calls[moods.RAISES].error == "ZeroDivisionError: no luck (moods.py, line 13)"
    assert calls[moods.NAN].error == "returned chi2 = nan"
    assert calls[moods.INFINITE].error == "returned chi2 = inf"
    assert calls[moods.HANGS].error == "timed out (timeout: 2 s)"
    assert "signal 9" in calls[moods.CRASHES].error
    assert "exit code 3" in calls[moods.EXITS].error
    retried = [moods.HANGS, moods.CRASHES, moods.EXITS, moods.FLAKY]
    assert sorted(map(int, (tmp_path / "log").read_text().split())) == sorted(asked + retried)


def test_without_a_timeout_a_hang_is_judged_by_the_finished_calls(moods, tmp_path, monkeypatch):
    monkeypatch.setattr(children, "LEAST_SECONDS", 0.3)
    with ChildPool(partial(moods.load, tmp_path)) as pool:
        _, hung = evaluate(pool, [moods.FINE, moods.HANGS])
        assert hung.error == "timed out (timeout: automatic)"
        assert pool.would_repeat(hung)
    assert not ChildPool(moods.broken, timeout=100).would_repeat(hung)


def test_a_process_that_runs_out_of_memory_is_replaced(moods):
    with ChildPool(moods.leaky) as pool:
        *others, greedy = evaluate(pool, [0, 0, 0, 1])
    assert [call.chi2 for call in others] == [1, 1, 1] and "out of memory" in greedy.error


def test_a_likelihood_that_cannot_load_stops_at_once(moods):
    with ChildPool(moods.broken) as pool, pytest.raises(InputError, match="no_such_module"):
        evaluate(pool, [moods.FINE])


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="reads /proc")
def test_children_and_theirs_die_with_a_killed_parent(moods, tmp_path):
    script = (
        "import functools, moods, numpy; from cosmoloom.regions.calls.child_pool import ChildPool;"
        "pool = ChildPool(functools.partial(moods.load, '.'));"
        "list(pool.evaluate(numpy.array([[moods.STUCK_IN_C, 0.0]])))"
    )
    record = tmp_path / "pids"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as parent:
        has_started = eventually(lambda: record.exists() and record.read_text().endswith("\n"))
        parent.kill()
    assert has_started
    assert eventually(lambda: not any(map(is_running, record.read_text().split())))


def test_errands_are_given_the_loaded_likelihood(moods, tmp_path):
    errands = [methodcaller("__call__", [mood, 3]) for mood in (moods.FINE, moods.EXITS, moods.NAN)]
    with ChildPool(partial(moods.load, tmp_path), n_processes=2) as pool:
        fine, lost, nan = pool.run(errands)
    assert (fine, lost) == (6, None) and np.isnan(nan)


def test_no_call_waits_for_a_launched_worker_that_is_queued(moods, tmp_path):
    """This launcher prints a banner, and keeps all workers but the first waiting."""
    script = f'printf "Welcome\\n"; mkdir "{tmp_path}/first" || exec sleep 1000; exec "$@"'
    launcher = ["sh", "-c", script, "launcher"]
    with ChildPool(partial(moods.load, tmp_path), n_processes=3, launcher=launcher) as pool:
        assert [call.chi2 for call in evaluate(pool, [moods.FINE] * 3)] == [0, 2, 4]


@pytest.mark.parametrize("launcher", ["false", "no-such-launcher"])
def test_a_launcher_that_starts_nothing_is_named(moods, launcher):
    pool = ChildPool(moods.leaky, launcher=[launcher])
    with pool, pytest.raises(InputError, match=launcher):
        evaluate(pool, [moods.FINE])
