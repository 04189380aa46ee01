"""Trained on one GADGET-4 run and tested on another; the benchmarks go through every pairing."""

import numpy as np
import pytest

from cosmoloom import predict, read_snapshot, train
from cosmoloom.statistics.scoring import score_snapshots


def scores_of(shared, file, trained, tested, rewinds=(None,)):
    runs = shared / "data/nbody"
    model = train([(runs / trained / file, runs / trained / "nbody.hdf5")])
    cheap, exact = read_snapshot(runs / tested / file), read_snapshot(runs / tested / "nbody.hdf5")
    for rewind in rewinds:
        predicted = predict(model, cheap, rewind=rewind)
        np.testing.assert_array_equal(predicted.ids, cheap.ids)
        yield score_snapshots(predicted, predicted, exact).numbers


@pytest.mark.parametrize("runs", [("seed1", "seed2"), ("z1_seed12", "z1_seed11")])
def test_initial_conditions_come_out_as_n_body(shared, runs):
    (scores,) = scores_of(shared, "ics.hdf5", *runs)
    found = scores["prediction"]
    np.testing.assert_allclose(found["power_ratio"], 1, atol=0.03)
    assert found["power_ratio"][0] == pytest.approx(1, abs=0.01)
    assert found["correlation"][-1] > 0.98
    np.testing.assert_allclose(found["redshift_space_power_ratio"][:4], 1, atol=0.05)
    assert sum(found["halos"][1:]) == pytest.approx(sum(scores["exact"]["halos"][1:]), rel=0.1)


def test_2lpt_gains_its_haloes(shared):
    both = scores_of(shared, "lpt.hdf5", "seed1", "seed2", (None, False))
    rewound, as_it_is = (scores["prediction"] for scores in both)
    np.testing.assert_allclose(rewound["power_ratio"], 1, atol=0.05)
    assert rewound["correlation"][-1] > 0.98
    np.testing.assert_allclose(as_it_is["power_ratio"], 1, atol=0.16)
    assert as_it_is["correlation"][2] >= 0.93
    assert as_it_is["correlation"][3] >= 0.75
