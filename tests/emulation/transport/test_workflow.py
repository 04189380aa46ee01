import json

import pytest

from cosmoloom import InputError, read_snapshot
from cosmoloom.emulation.transport.model import fast_run_of
from cosmoloom.runtime.hdf5 import open_hdf5


def test_a_config_names_an_earlier_model(lpt_model, simulate, saved, run_workflow, tmp_path):
    lpt_model.save(tmp_path / "earlier.h5")
    config = {
        "simulations": {"b": {"approximate": str(saved(simulate(2).lpt))}},
        "emulation": {"model": "earlier.h5"},
    }
    run_workflow(tmp_path, config)

    predicted = tmp_path / "results/emulation/b/predicted.hdf5"
    assert len(read_snapshot(predicted).ids) == 24**3
    with open_hdf5(predicted) as file:
        worst = max(json.loads(file.attrs["provenance"])["expected_error"]["power"])
    assert f"within {worst:.1%}" in (tmp_path / "results/report.html").read_text()
    assert not (tmp_path / "results/emulation/model.h5").exists()


def test_a_model_of_approximations_is_refused_for_initial_conditions(lpt_model, tmp_path):
    lpt_model.save(tmp_path / "earlier.h5")
    with pytest.raises(InputError, match=r"simulations\.b\.approximate"):
        fast_run_of(tmp_path / "earlier.h5", ["b"])
