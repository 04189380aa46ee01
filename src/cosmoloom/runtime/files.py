"""Writing files so that nothing half-written passes for a result."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

LARGEST_HASHED_FILE = 2**28  # bytes


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has ended without error.

    The temporary name keeps the suffix, from which some writers take the format.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.stem}.partial{path.suffix}")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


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
