"""Feldman-Cousins intervals from the surrogates of a region's modes."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from cosmoloom.regions.inference.belt import Belt
from cosmoloom.regions.inference.unified import Profile, unified_ends
from cosmoloom.regions.intervals.boundary import Patch, cast_rays
from cosmoloom.regions.intervals.levels import delta_chi2_for
from cosmoloom.regions.intervals.profiles import profile, profile_curve
from cosmoloom.regions.surrogate.chi2_model import VectorSurrogate

_VALUES_PER_MODE = 81
_CLOUD = 256
_SHORT_OF_LEVEL = 0.97  # a profile that ends below this share of the level has been stopped

Method = Literal["neyman_belt", "gaussian"]


class UnifiedInterval(NamedTuple):
    """A Feldman-Cousins interval, ``(2,)``, which of its ends are limits, and how it was built."""

    ends: np.ndarray
    at_wall: np.ndarray
    """The end is a wall of the box, physical or not."""
    at_failure: np.ndarray
    """The end is where a cut stops the parameter."""
    method: Method


def felt_rise(probability: float) -> float:
    """Return the rise of the profile beyond which a wall leaves an interval as it is.

    An end feels a wall that is nearer than the interval's half-width.
    """
    return 4 * delta_chi2_for(max(probability, 0.95), 1)


class Construction:
    """Builds intervals, in the unit cube, from each mode's patch at the `felt_rise`.

    Parameters
    ----------
    spans
        Each patch's range in each parameter, ``(n_modes, d, 2)``.
    best
        The least chi2's point on the surrogates.
    residual_model
        Given a patch's number and points over it, returns a model of its residuals. None if the
        likelihood has none.
    """

    def __init__(
        self,
        patches: Sequence[Patch],
        spans: np.ndarray,
        best: np.ndarray,
        residual_model: Callable[[int, np.ndarray], VectorSurrogate] | None,
    ) -> None:
        self._patches, self._spans, self._best = patches, spans, best
        self._residual_model = residual_model
        self._profiles: dict[int, Profile] = {}

    def interval(self, index: int, probability: float, physical: Sequence[bool]) -> UnifiedInterval:
        """Return one parameter's interval, given whether each of its two walls is `physical`.

        Simulated fits cannot leave the box, so a near wall that is not physical rules out the belt.
        """
        curve = self._profile(index)
        outermost = curve.values[[0, -1]]
        is_box = outermost == [0, 1]
        is_arbitrary = curve.walls & is_box & ~np.array(physical)
        simulated = self._residual_model is not None and not is_arbitrary.any()

        def belt(value: float) -> float:
            where, rng = np.array([[value]]), np.random.default_rng(0)
            chi2, fits = zip(*(profile(p, [index], where, rng) for p in self._patches), strict=True)
            return self._belt.critical_rise(
                index, np.vstack(fits), int(np.argmin(chi2)), probability
            )

        curve = curve._replace(walls=curve.walls & ~is_arbitrary)
        ends = unified_ends(curve, probability, belt if simulated else None)
        stopped = ends == outermost
        method: Method = "neyman_belt" if simulated else "gaussian"
        return UnifiedInterval(ends, stopped & is_box, stopped & ~is_box, method)

    def _profile(self, index: int) -> Profile:
        if index not in self._profiles:
            rng, first = np.random.default_rng(0), self._patches[0]
            lows, highs = self._spans[:, index].T
            values = np.union1d(np.linspace(lows, highs, _VALUES_PER_MODE), self._best[index])
            chi2 = np.min([profile_curve(p, index, values, rng) for p in self._patches], axis=0)
            values, rise = values[np.isfinite(chi2)], chi2[np.isfinite(chi2)] - chi2.min()
            level = first.surrogate.chi2_centre + first.rise - chi2.min()
            self._profiles[index] = Profile(values, rise, rise[[0, -1]] < _SHORT_OF_LEVEL * level)
        return self._profiles[index]

    @cached_property
    def _belt(self) -> Belt:
        assert self._residual_model
        rng, clouds = np.random.default_rng(0), []
        for patch in self._patches:
            edge = cast_rays(patch, _CLOUD, rng)
            clouds.append(edge + rng.uniform(size=(_CLOUD, 1)) ** 2 * (patch.inside[0] - edge))
        return Belt([self._residual_model(n, cloud) for n, cloud in enumerate(clouds)], clouds)
