"""A periodic mesh in slabs, transformed in place.

Each rank transforms its own planes along y and z. The transform along x needs lines that cross all
slabs, so the ranks lend each other a few rows of y at a time, and no second copy is ever made.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import fft

from cosmoloom.runtime.mesh.cloud_in_cell import add_to_planes
from cosmoloom.runtime.mesh.columns import Columns
from cosmoloom.runtime.mesh.slabs import Slabs
from cosmoloom.runtime.threads import Threads

T = TypeVar("T")

BLOCK_CELLS = 2**16  # each FFT call works on at least this many cells, which stay in the cache
ROUNDS = 32  # of lending in one transform; more need less memory, and more messages
MARGIN = 4  # cells of periodic copies that `Mesh.padded` has room for at each face in x and z
LINE_PADDING = 10  # both margins, and room to read a vector of eight from any cell


class Modes(NamedTuple):
    """Some Fourier coefficients of a mesh of n cells a side, as `scipy.fft.rfftn` gives them.

    Attributes
    ----------
    values
        Shape ``(n, len(y), n // 2 + 1)``: all x, some y, and the non-negative half of z.
    y
        The indices along y, in ``range(n)``.
    """

    values: np.ndarray
    y: range

    def wavenumbers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Signed whole numbers of waves across the box, shaped to broadcast with `values`."""
        n = len(self.values)
        signed = (np.arange(n) + n // 2) % n - n // 2
        return signed[:, None, None], signed[self.y, None], np.arange(n // 2 + 1)


class Mesh:
    """This rank's planes of a cubic single-precision mesh, at first zero. Methods are collective.

    Attributes
    ----------
    values
        Shape ``(len(slabs.own), n, n)``.
    padded
        The same from plane and cell `MARGIN` on, with margins that `fill_margins` fills.
    """

    def __init__(self, slabs: Slabs, threads: Threads) -> None:
        n = slabs.n_slices
        self.slabs, self._threads = slabs, threads
        self.padded = np.zeros((len(slabs.own) + 2 * MARGIN, n, n + n % 2 + LINE_PADDING), "f4")
        self._planes = self.padded[MARGIN:-MARGIN]
        self.values = self._planes[:, :, MARGIN : MARGIN + n]
        self._spectrum = self._planes.view(np.complex64)[:, :, : n // 2 + 1]
        self._block = max(1, BLOCK_CELLS // n**2)

    @classmethod
    def of_columns(cls, columns: Columns, n_cells: int, threads: Threads) -> "Mesh":
        """The cloud-in-cell counts of sorted particles: the same bits on any ranks and threads.

        A column must be at least two cells wide.
        """
        n_slices, first = columns.slabs.n_slices, columns.slabs.own.start
        mesh = cls(Slabs(columns.slabs.edges * n_cells // n_slices, columns.slabs.world), threads)

        def add(start: int, stop: int) -> None:
            low, high = ((first + i) * n_cells // n_slices for i in (start, stop))
            planes = mesh._planes[low - mesh.slabs.own.start :][: high - low]
            rows = columns.rows[columns.offsets[start, 0] : columns.offsets[stop, -1]]
            add_to_planes(planes, low, rows, n_cells / columns.period, MARGIN)

        # Planes take from their slices and the one before. For the first slice that is the last
        # of the box, which one pass over all would count twice.
        add(0, min(len(columns.slabs.own), 1))
        threads.loop(
            lambda start, stop: add(start + 1, stop + 1), max(len(columns.slabs.own) - 1, 0)
        )
        return mesh

    def deposit(self, positions: np.ndarray, period: float) -> None:
        """Add the cloud-in-cell counts of any rank's `positions`, which may lie anywhere."""
        slabs, scale = self.slabs, self.slabs.n_slices / period
        if slabs.world.size > 1:
            planes = np.floor(positions[:, 0].astype(float) * scale).astype(np.int64)
            both = np.stack([planes, planes + 1], axis=1)
            wanted = np.ones(both.shape, bool)
            wanted[:, 1] = slabs.owner(planes) != slabs.owner(planes + 1)
            positions = slabs.send_home(positions[np.nonzero(wanted)[0]], both[wanted])
        add_to_planes(self._planes, slabs.own.start, np.ascontiguousarray(positions), scale, MARGIN)

    def read_modes(self, work: Callable[[Modes], T]) -> list[T]:
        """Apply `work`, in threads, to this rank's blocks of modes. The values are lost.

        The blocks, joined in rank order, are the same on any ranks. `work` may keep them.
        """
        return self._transform(work, forward=True, back=False)

    def filter(self, work: Callable[[Modes], None]) -> None:
        """Let `work` change the modes in place, and return to real space."""
        self._transform(work, forward=True, back=True)

    def set_modes(self, work: Callable[[Modes], None]) -> None:
        """Replace the values by the field whose modes `work` writes over zeros."""
        self._transform(work, forward=False, back=True)

    def fill_margins(self) -> None:
        """Copy into the margins of `padded` what lies beyond this rank's faces in x and z."""
        n = self.slabs.n_slices

        def wrap_lines(start: int, stop: int) -> None:
            lines = self._planes[start:stop]
            lines[:, :, :MARGIN] = lines[:, :, n : n + MARGIN]
            lines[:, :, n + MARGIN :] = lines[:, :, MARGIN : lines.shape[2] - n]

        self._threads.loop(wrap_lines, len(self._planes))
        sides = self.slabs.ghosts(MARGIN, MARGIN)
        self.slabs.world.swap(*([(r, self.padded[i + MARGIN]) for r, i in side] for side in sides))

    def _transform(self, work: Callable[[Modes], T], *, forward: bool, back: bool) -> list[T]:
        n, world, threads = self.slabs.n_slices, self.slabs.world, self._threads
        planes = [slice(x, x + self._block) for x in range(0, len(self._planes), self._block)]
        blocks = [range(y, min(y + self._block, n)) for y in range(0, n, self._block)]
        shares = Slabs.even(len(blocks), world)
        longest = int(np.diff(shares.edges).max())
        at_once = (
            longest if world.size == 1 else -(-longest // (ROUNDS * threads.size)) * threads.size
        )
        outcomes = []
        if forward:
            threads.run(self._transform_planes, planes)
        for done in range(0, longest, at_once):
            turn = [[blocks[i] for i in shares.of(r)[done:][:at_once]] for r in range(world.size)]
            outcomes += self._along_x(turn, work, forward, back)
        if back:
            threads.run(self._restore_planes, planes)
        return outcomes

    def _along_x(
        self, turn: list[list[range]], work: Callable[[Modes], T], forward: bool, back: bool
    ) -> list[T]:
        """One round, in which each rank works on its blocks in `turn`."""
        slabs, spectrum, world = self.slabs, self._spectrum, self.slabs.world
        others = [rank for rank in range(world.size) if rank != world.rank]

        def new_block(y: range) -> np.ndarray:
            allocate = np.empty if forward else np.zeros
            return allocate((slabs.n_slices, len(y), spectrum.shape[2]), np.complex64)

        gathered = {y: new_block(y) for y in turn[world.rank] if others}
        lent = [(rank, spectrum[:, y.start : y.stop]) for rank in others for y in turn[rank]]
        borrowed = [
            (rank, block[slabs.edges[rank] : slabs.edges[rank + 1]])
            for rank in others
            for block in gathered.values()
        ]

        def solve(y: range) -> T:
            block = gathered[y] if others else new_block(y)
            own = block[slabs.own.start : slabs.own.stop]
            if forward:
                own[...] = spectrum[:, y.start : y.stop]
                _in_place(fft.fft, block)
            outcome = work(Modes(block, y))
            if back:
                _in_place(fft.ifft, block)
                spectrum[:, y.start : y.stop] = own
            return outcome

        if forward:
            world.swap(lent, borrowed)
        outcomes = self._threads.run(solve, turn[world.rank])
        if back:
            world.swap(borrowed, lent)
        return outcomes

    def _transform_planes(self, x: slice) -> None:
        self._spectrum[x] = fft.rfft2(self.values[x])

    def _restore_planes(self, x: slice) -> None:
        lines = fft.ifft(self._spectrum[x], axis=1, overwrite_x=True)
        self.values[x] = fft.irfft(lines, self.slabs.n_slices)


def _in_place(transform: Callable[..., np.ndarray], block: np.ndarray) -> None:
    result = transform(block, axis=0, overwrite_x=True)
    if not np.may_share_memory(result, block):
        block[...] = result
