"""A stand-in for a replayed likelihood that is about a thousand times faster than a replay.

It is the quadratic at the best fit, bent along the directions in which gradients stray from that
quadratic's (the active subspace of Constantine, Dow & Wang 2014). It grows until it predicts fresh
replays.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cosmoloom.regions.intervals.boundary import coordinates, extremes
from cosmoloom.regions.intervals.levels import standard_levels
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.surrogate.chi2_model import Surrogate
from cosmoloom.regions.surrogate.connections import downhill
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.surrogate.newton import Taylor
from cosmoloom.regions.theory.design import posterior_draws, reflected
from cosmoloom.regions.theory.peak import Peak, Quadratic, measure
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.surrogate.bending import Bending, ridge
from cosmoloom.regions.theory.surrogate.polynomial import Monomials

# New replays, curved terms in each bend, and bends.
_STAGES = (300, 30, 3), (600, 100, 3), (1200, 200, 4), (2000, 280, 6), (3000, 330, 8)
_GRADIENTS = 16, 30  # fewest and most
_FIRST_REACH = 2.0
_END_WEIGHT, _MOST_ENDS = 2.0, 12
_STALLED = 0.7  # the ratio of the errors at two stages
_NOISE_STEP, _NOISE_LINES = 0.15, 12


@dataclass(frozen=True)
class ReplaySurrogate(Surrogate):
    """Predicts a replay's whole table. The bending's variables are ``z @ rotation``."""

    quadratic_part: Quadratic
    rotation: np.ndarray
    bending: Bending
    n_terms: int
    """How many of the table's columns add up to chi2."""
    columns: np.ndarray | None = None
    """Maps the bending's features to what the quadratic leaves of each column."""
    error: float = np.inf
    """The rms error of chi2 at fresh replays from the posterior, before they were fitted too."""

    def table(self, points: np.ndarray) -> np.ndarray:
        """Return each term and derived parameter, ``(n, c)``, at `points` of the unit cube."""
        table = self.quadratic_part(points)
        for start in range(0, len(points), 1024) if self.columns is not None else ():
            y = self.ellipsoid.whiten(points[start : start + 1024]) @ self.rotation
            table[start : start + 1024] += self.bending.features(y) @ self.columns
        return table

    @cached_property
    def minimum(self) -> np.ndarray:
        """The best fit, ``(d,)``."""
        return downhill(self, self.ellipsoid.centre[None])[0]

    @property
    def mode(self) -> Mode:
        """The region around `minimum`, which no call has yet been assigned to."""
        return Mode(self, -1, self.minimum[None], float(self.chi2(self.minimum[None])[0]))

    def covariance(self, points: np.ndarray) -> np.ndarray:
        """Return the covariance, ``(n, n)``, of errors that are taken to be unrelated."""
        return self.error**2 * np.eye(len(points))

    def _blocks(self, z: np.ndarray) -> list[np.ndarray]:
        return [z]

    @cached_property
    def _total(self) -> tuple[np.ndarray, np.ndarray]:
        """The slope and curvature of chi2 at the centre."""
        parts = self.quadratic_part.moved(self.ellipsoid)[2:]
        slope, curvature = (part[..., : self.n_terms].sum(axis=-1) for part in parts)
        return slope, curvature

    @cached_property
    def _bent_at_centre(self) -> float:
        return self.bending(np.zeros((1, len(self.rotation))))[0]

    def _value(self, z: np.ndarray) -> np.ndarray:
        (slope, curvature), bent = (
            self._total,
            self.bending(z @ self.rotation) - self._bent_at_centre,
        )
        return (np.sum((slope + z @ curvature) * z, axis=1) + bent) / self.ellipsoid.height

    def _taylor(self, z: np.ndarray) -> Taylor:
        (slope, curvature), turn, height = self._total, self.rotation, self.ellipsoid.height
        gradient, hessian = self.bending.derivatives(z @ turn)
        return Taylor(
            self._value(z),
            (slope + 2 * z @ curvature + gradient @ turn.T) / height,
            (2 * curvature + turn @ hessian @ turn.T) / height,
        )


