"""What a file holds, in a few characters. Dates decide nothing."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from xxhash import xxh3_128, xxh3_128_hexdigest

from cosmoloom.runtime.files import write_text
from cosmoloom.snapshots.locating import parts_folder

LARGE_BYTES = 2**24
HEAD_BYTES = 64
TEXT_SUFFIXES = {
    ".csv",
    ".html",
    ".ini",
    ".json",
    ".paramnames",
    ".ranges",
    ".tex",
    ".txt",
    ".yaml",
}
REMEMBERED = Path(".snakemake", "cosmoloom", "digests")
"""Spares a second pass over a large file that nothing has touched. Deleting it costs only time."""


class Contents(TypedDict):
    bytes: int
    digest: str
    head: str
    """The first bytes in hexadecimal, by which a truncated file is known."""


def joined(texts: Iterable[str]) -> str:
    """One digest for several texts, in their order."""
    return xxh3_128_hexdigest("\n".join(texts).encode(errors="surrogateescape"))


def _read_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, xxh3_128).hexdigest()


def digest(file: Path) -> str:
    status = file.stat()
    if status.st_size < LARGE_BYTES:
        return _read_digest(file)
    stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    memory = REMEMBERED / joined([str(file.resolve())])
    with suppress(OSError):
        stamped, _, remembered = memory.read_text().rpartition(" ")
        if stamped == stamp:
            return remembered
    found = _read_digest(file)
    with suppress(OSError):
        write_text(memory, f"{stamp} {found}")
    return found


def _head(file: Path) -> str:
    with file.open("rb") as stream:
        return stream.read(HEAD_BYTES).hex()


def contents(file: Path) -> Contents:
    return {"bytes": file.stat().st_size, "digest": _read_digest(file), "head": _head(file)}


def places(path: Path) -> list[Path]:
    """A path, and the folder that holds its particles if it is a snapshot in several files."""
    return [path, parts_folder(path)] if path.suffix in (".hdf5", ".h5") else [path]


def files_of(path: Path) -> list[Path]:
    """The files that make up a result or an input, whether it is one file or a folder."""
    files = []
    for place in places(path):
        if place.is_dir():
            inner = (file.relative_to(place) for file in place.rglob("*") if file.is_file())
            files += sorted(place / f for f in inner if not any(p[0] == "." for p in f.parts))
        elif place.exists():
            files.append(place)
    return files


def is_text(path: Path) -> bool:
    """Whether this is a kind of result that people edit."""
    return path.suffix in TEXT_SUFFIXES


def is_truncated(file: Path, written: Contents) -> bool:
    """Whether `file` is the stump of what was written. A shortened table counts as an edit."""
    size = file.stat().st_size
    if size >= written["bytes"]:
        return False
    if size and is_text(file) and (file.suffix != ".json" or _is_closed(file.read_bytes())):
        return False
    return written["head"].startswith(_head(file))


def _is_closed(json: bytes) -> bool:
    return json.count(b"{") <= json.count(b"}")
