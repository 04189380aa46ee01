"""The configs and examples of each release's manual still work."""

import re
import runpy
import shutil
from pathlib import Path

import pytest
import yaml

HERE = Path(__file__).parent
MANUAL = "".join(page.read_text() for page in HERE.parents[1].glob("docs/*.md"))


def each(pattern):
    """Those that today's manual has kept are run with it."""
    files = [file for file in HERE.glob(f"*/manual/{pattern}") if file.read_text() not in MANUAL]
    return pytest.mark.parametrize("file", sorted(files), ids=lambda file: file.name)


@each("*.yaml")
def test_a_config_is_planned(file, tmp_path, run_workflow):
    shutil.copy(file.with_name("mine.py"), tmp_path)
    for name in re.findall(r"[\w/]+\.hdf5", file.read_text()):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    plan = run_workflow(tmp_path, yaml.safe_load(file.read_text()), "all", "paper", "-n").stdout
    assert "results/report.html" in plan
    assert "results/figures/thesis_3_5.pdf" in plan


@each("*.py")
def test_a_program_runs(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(file, run_name="__main__")
