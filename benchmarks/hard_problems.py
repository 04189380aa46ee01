"""Cheap problems that are hard to map: cuts, long valleys, noise, steps and very precise data.

Each is drawn from a seed. Its answer comes from SciPy's constrained minimiser on the smooth chi2.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.optimize import minimize

from cosmoloom.papers.poster.toy import rotation
from cosmoloom.regions.intervals.levels import standard_levels
from cosmoloom.regions.intervals.result import SurrogateRegion

Function = Callable[[np.ndarray], np.ndarray]
Rng = np.random.Generator


def _no_cut(point: np.ndarray) -> np.ndarray:
    return np.ones(1)


@dataclass(frozen=True)
class Problem:
    """Smooth `residuals` with a best fit near `guess`, and what a search sees of them."""

    residuals: Function
    bounds: np.ndarray
    guess: np.ndarray
    pieces: tuple[Function, ...] = (_no_cut,)
    """A point is allowed if, for any one of these, all that it returns is positive."""
    refusal: Callable[[float], float] = lambda chi2: np.nan
    """What is returned beyond a cut."""
    spoil: Callable[[np.ndarray, float], float] = lambda point, chi2: chi2
    """Adds the noise."""

    def chi2(self, point: np.ndarray) -> float:
        return float(np.sum(self.residuals(point) ** 2))

    def allows(self, points: np.ndarray) -> np.ndarray:
        return np.array([any(np.all(p(x) >= 0) for p in self.pieces) for x in points], dtype=bool)

    def __call__(self, point: np.ndarray) -> float:
        chi2 = self.chi2(point)
        return self.spoil(point, chi2) if self.allows(point[None])[0] else self.refusal(chi2)

    @cached_property
    def _axes(self) -> np.ndarray:
        """Rows along which chi2 rises by about one, from the guess."""
        widths = np.ptp(self.bounds, axis=1)
        steps = np.diag(1e-7 * widths)
        slopes = [
            (self.residuals(self.guess + s) - self.residuals(self.guess)) / 1e-7 for s in steps
        ]
        root = np.linalg.qr(np.vstack([np.transpose(slopes), 5 * np.eye(len(steps))]), mode="r")
        return np.linalg.inv(root).T * widths

    def _lowest(self, goal: Function, starts: np.ndarray, level: float) -> np.ndarray:
        """Return the allowed point with chi2 under `level` that minimises `goal`."""
        (low, high), found = self.bounds.T, list(starts)

        def point(z: np.ndarray) -> np.ndarray:
            return self.guess + z @ self._axes

        def room(x: np.ndarray, piece: Function) -> np.ndarray:
            walls = np.append(x - low, high - x) / np.tile(np.linalg.norm(self._axes, axis=0), 2)
            x = np.clip(x, low, high)
            return np.r_[min(level - self.chi2(x), 1e9), piece(x), walls]

        for piece in self.pieces:
            limits = {"type": "ineq", "fun": lambda z, piece=piece: room(point(z), piece)}
            for start in np.linalg.solve(self._axes.T, (starts - self.guess).T).T:
                fit = minimize(
                    lambda z: goal(np.clip(point(z), low, high)),
                    start,
                    method="SLSQP",
                    constraints=limits,
                    options={"eps": 1e-5},
                )
                found.append(np.clip(point(fit.x), low, high))
        within = [x for x in found if max(room(x, piece).min() for piece in self.pieces) > -2e-3]
        return min(within, key=goal)

    def answer(self, rises: list[float], hints: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the least chi2, and the intervals ``(len(rises), d, 2)`` at `rises` above it.

        `hints` are further points to start from. They can only add to the region.
        """
        d, scatter = len(self.guess), np.random.default_rng(0).normal(size=(3, len(self.guess)))
        hints = hints[self.allows(hints)]
        chi2 = np.array([self.chi2(hint) for hint in hints])
        starts = np.vstack([self.guess, self.guess + scatter @ self._axes, hints[chi2.argmin()]])
        best = self._lowest(self.chi2, np.clip(starts, *self.bounds.T), np.inf)
        ends = np.tile(best, (len(rises) + 1, d, 2, 1))
        for step, index, side in np.ndindex(len(rises), d, 2):
            level, sign = self.chi2(best) + rises[step], 1 - 2 * side
            goal = partial(np.dot, sign * np.eye(d)[index] / np.linalg.norm(self._axes[:, index]))
            hint = min([best, *hints[chi2 < level + 0.5]], key=goal)
            starts = np.array([ends[step, index, side], hint])
            ends[step + 1, index, side] = self._lowest(goal, starts, level)
        return self.chi2(best), np.einsum("lisi->lis", ends[1:])

    def end_error(self, region: SurrogateRegion) -> float:
        """Return the worst error of an end at any reported level, in per cent of the width."""
        rises = list(standard_levels(len(self.guess)).values())
        calls = np.array([call.point for call in region.evaluations])
        hints = np.vstack([calls, *(region.spread_points(20, rise) for rise in rises)])
        exact, found = self.answer(rises, hints)[1], [region.intervals(rise) for rise in rises]
        return float(100 * np.max(np.abs(found - exact) / np.ptp(exact, axis=2, keepdims=True)))


