"""A fast stand-in for CAMB's lensed temperature spectrum, for figures that need 10^5 calls.

Dividing out amplitude and tilt and stretching l by the acoustic scale leaves a shape whose peaks
stand still, and which varies so slowly that a Gaussian process learns it from 200 spectra.
"""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.stats import qmc

from cosmoloom.likelihoods.cmb.published import NARROW_BOX, WIDE_BOX
from cosmoloom.likelihoods.cmb.wmap import LMAX, MULTIPOLES
from cosmoloom.regions.box import from_unit_cube
from cosmoloom.regions.surrogate.kernels import squared_distances

# This box holds WMAP7's region to a rise of 21.7 in chi2, and the cuts keep to its long axes.
_REGION_BOX = [
    (0.019, 0.0255),
    (0.084, 0.144),
    (0.575, 0.8),
    (0.01, 0.15),
    (0.89, 1.05),
    (2.8, 3.3),
]
_MAX_STRETCH = 0.015
_DAMPED_AMPLITUDE, _MAX_AMPLITUDE_OFFSET = 2.91, 0.1  # of lnA - 2 tau

_N_TRAINING = {"over the poster's box": 96, "near the region": 64, "over the wide box": 48}
_N_HELD_OUT = 16

# Kernel lengths along ln ombh2, ln ommh2, ln h, tau, ns and lnA; the last two act only by lensing.
_LENGTHS = np.array([3, 2, 3, 1.5, 5, 20])
_NUGGET = 1e-8  # CAMB's own scatter
# Even steps in sqrt(l), over every stretch in the wide box. Lines between them err by 1e-4.
_NODES = np.linspace(np.sqrt(2 * 0.6), np.sqrt(LMAX * 1.35), 800)
_TILT_PIVOT = 700  # the multipole of k = 0.05/Mpc


def _design() -> tuple[np.ndarray, np.ndarray]:
    """Return the cosmologies, ``(n, 6)``, and for each "training" or the zone that it tests."""
    boxes = list(NARROW_BOX.values()), _REGION_BOX, list(WIDE_BOX.values())
    points, roles = [], []
    for seed, (box, (zone, n_training)) in enumerate(zip(boxes, _N_TRAINING.items(), strict=True)):
        drawn = from_unit_cube(qmc.Halton(len(box), rng=seed).random(4000), np.array(box))
        if box is _REGION_BOX:
            offset = drawn[:, 5] - 2 * drawn[:, 3] - _DAMPED_AMPLITUDE
            aligned = np.abs(np.log(_stretch(drawn))) < _MAX_STRETCH
            drawn = drawn[aligned & (np.abs(offset) < _MAX_AMPLITUDE_OFFSET)]
        points.append(drawn[: n_training + _N_HELD_OUT])
        roles += ["training"] * n_training + [zone] * _N_HELD_OUT
    return np.concatenate(points), np.array(roles)


def cosmologies() -> np.ndarray:
    """Return the points, ``(n, 6)``, whose true spectra `StandIn` needs."""
    return _design()[0]


class StandIn:
    """Maps ``(ombh2, omch2, h, tau, ns, lnA)``, ``(n, 6)``, to D_l in muK^2, ``(n, 1199)``.

    It is fitted to the true `spectra` of `cosmologies`, some of which it keeps back as a test.
    """

    def __init__(self, spectra: np.ndarray) -> None:
        points, roles = _design()
        self._held_out = {z: (points[roles == z], spectra[roles == z]) for z in _N_TRAINING}
        points, spectra = points[roles == "training"], spectra[roles == "training"]
        self._centres = _coordinates(points)
        roots = np.sqrt(np.outer(_stretch(points), MULTIPOLES))
        shapes = np.array([
            CubicSpline(root, shape)(np.maximum(_NODES, root[0]))
            for root, shape in zip(roots, np.log(spectra) - _primordial(points), strict=True)
        ])  # fmt: skip
        # Stretched spectra end at different nodes: each node learns from those that reach it.
        reaches = roots[:, -1:] + _NODES[1] - _NODES[0] >= _NODES
        n_reaching = reaches.sum(axis=0)
        covariance = self._covariance(points) + _NUGGET * np.eye(len(points))
        self._mean, self._weights = np.zeros(len(_NODES)), np.zeros_like(shapes)
        for n in np.unique(n_reaching[n_reaching > 0]):
            nodes = n_reaching == n
            runs = reaches[:, np.argmax(nodes)]
            known = shapes[np.ix_(runs, nodes)]
            self._mean[nodes] = known.mean(axis=0)
            self._weights[np.ix_(runs, nodes)] = np.linalg.solve(
                covariance[np.ix_(runs, runs)], known - self._mean[nodes]
            )
        self._mean[n_reaching == 0] = self._mean[n_reaching > 0][-1]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        shapes = self._covariance(points) @ self._weights + self._mean
        roots = np.sqrt(np.outer(_stretch(points), MULTIPOLES))
        logs = [np.interp(root, _NODES, shape) for root, shape in zip(roots, shapes, strict=True)]
        return np.exp(logs + _primordial(points))

    def held_out_errors(self) -> dict[str, float]:
        """Return the rms fractional error of D_l at the cosmologies kept back, by zone."""
        return {
            zone: float(np.sqrt(np.mean((self(points) / spectra - 1) ** 2)))
            for zone, (points, spectra) in self._held_out.items()
        }

    def _covariance(self, points: np.ndarray) -> np.ndarray:
        """The rational quadratic kernel, between `points` and the training cosmologies."""
        return 1 / (1 + squared_distances(_coordinates(points), self._centres) / 2)


def _logarithms(points: np.ndarray) -> np.ndarray:
    """Return the logarithms of ombh2, ommh2 and h, relative to WMAP7's, ``(n, 3)``."""
    return np.log(points[:, :3] @ [[1, 1, 0], [0, 1, 0], [0, 0, 1]] / [0.0222, 0.134, 0.7])


def _coordinates(points: np.ndarray) -> np.ndarray:
    return np.concatenate([_logarithms(points), points[:, 3:]], axis=1) / _LENGTHS


def _stretch(points: np.ndarray) -> np.ndarray:
    """Return the angle of the sound horizon relative to WMAP7's, ``(n,)``, as a power law."""
    return np.exp(_logarithms(points) @ [-0.08, 0.14, 0.2])


def _primordial(points: np.ndarray) -> np.ndarray:
    """Return ``ln(A exp(-2 tau) (k / k0)^(ns - 1))`` at each multipole, ``(n, 1199)``."""
    tau, ns, ln_amplitude = points.T[3:, :, None]
    return (
        ln_amplitude
        - 2 * tau
        + (ns - 1) * np.log(np.outer(_stretch(points), MULTIPOLES / _TILT_PIVOT))
    )
