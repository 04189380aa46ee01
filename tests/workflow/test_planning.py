"""Plans of many simulations."""

import re

from hypothesis import given
from hypothesis import strategies as st

from cosmoloom.stages.jobs.wildcards import one_of

NAMES = st.text("a01-^]\\.é &", min_size=1, max_size=3)


@given(st.lists(NAMES, max_size=60), st.lists(NAMES, min_size=30))
def test_a_wildcard_admits_just_its_names(names, others):
    pattern = re.compile(one_of(names))
    assert {name for name in names + others if pattern.fullmatch(name)} == set(names)


def test_numbered_names_make_a_short_pattern():
    assert len(one_of(f"box_{i}" for i in range(1000))) < 80


def test_a_dry_run_of_many_counts_their_jobs(tmp_path, run_workflow):
    boxes = {f"s{i}": {"generate": {}} for i in range(150)}
    config = {"simulations": boxes, "emulation": {"predict": list(boxes)}}
    plan = run_workflow(tmp_path, config, "--dry-run").stdout
    assert re.search(r"simulate_box +150\n", plan)
    assert len(plan.splitlines()) < 50
    assert not (tmp_path / "results").exists()


def test_an_ensemble_of_cosmologies_has_a_result_at_each_redshift(tmp_path, run_workflow):
    box = {"redshift": [1, 0], "cosmology": {"constraint": "sky", "members": 2}}
    config = {"simulations": {"a": {"generate": box}}}
    config["constraints"] = {"sky": {"likelihood": "simulated_tt"}}
    plan = run_workflow(tmp_path, config, "--dry-run").stdout
    assert set(re.findall(r"ensembles/a/(\w+)/power.json", plan)) == {"z1", "z0"}
