from dataclasses import replace

import camb
import numpy as np
import pytest

from cosmoloom import Cosmology, InputError
from cosmoloom.cosmology.boltzmann import WAVENUMBERS, linear_power, matter_spectra

PLANCK = Cosmology(omega_m=0.3138, omega_b=0.0493, h=0.6736, ns=0.965, sigma8=0.7)
K = np.geomspace(1e-4, 200, 4000)


def sigma8_of(power):
    x = 8 * K
    window = 3 * (np.sin(x) - x * np.cos(x)) / x**3
    return np.sqrt(np.trapezoid(K**3 * power * window**2, np.log(K)) / (2 * np.pi**2))


def test_the_power_integrates_to_the_sigma8_asked_for():
    assert sigma8_of(linear_power(K, PLANCK)) == pytest.approx(0.7, rel=1e-3)


def test_plancks_amplitude_gives_its_sigma8_without_the_neutrinos_suppression():
    cosmology = replace(PLANCK, sigma8=None, lnA=3.044)
    assert sigma8_of(linear_power(K, cosmology)) == pytest.approx(0.823, abs=0.005)


def test_the_slope_runs_from_ns_smoothly_towards_ns_less_four():
    slope = np.gradient(np.log(linear_power(K, PLANCK)), np.log(K))
    assert slope[0] == pytest.approx(0.965, abs=0.01)
    assert 0.965 - 4 < slope[-1] < -2.7
    assert np.abs(np.diff(slope[K > 2])).max() < 0.02


def test_any_shape_will_do_and_the_mean_has_no_power():
    power = linear_power(np.array([[0, 0.1], [1, 0]]), PLANCK)
    assert (power > 0).tolist() == [[False, True], [True, False]]


def test_all_physics_and_each_redshift_reach_camb():
    physics = {"ombh2": 0.022, "omch2": 0.12, "H0": 68, "ns": 0.96, "nrun": -0.02, "mnu": 0.3}
    physics |= {"nnu": 3.6, "YHe": 0.27, "TCMB": 2.8, "w": -0.8, "wa": -0.5}
    cosmology = replace(Cosmology.from_parameters(physics), sigma8=0.6)
    ours = matter_spectra(cosmology, [0.5, 2], hmcode=True)

    settings = camb.set_params(**physics, As=1e-10 * np.exp(ours.lnA), dark_energy_model="ppf")
    settings.set_matter_power([2, 0.5, 0], kmax=15, nonlinear=True, silent=True).WantCls = False
    theirs = camb.get_results(settings)
    assert theirs.get_sigma8_0() == pytest.approx(0.6, rel=1e-3)
    chosen = (WAVENUMBERS > 1e-3) & (WAVENUMBERS < 3)

    def power(species, nonlinear=False):
        spline = theirs.get_matter_power_interpolator(nonlinear, var1=species, var2=species)
        return spline.P([0.5, 2], WAVENUMBERS[chosen])

    np.testing.assert_allclose(ours.cold[:, chosen], power("delta_nonu"), rtol=3e-3)
    np.testing.assert_allclose(ours.total[:, chosen], power("delta_tot"), rtol=3e-3)
    np.testing.assert_allclose(ours.hmcode[:, chosen], power("delta_tot", True), rtol=5e-3)
    ratio = np.sqrt(power("delta_nu") / power("delta_nonu"))
    np.testing.assert_allclose(ours.neutrino_ratio[:, chosen], ratio, atol=3e-3)


def test_settings_that_the_simulation_could_not_follow_are_refused():
    with pytest.raises(InputError, match="meffsterile change the expansion"):
        matter_spectra(replace(PLANCK, nnu=3.5), camb_settings={"meffsterile": 1.0, "kmax": 0.5})
