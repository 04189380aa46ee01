"""The state of a run on disk, from which it resumes on any number of ranks.

A state is the particles in their sorted order, in one file for each rank that wrote it, and a
manifest that is written last. The folder is named after the initial particles and the settings,
so that no run takes up another's.
"""

import glob
import hashlib
import logging
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cosmoloom import __version__
from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Format
from cosmoloom.runtime.parallel import World

logger = logging.getLogger(__name__)

FORMAT = Format("cosmoloom checkpoint", 1)
WORK_PER_WRITING = 30  # a run computes for this many times as long as it writes checkpoints
SHORTEST_INTERVAL = 10.0  # seconds
EXPECTED_BYTES_PER_SECOND = 2e8  # of one rank's writing, until that has been timed


class Checkpointing(NamedTuple):
    """Keep checkpoints beside `output`, every so many `seconds` or else as often as is cheap."""

    output: Path
    seconds: float | None = None

    def folders(self) -> list[Path]:
        """Those of all runs that were to write this output."""
        name = f".{glob.escape(self.output.name)}.checkpoint-{'[0-9a-f]' * 16}"
        return list(self.output.parent.glob(name))

    def discard(self, world: World) -> None:
        """Call this once all outputs are safe. Collective."""
        world.barrier()
        for folder in self.folders() if world.is_root else ():
            shutil.rmtree(folder, ignore_errors=True)


class State(NamedTuple):
    """This rank's particles at a `time`, which is the arguments of `Timetable.moment`.

    They are still `owed` a kick by this factor, unless they are at an output.
    """

    rows: np.ndarray
    time: tuple[Any, ...]
    owed: float = 0.0


class Checkpoints:
    """The states of one run: at each output so far, and the latest between.

    Its methods are collective.
    """

    def __init__(self, where: Checkpointing, rows: np.ndarray, run: Any, world: World) -> None:
        """`rows` are this rank's initial particles, and the repr of `run` has all else."""
        self._world, self._seconds = world, where.seconds
        identity = repr((__version__, run, self._checksum(rows))).encode()
        key = hashlib.sha256(identity).hexdigest()[:16]
        self._folder = where.output.with_name(f".{where.output.name}.checkpoint-{key}")
        self._schedule(writing_seconds=rows.nbytes / EXPECTED_BYTES_PER_SECOND)

    def _schedule(self, writing_seconds: float) -> None:
        cheap = max(WORK_PER_WRITING * writing_seconds, SHORTEST_INTERVAL)
        self._due = time.monotonic() + (cheap if self._seconds is None else self._seconds)

    def _checksum(self, rows: np.ndarray) -> int:
        return sum(self._world.allgather(int(_mixed_sum(rows.view(np.uint64))))) % 2**64

    def is_due(self) -> bool:
        return self._world.broadcast(time.monotonic() >= self._due)

    def save(self, state: State) -> None:
        world, rows, start = self._world, state.rows, time.monotonic()
        name = f"{state.time[1]:06}-{'step' if state.owed else 'output'}"
        self._remove(name)
        superseded = self._names("step")
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / f"{name}.{world.rank}").open("wb") as file:
            rows.tofile(file)
            file.flush()
            os.fsync(file.fileno())
        counts, checksum = world.allgather(len(rows)), hex(self._checksum(rows))
        if world.is_root:
            manifest = state._asdict() | {"counts": counts, "rows": checksum}
            FORMAT.write_json(self._folder / f"{name}.json", manifest)
        for each in superseded:
            self._remove(each)
        self._schedule(writing_seconds=time.monotonic() - start)

    def latest(self) -> State | None:
        """That to resume from, unless there is none, or it or an earlier output is damaged."""
        names, state = self._names(""), None
        if names and all(self._load(name) for name in names[:-1]):
            state = self._load(names[-1])
        for name in () if state else names:  # later ones must not outlive the new run's
            self._remove(name)
        return state

    def outputs(self) -> Iterator[State]:
        """Earliest first."""
        return filter(None, map(self._load, self._names("output")))

    def _names(self, kind: str) -> list[str]:
        """Of the states that were written to their end, earliest first."""
        manifests = self._folder.glob(f"[0-9]*{kind}.json") if self._world.is_root else ()
        return self._world.broadcast(sorted(manifest.stem for manifest in manifests))

    def _remove(self, name: str) -> None:
        if self._world.is_root:
            (self._folder / f"{name}.json").unlink(missing_ok=True)
            for part in self._folder.glob(f"{name}.*"):
                part.unlink()
        self._world.barrier()

    def _load(self, name: str) -> State | None:
        """This rank's share of a state, or None on all ranks if it is damaged."""
        rows, expected = np.empty((0, 8), np.float32), None
        try:
            manifest = FORMAT.read_json(self._folder / f"{name}.json")
            rows, expected = self._read_share(name, manifest["counts"]), manifest["rows"]
        except (OSError, InputError):
            pass  # the checksum fails on every rank
        if all(self._world.allgather(hex(self._checksum(rows)) == expected)):
            return State(rows, tuple(manifest["time"]), manifest["owed"])
        if self._world.is_root:
            logger.warning("The checkpoint in %s is damaged; starting again.", self._folder)
        return None

    def _read_share(self, name: str, counts: list[int]) -> np.ndarray:
        own, first = self._world.share(sum(counts)), 0
        rows = np.zeros((len(own), 8), np.float32)
        for rank, count in enumerate(counts):
            start, stop = max(own.start, first), min(own.stop, first + count)
            if start < stop:
                with (self._folder / f"{name}.{rank}").open("rb") as file:
                    file.seek((start - first) * rows[0].nbytes)
                    file.readinto(rows[start - own.start : stop - own.start].data.cast("B"))
            first += count
        return rows


@kernel
def _mixed_sum(words: np.ndarray) -> np.uint64:
    """A sum of the rows' hashes, which does not depend on how the ranks share them."""
    total = np.uint64(0)
    for p in range(len(words)):
        mixed = np.uint64(0)
        for word in range(4):
            mixed = (mixed ^ words[p, word]) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        total += mixed
    return total
