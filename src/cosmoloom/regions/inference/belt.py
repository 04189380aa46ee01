"""A Neyman belt: data sets simulated at a value of one parameter, and refitted on surrogates.

Residuals r are a model less the data, in units of the errors. Data drawn at a point t therefore
have the residuals ``r - r(t) + noise``, with unit Gaussian noise. The other parameters take their
best values at t (the profile construction: Cranmer 2003; Acero et al. 2022).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from cosmoloom.regions.surrogate.chi2_model import Surrogate, VectorSurrogate
from cosmoloom.regions.surrogate.gaussian_process import Training, fit_process
from cosmoloom.regions.surrogate.kernels import squared_distances
from cosmoloom.regions.surrogate.newton import Taylor, minimise

N_DATA_SETS = 1024

MOST_PARAMETERS = 60
"""The refits cost as the cube of this: some seconds for an interval."""

_NEGLIGIBLE = 3e-3  # the rms change of residuals along a direction that is left out
_TOLERANCE = 1e-3  # of chi2


@dataclass(frozen=True)
class _Model:
    """One mode's residuals along the k directions in which any mode's change."""

    surrogate: VectorSurrogate
    origin: np.ndarray
    weights: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        process, z = self.surrogate.process, self.surrogate.ellipsoid.whiten(points)
        return self.origin + process.kernel(z, process.sites) @ self.weights

    def linearised(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the residuals, ``(n, k)``, and their derivatives, ``(n, d, k)``."""
        process, ellipsoid = self.surrogate.process, self.surrogate.ellipsoid
        expansion = process.kernel.expand(ellipsoid.whiten(points), process.sites)
        jacobian = ellipsoid.whitening @ expansion.jacobian(self.weights)
        return self.origin + expansion.values @ self.weights, jacobian

    def fit(
        self, data: np.ndarray, starts: np.ndarray, fixed: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the best fit to each row of `data` and its chi2, by Gauss-Newton steps."""

        def objective(points: np.ndarray, rows: np.ndarray) -> Taylor:
            model, jacobian = self.linearised(points)
            misfit = model - data[rows]
            gradient = 2 * (jacobian @ misfit[:, :, None])[:, :, 0]
            return Taylor(np.sum(misfit**2, axis=1), gradient, 2 * jacobian @ jacobian.mT)

        ellipsoid, cuts = self.surrogate.ellipsoid, self.surrogate.cuts
        metric = ellipsoid.height * ellipsoid.metric
        return minimise(objective, starts, metric, tolerance=_TOLERANCE, fixed=fixed, cuts=cuts)


class Belt:
    """Gives critical rises, from each mode's surrogate and a cloud of points ``(n, d)`` over it."""

    def __init__(self, surrogates: Sequence[VectorSurrogate], clouds: Sequence[np.ndarray]) -> None:
        residuals = np.vstack([s.residuals(c) for s, c in zip(surrogates, clouds, strict=True)])
        changes = (residuals - residuals.mean(axis=0)) / np.sqrt(len(residuals))
        _, sizes, directions = np.linalg.svd(changes, full_matrices=False)
        directions = directions[: max(np.sum(sizes > _NEGLIGIBLE), 1)]
        self._clouds, self._models = clouds, []
        for each in surrogates:
            turn = np.sqrt(each.ellipsoid.height) * (directions @ each.basis).T
            self._models.append(_Model(each, each.origin @ turn, each.process.weights @ turn))

    def critical_rise(self, index: int, fits: np.ndarray, mode: int, probability: float) -> float:
        """Return the rise of the profile of parameter `index` that holds `probability`.

        `fits`, ``(n_modes, d)``, are each mode's best at one value of it, and that of `mode` is
        taken for the truth.
        """
        (truth,), (jacobian,) = self._models[mode].linearised(fits[[mode]])
        noise, weights = _noise(jacobian, index, probability)
        data, fixed = truth + noise, np.arange(fits.shape[1]) == index
        held, free = np.full((2, len(data)), np.inf)
        for model, fit, cloud in zip(self._models, fits, self._clouds, strict=True):
            starts, chi2 = model.fit(data, np.tile(fit, (len(data), 1)), fixed)
            held = np.minimum(held, chi2)
            misfits = squared_distances(data, model(cloud))
            is_better = misfits.min(axis=1) < chi2  # as where a nuisance means nothing on the wall
            starts[is_better] = cloud[misfits[is_better].argmin(axis=1)]
            free = np.minimum(free, model.fit(data, starts)[1])
        order = np.argsort(rises := held - free)
        shares = np.cumsum(weights[order]) - weights[order] / 2
        return float(np.interp(probability, shares, rises[order]))


def fit_residuals(surrogate: Surrogate, points: np.ndarray, table: np.ndarray) -> VectorSurrogate:
    """Return a model, in the frame of `surrogate`, of a `table` of residuals at `points`."""
    ellipsoid, answered = surrogate.ellipsoid, np.isfinite(table).all(axis=1)
    sites, table = ellipsoid.whiten(points[answered]), table[answered] / np.sqrt(ellipsoid.height)
    middle = table.mean(axis=0)
    basis = np.linalg.svd(np.vstack([middle, table - middle]), full_matrices=False)[2].T
    axes = ellipsoid.axes / ellipsoid.extents
    training = Training(sites, (table - middle) @ basis, np.zeros(len(sites)), axes, degree=1)
    process = fit_process(training, start=None, n_steps=0, restart=True)
    common = ellipsoid, process, surrogate.chi2_centre, surrogate.reach, surrogate.cuts, 0.0
    return VectorSurrogate(*common, middle @ basis, basis)


def _noise(jacobian: np.ndarray, index: int, probability: float) -> tuple[np.ndarray, np.ndarray]:
    """Return unit Gaussian noise, ``(n, k)``, and weights that sum to one.

    One direction moves the parameter's estimate once the others are fitted. Along it the noise is
    evenly spaced in probability, and widened to reach the tails, so a linear model has no error of
    chance at all. The other directions are quasi-random.
    """
    others, own = np.delete(jacobian, index, axis=0).T, jacobian[index]
    others = others / (np.linalg.norm(others, axis=0) + 1e-300)
    telling = own - others @ np.linalg.lstsq(others, own, rcond=1e-6)[0]
    axes = np.linalg.qr(np.column_stack([telling, others, np.eye(len(own))]))[0]
    shares = qmc.Sobol(len(own), rng=0).random(N_DATA_SETS)
    shares[:, 0] = (np.floor(N_DATA_SETS * shares[:, 0]) + 0.5) / N_DATA_SETS
    noise, width = (
        ndtri(np.clip(shares, 1e-9, 1 - 1e-9)),
        max(ndtri((1 + probability) / 2) / 1.3, 1),
    )
    weights = np.exp((1 - width**2) * noise[:, 0] ** 2 / 2)
    noise[:, 0] *= width
    return noise @ axes.T, weights / weights.sum()
