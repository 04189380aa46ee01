"""Calls and errors of the search on real WMAP7 and Planck data, through CAMB.

About 12 CPU-minutes a seed: ``python -m benchmarks.cmb_regions [N_SEEDS]``.
"""

import sys
from collections.abc import Callable, Iterator
from functools import cache, cached_property

import numpy as np
from scipy.optimize import brentq, lsq_linear

from benchmarks.timing import SHARED, print_table
from cosmoloom import map_region
from cosmoloom.likelihoods.cmb.likelihood import load_cmb
from cosmoloom.likelihoods.cmb.published import WIDE_BOX
from cosmoloom.likelihoods.settings import Term
from cosmoloom.regions.intervals.boundary import random_directions

BOX = np.array(list(WIDE_BOX.values()))
TAU_PRIOR = 0.0506, 0.0086
N_FRESH = 30
# Of the direct fit's central differences: well above CAMB's noise, and about a standard deviation.
STEPS = np.array([1e-4, 5e-4, 2e-3, 3e-3, 3e-3, 3e-3])


class Problem:
    """A likelihood, with a direct Gauss-Newton fit and fresh boundary points to judge by."""

    def __init__(self, likelihood: str, folder: str, start: list[float], *, prior: bool) -> None:
        function = load_cmb([Term(likelihood=likelihood, data=SHARED / "data/cmb" / folder)])

        @cache
        def residuals(point: tuple[float, ...]) -> np.ndarray:
            values = dict(zip(WIDE_BOX, point, strict=True))
            tau = [(values["tau"] - TAU_PRIOR[0]) / TAU_PRIOR[1]] if prior else []
            return np.append(function(values).residuals, tau)

        self.residuals: Callable[[np.ndarray], np.ndarray] = lambda x: residuals(tuple(x.tolist()))
        self.best_fit = np.array(start)
        for _ in range(2):
            jacobian = np.column_stack([self._slope(step) for step in np.diag(STEPS)])
            room = (BOX - self.best_fit[:, None]).T
            step = lsq_linear(jacobian, -self.residuals(self.best_fit), room, method="bvls").x
            self.best_fit = np.clip(self.best_fit + step, *BOX.T)
        self.chi2_min = self.chi2(self.best_fit)
        # The box stands in for the data where they say nothing.
        self.covariance = np.linalg.inv(jacobian.T @ jacobian + np.diag(np.ptp(BOX, axis=1) ** -2))

    def chi2(self, point: np.ndarray) -> float:
        return float(np.sum(self.residuals(point) ** 2))

    def _slope(self, step: np.ndarray) -> np.ndarray:
        up, down = (np.clip(self.best_fit + sign * step, *BOX.T) for sign in (1, -1))
        return (self.residuals(up) - self.residuals(down)) / np.sum(up - down)

    @cached_property
    def fresh(self) -> np.ndarray:
        """Points on the joint 95% boundary, in random directions from the posterior's mean."""
        guide = map_region(self.residuals, BOX)
        samples, level = guide.posterior_samples().points, self.chi2_min + guide.delta_chi2
        middle, axes = samples.mean(axis=0), np.linalg.cholesky(np.cov(samples.T)).T

        def on_boundary(direction: np.ndarray) -> np.ndarray:
            def ray(length: float) -> np.ndarray:
                return np.clip(middle + length * direction @ axes, *BOX.T)

            return ray(brentq(lambda length: guide.predict(ray(length))[0] - level, 0, 20))

        directions = random_directions(N_FRESH, len(BOX), np.random.default_rng(2018))
        return np.array([on_boundary(direction) for direction in directions])

    def row(self, *, scalar: bool, budget: int | None, seed: int) -> list[object]:
        function = self.chi2 if scalar else self.residuals
        region = map_region(function, BOX, max_evaluations=budget, seed=seed)
        errors = region.predict(self.fresh) - [self.chi2(point) for point in self.fresh]
        offset = np.abs(region.best_fit - self.best_fit) / np.sqrt(np.diag(self.covariance))
        measures = region.chi2_min - self.chi2_min, offset.max(), np.sqrt(np.mean(errors**2))
        return [budget or "", seed, region.n_evaluations, region.converged, *map(float, measures)]


def rows(n_seeds: int) -> Iterator[list[object]]:
    wmap = Problem("wmap7_tt", "wmap7", [0.022, 0.1135, 0.69, 0.01, 0.957, 2.933], prior=False)
    start = [0.0224, 0.12, 0.673, 0.056, 0.965, 3.047]
    planck = Problem("planck2018_lite", "planck2018", start, prior=True)
    for seed in range(n_seeds):
        for name, problem, budget in ("WMAP7 TT", wmap, 100), ("Planck TTTEEE", planck, 60):
            yield [name, *problem.row(scalar=False, budget=None, seed=seed)]
            yield [name, *problem.row(scalar=False, budget=budget, seed=seed)]
        yield ["Planck, scalar χ²", *planck.row(scalar=True, budget=None, seed=seed)]


def main(n_seeds: int = 3) -> None:
    header = ["Data", "Budget", "Seed", "Calls", "Converged", "χ²_min less direct fit's"]
    header += ["Best fit off by, σ", "rms χ² error at the boundary"]
    print_table("CAMB likelihoods, from the wide box", header, rows(n_seeds))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
