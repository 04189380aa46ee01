import numpy as np
import pytest

from cosmoloom import Cosmology, power_spectrum, read_snapshot
from cosmoloom.catalogues.settings import Binning
from cosmoloom.catalogues.suite import Suite, beside_theory
from cosmoloom.cosmology.boltzmann import WAVENUMBERS, matter_spectra
from cosmoloom.statistics.points import Points
from cosmoloom.statistics.theory import REDSHIFTS, Theory

GADGET = Cosmology(omega_m=0.27, omega_b=0.045, h=0.7, ns=0.96, sigma8=0.8)


@pytest.fixture(scope="module")
def spectra():
    return matter_spectra(GADGET, [*REDSHIFTS, 0.8], hmcode=True)


@pytest.fixture(scope="module")
def theory(spectra):
    rows = {name: getattr(spectra, name)[:-1] for name in ("cold", "total", "hmcode")}
    return Theory.of(GADGET, spectra._replace(**rows))


def test_theory_between_its_redshifts_is_camb_s_mean_over_the_modes(spectra, theory):
    edges = 2 * np.pi / 100 * np.array([1, 2, 3, 30, 31])
    table = power_spectrum(np.zeros((1, 3)), 100, k_edges=edges, n_mesh=64)
    k = 2 * np.pi / 100 * np.linalg.norm(np.indices((63,) * 3).reshape(3, -1) - 31, axis=0)
    bins = np.digitize(k * (1 + 1e-9), edges) - 1
    for name, exact in ("linear", spectra.cold[-1]), ("hmcode", spectra.hmcode[-1]):
        expected = [np.interp(k[bins == i], WAVENUMBERS, exact).mean() for i in (0, 1, 3)]
        assert theory.in_bins(table, 0.8)[name][[0, 1, 3]] == pytest.approx(expected, rel=3e-3)


def test_a_user_s_own_spectrum_grows_linearly():
    table = power_spectrum(np.zeros((1, 3)), 100, n_mesh=16)
    own = Theory.grown(WAVENUMBERS, np.full_like(WAVENUMBERS, 900), Cosmology(omega_m=1.0))
    assert own.in_bins(table, 0.5) == {"linear": pytest.approx(400, rel=1e-4)}


def test_initial_conditions_supply_the_amplitude_that_a_header_lacks(shared, theory):
    folder = shared / "data/nbody/z1_seed11"
    suite = Suite(Points.of(folder / "nbody.hdf5"), Binning())
    table = beside_theory(suite.power(), suite, None, Points.of(folder / "ics.hdf5"))
    assert (table.power / table.linear)[:2] == pytest.approx(1, abs=0.06)
    assert table.hmcode == pytest.approx(theory.in_bins(table, 1)["hmcode"], rel=0.06)


def test_without_a_cosmology_the_spectrum_stands_alone_and_says_why(shared):
    snapshot = read_snapshot(shared / "data/nbody/z1_seed11/nbody.hdf5")
    suite = Suite(Points.of(snapshot), Binning(k_max=0.3))
    table = beside_theory(suite.power(), suite, None, None)
    assert "hmcode" not in table.columns and "needs ns" in table.notes["theory"]
