"""A problem and its region together: intervals of free and derived parameters, by any method."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.interpolate import pchip_interpolate

from cosmoloom.constraints.problem import Problem
from cosmoloom.constraints.results.cloud import calls_at, cloud_derived_extent, cloud_extent
from cosmoloom.cosmology.derived import derivable
from cosmoloom.likelihoods.protocol import PRIORS, SHARE
from cosmoloom.regions.box import MAX_PARAMETERS
from cosmoloom.regions.calls.evaluations import Evaluation
from cosmoloom.regions.intervals.levels import standard_levels
from cosmoloom.regions.intervals.poster_region import PosterRegion
from cosmoloom.regions.intervals.result import Extent, SurrogateRegion

_CURVE_POINTS, _COARSE_POINTS = 61, 31
# An end is free of the walls if a level this much higher moves it by this share of the interval.
_HIGHER, _LEAST_MOVE = 1.2, 2e-3


@dataclass(frozen=True)
class Findings:
    """What a search found."""

    problem: Problem
    region: SurrogateRegion | PosterRegion

    @cached_property
    def kept(self) -> list[str]:
        """The names of the numbers that every successful call kept beside its chi2."""
        calls = [call for call in self.region.evaluations if not call.failed]
        best = self.region.best.extras
        return [n for n in best if np.isfinite(best[n]) and all(n in call.extras for call in calls)]

    @cached_property
    def formulae(self) -> list[str]:
        """The derived parameters that come from no call, and that the free ones move."""
        values = self.problem.values(self.region.bounds.T)
        names = sorted(derivable(values) - {*self.kept}, reverse=True)
        return [name for name in names if np.ndim(values[name])]

    @cached_property
    def derived(self) -> list[str]:
        """All derived parameters that the free ones move."""
        calls = [call.extras for call in self.region.evaluations if not call.failed]
        names = [name for name in self.kept if not name.startswith(SHARE)]
        moved = [name for name in names if any(c[name] != calls[0][name] for c in calls)]
        return [n for n in dict.fromkeys(moved + self.formulae) if n not in self.problem.names]

    @property
    def shares(self) -> list[str]:
        """The names of each likelihood's chi2."""
        return [name for name in self.kept if name.startswith(SHARE) and name != SHARE + PRIORS]

    @property
    def nuisance(self) -> list[str]:
        """The free parameters that do not move the theory, if there is one."""
        names = self.problem.names
        dear = getattr(self.region, "theory_parameters", None) or range(len(names))
        return [name for index, name in enumerate(names) if index not in dear]

    @cached_property
    def levels(self) -> dict[str, float]:
        """The rises in chi2 at which intervals are given."""
        return standard_levels(len(self.problem.names))

    @cached_property
    def derived_extents(self) -> dict[float, Extent]:
        """The intervals of `derived`, ``(n, 2)``, at each of the `levels`."""
        extents = {}
        for rise in set(self.levels.values()):
            each = [self._derived_extent(name, rise) for name in self.derived]
            ends, at_wall, at_failure = np.reshape(each, (-1, 3, 2)).swapaxes(0, 1)
            extents[rise] = Extent(ends, at_wall.astype(bool), at_failure.astype(bool))
        return extents

    @cached_property
    def curves(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Values of each parameter, and the rise of its profile there.

        A derived one's is drawn through the ends of its 68% and 95% intervals, if it has one mode.
        """
        region = self.region
        if isinstance(region, PosterRegion):
            return {}
        names = self.problem.names
        coarse = self.nuisance if len(names) > MAX_PARAMETERS else []  # where each point is dear
        curves = {
            name: region.profile(index, _COARSE_POINTS if name in coarse else _CURVE_POINTS)
            for index, name in enumerate(names)
        }
        rises = [self.levels["profile_68"], self.levels["profile_95"]]
        extents = [self.derived_extents[rise] for rise in rises]
        sigmas = np.r_[-np.sqrt(rises[::-1]), 0, np.sqrt(rises)]
        grid = np.linspace(sigmas[0], sigmas[-1], _CURVE_POINTS)
        for row, name in enumerate(self.derived if len(region.modes) == 1 else ()):
            lows, highs = np.transpose([extent.ends[row] for extent in extents])
            knots = np.r_[lows[::-1], self.of_call(region.best)[name], highs]
            if np.all(np.diff(knots) > 0):
                curves[name] = pchip_interpolate(sigmas, knots, grid), grid**2
        return curves

    def of_call(self, call: Evaluation) -> dict[str, Any]:
        """Return every parameter, derived ones and the likelihoods' chi2 too, at a true call."""
        return {**self.problem.values(call.point), **call.extras}

    def at(self, points: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
        """Return some of `derived` and `shares` at `points`, ``(n, d)``, near the region."""
        found = self.problem.values(points) if set(names) & set(self.formulae) else {}
        others = [name for name in names if name not in self.formulae]
        if isinstance(self.region, PosterRegion):
            calls = [self.region.evaluations[n] for n in calls_at(self.region, points)]
            found |= {name: np.array([call.extras[name] for call in calls]) for name in others}
        elif others:
            found |= self.region.extras(points, others)
        return {name: found[name] for name in names}

    def extent(self, delta_chi2: float) -> Extent:
        """Return the intervals of the free parameters, ``(d, 2)``."""
        if isinstance(self.region, PosterRegion):
            return cloud_extent(self.region, delta_chi2)
        return self.region.extent(delta_chi2)

    def _derived_extent(self, name: str, delta_chi2: float) -> Extent:
        def function(points: np.ndarray) -> np.ndarray:
            return self.at(points, [name])[name]

        if isinstance(self.region, PosterRegion):
            return cloud_derived_extent(self.region, function, delta_chi2)
        ends, at_wall, at_failure = self.region.derived_extent(function, delta_chi2)
        if np.any(at_wall | at_failure):  # some parameter is on a wall, which need not hold this
            wider = self.region.derived_extent(function, _HIGHER * delta_chi2).ends
            is_held = np.abs(wider - ends) < _LEAST_MOVE * np.ptp(ends)
            at_wall, at_failure = at_wall & is_held, at_failure & is_held
        return Extent(ends, at_wall, at_failure)
