import json
from pathlib import Path

import pytest

from cosmoloom.constraints.running import run_constraint
from cosmoloom.constraints.settings import Constraint


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def search_into():
    """Run the search stage on a constraint's settings, and return its summary."""

    def run(folder, **settings):
        folder = Path(folder)
        run_constraint(
            Constraint(**settings),
            folder,
            calls=folder / "calls",
            name=folder.name,
            theory_calls=folder.parent / "theory_calls",
            downloads=Path("downloads"),
            seed=0,
            provenance={},
        )
        return json.loads((folder / "summary.json").read_bytes())

    return run
