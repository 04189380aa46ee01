import camb
import numpy as np
import pytest

from cosmoloom.cosmology.acoustic import REDSHIFTS, background_logarithms

PLANCK = {"H0": 67.4, "ombh2": 0.0224, "omch2": 0.12, "mnu": 0.06}


@pytest.mark.parametrize("change", [{}, {"H0": 80, "omch2": 0.09}, {"w": -0.7}, {"omk": -0.03}])
def test_the_acoustic_angle_and_the_distances_are_cambs(change):
    background = camb.get_background(camb.set_params(**PLANCK | change), no_thermo=True)
    angle, _, *distances = np.exp(background_logarithms(PLANCK | change))[: 2 + len(REDSHIFTS)]
    true = background.angular_diameter_distance(REDSHIFTS) * (1 + REDSHIFTS)
    assert angle == pytest.approx(background.cosmomc_theta(), rel=3e-3)
    np.testing.assert_allclose(np.array(distances) * 2997.92458, true, rtol=1e-3)


def test_the_same_cosmology_may_be_stated_by_its_angle_or_in_the_names_of_class():
    usual = background_logarithms(PLANCK)
    by_angle = {"cosmomc_theta": np.exp(usual[0]), "ombh2": 0.0224, "omch2": 0.12, "mnu": 0.06}
    by_class = {"h": 0.674, "omega_b": 0.0224, "omega_cdm": 0.12, "m_ncdm": 0.06}
    for values in by_angle, by_class:
        np.testing.assert_allclose(background_logarithms(values), usual, atol=1e-6)
    assert background_logarithms({"a": 1.0, "h": 0.7}) is None