def fit_replay(
    replay: Replay,
    peak: Peak,
    rng: np.random.Generator,
    *,
    delta_chi2: float,
    tolerance: float,
    enough: float,
    is_late: Callable[[], bool],
) -> ReplaySurrogate:
    """Fit the replay around `peak`, until the error is under `tolerance` or the stages run out.

    An error of half of `enough` will do, once it has stopped falling.
    """
    peak = measure(replay, peak, thorough=True) if peak.age or not peak.quadratic else peak
    assert peak.quadratic
    frame, d = peak.frame, len(peak.point)
    surrogate = ReplaySurrogate(
        Ellipsoid(peak.point, np.sqrt(delta_chi2) * frame.axes, delta_chi2),
        None,  # type: ignore[arg-type]
        float(replay.total(peak.quadratic.value)),
        _FIRST_REACH * max(1, np.sqrt(4 / delta_chi2)),
        peak.cuts,
        0.0,
        peak.quadratic,
        np.eye(d),
        Bending.none(d),
        len(replay.terms),
    )
    points, table, directions, weights = _stray_directions(replay, surrogate, frame, rng)
    surrogate, importance = (
        replace(surrogate, rotation=np.sqrt(delta_chi2) * directions),
        np.ones(len(points)),
    )
    for size, n_curved, n_bends in _STAGES:
        fresh, n_typical, n_ends = _training_points(surrogate, replay.dear, size, rng)
        fresh_table = replay.table(fresh)
        misses = (surrogate.chi2(fresh) - replay.total(fresh_table))[:n_typical]
        error, before = rms(misses[np.isfinite(misses)]), surrogate.error
        points, table = np.vstack([points, fresh]), np.vstack([table, fresh_table])
        importance = np.append(
            importance, np.repeat([1, _END_WEIGHT], [len(fresh) - n_ends, n_ends])
        )
        bending = surrogate.bending.grown(Monomials(weights, 1 + d + n_curved), min(n_bends, d))
        surrogate = _refitted(
            replace(surrogate, bending=bending, error=error), points, table, importance
        )
        if error < tolerance or _STALLED * before < error < enough / 2 or is_late():
            break
    return surrogate


def rms(values: np.ndarray) -> float:
    """Return the root mean square; infinite if there are no values, or any is NaN."""
    return float(np.nan_to_num(np.sqrt(np.mean(values**2)), nan=np.inf)) if len(values) else np.inf


def replay_noise(replay: Replay, peak: Peak, rng: np.random.Generator) -> float:
    """Return the rms roughness of the replayed chi2, from third differences along short lines."""
    d = len(peak.point)
    ends = rng.normal(size=(2 * _NOISE_LINES, d)) / np.sqrt(d) @ peak.frame.axes
    first, last = np.split(peak.around(ends), 2)
    points = first + _NOISE_STEP * np.arange(4)[:, None, None] * (last - first) / np.sqrt(2)
    with np.errstate(invalid="ignore"):
        bends = np.diff(replay.chi2(np.vstack(points)).reshape(4, -1), 3, axis=0)
    return float(np.sqrt(np.mean(np.where(np.isfinite(bends), bends, 0) ** 2) / 20))


