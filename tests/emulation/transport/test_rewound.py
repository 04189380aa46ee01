"""A model of 2LPT evolves the initial conditions behind it, wherever it can find them."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pytest

from cosmoloom import InputError, load_model, predict, read_snapshot, train
from cosmoloom.cli import main
from cosmoloom.statistics.spectra import Reference


def scrambled(box):
    rows = np.random.default_rng(0).permutation(box.ids) - 1
    return replace(box, positions=box.positions[rows], velocities=box.velocities[rows])


def test_a_larger_box_with_a_larger_cluster_passes_for_n_body(rewinding_model, simulate):
    runs = simulate(2, 36)
    predicted = predict(rewinding_model, runs.lpt)
    np.testing.assert_array_equal(predicted.ids, runs.lpt.ids)
    comparison = Reference(runs.exact.positions, 36.0, 1.0).compare(predicted.positions)
    np.testing.assert_allclose(comparison.power_ratio, 1, atol=0.05)
    assert comparison.correlation[-1] > 0.98


def test_what_cannot_be_rewound_is_corrected_as_it_is(
    rewinding_model, lpt_model, simulate, monkeypatch
):
    box = simulate(2).lpt
    rewound = predict(rewinding_model, box)
    monkeypatch.setattr("cosmoloom.emulation.transport.inputs.LARGEST_REWOUND", 23)
    for each, rewind in (scrambled(box), None), (box, False), (box, None):
        found, expected = predict(rewinding_model, each, rewind=rewind), predict(lpt_model, each)
        np.testing.assert_array_equal(found.positions, expected.positions)
        assert found.expected_error == expected.expected_error
    assert min(rewound.expected_error["correlation"]) > min(found.expected_error["correlation"])
    asked = predict(rewinding_model, box, rewind=True)
    np.testing.assert_array_equal(asked.positions, rewound.positions)


def test_asking_is_honoured_or_refused(rewinding_model, lpt_model, simulate, saved):
    runs = simulate(2)
    with pytest.raises(InputError, match="neither its IDs nor its rows"):
        predict(rewinding_model, scrambled(runs.lpt), rewind=True)
    with pytest.raises(InputError, match="not trained on rewound"):
        predict(lpt_model, runs.lpt, rewind=True)
    with pytest.raises(InputError, match="need none"):
        train([(saved(runs.initial), saved(runs.exact))], rewind=True)
    with pytest.raises(InputError, match="not those of 2LPT"):
        train([(saved(runs.exact), saved(runs.exact))], rewind=True)


def test_other_kinds_of_input_are_still_refused(rewinding_model, simulate):
    for other in simulate(2).exact, simulate(2).zeldovich:
        with pytest.raises(InputError, match="kind of approximation"):
            predict(rewinding_model, other)


def test_a_pair_that_is_matched_by_rows(rewinding_model, simulate, saved):
    runs, rows = simulate(1), np.random.default_rng(0).permutation(24**3)
    paths = [
        saved(replace(b, positions=b.positions[rows], velocities=b.velocities[rows], ids=rows + 1))
        for b in (runs.lpt, runs.exact)
    ]
    with h5py.File(paths[1], "r+") as file:
        del file["PartType1/ParticleIDs"]
    found, expected = (m.rewound.passes[-1] for m in (train([paths]), rewinding_model))
    np.testing.assert_allclose(found.position_amplitudes, expected.position_amplitudes, atol=0.01)


def test_the_command_and_the_file_keep_both_routes(rewinding_model, simulate, saved, tmp_path):
    rewinding_model.save(model := tmp_path / "model.h5")
    assert load_model(model).rewound.description() == rewinding_model.rewound.description()
    path, output = saved(simulate(2).lpt), tmp_path / "out.hdf5"
    for flags, rewind in ([], True), (["--no-rewind"], False):
        assert main(["predict", str(model), str(path), "-o", str(output), *flags]) == 0
        found = read_snapshot(output)
        expected = predict(rewinding_model, read_snapshot(path), rewind=rewind)
        np.testing.assert_array_equal(found.positions[np.argsort(found.ids)], expected.positions)


def test_the_workflow_trains_and_scores_the_rewound_route(simulate, saved, run_workflow, tmp_path):
    pairs = {
        name: {"approximate": str(saved(runs.lpt)), "exact": str(saved(runs.exact))}
        for name, runs in (("a", simulate(1)), ("b", simulate(2)))
    }
    emulation = {"train": ["a"], "predict": ["b"], "rewind": True}
    run_workflow(tmp_path, {"simulations": pairs, "emulation": emulation})
    for file in "held_out_scores.json", "b/scores.json":
        scores = json.loads((tmp_path / "results/emulation" / file).read_text())
        assert (
            scores["prediction"]["correlation"][-1]
            > 0.97
            > 0.5
            > scores["input"]["correlation"][-1]
        )
