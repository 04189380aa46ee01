from pathlib import Path

import pytest

from cosmoloom.config.generation import Generation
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


def test_a_lone_box_is_simulated_if_its_settings_ask_for_it(tmp_path):
    (file := tmp_path / "particles.txt").touch()
    found = simulation_set(
        simulations={
            "drawn": {"generate": {}},
            "referred": {"generate": {"redshift": 1, "reference": "best"}},
            "once": {"generate": {"redshift": 0}},
            "listed": {"generate": {"redshift": [0, 1, 0.5]}},
            "own": {"initial": file, "redshift": 2},
            "described": {"initial": file, "redshift": 49},
        }
    )
    assert found.predict == ["once", "listed", "own"]
    assert found.boxes("listed") == ["listed/z1", "listed/z0.5", "listed/z0"]
    assert found.redshifts("own") == [2]
    assert [found.source(name, "initial").redshift for name in ("own", "described")] == [None, 49]


def test_an_inverted_box_without_a_seed_pairs_with_its_like():
    boxes = {"a": {"phases": "inverted"}, "other": {"particles": 16}, "b": {}}
    found = simulation_set(simulations={name: {"generate": box} for name, box in boxes.items()})
    assert found.generation("a").seed == found.generation("b").seed


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ({"h": 0.68, "w": -0.8}, {"omega_m": 0.27, "h": 0.68, "w0": -0.8, "sigma8": 0.8}),
        ({"lnA": 3}, {"lnA": 3, "sigma8": None}),
        ("planck18", {"h": 0.6736, "mnu": 0.06, "lnA": 3.044, "sigma8": None}),
    ],
)
def test_what_a_cosmology_leaves_out_is_its_names_or_the_thesiss(stated, expected):
    whole = Generation.of(cosmology=stated).given_cosmology()
    assert {name: getattr(whole, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ({"redshift": [1, 1]}, "each redshift once"),
        ({"redshift": [20, 0], "initial_redshift": 9}, "below initial_redshift"),
        ({"cosmology": {"mnu": 1}}, "at most 0.6"),
        ({"cosmology": {"omega_m": 0.04}}, "omega_b is 0.045"),
        ({"linear_power": "power.txt", "cosmology": {"ns": 1}}, "ns has no effect"),
        ({"linear_power": "power.txt", "box_size": 1000}, "the box needs 0.00628"),
    ],
)
def test_an_impossible_box_is_refused_before_any_job(tmp_path, monkeypatch, box, cause):
    monkeypatch.chdir(tmp_path)
    Path("power.txt").write_text("0.01 1\n10 1\n")
    with pytest.raises(ValueError, match=cause):
        simulation_set(simulations={"a": {"generate": box}})
