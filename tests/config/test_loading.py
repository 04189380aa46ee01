from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmoloom.cli import PIPELINE
from cosmoloom.config.loading import load_settings
from cosmoloom.config.simulation_set import SimulationSet
from cosmoloom.runtime.errors import InputError

DEMO = PIPELINE / "config/demo.yaml"
BOX = "simulations: {a: {generate: {}}}\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("snap").touch()

    def load(text):
        path = tmp_path / "config.yaml"
        path.write_bytes(text.encode())
        settings = load_settings({}, files=[path], demo=DEMO)
        SimulationSet(settings)
        return settings

    return load


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("simulatons: {}", "simulatons: unknown key; did you mean 'simulations'?"),
        (
            "simulations: {a: {Exact: snap}}",
            "simulations.a.Exact: unknown key; did you mean 'exact'",
        ),
        (
            "simulations: {a: {initial: nowhere.hdf5}}",
            "simulations.a.initial: nowhere.hdf5 does not",
        ),
        ("simulations: {a: {exact: snap}}", "simulations.a: found no input"),
        ("simulations: {a: {initial: snap, approximate: snap}}", "found initial and approximate"),
        ("simulations: {a: snap}", "simulations.a: found 'snap'; expected keys with values"),
        ("simulations: {a: {initial: snap, length_unit: furlong}}", "furlong"),
        ("simulations: {a: {generate: {particles: -4}}}", "generate.particles: found -4; expected"),
        ("simulations: {a: {generate: {box_size: .nan}}}", "generate.box_size: found nan"),
        ("simulations: {a: {generate: {}, redshift: 1}}", "redshift describes a file"),
        ("simulations: {a: {generate: {cosmology: 3}}}", "generate.cosmology: found 3"),
        (
            "simulations: {a: {generate: {cosmology: {omega_m: 0.1, omega_b: 0.2}}}}",
            "omega_b is 0.2",
        ),
        (
            "simulations: {a: {generate: {cosmology: {constraint: c}}}}",
            "'c' is not among the constr",
        ),
        ("simulations: {../a: {generate: {}}}", "'../a' cannot name a folder"),
        ("simulations:\n  a: {generate: {}}\n  a: {generate: {}}", "line 3: 'a' is repeated"),
        ("simulations: {a: {generate: {}}}\nemulation: {train: [b]}", "train: 'b' is not among"),
        ("simulations: {a: {initial: snap}}\nemulation: {train: [a]}", "add simulations.a.exact"),
        ("simulations: {a: {approximate: snap}}\nemulation: {predict: [a]}", "add emulation.train"),
        ("constraints: {c: {likelihood: wmap9}}", "constraints.c.likelihood: found 'wmap9'"),
        (
            "simulations: {a: {approximate: snap, initial_redshift: 9}}",
            "initial_redshift describes",
        ),
        ("simulations: {a: {approximate: snap, redshift: [1, 0]}}", "a snapshot has one"),
        (BOX + "emulation: {train: [a, a]}", "train: 'a' is repeated"),
        (BOX + "emulation: {train: [a], thesis: {n_terms: 3}}", "set emulation.method: thesis"),
        (BOX + "emulation: {train: [a], method: thesis, bin_size: 20}", "bin_size: has no effect"),
        (BOX + "emulation: {train: [a], method: thesis, thesis: {max_depth: 2}}", "set max_count"),
        (
            "simulations: {a: {approximate: snap, exact: snap}}\n"
            "emulation: {train: [a], solver: {steps: 9}}",
            "solver: has no effect",
        ),
        (BOX + "catalogues:\n  galaxies:\n    # seed: 1", "catalogues.galaxies: found nothing"),
        (BOX + "catalogues: {haloes: {b: 0.2}}", "expected one of linking_length, member_ids"),
        ("likelihood: {one: null}\nparams: {}", "give it to 'cosmoloom constrain'"),
        ("results: snap/here", "results: 'snap' is a file"),
        (
            "simulations: {a: {generate: {redshift: 1}}, b: {generate: {}}}\n"
            "emulation: {train: [a], predict: [b]}",
            "found the redshift 0; expected 1,",
        ),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(load, text, expected):
    with pytest.raises(InputError) as caught:
        load(text)
    assert expected in str(caught.value)
    assert "\n" not in str(caught.value)


def test_catalogues_need_no_emulation_section(load):
    assert load(BOX).emulation is None
    assert load(BOX + "catalogues: {haloes: true}").emulation.predict == ["a"]


def test_mistakes_are_listed_together(load):
    with pytest.raises(InputError) as caught:
        load(
            "sead:\nsimulations:\n"
            "  a (old): {generate: {particles: 2, cosmology: {LNA: 3}}, particles: 8}\n"
            "emulation: {train: [a], thesis: {n_terms: many}}"
        )
    lines = [line.strip() for line in str(caught.value).splitlines()]
    assert len(lines) == 5
    assert "sead: unknown key; did you mean 'seed'?" in lines
    assert "simulations.a (old).particles: unknown key; it belongs under generate" in lines
    assert "simulations.a (old).generate.cosmology.LNA: unknown key; did you mean 'lnA'?" in lines
    (terms,) = (line for line in lines if line.startswith("emulation.thesis.n_terms: found 'many'"))
    assert "integer" in terms
    assert "'risk'" in terms


