"""Choosing the last pass's amplitudes so that the training patches pass for their exact runs.

Power is compared in bands, both over the patch and place by place. A patch has one spectrum but
hundreds of haloes, so only the second tells how a correction should depend on the halo.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import fft, ndimage, special

from cosmoloom.distributions.binning import cell_indices
from cosmoloom.emulation.transport.features import Surroundings, blocks
from cosmoloom.emulation.transport.passes import Finish, combine
from cosmoloom.emulation.transport.patches import Patch
from cosmoloom.runtime.mesh.cloud_in_cell import deposit
from cosmoloom.runtime.parallel import World
from cosmoloom.statistics.groups import LINKING_LENGTH
from cosmoloom.statistics.linking import find_groups

BANDS = (0.25, 0.5, 1.0, 1.9, 2.9)  # wavenumbers per spacing
BAND_WIDTH = 0.18  # standard deviation in ln k
PLACE = 4  # spacings across the blocks in which power is averaged
PLACE_BLUR = 0.8  # blocks; without it a halo that has slipped across a wall would count twice
MESH_CELLS, KEPT_MODES = 8, 5  # per block: of the density mesh, and of those the bands need
HALO_THRESHOLDS = (25, 50, 150)  # particles
PRIOR_HALOES = 10  # added to each count, so that a class of a few haloes matters little
THRESHOLD_WIDTH = 0.15  # in ln size; soft counts have a slope and less noise

# Weights beside that of a band's log power:
CORRELATION_WEIGHT = 0.3  # of sqrt(1 - r), so that 0.005 in r costs as much as 2% in power
HALO_WEIGHT = 0.3
REDSHIFT_SPACE_WEIGHTS = np.array([1.0, 1.0, 1.0, 1.0, 0.3])

ITERATIONS = 4
NUDGE = 0.04  # of an amplitude, for finite differences; much less would change no halo count
PRIOR_WEIGHT = 0.02  # of an amplitude's departure from where it started
DAMPINGS = (1e-3, 1e-2, 1e-1, 1.0)  # tried in turn until a step lowers the cost
CONVERGED = 0.02  # relative fall in cost below which another iteration is not worth its time

Residuals = Callable[[np.ndarray], np.ndarray]


class Mismatch:
    """Compares particles with the exact run, wherever the patch is usable."""

    def __init__(self, patch: Patch) -> None:
        self._patch = patch
        self._n_places = n = max(2, round(patch.side / PLACE))
        whole = fft.fftfreq(KEPT_MODES * n, 1 / (KEPT_MODES * n)).round().astype(int)
        self._kept = np.ix_(whole, whole, np.arange(KEPT_MODES * n // 2 + 1))
        k = np.sqrt(sum(np.square(axis) for axis in self._kept)) * 2 * np.pi / patch.side
        log_k = np.log(np.maximum(k, 1e-9)).astype(np.float32)
        self._filters = [
            np.exp(-0.5 * ((log_k - float(np.log(c))) / BAND_WIDTH) ** 2) for c in BANDS
        ]

        points = patch.exact_points()
        places = cell_indices(points, n, box_size=patch.side)
        counts = np.maximum(np.bincount(places, minlength=n**3), 1)
        self._weights = np.bincount(places, patch.usable, n**3) / counts
        self._weights /= self._weights.sum()
        self._bands = self._band_pass(points)
        self._power = self._local_means(self._bands, self._bands)
        self._redshift_power = self._redshift_space_power(points, patch.exact["velocity"])
        self._haloes = self._soft_halo_counts(points)

    def power_ratios(self, points: np.ndarray) -> np.ndarray:
        """Power over the exact run's, in each band."""
        bands = self._band_pass(points)
        return self._local_means(bands, bands) @ self._weights / (self._power @ self._weights)

    def of_positions(self, points: np.ndarray) -> np.ndarray:
        """Residuals in power, in cross-correlation and in halo counts."""
        bands = self._band_pass(points)
        power, cross = self._local_means(bands, bands), self._local_means(bands, self._bands)
        norms = np.sqrt((power @ self._weights) * (self._power @ self._weights))
        decorrelation = np.maximum(1 - cross @ self._weights / norms, 0)
        return np.concatenate(
            [
                self._compare(power, self._power).ravel(),
                CORRELATION_WEIGHT * np.sqrt(decorrelation),
                HALO_WEIGHT * np.log(self._soft_halo_counts(points) / self._haloes),
            ]
        )

    def of_velocities(self, points: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        """Residuals in redshift-space power."""
        power = self._redshift_space_power(points, velocities)
        residuals = self._compare(power, self._redshift_power)
        return (REDSHIFT_SPACE_WEIGHTS[:, None] * residuals).ravel()

    def _compare(self, power: np.ndarray, exact: np.ndarray) -> np.ndarray:
        """For each band, the log of the ratio of mean powers, then the difference at each place."""
        mean = (exact @ self._weights)[:, None]
        local = 2 * (np.sqrt(power) - np.sqrt(exact)) * np.sqrt(self._weights / mean)
        return np.hstack([np.log((power @ self._weights)[:, None] / mean), local])

    def _band_pass(self, points: np.ndarray) -> list[np.ndarray]:
        mesh = deposit(np.zeros((MESH_CELLS * self._n_places,) * 3, "f4"), points, self._patch.side)
        modes = fft.rfftn(mesh)[self._kept]
        return [fft.irfftn(modes * band, (len(modes),) * 3) for band in self._filters]

    def _local_means(self, first: list[np.ndarray], second: list[np.ndarray]) -> np.ndarray:
        """The product of two fields' bands around each place; shape ``(n_bands, n_places)``."""
        means = []
        for a, b in zip(first, second, strict=True):
            blocks = (a * b).reshape((self._n_places, KEPT_MODES) * 3)
            sums = blocks.sum(axis=1).sum(axis=2).sum(axis=3, dtype=float)
            means.append(ndimage.gaussian_filter(sums, PLACE_BLUR, mode="wrap").ravel())
        return np.array(means)

    def _redshift_space_power(self, points: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        """Local power, summed over the three axes as lines of sight."""
        shifts = self._patch.growth_rate * velocities
        views = (self._band_pass(points + shifts * axis) for axis in np.eye(3, dtype=np.float32))
        return np.sum([self._local_means(bands, bands) for bands in views], axis=0)

    def _soft_halo_counts(self, points: np.ndarray) -> np.ndarray:
        side = self._patch.side
        length = LINKING_LENGTH * np.cbrt(self._patch.mass)
        groups = find_groups(points, length, side)
        sizes = np.bincount(groups)
        large = np.flatnonzero(sizes > HALO_THRESHOLDS[0] / 2)
        shares = np.bincount(groups, self._patch.usable)[large] / sizes[large]
        excess = np.log(sizes[large] / np.array(HALO_THRESHOLDS)[:, None])
        return special.expit(excess / THRESHOLD_WIDTH) @ shares + PRIOR_HALOES


class _Trial:
    """A patch's particles as any amplitudes would leave them."""

    def __init__(self, patch: Patch, finish: Finish) -> None:
        particles = patch.particles
        surroundings = Surroundings(particles, finish.view, patch.side, mass=patch.mass)
        self._moves = np.empty((len(finish.position_amplitudes), 3, len(particles)), np.float32)
        self._kicks = np.empty((len(finish.velocity_amplitudes), 3, len(particles)), np.float32)
        for rows in blocks(len(particles)):
            terms = finish.terms(particles["id"][rows], surroundings.features(rows))
            self._moves[..., rows], self._kicks[..., rows] = terms
        self._points = particles["position"] + particles["move"]
        self._velocities = particles["velocity"]
        self._mismatch = Mismatch(patch)

    def points(self, amplitudes: np.ndarray) -> np.ndarray:
        return self._points + combine(amplitudes, self._moves)

    def position_residuals(self, amplitudes: np.ndarray) -> np.ndarray:
        return self._mismatch.of_positions(self.points(amplitudes))

    def velocity_residuals(self, points: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
        velocities = self._velocities + combine(amplitudes, self._kicks)
        return self._mismatch.of_velocities(points, velocities)


def calibrate(finish: Finish, patches: Sequence[Patch], world: World) -> Finish:
    """Refine the amplitudes of positions, then of velocities, on all ranks' patches. Collective."""
    trials = [_Trial(patch, finish) for patch in patches]
    positions = [trial.position_residuals for trial in trials]
    moves = _least_squares(positions, finish.position_amplitudes, world)
    velocities = [partial(trial.velocity_residuals, trial.points(moves)) for trial in trials]
    kicks = _least_squares(velocities, finish.velocity_amplitudes, world)
    return finish._replace(position_amplitudes=moves, velocity_amplitudes=kicks)


def _least_squares(own: Sequence[Residuals], start: np.ndarray, world: World) -> np.ndarray:
    """Levenberg-Marquardt on residuals that are spread over the ranks."""
    identity = np.eye(len(start))

    def residuals(amplitudes: np.ndarray) -> np.ndarray:
        by_patch = world.joined([function(amplitudes) for function in own])
        prior = PRIOR_WEIGHT * (amplitudes - start)
        return np.concatenate([np.concatenate(by_patch) / len(by_patch) ** 0.5, prior])

    amplitudes, current = start, residuals(start)
    for _ in range(ITERATIONS):
        slopes = np.array([residuals(amplitudes + NUDGE * e) - current for e in identity]) / NUDGE
        cost = current @ current
        for damping in DAMPINGS:
            step = np.linalg.solve(slopes @ slopes.T + damping * identity, slopes @ current)
            proposal = residuals(amplitudes - step)
            if world.broadcast(proposal @ proposal < cost):
                amplitudes, current = world.broadcast(amplitudes - step), proposal
                break
        if world.broadcast(current @ current > (1 - CONVERGED) * cost):
            break
    return amplitudes
