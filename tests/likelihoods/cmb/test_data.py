import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmoloom.likelihoods.cmb import planck, wmap
from cosmoloom.likelihoods.cmb.published import PUBLISHED_FILES, WMAP7_SPECTRUM
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import sha256

FLAT = np.full(len(wmap.MULTIPOLES), 2000.0)


def test_wmap7_check_values(shared):
    folder = shared / "data/cmb/wmap7"
    fiducial = np.loadtxt(folder / "fiducial_dl_tt.txt")[:, 1]
    chi2 = wmap.read_wmap7(folder, fiducial).chi2(np.outer([1, 1.05, 0.9], fiducial))
    np.testing.assert_allclose(chi2, [1258.9862, 1391.9259, 1974.1873], atol=1e-4)


@pytest.mark.parametrize(
    ("spectra", "low_ell", "log_likelihood"),
    [
        ("TT", False, -101.58123068722583),
        ("TT", True, -104.20228335099686),
        ("TTTEEE", False, -291.33481235418026),
        ("TTTEEE", True, -293.95586501795134),
    ],
)
def test_planck_check_values(shared, spectra, low_ell, log_likelihood):
    folder = shared / "data/cmb/planck2018"
    model = np.pad(np.loadtxt(folder / "Dl_planck2015fit.dat")[:, 1:].T, ((0, 0), (2, 0)))
    residuals = planck.read_planck(folder, spectra=spectra, low_ell=low_ell).residuals(*model)
    assert -np.sum(residuals**2) / 2 == pytest.approx(log_likelihood, rel=1e-11)
    assert len(residuals) == planck.count_bins(spectra=spectra, low_ell=low_ell)


def test_the_checksums_are_those_of_the_published_files(shared):
    for likelihood, folder in (("wmap7_tt", "wmap7"), ("planck2018_lite", "planck2018")):
        for name, published in PUBLISHED_FILES[likelihood].items():
            assert sha256(shared / "data/cmb" / folder / name) == published.sha256


def test_a_cut_covariance_is_named(shared, tmp_path):
    for file in (shared / "data/cmb/planck2018").iterdir():
        shutil.copyfile(file, tmp_path / file.name)
    (tmp_path / "c_matrix_plik_v22.dat").write_bytes(bytes(100))
    with pytest.raises(InputError, match=r"c_matrix_plik_v22\.dat has 100 bytes"):
        planck.read_planck(tmp_path)


def test_simulated_skies_are_seeded_and_scatter_as_their_likelihood_says():
    chi2 = np.array([wmap.simulate_sky(FLAT, seed).chi2(FLAT) for seed in range(400)])
    assert chi2[7] == wmap.simulate_sky(FLAT, 7).chi2(FLAT)
    assert chi2.mean() == pytest.approx(1199, rel=0.01)
    assert chi2.std() == pytest.approx(np.sqrt(2 * 1199), rel=0.15)


@given(st.floats(0.2, 5))
def test_residuals_are_signed_roots_of_the_published_form(scale):
    sky = wmap.simulate_sky(FLAT, 0)
    x = (sky.measured + sky.noise) / (scale * FLAT + sky.noise)
    terms = sky.weight**2 * ((x - 1) ** 2 / 3 + 2 * np.log(x) ** 2 / 3)
    expected = np.sign(x - 1) * np.sqrt(terms)
    np.testing.assert_allclose(sky.residuals(scale * FLAT), expected, atol=1e-10)


ROWS = [f"{ell} 2100 150 40 100" for ell in wmap.MULTIPOLES]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = "\ufeff# title\r\n\r\n" + "\r\n".join(row.replace(" ", "\t") for row in ROWS)
    (tmp_path / WMAP7_SPECTRUM).write_bytes(text.encode())
    sky = wmap.read_wmap7(tmp_path, FLAT)
    assert (set(sky.measured), set(sky.noise), set(sky.weight)) == ({2100}, {1000}, {20})


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "has 0 rows"),
        (ROWS[:-1], "has 1198 rows"),
        (["<html>", *ROWS], "<html>"),
        (ROWS[::-1], "from l = 2 to 1200"),
        (["2 nan 150 40 100", *ROWS[1:]], "NaN"),
        (["2 2100 100 40 150", *ROWS[1:]], "cosmic-variance"),
        (["2 -5000 150 40 100", *ROWS[1:]], "not positive at l = 2"),
    ],
)
def test_a_wrong_spectrum_file_is_refused_with_its_cause(tmp_path, rows, cause):
    (tmp_path / WMAP7_SPECTRUM).write_text("\n".join(rows))
    with pytest.raises(InputError, match=cause):
        wmap.read_wmap7(tmp_path, FLAT)
