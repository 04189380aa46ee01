"""A problem and its region together: intervals of free and derived parameters, by any method."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from cosmoloom.constraints.problem import Problem
from cosmoloom.constraints.results.cloud import calls_at, cloud_derived_extent, cloud_extent
from cosmoloom.cosmology.derived import derivable
from cosmoloom.likelihoods.protocol import PRIORS, SHARE
from cosmoloom.regions.calls.evaluations import Evaluation
from cosmoloom.regions.intervals.poster_region import PosterRegion
from cosmoloom.regions.intervals.result import Extent, SurrogateRegion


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

    def derived_extent(self, delta_chi2: float) -> Extent:
        """Return the intervals of `derived`, ``(n, 2)``."""
        extent_of = (
            partial(cloud_derived_extent, self.region)
            if isinstance(self.region, PosterRegion)
            else self.region.derived_extent
        )
        each = [extent_of(partial(self._one, name), delta_chi2) for name in self.derived]
        ends, at_wall, at_failure = np.reshape(each, (-1, 3, 2)).swapaxes(0, 1)
        return Extent(ends, at_wall.astype(bool), at_failure.astype(bool))

    def _one(self, name: str, points: np.ndarray) -> np.ndarray:
        return self.at(points, [name])[name]