def _stray_directions(
    replay: Replay, surrogate: ReplaySurrogate, frame: Ellipsoid, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return some replays, and whitened axes with weights for how far each is from quadratic."""
    d = len(frame.centre)
    origins = posterior_draws(surrogate.mode, int(np.clip(d, *_GRADIENTS)), rng)
    signs = np.where(frame.whiten(origins) > 0, -1.0, 1.0)
    signs *= np.where(_is_within(origins[:, None] + signs[:, :, None] * frame.axes), 1, -1)
    beside = origins[:, None] + signs[:, :, None] * frame.axes
    signs *= _is_within(beside)
    beside = np.where(signs[:, :, None] != 0, beside, origins[:, None])
    points = np.hstack([origins[:, None], beside]).reshape(-1, d)
    table = replay.table(points)
    with np.errstate(invalid="ignore"):
        strays = replay.total(table - surrogate.table(points)).reshape(len(origins), -1)
        gradients = (strays[:, 1:] - strays[:, :1]) * signs
    gradients = np.where(np.isfinite(gradients), gradients, 0)
    gradients /= np.linalg.norm(gradients, axis=1, keepdims=True) ** 0.5 + 1e-6
    scatter = gradients.T @ gradients
    variances, directions = np.linalg.eigh(0.9 * scatter + 0.1 * np.diag(np.diag(scatter) + 1e-12))
    return points, table, directions, 0.5 * np.maximum(variances / variances[-1], 1e-5) ** 0.25


def _is_within(points: np.ndarray) -> np.ndarray:
    return np.all(np.abs(points - 0.5) <= 0.5, axis=-1)


def _training_points(
    surrogate: ReplaySurrogate, dear: np.ndarray, n: int, rng: np.random.Generator
) -> tuple[np.ndarray, int, int]:
    """Return posterior draws, scaled ones and interval ends; and the first and last counts."""
    best, d = surrogate.minimum, len(surrogate.minimum)
    n_typical, offsets = n // 3, posterior_draws(surrogate.mode, n, rng) - best
    scales = np.append(np.ones(n_typical), rng.uniform(0.3, 1 + 1.8 / np.sqrt(d), n - n_typical))
    mode, levels = (
        surrogate.mode,
        sorted({*standard_levels(d).values(), surrogate.ellipsoid.height}),
    )
    # Among many parameters, most of the ends would show nothing new.
    chosen = np.append(dear, rng.permutation(np.setdiff1d(range(d), dear)))[
        : len(dear) + _MOST_ENDS
    ]

    def goal(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, gradients = coordinates(points)
        return values[:, chosen], gradients[:, chosen]

    patches = (mode.patch(mode.chi2 + level) for level in levels)
    ends = np.vstack(
        [extremes(patch, rng, goal=goal, n_starts=1, precise=False) for patch in patches]
    )
    ends = ends.reshape(-1, d)
    ends = rng.permutation(ends)[: n // 3]
    ends += 0.3 / np.sqrt(d) * offsets[: len(ends)]
    points = np.vstack([best + scales[:, None] * offsets, ends])
    return reflected(points, surrogate.ellipsoid, surrogate.cuts), n_typical, len(ends)


def _refitted(
    surrogate: ReplaySurrogate, points: np.ndarray, table: np.ndarray, importance: np.ndarray
) -> ReplaySurrogate:
    ellipsoid, quadratic, terms = (
        surrogate.ellipsoid,
        surrogate.quadratic_part,
        slice(surrogate.n_terms),
    )
    finite = np.isfinite(table[:, terms]).all(axis=1)
    points, table, d = points[finite], table[finite], points.shape[1]
    rise = table[:, terms].sum(axis=1) - table[:, terms].sum(axis=1).min()
    usual = max(d + 2 * np.sqrt(2 * d), ellipsoid.height)
    errors = (1 + (np.maximum(rise - usual, 0) / 8) ** 2) / importance[finite]
    strays = np.where(np.isfinite(table), table - quadratic(points), 0)
    y = ellipsoid.whiten(points) @ surrogate.rotation
    bending = surrogate.bending.fitted(y, strays[:, terms].sum(axis=1), errors)
    reach = np.max(ellipsoid.radii(points) / np.sqrt(np.maximum(rise / ellipsoid.height, 1)))
    return replace(
        surrogate,
        bending=bending,
        columns=ridge(bending.features(y) / errors[:, None], strays / errors[:, None], 1e-3),
        chi2_centre=float(quadratic.value[terms].sum() + bending(np.zeros((1, d)))[0]),
        reach=max(float(reach), 1.0),
    )
