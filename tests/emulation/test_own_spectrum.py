import numpy as np
import pytest

from cosmoloom import Cosmology, InputError
from cosmoloom.emulation.linear_universe import LinearUniverse
from cosmoloom.emulation.own_spectrum import read_spectrum


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("# k P\n0.1 200.5\n\n1e0   3 # last\n", "utf-8"),
        ('"k","P(k)"\r\n0.1,200.5\r\n1,3\r\n', "utf-8-sig"),
        ("k in h/Mpc;Mpc³\n1;3\n0,1;200,5\n", "cp1252"),
        ("# k [h Mpc^-1] P\n0.1 200.5\n1 3\n", "utf-8"),
        ("k\tP\n0.1\t200.5\n1\t3", "utf-16"),
    ],
)
def test_tables_as_people_save_them(tmp_path, text, encoding):
    (path := tmp_path / "power.txt").write_bytes(text.encode(encoding))
    np.testing.assert_array_equal(read_spectrum(path), [[0.1, 1], [200.5, 3]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("0.1 1 1 1\n1 1 1 1", "2 rows of 4; expected two columns"),
        ("0.1 1\n0.5 n/a\n1 1", "the row '0.5 n/a'"),
        ("# k [1/Mpc] P\n0.1 1\n1 1", "k in 1/Mpc"),
        ("k (Mpc^-1),P\n0.1,1\n1,1", "k in Mpc.-1"),
        ("P(k),k [h/Mpc]\n9,0.1\n2,1", "in that order"),
        ("k,P\nn/a,9\n0.1,8\n1,2", "begins with 'n/a,9'"),
        ("-1 2.3\n0 1.1", "logarithms"),
        ("0.1 nan\n1 1", "not finite"),
        ("0.1 1\n1 1\n0.1 2\n1 2", "twice"),
    ],
)
def test_what_is_no_spectrum_is_refused(tmp_path, text, cause):
    (path := tmp_path / "power.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_spectrum(path)


def test_a_table_is_used_as_it_is_unless_sigma8_is_stated(tmp_path):
    (path := tmp_path / "power.txt").write_text("1e-4 1e4\n1e4 1e-4\n")  # P = 1 / k
    k, variance = np.array([0.013, 2.7]), 9 / (4 * 8**2) / (2 * np.pi**2)
    as_it_is = LinearUniverse.of_table(path, Cosmology(0.3))
    rescaled = LinearUniverse.of_table(path, Cosmology(0.3, sigma8=0.8))
    np.testing.assert_allclose(as_it_is.power_at(k), 1 / k)
    np.testing.assert_allclose(rescaled.power_at(k), 0.8**2 / variance / k, rtol=1e-3)
