import math

import numpy as np
import pytest
from scipy import integrate

from cosmoloom import Cosmology, Haloes, InputError, populate_haloes, read_galaxies
from cosmoloom.snapshots.snapshot import Header

HEADER = Header(500.0, 1.0, 500**3, Cosmology(0.3, 0.7, 0.7))
PARTICLE_MASS = 0.3 * 2.77537e11


def catalogue(sizes):
    rng = np.random.default_rng(0)
    x, v = np.float32(rng.uniform(0, 500, (2, len(sizes), 3)))
    return Haloes(HEADER, 0.2, 20, sizes, x, v, v[:, 0], x, sizes)


@pytest.mark.parametrize("size", [60, 1200])
def test_mean_occupation_is_that_of_zheng_et_al(size):
    galaxies, mass = populate_haloes(catalogue(np.full(50_000, size))), size * PARTICLE_MASS
    centrals = (1 + math.erf((math.log10(mass) - 12.79) / 0.39)) / 2
    satellites = centrals * ((mass - 10**11.92) / 10**13.94) ** 1.15
    for kind, mean in (galaxies.is_central, centrals), (~galaxies.is_central, satellites):
        assert kind.sum() == pytest.approx(50_000 * mean, abs=4 * math.sqrt(50_000 * mean))


def test_satellites_follow_an_nfw_profile_in_equilibrium():
    haloes, mass = catalogue(np.full(100, 10_000)), 10_000 * PARTICLE_MASS
    galaxies = populate_haloes(haloes, log_m1=12, alpha=1, concentration=5)
    satellites, hosts = ~galaxies.is_central, galaxies.hosts[~galaxies.is_central]
    radius = (10_000 / (200 * 4 / 3 * np.pi)) ** (1 / 3)
    offsets = (galaxies.positions[satellites] - haloes.positions[hosts] + 250) % 500 - 250
    x = np.linalg.norm(offsets, axis=1) / radius

    def enclosed(x):
        return (np.log(1 + 5 * x) - 5 * x / (1 + 5 * x)) / (np.log(6) - 5 / 6)

    def density(x):
        return 1 / (x * (1 + 5 * x) ** 2)

    assert np.quantile(enclosed(x), [0.1, 0.5, 1]) == pytest.approx([0.1, 0.5, 1], abs=0.01)
    pressure = integrate.quad(lambda t: density(t) * enclosed(t) / t**2, 0.5, np.inf)[0]
    expected = 4.301e-9 * mass / (0.5 * radius) * pressure / density(0.5)
    motions = (galaxies.velocities[satellites] - haloes.velocities[hosts])[abs(x - 0.5) < 0.05]
    assert motions.var() == pytest.approx(expected, rel=0.03)


def test_a_number_density_is_met_and_a_seed_repeats(tmp_path):
    haloes = catalogue(np.int64(20 / np.linspace(1e-3, 1, 200_000)))
    counts = [len(populate_haloes(haloes, number_density=3e-4, seed=seed)) for seed in range(10)]
    assert np.mean(counts) == pytest.approx(37_500, abs=3 * math.sqrt(37_500 / 10))
    assert len(set(counts)) > 5
    galaxies = populate_haloes(haloes, number_density=3e-4, seed=1)
    galaxies.write(tmp_path / "galaxies.hdf5")
    stored = read_galaxies(tmp_path / "galaxies.hdf5")
    again = populate_haloes(haloes, log_m_min=stored.model["log_m_min"], seed=1)
    assert np.array_equal(stored.positions, again.positions)
    assert stored.header == HEADER


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"number_density": 1.0}, "hold at most"),
        ({"number_density": 1e-9, "log_m_min": 13}, "remove one"),
        ({"log_m1": 1e14}, "log_m1: found"),
        ({"log_m1": 6, "alpha": 2}, "satellites; expected at most"),
        ({"logMmin": 13}, "did you mean .log_m_min"),
    ],
)
def test_an_impossible_model_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        populate_haloes(catalogue(np.full(10, 1000)), **model)
