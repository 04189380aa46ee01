from pathlib import Path

import pytest

from cosmoloom.config.settings import Settings
from cosmoloom.config.simulation_set import SimulationSet
from cosmoloom.runtime.errors import InputError
from cosmoloom.stages.jobs.cluster import read_site

SKY = {"sky": {"likelihood": "simulated_tt"}}
ENSEMBLE = {"generate": {"cosmology": {"constraint": "sky", "members": 3}}}


def simulation_set(**config):
    return SimulationSet(Settings.model_validate(config))


def test_an_ensembles_members_share_their_phases_and_only_training_gets_a_reference():
    found = simulation_set(
        constraints=SKY,
        simulations={"a": {"generate": {}}, "mocks": ENSEMBLE},
        emulation={"train": ["a"], "predict": ["mocks"]},
    )
    assert found.predict == ["mocks_0", "mocks_1", "mocks_2"]
    assert [found.member(name) for name in found.predict] == [0, 1, 2]
    seeds = {found.generation(name).seed for name in found.predict}
    assert len(seeds) == 1
    assert found.generation("a").seed not in seeds
    assert found.has_exact("a")
    assert not found.has_exact("mocks_1")


def test_a_member_cannot_take_another_simulations_name():
    with pytest.raises(InputError, match="'mocks_1' is named twice"):
        simulation_set(
            constraints=SKY, simulations={"mocks_1": {"generate": {}}, "mocks": ENSEMBLE}
        )


def test_a_final_redshift_is_not_applied_to_initial_conditions(tmp_path):
    (file := tmp_path / "particles.txt").touch()
    found = simulation_set(simulations={"a": {"initial": file, "exact": file, "redshift": 1}})
    assert found.source("a", "exact").redshift == 1
    assert found.source("a", "initial").redshift is None
    assert found.source("a", "approximate").path == Path("results/simulations/a/approximate.hdf5")


def test_names_that_a_shell_would_run_never_reach_slurm():
    settings = Settings.model_validate({"simulations": {"$(date)": {"generate": {}}}})
    assert read_site({"tmpdir": "system_tmpdir"}, settings) is None
    with pytest.raises(InputError, match="SLURM jobs cannot carry"):
        read_site({"mpi_ranks": "4"}, settings)