def bowl(rng: Rng, d: int = 3, bend: float = 0.0) -> Problem:
    """A rotated Gaussian at the origin with standard deviations near 1, in an off-centre box."""
    whitening = rotation(d, rng) * np.geomspace(0.8, 2, d)

    def residuals(x: np.ndarray) -> np.ndarray:
        return x @ whitening - bend * x[0] ** 2 * whitening[-1]

    return Problem(residuals, rng.uniform(8, 20, (d, 2)) * [-1, 1], np.zeros(d))


def cut(d: int, *pieces: Function, **changes: Callable) -> Callable[[Rng], Problem]:
    return lambda rng: replace(bowl(rng, d), pieces=pieces, **changes)


def curve(
    model: Callable[..., np.ndarray], x: np.ndarray, truth: list, sigma: float, bounds: list
) -> Callable[[Rng], Problem]:
    """A fit of `model` to its own values at `x`, with errors `sigma`."""

    def make(rng: Rng) -> Problem:
        data = model(x, *truth) + sigma * rng.normal(size=len(x))
        return Problem(lambda p: (model(x, *p) - data) / sigma, np.array(bounds), np.array(truth))

    return make


def rough(d: int, spoil: Callable[[np.ndarray, float], float]) -> Callable[[Rng], Problem]:
    return lambda rng: replace(bowl(rng, d, bend=0.15), spoil=spoil)


def jitter(point: np.ndarray) -> float:
    """A normal deviate that is the same at every call of `point`, as numerical noise is."""
    return np.random.default_rng(zlib.crc32(point.tobytes())).normal()


def table(rng: Rng) -> Problem:
    """One term is looked up in a table, as Planck's low multipoles are."""
    smooth = bowl(rng, 3)

    def spoil(x: np.ndarray, chi2: float) -> float:
        first = smooth.residuals(x)[0]
        return chi2 - first**2 + (0.1 * np.round(first / 0.1)) ** 2

    return replace(smooth, spoil=spoil)


def one_parameter(rng: Rng, residuals: Function, *pieces: Function) -> Problem:
    bounds = rng.uniform(6, 12, (1, 2)) * [-1, 1]
    return Problem(residuals, bounds, np.array([0.3]), pieces or (_no_cut,))


def _accident(point: np.ndarray, chi2: float) -> float:
    return np.nan if jitter(point) > 0.84 else chi2


def _decay(t: np.ndarray, a: float, lifetime: float, b: float) -> np.ndarray:
    return a * np.exp(-t / lifetime) + b


def _two_decays(t: np.ndarray, a: float, fast: float, b: float, slow: float) -> np.ndarray:
    return a * np.exp(-fast * t) + b * np.exp(-slow * t)


def _rational(t: np.ndarray, a: float, b: float, c: float, e: float) -> np.ndarray:
    return a * (t**2 + b * t) / (t**2 + c * t + e)


def _line(t: np.ndarray, a: float, centre: float, width: float) -> np.ndarray:
    return a * np.exp(-(((t - centre) / width) ** 2) / 2)


_T = np.linspace(0.1, 5, 30)
_FOUR_WAYS = np.vstack([np.eye(2), -np.eye(2)])
_TWO_DECAYS = [[0, 10], [1.2, 10], [0, 10], [0.01, 1.2]]
_RATIONAL = [[0, 3], [0, 5], [0, 5], [0.01, 5]]
_DECAY = [[0, 10], [0.1, 10], [-3, 3]]

