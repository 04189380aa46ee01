import camb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.special import hyp2f1

from cosmoloom import Cosmology, InputError
from cosmoloom.cosmology.background import named
from cosmoloom.cosmology.settings import CosmologySettings

BASE = {"ombh2": 0.0224, "omch2": 0.12, "H0": 68.0, "TCMB": 2.7255, "mnu": 0.06}


@given(omega_m=st.floats(0.1, 1.0), a=st.floats(0.01, 1.0))
def test_growth_in_flat_lcdm_is_the_hypergeometric_one(omega_m, a):
    def exact(a):
        return a * hyp2f1(1 / 3, 1, 11 / 6, -(a**3) * (1 - omega_m) / omega_m)

    matter = omega_m / (omega_m + (1 - omega_m) * a**3)
    growth = Cosmology(omega_m).growth(a)
    assert growth.factor == pytest.approx(exact(a) / exact(1), rel=1e-7)
    assert growth.rate == pytest.approx(matter * (2.5 * a / exact(a) - 1.5), rel=1e-7)
    # The fits of Bouchet et al. (1995).
    ratio = growth.second_factor / growth.factor**2
    assert ratio == pytest.approx(-3 / 7 * matter ** (-1 / 143), rel=0.01)
    assert growth.second_rate == pytest.approx(2 * matter ** (6 / 11), rel=0.02)


def test_early_growth_with_radiation_is_that_of_meszaros():
    cosmology = Cosmology(omega_m=0.3, h=0.7, TCMB=2.7255)
    equality = 2.473e-5 * (1 + 0.22711 * 3.044) / (0.3 * 0.7**2)
    a = np.array([1e-4, 1e-3, 0.02])
    np.testing.assert_allclose(cosmology.growth(a).rate, a / (a + 2 / 3 * equality), rtol=1e-4)


def test_the_velocity_of_a_matter_only_universe():
    assert Cosmology(1.0).velocity_per_displacement(0.25) == pytest.approx(100 / 0.25**0.5)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"mnu": 0.6, "num_massive_neutrinos": 3},
        {"mnu": 0.3, "nnu": 4.0, "TCMB": 2.9},
        {"mnu": 0.3, "nnu": 2.4},
        {"w": -0.8, "wa": -0.5, "omk": 0.05},
    ],
)
def test_the_expansion_is_cambs(changes):
    settings = camb.set_params(**BASE | changes, dark_energy_model="ppf")
    a = np.geomspace(1e-5, 1, 12)
    theirs = camb.get_background(settings, no_thermo=True).hubble_parameter(1 / a - 1) / 68
    cosmology = Cosmology.from_parameters(BASE | changes)
    np.testing.assert_allclose(cosmology.expansion_rate(a), theirs, rtol=3e-5)
    assert cosmology.omega_m == pytest.approx(settings.omegam, rel=2e-5)


def test_what_is_not_stated_stays_unknown():
    assert Cosmology(0.3, 0.7, 0.7).stated() == {"omega_m": 0.3, "omega_lambda": 0.7, "h": 0.7}
    with pytest.raises(InputError, match="needs omega_m"):
        Cosmology(h=0.7).expansion_rate(0.5)


@pytest.mark.parametrize(
    ("cosmology", "message"),
    [
        (Cosmology(0.3, h=70), "h = 70"),
        (Cosmology(0.3, 0.7, omega_k=0.1), "densities leave"),
        (Cosmology(0.05, 1.9), "expansion stops"),
    ],
)
def test_impossible_universes_are_refused(cosmology, message):
    with pytest.raises(InputError, match=message):
        cosmology.growth(0.5)


def test_planck18_has_its_published_matter_density():
    assert named("Planck18").omega_m == pytest.approx(0.3153, abs=2e-4)


def test_settings_change_a_named_cosmology():
    changed = CosmologySettings.model_validate({"name": "planck18", "w": -0.9, "sigma8": 0.7})
    cosmology = changed.resolved()
    assert (cosmology.w0, cosmology.sigma8, cosmology.lnA, cosmology.h) == (-0.9, 0.7, None, 0.6736)
    assert CosmologySettings.model_validate(changed.model_dump()) == changed
    assert CosmologySettings.model_validate("quijote").resolved().sigma8 == 0.834


@pytest.mark.parametrize(
    "stated", [{"w": -1, "w0": -0.9}, {"sigma8": 0.8, "lnA": 3}, {"h": 70}, {"Om": 0.3}, "planck"]
)
def test_settings_refuse_what_they_cannot_use(stated):
    with pytest.raises(ValidationError):
        CosmologySettings.model_validate(stated)
