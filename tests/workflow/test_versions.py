"""A stage whose numbers change gets a new version."""

import json

import numpy as np
import pytest

from cosmoloom.stages.jobs.versions import STAGES, stages_in
from tests import stage_outputs

UNRECORDED = {
    "paper_thesis.run_timing": "measures time",
    "paper_thesis.transport_pair": "is the stages of `transport` in one",
    "paper_poster.train_stand_in": "takes minutes of CAMB",
}


def test_a_run_gives_the_numbers_of_its_stages_versions(finished, assert_run_as_recorded):
    assert_run_as_recorded(finished.results)


def test_every_stage_that_computes_numbers_has_a_record():
    computing = {
        f"{module.stem}.{name}"
        for module in STAGES.glob("*.py")
        for name, mark in stages_in(module.stem).items()
        if mark.get("libraries")
    }
    recorded = {".".join(file.name.split(".")[:2]) for file in stage_outputs.RECORDS.iterdir()}
    assert recorded == computing - UNRECORDED.keys()


def test_a_change_needs_a_new_version_and_rounding_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(stage_outputs, "RECORDS", tmp_path)
    values, file = np.random.default_rng(0).normal(size=100), tmp_path / "result.json"

    def compare(values, version, record=False):
        monkeypatch.setattr(stage_outputs, "versions_of", lambda _: {"stage_version": version})
        file.write_text(json.dumps({"power": values.tolist()}))
        stage_outputs.compare("a.b", {file.name: file}, record=record)

    compare(values, 1, record=True)
    compare(values * (1 + 1e-5), 1)
    for changed in values * 1.003, values[::-1], values[1:]:
        with pytest.raises(AssertionError, match="Raise the version"):
            compare(changed, 1, record=True)
    with pytest.raises(AssertionError, match="--record"):
        compare(values * 2, 2)
    compare(values * 2, 2, record=True)
    compare(values * 2, 2)
