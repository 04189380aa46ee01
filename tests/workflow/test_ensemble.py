import json

import numpy as np


def test_a_constraint_becomes_mock_universes_whose_power_follows_their_amplitude(run):
    cosmology = {"constraint": "sky", "members": 3}
    run.config["simulations"]["mocks"] = {"generate": {"particles": 32, "cosmology": cosmology}}
    run.config["emulation"]["predict"] = ["mocks"]
    run()

    ensemble = json.loads((run.results / "ensembles/mocks/power.json").read_text())
    best, *others = ensemble["cosmologies"]
    assert abs(best["omega_m"] - (0.0225 + 0.112) / 0.7**2) < 1e-3
    for each in others:  # inside the likelihood's joint 95% region, and not at its centre
        baryons, matter = (each[key] * each["h"] ** 2 for key in ("omega_b", "omega_m"))
        x = np.array([baryons, matter - baryons, each["h"], each["ns"], each["lnA"]])
        chi2 = np.sum(((x - [0.0225, 0.112, 0.7, 0.96, 3.1]) / [4e-4, 3e-3, 0.01, 0.01, 0.03]) ** 2)
        assert 2 < chi2 < 11.2

    # The longest waves are nearly linear, and all members share their phases.
    linear = []
    for name in ensemble["names"]:
        theory = json.loads((run.results / f"simulations/{name}/linear_theory.json").read_text())
        linear.append(np.interp(ensemble["k"][0], theory["k"], theory["power"]))
    growth = np.array(ensemble["power"])[:, 0] / linear
    np.testing.assert_allclose(growth, growth[0], rtol=0.06)
    assert "Ensemble: mocks" in (run.results / "report.html").read_text()
