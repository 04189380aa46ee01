import numpy as np
import pytest

from cosmoloom.likelihoods.cmb import wmap
from cosmoloom.likelihoods.cmb.likelihood import load_cmb, temperature_spectrum
from cosmoloom.likelihoods.cmb.published import WIDE_BOX
from cosmoloom.likelihoods.settings import Term

CAMB_VERSIONS_DIFFER_BY = 1.0


def named(*values):
    return dict(zip(WIDE_BOX, values, strict=True))


def test_the_fiducial_matches_an_independent_run_of_camb(shared):
    expected = np.loadtxt(shared / "data/cmb/wmap7/fiducial_dl_tt.txt")[:, 1]
    np.testing.assert_allclose(temperature_spectrum(wmap.FIDUCIAL), expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("lensed", "values", "chi2"),
    [
        (False, (0.02182, 0.11332, 0.68761, 0.01, 0.95421, 2.93094), 1259.00),
        (True, (0.02273, 0.1099, 0.72, 0.087, 0.963, 3.1), 1302.26),
    ],
)
def test_wmap7_through_camb(shared, lensed, values, chi2):
    term = Term(likelihood="wmap7_tt", data=shared / "data/cmb/wmap7")
    residuals = load_cmb([term], lensed=lensed)(named(*values)).residuals
    assert np.sum(residuals**2) == pytest.approx(chi2, abs=CAMB_VERSIONS_DIFFER_BY)


def test_planck_through_camb(shared):
    term = Term(likelihood="planck2018_lite", data=shared / "data/cmb/planck2018")
    fit = load_cmb([term])(named(0.02237, 0.1201, 0.6729, 0.0561, 0.9650, 3.047))
    residuals = fit.residuals
    published = {"H0": 67.29, "Omega_m": 0.316, "sigma8": 0.812, "S8": 0.834, "r_d": 147.07}
    assert {name: fit.derived[name] for name in published} == pytest.approx(published, rel=2e-3)
    prior = ((0.0561 - 0.0506) / 0.0086) ** 2
    assert len(residuals) == 615
    assert np.sum(residuals**2) + prior == pytest.approx(588.02, abs=CAMB_VERSIONS_DIFFER_BY)


def test_extra_parameters_reach_camb_and_others_do_not():
    likelihood = load_cmb([Term(likelihood="simulated_tt")], lensed=False, fast=True)
    at_truth = likelihood(wmap.FIDUCIAL | {"a_nuisance": 3.0}).chi2
    assert at_truth == pytest.approx(1199, abs=4 * np.sqrt(2 * 1199))
    for extra in ({"mnu": 1.5}, {"omk": -0.05}, {"w": -0.6}):
        assert likelihood(wmap.FIDUCIAL | extra).chi2 > at_truth + 50