CUTS = {
    "plane": cut(4, lambda x: 0.8 - x[0] - 0.5 * x[1] + 0.3 * x[2] - 0.4 * x[3]),
    "best fit on a plane": cut(3, lambda x: -1.5 - x[0] - x[1], refusal=lambda chi2: np.inf),
    "best fit on a corner": cut(3, lambda x: np.r_[x[0] - 0.7, x[1] - x[2] - 1]),
    "ordered": cut(4, lambda x: np.diff(x[:3]) + 0.3, refusal=lambda chi2: 1e30),
    "inside a circle": cut(3, lambda x: 36 - (x[0] - 5) ** 2 - x[1] ** 2),
    "outside a ball": cut(3, lambda x: (x - [1, 0.5, 0]) @ (x - [1, 0.5, 0]) - 4),
    "a quadrant excluded": cut(3, lambda x: 0.3 - x[0], lambda x: -0.2 - x[1]),
    "a band allowed": cut(3, lambda x: 1 - (x[0] + x[1] - 0.5) ** 2),
    "a band excluded": cut(2, lambda x: 0.6 - x[0], lambda x: x[0] - 1.3),
    "hyperbola": cut(3, lambda x: 0.5 - x[0] * x[1]),
    "wavy": cut(2, lambda x: 0.6 + 0.4 * np.sin(2 * x[1]) - x[0]),
    "a constant penalty": cut(3, lambda x: x[0] + 0.5, refusal=lambda chi2: 1e10),
    "an added penalty": cut(3, lambda x: x[0] + x[1] - 0.5, refusal=lambda chi2: chi2 + 1e6),
    "a steep penalty": cut(2, lambda x: 0.5 - x[0], refusal=lambda chi2: 1e4 * (1 + chi2)),
    "a box excluded": cut(2, *(lambda x, s=s: s @ (x - [1.2, 0]) - 0.7 for s in _FOUR_WAYS)),
    "far from the best fit": cut(3, lambda x: x[0] + 0.5 * x[1] - 6),
    "noise too": cut(3, lambda x: x[0] + 0.5, spoil=lambda x, chi2: chi2 + 0.1 * jitter(x)),
    "accidents too": cut(3, lambda x: x[0] + 0.5, spoil=_accident),
    "six parameters": cut(6, lambda x: np.r_[x[0] + 0.2, 0.5 - x[1] - x[2]]),
}
VALLEYS = {
    "two decays": curve(_two_decays, _T, [3, 3, 2, 0.5], 0.03, _TWO_DECAYS),
    "two close decays": curve(_two_decays, _T, [3, 1.8, 2, 0.7], 0.02, _TWO_DECAYS),
    "rational": curve(_rational, _T, [1, 2, 1, 1], 0.01, _RATIONAL),
    "a slow decay": curve(_decay, _T, [3, 4, 0.5], 0.1, _DECAY),
    "saturation": curve(lambda t, a, b: a * t / (b + t), _T, [5, 9], 0.1, [[0, 50], [0.1, 100]]),
    "power law": curve(lambda t, a, n: a * (t + 9) ** n, _T, [0.1, 2], 2, [[0, 5], [0, 4]]),
    "a product": curve(lambda t, a, b: a * b * t, _T, [1, 2], 0.5, [[0.1, 10], [0.1, 10]]),
    "a weak line": curve(_line, _T, [1, 2.5, 0.5], 0.35, [[0, 5], [1, 4], [0.1, 2]]),
}
PRECISE = {
    "a decay to 1e-8": curve(_decay, _T, [3, 1.2, 0.5], 1e-8, _DECAY),
    "two decays to 1e-6": curve(_two_decays, _T, [3, 3, 2, 0.5], 1e-6, _TWO_DECAYS),
    "rational to 1e-7": curve(_rational, _T, [1, 2, 1, 1], 1e-7, _RATIONAL),
}
ROUGH = {
    "noise of 0.03": rough(3, lambda x, chi2: chi2 + 0.03 * jitter(x)),
    "noise of 0.1": rough(6, lambda x, chi2: chi2 + 0.1 * jitter(x)),
    "noise of 0.3": rough(4, lambda x, chi2: chi2 + 0.3 * jitter(x)),
    "noise of 1": rough(2, lambda x, chi2: chi2 + jitter(x)),
    "steps of 0.5": rough(3, lambda x, chi2: 0.5 * np.round(chi2 / 0.5)),
    "ripples": rough(3, lambda x, chi2: chi2 + 0.15 * np.sin(40 * x[0] + 25 * x[1])),
    "a table": table,
    "one call in five fails": rough(3, _accident),
}
ONE_PARAMETER = {
    "quartic": partial(one_parameter, residuals=lambda x: x**2),
    "two wells": partial(one_parameter, residuals=lambda x: np.r_[x**2 - 2, 0.3 * (x - 1)]),
    "a shelf": partial(one_parameter, residuals=lambda x: np.r_[1.8 * np.tanh(x), x / 6]),
    "on a cut": lambda rng: one_parameter(rng, lambda x: x, lambda x: -1 - x),
}
