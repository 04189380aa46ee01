"""The best fit of a replayed likelihood, and its curvature there, by finite differences.

Their steps are short, to follow a bent valley, unless noise or a staircase would show in them.
"""

from dataclasses import dataclass, replace
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from cosmoloom.regions.surrogate.cuts import ON_CUT, Cuts
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid, whitening_change
from cosmoloom.regions.surrogate.newton import absolute
from cosmoloom.regions.theory.design import reflected
from cosmoloom.regions.theory.products.process import triangle
from cosmoloom.regions.theory.replay import Replay

LONGEST_AXIS = 0.3
"""In the unit cube: about the standard deviation of a flat distribution."""

_SHORTEST_STEP, _LONGEST_STEP = 0.1, 0.6  # in standard deviations
_STEP_SQUARED_PER_NOISE = 70  # and parameter: noise then moves the quadratic by 0.02
_NEGLIGIBLE_NOISE = 1e-3
_NOISE_LINES, _NOISE_ORDER = 8, 6
_DAMPINGS = np.array([0, 0.03, 0.3, 3, 30, 1e3])
_ALWAYS_MEASURED_PAIRS = 60
_STEPS_PER_FULL_STENCIL = 5
_MAX_STEPS, _MAX_REPLAYS = 60, 20_000
_SOLVED = 0.002  # a fall in chi2, for each parameter
_SETTLED_CHANGE = 3.0  # of the length of any axis
_ROUNDING = 1e-4  # of chi2, which some likelihoods give in single precision


class Quadratic(NamedTuple):
    """Each column of a replay as ``value + z @ slope + z @ curvature @ z``, whitened by `frame`."""

    frame: Ellipsoid
    value: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the table at `points`."""
        z = self.frame.whiten(points)
        bent = np.tensordot(z, self.curvature, 1) + self.slope
        return self.value + np.einsum("nd,ndc->nc", z, bent)

    def moved(self, frame: Ellipsoid) -> "Quadratic":
        """Return the same function in another frame."""
        shift, turn = self.frame.whiten(frame.centre), frame.axes @ self.frame.whitening
        slope = turn @ (self.slope + 2 * np.tensordot(shift, self.curvature, 1))
        curvature = np.moveaxis(turn @ np.moveaxis(self.curvature, 2, 0) @ turn.T, 0, 2)
        return Quadratic(frame, self(frame.centre[None])[0], slope, curvature)


@dataclass(frozen=True)
class Peak:
    """The lowest point found, the replay there, and a frame whose axes are about one sigma long."""

    frame: Ellipsoid
    row: np.ndarray
    cuts: Cuts
    quadratic: Quadratic | None = None
    age: int = _STEPS_PER_FULL_STENCIL
    """Large steps made since the curvature among the nuisance parameters was measured."""
    noise: float = 0.0
    """The rms roughness of the replayed chi2 there."""

    @property
    def point(self) -> np.ndarray:
        """Where it lies in the unit cube."""
        return self.frame.centre

    def marginal(self, chosen: np.ndarray) -> Ellipsoid:
        """See `marginal`."""
        return marginal(self.frame, chosen)

    def around(self, offsets: np.ndarray) -> np.ndarray:
        """Return the points at these `offsets`, ``(n, d)``, mirrored in any wall or cut."""
        return reflected(self.point + offsets, self.frame, self.cuts)


def marginal(frame: Ellipsoid, chosen: np.ndarray) -> Ellipsoid:
    """Return the frame that whitens the parameters `chosen`, with the others free."""
    return Ellipsoid(frame.centre[chosen], triangle(frame.axes[:, chosen]), frame.height)


def climb(replay: Replay, peak: Peak, start: np.ndarray, low: np.ndarray, high: np.ndarray) -> Peak:
    """Take damped Newton steps from `start`, between `low` and `high`, with `peak`'s frame."""
    peak = replace(peak, frame=replace(peak.frame, centre=start), row=replay.table(start[None])[0])
    peak, last = replace(peak, noise=roughness(replay, peak)), replay.n_replays + _MAX_REPLAYS
    path = [start, start]
    while len(path) < _MAX_STEPS and replay.n_replays < last:
        before, axes = replay.rank(peak.row), peak.frame.axes
        peak = _step(replay, measure(replay, peak), path[-2], low, high)
        after, path = replay.rank(peak.row), [*path, peak.point]
        fall = np.inf if after[0] < before[0] else before[1] - after[1]
        peak = replace(peak, age=peak.age + (fall > 10))
        changes = np.linalg.svd(axes @ peak.frame.whitening, compute_uv=False)
        is_whitened = max(changes.max(), 1 / changes.min()) < _SETTLED_CHANGE
        solved = max(_SOLVED * len(start), 1e-3 * peak.frame.height**2)
        if is_whitened and fall < max(solved, 2 * peak.noise):
            # What looked like noise at the start may have been the steepness there.
            assumed = peak.noise
            if assumed > _NEGLIGIBLE_NOISE and len(path) > 4:
                peak = replace(peak, noise=roughness(replay, peak))
            if peak.noise >= assumed / 3:
                break
    return peak


