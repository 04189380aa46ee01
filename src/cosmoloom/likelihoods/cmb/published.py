"""The CMB likelihoods' parameters, default boxes and published files."""

from typing import NamedTuple

WIDE_BOX = {
    "ombh2": (0.01, 0.04),
    "omch2": (0.01, 0.3),
    "h": (0.4, 1.0),
    "tau": (0.005, 0.15),
    "ns": (0.7, 1.3),
    "lnA": (2.0, 4.0),
}
"""The box of the poster authors' later WMAP7 runs."""

NARROW_BOX = {
    "ombh2": (0.01, 0.04),
    "omch2": (0.05, 0.2),
    "h": (0.5, 0.8),
    "tau": (0.01, 0.15),
    "ns": (0.8, 1.1),
    "lnA": (2.5, 3.5),
}
"""Their box of 2012. Planck's best fit lies five or more standard deviations from each wall."""

DEFAULT_BOXES = {"wmap7_tt": WIDE_BOX, "simulated_tt": WIDE_BOX, "planck2018_lite": NARROW_BOX}

POSSIBLE_VALUES = {
    "ombh2": (0.001, 0.2),
    "omch2": (0.0, 2.0),
    "h": (0.1, 2.0),
    "tau": (0.0, 1.0),
    "ns": (0.0, 2.0),
    "lnA": (0.0, 8.0),
    "mnu": (0.0, 20.0),
    "omk": (-1.0, 1.0),
    "w": (-5.0, 0.0),
    "wa": (-10.0, 10.0),
    "nnu": (0.0, 15.0),
    "YHe": (0.0, 1.0),
    "Alens": (0.0, 10.0),
    "nrun": (-1.0, 1.0),
    "TCMB": (2.0, 3.5),
}
"""Every parameter that reaches CAMB. A value outside these limits is a slip, such as h = 70."""

DERIVED = ("H0", "Omega_m", "sigma8", "S8", "r_d", "As_exp_m2tau")


class PublishedFile(NamedTuple):
    """Where a data file is published, and its checksum."""

    folder_url: str
    sha256: str


_LAMBDA = "https://lambda.gsfc.nasa.gov/data/map/dr4/dcp/spectra"
# Prince and Dunkley publish their low-l bins here, beside plik_lite's files from Planck's archive.
_PLANCK = (
    "https://raw.githubusercontent.com/heatherprince/planck-lite-py/"
    "2c0d0f67e59ce781654cf62dd7fb10757b0e60be/data/planck2018"
)
_HIGH, _LOW = f"{_PLANCK}_plik_lite", f"{_PLANCK}_low_ell"

WMAP7_SPECTRUM = "wmap_tt_spectrum_7yr_v4p1.txt"

PUBLISHED_FILES = {
    "wmap7_tt": {
        WMAP7_SPECTRUM: PublishedFile(
            _LAMBDA, "8732f59dadf860f93a24d3e445d1628a8e40c039199e24c084dc39732a828cea"
        ),
    },
    "planck2018_lite": {
        "CTT_bin_low_ell_2018.dat": PublishedFile(
            _LOW, "5d8220fc16b9f9faa330b20b85751988843ae30386a9a5faf2b2f560d7ee65b7"
        ),
        "blmax.dat": PublishedFile(
            _HIGH, "c28ade0fa5270c7e87ba07bdcb68aef8783b132b352bfaa36c04d17694ab4014"
        ),
        "blmax_low_ell.dat": PublishedFile(
            _LOW, "e4449d2230545c8da4cd2b6ab228de2a953b9b113bee16d06bde50b152ddb400"
        ),
        "blmin.dat": PublishedFile(
            _HIGH, "325b351cbf8f694556bb13e98f285344e8d66811bb8eef18bcdcf1626518719d"
        ),
        "blmin_low_ell.dat": PublishedFile(
            _LOW, "526718b75ee8689e97e6e4162c5319f0a937c19fe31d5c37f1927813184badf8"
        ),
        "bweight.dat": PublishedFile(
            _HIGH, "8afcbd8bad769e2de96bacd80177e6543f96b2b406e6c2da1fd0d26718c9e415"
        ),
        "bweight_low_ell.dat": PublishedFile(
            _LOW, "5973300301bfedad94ec1c7d298afa4f3745207eb33094a173d581444a995b1a"
        ),
        "c_matrix_plik_v22.dat": PublishedFile(
            _HIGH, "ad90378c50bd67841764179c90ae6711fa4317c649966ab2b0712143b31e0a32"
        ),
        "cl_cmb_plik_v22.dat": PublishedFile(
            _HIGH, "dac0d9d493213e77c940a10a968cf0da3c5730bae60e1356c4cd8bcff96377ff"
        ),
    },
}
