"""A periodic mesh in slabs, transformed in place.

Each rank transforms its own planes along y and z. The transform along x needs lines that cross all
slabs, so the ranks lend each other a few rows of y at a time, and no second copy is ever made.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from ducc0 import fft

from cosmoloom.runtime.mesh.cloud_in_cell import add_to_planes
from cosmoloom.runtime.mesh.columns import Columns
from cosmoloom.runtime.mesh.cubic_splines import MARGIN, add_splines
from cosmoloom.runtime.mesh.slabs import Slabs
from cosmoloom.runtime.threads import Threads

T = TypeVar("T")

BLOCK_CELLS = 2**16  # each FFT along x works on at least this many cells, which stay in the cache
ROUNDS = 32  # of lending in one transform; more need less memory, and more messages
INVERSE = {"forward": False, "inorm": 2}  # with the factor of 1/n


class Modes(NamedTuple):
    """Some Fourier coefficients of a mesh of n cells a side, as `scipy.fft.rfftn` gives them.

    Attributes
    ----------
    values
        Shape ``(n, len(y), n // 2 + 1)``: all x, some y, and the non-negative half of z. In
        `Mesh.filter` that half may end sooner.
    y
        The indices along y, in ``range(n)``.
    """

    values: np.ndarray
    y: range

    def wavenumbers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Signed whole numbers of waves across the box, shaped to broadcast with `values`."""
        n = len(self.values)
        signed = (np.arange(n) + n // 2) % n - n // 2
        return signed[:, None, None], signed[self.y, None], np.arange(self.values.shape[2])


class _Block(NamedTuple):
    """The modes with these indices along `y`, and the first `depth` along z."""

    y: range
    depth: int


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
        self.padded = np.zeros((len(slabs.own) + 2 * MARGIN, n, n + n % 2 + 2 * MARGIN), "f4")
        self._planes = self.padded[MARGIN:-MARGIN]
        self.values = self._planes[:, :, MARGIN : MARGIN + n]
        self._spectrum = self._planes.view(np.complex64)[:, :, : n // 2 + 1]
        self._block = max(1, BLOCK_CELLS // n**2)

    @classmethod
    def of_columns(cls, columns: Columns, threads: Threads) -> "Mesh":
        """The counts of sorted particles as cubic splines: the same bits on any ranks and threads.

        Lengths are in cells, and a column must be at least two wide.
        """
        n, n_slices, own = round(columns.period), columns.slabs.n_slices, columns.slabs.own
        mesh = cls(Slabs(-(-columns.slabs.edges * n // n_slices), columns.slabs.world), threads)

        def add(start: int, stop: int) -> None:
            low, high = (-(-(own.start + i) * n // n_slices) for i in (start, stop))
            planes = mesh._planes[low - mesh.slabs.own.start :][: high - low]
            for i, offsets in enumerate(columns.offsets[start : stop + 2], own.start + start - 1):
                add_splines(planes, low - i // n_slices * n, columns.rows[offsets[0] : offsets[-1]])
            for z in range(MARGIN):
                planes[:, :, n + z] += planes[:, :, z]
                planes[:, :, MARGIN + z] += planes[:, :, n + MARGIN + z]

        threads.loop(add, len(own))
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

    def filter(self, work: Callable[[Modes], None], highest: float = np.inf) -> None:
        """Let `work` change the modes in place, and return to real space.

        Modes of more than `highest` waves across the box may be left out, which makes them zero.
        """
        self._transform(work, forward=True, back=True, highest=highest)

    def set_modes(self, work: Callable[[Modes], None]) -> None:
        """Replace the values by the field whose modes `work` writes over zeros."""
        self._transform(work, forward=False, back=True)

    def fill_margins(self) -> None:
        """Copy into the margins of `padded` what lies beyond this rank's faces in x and z."""
        n = self.slabs.n_slices

        def wrap_lines(start: int, stop: int) -> None:
            lines = self._planes[start:stop]
            for z in range(MARGIN):
                lines[:, :, z] = lines[:, :, n + z]
                lines[:, :, n + MARGIN + z] = lines[:, :, MARGIN + z]

        self._threads.loop(wrap_lines, len(self._planes))
        sides = self.slabs.ghosts(MARGIN, MARGIN)
        self.slabs.world.swap(*([(r, self.padded[i + MARGIN]) for r, i in side] for side in sides))

    def _transform(
        self, work: Callable[[Modes], T], *, forward: bool, back: bool, highest: float = np.inf
    ) -> list[T]:
        n, world, threads = self.slabs.n_slices, self.slabs.world, self._threads
        planes = range(len(self._planes))  # one at a time, since rounding depends on a call's shape

        def depth(y: Iterable[int]) -> int:
            """How many modes along z are wanted in these rows."""
            spare = highest**2 - min(min(i, n - i) for i in y) ** 2
            return int(min(spare**0.5, n // 2)) + 1 if spare >= 0 else 0

        rows = [range(y, min(y + self._block, n)) for y in range(0, n, self._block)]
        blocks = [_Block(y, depth(y)) for y in rows if depth(y)]
        shares = Slabs.even(len(blocks), world)
        longest = int(np.diff(shares.edges).max())
        at_once = (
            longest if world.size == 1 else -(-longest // (ROUNDS * threads.size)) * threads.size
        )
        outcomes = []
        if forward:
            threads.run(partial(self._transform_plane, depth([0])), planes)
        for done in range(0, longest, at_once):
            turn = [[blocks[i] for i in shares.of(r)[done:][:at_once]] for r in range(world.size)]
            outcomes += self._along_x(turn, work, forward, back)
        if back:
            depths = np.array([depth(y) for y in rows for _ in y])
            wanted = (np.arange(n // 2 + 1) < depths[:, None]).repeat(2, axis=1)
            threads.run(partial(self._restore_plane, depth([0]), wanted.astype("f4")), planes)
        return outcomes

    def _along_x(
        self, turn: list[list[_Block]], work: Callable[[Modes], T], forward: bool, back: bool
    ) -> list[T]:
        """One round, in which each rank works on its blocks in `turn`."""
        slabs, world = self.slabs, self.slabs.world
        others = [rank for rank in range(world.size) if rank != world.rank]

        def new_lines(block: _Block) -> np.ndarray:
            allocate = np.empty if forward else np.zeros
            return allocate((slabs.n_slices, len(block.y), block.depth), np.complex64)

        def stored(block: _Block) -> np.ndarray:
            return self._spectrum[:, block.y.start : block.y.stop, : block.depth]

        gathered = {block: new_lines(block) for block in turn[world.rank] if others}
        lent = [(rank, stored(block)) for rank in others for block in turn[rank]]
        borrowed = [
            (rank, lines[slabs.edges[rank] : slabs.edges[rank + 1]])
            for rank in others
            for lines in gathered.values()
        ]

        def solve(block: _Block) -> T:
            lines = gathered[block] if others else new_lines(block)
            own = lines[slabs.own.start : slabs.own.stop]
            if forward:
                own[...] = stored(block)
                fft.c2c(lines, axes=[0], out=lines)
            outcome = work(Modes(lines, block.y))
            if back:
                fft.c2c(lines, axes=[0], out=lines, **INVERSE)
                stored(block)[...] = own
            return outcome

        if forward:
            world.swap(lent, borrowed)
        outcomes = self._threads.run(solve, turn[world.rank])
        if back:
            world.swap(borrowed, lent)
        return outcomes

    def _transform_plane(self, depth: int, x: int) -> None:
        lines = fft.r2c(self.values[x], axes=[1])
        fft.c2c(lines[:, :depth], axes=[0], out=self._spectrum[x, :, :depth])

    def _restore_plane(self, depth: int, wanted: np.ndarray, x: int) -> None:
        lines = (self._spectrum[x].view(np.float32) * wanted).view(np.complex64)
        fft.c2c(lines[:, :depth], axes=[0], out=lines[:, :depth], **INVERSE)
        fft.c2r(lines, axes=[1], lastsize=self.slabs.n_slices, out=self.values[x], **INVERSE)
