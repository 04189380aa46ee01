import json

# The fourteenth call kills its rank, once: the launcher then ends the other rank too.
LIKELIHOOD = """
import os, signal
from pathlib import Path

def chi2(x):
    log, trap = Path("calls.log"), Path("trap")
    if trap.exists() and log.exists() and len(log.read_text().splitlines()) >= 13:
        trap.unlink(missing_ok=True)
        os.kill(os.getppid(), signal.SIGKILL)
        signal.pause()
    with log.open("a") as file:
        print(x.tolist(), file=file)
    return (x[0] - 0.5) ** 2 / 0.01 + (x[1] - x[0]) ** 2
"""
OWN = {"likelihood": "python", "function": "mine.py:chi2", "bounds": {"y": [0, 1], "x": [-5, 5]}}
CONFIG = {"constraints": {"a <B 1> & $c'": OWN}}
RESULT = "results/constraints/a <B 1> & $c'"


def test_a_killed_run_on_two_ranks_ends_as_an_unbroken_one(here, run_workflow, search_into):
    (here / "mine.py").write_text(LIKELIHOOD)
    expected = search_into("unbroken", **OWN)
    (here / "calls.log").unlink()

    (here / "trap").touch()
    assert run_workflow(here, CONFIG, f"{RESULT}/summary.json", check=False).returncode != 0
    assert "2 ranks" in run_workflow(here, CONFIG).stdout

    summary = json.loads((here / RESULT / "summary.json").read_bytes())
    assert summary | {"provenance": None} == expected | {"provenance": None}
    assert "mine.py" in summary["provenance"]["inputs"]
    for name in ("evaluations.csv", "samples.txt"):
        assert (here / RESULT / name).read_bytes() == (here / "unbroken" / name).read_bytes()
    n_calls = len((here / "calls.log").read_text().splitlines())
    assert n_calls - summary["n_evaluations"] in (1, 2)  # the probe; the other rank's last call
    assert len(list(here.glob("results/figures/constraints_*"))) == 2

    (here / "mine.py").write_text(LIKELIHOOD.replace("0.01", "0.02"))
    assert "rule map_constraint" in run_workflow(here, CONFIG, "--dry-run").stdout