def test_every_missing_file_and_unknown_name_is_listed(load):
    with pytest.raises(InputError, match=r"a.initial: x does not.*\n.*a.exact: y does not"):
        load("simulations: {a: {initial: x, exact: y}}")
    with pytest.raises(InputError, match=r"train: 'x' is not.*\n.*predict: 'y' is not"):
        load(BOX + "emulation: {train: [x], predict: [y]}")


def test_names_stay_as_typed(load):
    names = [
        "007",
        "1.1",
        "1.10",
        "1e3",
        "0x1F",
        "1_0",
        "no",
        "On",
        "2024-01-01",
        "1:30",
        "+1",
        "=",
    ]
    entries = "".join(f"  {name}: {{generate: {{seed: 010, box_size: 1e2}}}}\n" for name in names)
    settings = load(
        f"results: 01\nsimulations:\n{entries}emulation:\n  train:\n"
        + "".join(f"  - {name}\n" for name in names)
    )
    assert list(settings.simulations) == settings.emulation.train == names
    assert settings.results == Path("01")
    assert (
        settings.simulations["007"].generate.seed,
        settings.simulations["no"].generate.side,
    ) == (10, 100)


def test_entries_may_be_shared_by_aliases(load):
    settings = load(
        "simulations:\n  a: {generate: &a {particles: 16, seed: 1}}\n"
        "  b: {generate: &b {<<: *a, seed: 2}}\n  c: {generate: {<<: *b}}"
    )
    boxes = [
        (each.generate.particles, each.generate.seed) for each in settings.simulations.values()
    ]
    assert boxes == [(16, 1), (16, 2), (16, 2)]


def aliases(entry):
    return "k0: &k0 {x: 1}\n" + "".join(
        f"k{i + 1}: &k{i + 1} {entry.replace('*', f'*k{i}')}\n" for i in range(500)
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed: " + "[" * 500, "nested over 30"),
        (aliases("[*]"), "nested over 30"),
        (aliases("[*, *, *, *, *]"), "over 1,000,000 values"),
        (aliases("{<<: [*, *, *, *, *]}"), "over 1,000,000 values"),
        ("simulations: &a {a: *a}", "names no finished entry"),
        ("{[a]: 1}", "expected a name"),
        ("seed: !!int x", "config.yaml"),
        ("# nothing", "holds no keys"),
        ("seed: 1\n---\nseed: 2", "another document"),
        ("constraints: {c: {terms: [{a: 1, a: 2}]}}", "'a' is repeated"),
        ("simulations: {a<b>: {generate: {}}}", "holds <b>"),
    ],
    ids=range(11),
)
def test_yaml_that_is_no_config_is_refused(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_a_users_file_replaces_the_demo(load):
    settings = load("constraints: {mine: {likelihood: simulated_tt}}\nemulation:\n")
    assert list(settings.constraints) == ["mine"]
    assert settings.simulations == {}
    assert settings.emulation is None


def test_lesser_keys_on_the_command_line_adjust_the_demo():
    settings = load_settings({"seed": 5}, files=[], demo=DEMO)
    assert settings.seed == 5
    assert settings.emulation.predict == ["box"]


def test_a_file_saved_on_windows_reads_the_same(load):
    clean = "seed: 2\nsimulations:\n  1:\n    generate: {particles: 16}\n"
    assert load("\ufeff# title\r\n\r\n" + clean.replace("\n", "\r\n")) == load(clean)
    assert load(clean.replace(" ", "\xa0")) == load(clean)


@pytest.mark.parametrize("path", sorted(DEMO.parent.glob("*.yaml")), ids=lambda path: path.name)
def test_shipped_configs_are_valid(load, path):
    settings = load(path.read_text())
    assert settings.emulation or settings.constraints


_scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
_keys = st.sampled_from(
    [
        "simulations",
        "emulation",
        "constraints",
        "a",
        "generate",
        "cosmology",
        "constraint",
        "initial",
        "train",
        "paper",
        "likelihood",
        "bounds",
        "results",
        "seed",
    ]
)
_trees = st.recursive(_scalars, lambda inner: st.lists(inner) | st.dictionaries(_keys, inner))


@given(st.dictionaries(_keys, _trees))
def test_any_config_is_accepted_or_refused_without_a_traceback(config):
    try:
        settings = load_settings(config, files=[DEMO], demo=DEMO)
    except InputError as error:
        assert 1 <= len(str(error).splitlines()) <= 21
    else:
        assert settings.seed >= 0


def test_an_unknown_name_is_listed_beside_other_mistakes(load):
    with pytest.raises(InputError) as refusal:
        load("seed: -1\nsimulations: {007: {generat: {}}}\nemulation: {train: [007, 7]}")
    keys = [line.split(":")[0].strip() for line in str(refusal.value).splitlines()]
    assert keys == ["seed", "simulations.007.generat", "emulation.train"]
    assert "'7' is not among the simulations (007)" in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "does not exist"), (b"seed: 1\nx: y: z", "line 2"), ("a: 1".encode("utf-16"), "UTF-8")],
)
def test_what_is_wrong_with_a_file_is_named(tmp_path, content, cause):
    if content:
        (tmp_path / "config.yaml").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_settings({}, files=[tmp_path / "config.yaml"], demo=DEMO)
