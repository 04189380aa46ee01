"""Writing files so that nothing half-written passes for a result."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.scratch import scratch_folder

LARGEST_HASHED_FILE = 2**28  # bytes


def _identity(path: Path) -> tuple[int, int] | Path:
    """What a path names, however it is spelt."""
    path = Path(os.path.realpath(path))
    try:
        status = path.stat()
    except OSError:
        return path
    return status.st_dev, status.st_ino


def refuse_overwriting(
    outputs: Iterable[str | Path],
    inputs: Iterable[str | Path],
    advice: str = "name a new file as the output",
) -> None:
    """Raise `InputError` if an output is an input, or is a folder that holds one.

    ``..``, symbolic links and hard links are seen through. Give every file of a split snapshot.
    """
    identity = cache(_identity)
    written = {identity(Path(output)): output for output in outputs}
    for given in map(Path, inputs):
        if identity(given) in written:
            raise InputError(f"{written[identity(given)]} is one of the inputs ({given}); {advice}")
        # If the input is a link, removing either the link's folder or its target's would lose it.
        holders = Path(os.path.realpath(given.parent), given.name), Path(os.path.realpath(given))
        for folder in (folder for path in holders for folder in path.parents):
            if identity(folder) in written:
                raise InputError(f"{written[identity(folder)]} holds the input {given}; {advice}")


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has ended without error.

    It has the same name, from which some writers take the format, in a folder of its own.
    """
    path = Path(path)
    with scratch_folder(path.parent) as folder:
        partial = folder / path.name
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)


def write_text(path: str | Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def json_text(content: Any) -> str:
    """Strict JSON. NumPy values become plain ones; NaN and infinity, null."""
    from pydantic_core import to_json

    encoded = to_json(content, indent=2, inf_nan_mode="null", fallback=lambda array: array.tolist())
    return encoded.decode()


def write_json(path: str | Path, content: Any) -> None:
    """Write `json_text` atomically."""
    write_text(path, json_text(content) + "\n")


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_bytes())


def sha256(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe_file(path: Path) -> dict[str, Any]:
    """What identifies an input in a result's provenance. A large one is spared a pass over it."""
    status = path.stat()
    if path.is_file() and status.st_size <= LARGEST_HASHED_FILE:
        return {"bytes": status.st_size, "sha256": sha256(path)}
    return {"bytes": status.st_size, "modified": int(status.st_mtime)}
