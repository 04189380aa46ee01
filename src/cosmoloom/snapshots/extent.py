"""Whether particles fill a box: the check on every unit of length, recorded or not."""

from functools import cached_property

import numpy as np

from cosmoloom.snapshots.pieces import Files

N_SAMPLED = 2048
N_TO_FILL_A_BOX = 1000  # fewer may lie anywhere in it
GROSS = 30  # half-way, in the logarithm, to a factor of 1000


class Extent:
    """Where the stored coordinates lie. The last rows usually tell; if not, all are read once."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._many = files.n_particles >= N_TO_FILL_A_BOX
        self._least_span = 0.98 - 1 / np.cbrt(files.n_particles) if self._many else 1 / GROSS
        self._last = next(files.stored_positions(N_SAMPLED)).T.copy()

    @cached_property
    def _sample(self) -> np.ndarray:
        """An even sample, shape ``(3, n)``, with the extremes of each axis."""
        step = self._files.n_particles // N_SAMPLED | 1
        kept = []
        for positions in self._files.stored_positions(2**19):
            extremes = [[axis.min(), axis.max()] for axis in positions.T]
            kept += [positions[::step].T.copy(), np.array(extremes)]
        return np.hstack(kept)

    @property
    def span(self) -> float:
        return float(np.ptp(self._sample, axis=1).max())

    def plainly_fills(self, side: float) -> bool:
        """Whether the last rows alone run from wall to wall."""
        spans = np.ptp(self._last, axis=1) / side
        return bool(self._many and np.median(spans) > self._least_span and spans.max() < 1.01)

    def fills(self, side: float, *, images: bool = False) -> bool:
        """Whether the particles fill a box, but for strays or, if allowed, periodic `images`."""
        if self.plainly_fills(side):
            return True
        sample, span = self._sample / side, self.span / side
        bulk = np.ptp(np.quantile(sample, [0.1, 0.9], axis=1), axis=0).mean()
        if bulk > 1:
            whole = abs(span - round(span)) < 0.05 or not self._many
            return bool(images and whole and 1.5 * self._many < span < GROSS)
        # Particles that have left the box did so on both sides.
        spills = sample.min() >= 0 and span < 1.3 and np.mean(sample > sample.min() + 1.02) > 0.01
        return bool(span >= self._least_span and not (self._many and spills))

    def fills_another_cube(self, side: float) -> bool:
        """Whether they fill a cube at the origin that is not the box."""
        if not self._many or 0.95 < self._last.max() / side < 1.01:
            return False
        corners = self._sample.min(axis=1), self._sample.max(axis=1) - self.span
        return bool(np.abs(corners).max() < 0.1 * self.span) and not self.fills(side, images=True)
