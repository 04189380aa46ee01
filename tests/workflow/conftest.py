import copy
import fcntl
import os
import shutil

import h5py
import numpy as np
import pytest

# The tests' own likelihood: a CMB-like Gaussian that needs no CAMB call.
LIKELIHOOD = """
import numpy as np

CENTRE = np.array([0.0225, 0.112, 0.70, 0.96, 3.1])
WIDTH = np.array([0.0004, 0.003, 0.01, 0.01, 0.03])


def residuals(x):
    return (x - CENTRE) / WIDTH
"""
BOUNDS = {
    "ombh2": [0.01, 0.04],
    "omch2": [0.05, 0.2],
    "h": [0.5, 0.9],
    "ns": [0.8, 1.1],
    "lnA": [2.5, 3.5],
}


class Run:
    """A folder in which the workflow has run, or will, with a config that a test may change."""

    def __init__(self, folder, config, run_workflow):
        self.folder, self.config, self._run = folder, copy.deepcopy(config), run_workflow
        self.results = folder / "results"

    def __call__(self, *arguments, **options):
        return self._run(self.folder, self.config, *arguments, **options)

    def copied_to(self, folder):
        shutil.copytree(self.folder, folder)
        return Run(folder, self.config, self._run)

    def pending(self, *arguments):
        """The rules that a run would execute."""
        lines = self(*arguments, "--dry-run").stdout.splitlines()
        rules = {line.split()[1][:-1] for line in lines if line.startswith(("rule ", "localrule "))}
        return rules - {"all"}

    def particles(self, simulation):
        with h5py.File(self.results / "emulation" / simulation / "predicted.hdf5") as file:
            return np.column_stack([dataset[:] for dataset in file["PartType1"].values()])


@pytest.fixture(scope="session")
def finished(tmp_path_factory, run_workflow):
    """A finished run of both halves. Tests that change anything work on a copy."""
    boxes = {
        name: {"generate": {"particles": 32, "seed": seed, "reference": "cheap"}}
        for seed, name in enumerate(["a", "b <B> & c"])
    }
    config = {
        "simulations": boxes,
        "emulation": {"train": ["a"], "predict": ["b <B> & c"]},
        "constraints": {
            "sky": {"likelihood": "python", "function": "sky.py:residuals", "bounds": BOUNDS}
        },
    }
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base  # one run for all workers
    run = Run(base / "finished run's", config, run_workflow)
    with (base / "finished.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (run.results / "report.html").exists():
            run.folder.mkdir(exist_ok=True)
            (run.folder / "sky.py").write_text(LIKELIHOOD)
            run()
    return run


@pytest.fixture
def run(finished, tmp_path):
    return finished.copied_to(tmp_path / "run")


@pytest.fixture
def sabotage(tmp_path, monkeypatch):
    """Make rank 1 of each prediction run a statement when it first writes a file, while armed."""
    armed = tmp_path / "armed"
    (tmp_path / "hook").mkdir()
    (tmp_path / "hook/sitecustomize.py").write_text(f"""
import os, sys

def hook(event, arguments):
    if event == "open" and "results/" in str(arguments[0]) and arguments[2] & os.O_CREAT:
        if os.path.exists({str(armed)!r}):
            exec(open({str(armed)!r}).read())

is_prediction = any(job in "".join(sys.orig_argv) for job in ("predict_particles", "simulate_box"))
if os.environ.get("PMI_RANK") == "1" and is_prediction:
    sys.addaudithook(hook)
""")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "hook"), prepend=os.pathsep)
    return armed
