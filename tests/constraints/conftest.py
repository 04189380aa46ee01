import json
from pathlib import Path

import pytest

from cosmoloom.constraints.settings import Constraint
from cosmoloom.runtime.parallel import SERIAL
from cosmoloom.stages.constraints import map_constraint


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def search_into():
    """Run the search stage on a constraint's settings, and return its summary."""

    def run(folder, **settings):
        map_constraint(Path(folder), Constraint(**settings), Path("downloads"), 0, SERIAL, {})
        return json.loads(Path(folder, "summary.json").read_bytes())

    return run
