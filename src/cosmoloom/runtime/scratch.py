"""Scratch folders, each of which belongs to one run."""

import fcntl
import os
import shutil
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cosmoloom.runtime.parallel import SERIAL, World

PREFIX = ".scratch-"
OWNER = ".cosmoloom-owner"
"""A file in each scratch folder. It names the run's host, and is locked while the run lives."""
ABANDONED_SECONDS = 14 * 86400


@contextmanager
def scratch_folder(parent: Path, world: World = SERIAL) -> Iterator[Path]:
    """A new folder in `parent` that all ranks share and that is gone afterwards. Collective.

    A killed run cannot tidy up, so the next one in `parent` does it.
    """
    with ExitStack() as stack:
        made = stack.enter_context(_own_folder(parent)) if world.is_root else parent
        folder = world.broadcast(made)
        try:
            yield folder
        except BaseException:  # on any rank: the others are about to be aborted
            shutil.rmtree(folder, ignore_errors=True)
            raise
        world.barrier()


@contextmanager
def _own_folder(parent: Path) -> Iterator[Path]:
    for owner in parent.glob(f"{PREFIX}*/{OWNER}"):
        with suppress(OSError):
            _remove_if_abandoned(owner)
    folder = parent / f"{PREFIX}{uuid.uuid4().hex[:16]}"
    folder.mkdir(parents=True)
    try:
        with (folder / OWNER).open("wb", buffering=0) as file:
            with suppress(OSError):  # without locks, only its age shows a folder to be abandoned
                fcntl.flock(file, fcntl.LOCK_EX)
                file.write(os.fsencode(socket.gethostname()))
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_if_abandoned(owner: Path) -> None:
    """Some cluster file systems keep locks on each node apart, so trust only this host's."""
    with owner.open("r+b") as file:
        if file.read() == os.fsencode(socket.gethostname()):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        elif time.time() - owner.stat().st_mtime < ABANDONED_SECONDS:
            return
    shutil.rmtree(owner.parent, ignore_errors=True)