def roughness(replay: Replay, peak: Peak) -> float:
    """Return the replay's rms noise, by high differences along lines (Moré & Wild 2011)."""
    d, n_points = len(peak.point), _NOISE_ORDER + 2
    z = 2 * np.random.default_rng(0).normal(size=(2 * _NOISE_LINES, d)) / np.sqrt(d)
    first, last = np.split(peak.around(z @ peak.frame.axes), 2)
    points = first + np.linspace(0, 0.25, n_points)[:, None, None] * (last - first)
    with np.errstate(invalid="ignore"):
        bends = np.diff(replay.chi2(np.vstack(points)).reshape(n_points, -1), _NOISE_ORDER, axis=0)
    squares = np.where(np.isfinite(bends), bends, 0) ** 2
    return float(np.sqrt(squares.mean() / comb(2 * _NOISE_ORDER, _NOISE_ORDER)))


def measure(replay: Replay, peak: Peak, *, thorough: bool = False) -> Peak:
    """Measure the quadratic about `peak`, and fit the frame to it.

    Most of the cross terms among many nuisance parameters are kept from before, unless `thorough`.
    They are then central differences too, which a bent valley does not bias.
    """
    frame, d = peak.frame, len(peak.point)
    first, second = np.triu_indices(d, 1)
    is_central = thorough
    thorough |= len(first) <= _ALWAYS_MEASURED_PAIRS or peak.age >= _STEPS_PER_FULL_STENCIL
    if not thorough:
        chosen = second < len(replay.dear)
        first, second = first[chosen], second[chosen]
    step = np.sqrt(_STEP_SQUARED_PER_NOISE * d * peak.noise)
    step = np.clip(step, _SHORTEST_STEP, _LONGEST_STEP) * np.sqrt(frame.height)
    reach = step * np.sort(np.abs(frame.axes), axis=0)[-2:].sum(axis=0)
    step *= (shrink := min(1.0, 0.45 / reach.max()))
    inner = replace(frame, centre=_with_room(peak, step, shrink * reach))
    axes = step * np.eye(d)
    pairs = axes[first] + axes[second]
    z = np.vstack([np.zeros(d), axes, -axes, pairs, -pairs[: len(pairs) * is_central]])
    table = replay.table(np.clip(inner.centre + z @ frame.axes, 0, 1))
    with np.errstate(invalid="ignore"):
        rises = table[1:] - table[0]
        rises[~np.isfinite(rises)] = np.nan
    up, down, across, back = np.split(rises, [d, 2 * d, 2 * d + len(pairs)])
    up, down = np.where(np.isnan(up), -down, up), np.where(np.isnan(down), -up, down)
    curvature = np.zeros((d, d, table.shape[1]))
    if peak.quadratic:
        curvature = peak.quadratic.moved(inner).curvature
    cross = across - up[first] - up[second]
    if is_central:
        cross = (cross + back - down[first] - down[second]) / 2
    curvature[first, second] = curvature[second, first] = cross / 2 / step**2
    curvature[range(d), range(d)] = (up + down) / 2 / step**2
    parts = table[0], (up - down) / 2 / step, curvature
    quadratic = Quadratic(inner, *(np.where(np.isfinite(part), part, 0) for part in parts)).moved(
        frame
    )

    slopes = frame.whitening @ replay.total(quadratic.slope)
    on_wall = ((frame.centre <= 0) & (slopes > 0)) | ((frame.centre >= 1) & (slopes < 0))
    distances, normals = (part[0] for part in peak.cuts.linearised(frame.centre[None]))
    normals = normals[distances > -100 * ON_CUT]
    across = normals @ frame.axes.T
    pushes = np.maximum(-across @ replay.total(quadratic.slope), 0) / np.sum(across**2, axis=1)
    pressed = np.vstack([np.diag(slopes)[on_wall], pushes[:, None] * normals]) / 2
    change = whitening_change(frame.axes, replay.total(quadratic.curvature), pressed, LONGEST_AXIS)
    height = max(1.0, _ROUNDING * abs(replay.rank(peak.row)[1]))
    frame = Ellipsoid(frame.centre, theory_first(change @ frame.axes, replay.dear), height)
    age = 0 if thorough else peak.age
    return replace(peak, frame=frame, quadratic=quadratic.moved(frame), age=age)


