"""Append-only files of likelihood calls, which survive a kill at any moment.

A line is a CRC-32 in hexadecimal, a space and one call as JSON. Each process writes a new file of
its own, so nothing is locked, no two hosts share a file, and nothing follows a torn line.
"""

import json
import os
import uuid
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cosmoloom.regions.calls.evaluations import EXCLUDED_CHI2, Evaluation, failure, from_outcome
from cosmoloom.runtime.files import atomic_path

SUFFIX = ".journal"


class Journal:
    """One process's file in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{uuid.uuid4().hex}{SUFFIX}"
        self._is_new = True

    def append(self, serial: int, evaluation: Evaluation) -> None:
        """Store the call numbered `serial`. It is on the disk when this returns."""
        try:
            with self._path.open("ab") as file:
                file.write(_encode(serial, evaluation))
                file.flush()
                os.fsync(file.fileno())
            if self._is_new:
                _sync_folder(self._path.parent)
                self._is_new = False
        except OSError as error:
            raise OSError(
                f"Cannot store a likelihood call in {self._path.parent}: {error.strerror}. "
                "The earlier calls are safe; make room and run again."
            ) from error


def write_journal(path: Path, calls: Sequence[Evaluation]) -> None:
    """Store `calls` under the first serial numbers, all of them or none."""
    with atomic_path(path) as partial:
        partial.write_bytes(b"".join(map(_encode, range(len(calls)), calls)))


def read_journals(folder: Path) -> Iterator[tuple[int, Evaluation]]:
    """Yield the serial number and outcome of every intact call in `folder`, in no set order."""
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        with path.open("rb") as file:
            for line in file:
                checksum, _, record = line.rstrip(b"\r\n").partition(b" ")
                if record and checksum == _checksum(record):
                    yield _decode(record)


def _checksum(record: bytes) -> bytes:
    return b"%08x" % zlib.crc32(record)


def _encode(serial: int, call: Evaluation) -> bytes:
    fields: dict[str, object] = {"serial": serial, "point": call.point.tolist()}
    fields |= {"error": call.error} if call.failed else {"chi2": call.chi2}
    if call.residuals is not None:
        fields["residuals"] = b64encode(call.residuals.astype("<f8").tobytes()).decode()
    if call.extras:
        fields["extras"] = dict(call.extras)
    if call.products:
        fields["products"] = {
            name: [array.dtype.str, array.shape, b64encode(array.tobytes()).decode()]
            for name, array in call.products.items()
        }
    record = json.dumps(fields).encode()
    return b"%s %s\n" % (_checksum(record), record)


def _decode(record: bytes) -> tuple[int, Evaluation]:
    fields = json.loads(record)
    if "error" in fields:
        return fields["serial"], failure(fields["point"], fields["error"])
    if abs(fields["chi2"]) >= EXCLUDED_CHI2:  # release 0.1.0 stored these as values
        return fields["serial"], from_outcome(fields["point"], fields["chi2"])
    residuals = None
    if "residuals" in fields:
        residuals = np.frombuffer(b64decode(fields["residuals"]), "<f8").astype(float)
    point, extras = np.array(fields["point"]), fields.get("extras", {})
    products = {
        name: np.frombuffer(b64decode(content), dtype).reshape(shape).copy()
        for name, (dtype, shape, content) in fields.get("products", {}).items()
    }
    return fields["serial"], Evaluation(point, fields["chi2"], residuals, None, extras, products)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