def theory_first(axes: np.ndarray, dear: np.ndarray) -> np.ndarray:
    """Turn `axes` so that only the first few move the parameters `dear`."""
    order = np.append(dear, np.setdiff1d(range(len(axes)), dear))
    return triangle(axes[:, order])[:, np.argsort(order)]


def _with_room(peak: Peak, step: float, reach: np.ndarray) -> np.ndarray:
    """Return the nearest point that is two steps from every cut, and `reach` from the walls."""
    frame, point = peak.frame, peak.point
    across = np.abs(peak.cuts.linearised(point[None])[1][0] @ frame.axes.T)
    room = 1.1 * step * np.sort(across, axis=1)[:, -2:].sum(axis=1)
    point = peak.cuts.tightened(room).project(point[None], frame.metric)[0]
    lowest, highest = reach - point, 1 - reach - point
    return point + _least_squares(frame.whitening.T, np.zeros(len(point)), lowest, highest)


def _least_squares(
    matrix: np.ndarray, target: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    size = np.linalg.norm(matrix, axis=0)
    return lsq_linear(matrix / size, target, (low * size, high * size), method="bvls").x / size


def _step(
    replay: Replay, peak: Peak, earlier: np.ndarray, low: np.ndarray, high: np.ndarray
) -> Peak:
    """Try steps of several lengths, and on from an `earlier` point of a valley; take the best."""
    assert peak.quadratic
    frame, trials = peak.frame, []
    slope, curvature = replay.total(peak.quadratic.slope), replay.total(peak.quadratic.curvature)
    for damping in _DAMPINGS:
        root = np.linalg.cholesky(absolute(curvature) + (damping + 1e-4) * np.eye(len(slope)))
        matrix, target = (frame.whitening @ root).T, -np.linalg.solve(root, slope) / 2
        trial = peak.point + _least_squares(matrix, target, low - peak.point, high - peak.point)
        trials.append(peak.cuts.project(trial[None], matrix.T @ matrix)[0])
    onward = trials[0] + np.outer([0.5, 1.5], trials[0] - earlier)
    points = np.vstack([trials, (trials[0] + peak.point) / 2, onward])
    points = np.where(points < 1e-12, 0, np.where(points > 1 - 1e-12, 1, points))
    points = replay.box.drawn_back(np.clip(points, low, high), peak.point)
    points = points[peak.cuts.excess(points) < ON_CUT]
    points, rows = np.vstack([peak.point, points]), np.vstack([peak.row, replay.table(points)])
    best = min(range(len(rows)), key=lambda n: replay.rank(rows[n]))
    return replace(peak, frame=replace(frame, centre=points[best]), row=rows[best])
