"""Text tables of ``x y z`` or ``x y z vx vy vz``, or of columns that a header names."""

import codecs
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.formats.piece import BLOCK_ROWS, DARK_MATTER, Fill, Piece, Species

BLOCK_BYTES = 2**16  # parsed at a time; a title and header lie within the first
N_SNIFFED_ROWS = 50
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
LARGEST_EXACT_ID = 2**53  # IDs are parsed as doubles

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([ed][-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(rb"#(N/A|[A-Z/0]+[!?])")  # would pass for a comment
_MINUS_SIGN = "\N{MINUS SIGN}".encode()
_NAMES = {
    "positions": [rf"(p|r|pos|positions?|coord|coordinates?)?{axis}|{axis}pos" for axis in "xyz"],
    "velocities": [rf"(v|vel|velocity|velocities){axis}|{axis}vel" for axis in "xyz"],
    "ids": [r"(p|particle)?ids?"],
}
_UNNAMED = {3: {"positions": [0, 1, 2]}, 6: {"positions": [0, 1, 2], "velocities": [3, 4, 5]}}


class Dialect(NamedTuple):
    """How a table is spelt."""

    decimal_comma: bool = False
    utf16: bool = False

    def plain(self, text: bytes) -> bytes:
        """The rows of `text` as numbers between spaces, with Fortran's D exponents made E."""
        if self.utf16:
            text = text.replace(b"\0", b"")
        if self.decimal_comma:
            text = text.replace(b'","', b" ").replace(b",", b".")
        if b"#" in text:
            text = _SPREADSHEET_ERROR.sub(b"nan", text)
        if not text.isascii():
            text = text.replace(_MINUS_SIGN, b"-")
        return text.translate(bytes.maketrans(b"\r\t,;|\"'%dD", b"\n      #ee"))


@dataclass(frozen=True)
class TextTable:
    """A table cut into blocks: block i is bytes `offsets[i:i + 2]` and rows `rows[i:i + 2]`."""

    path: Path
    dialect: Dialect
    width: int
    columns: Mapping[str, list[int]]
    offsets: np.ndarray
    rows: np.ndarray
    block_rows: int = BLOCK_ROWS

    @property
    def dtypes(self) -> Mapping[str, np.dtype]:
        """The columns that are present, with their types."""
        return dict.fromkeys(self.columns, np.dtype(float))

    @contextmanager
    def opened(self) -> Iterator[Fill]:
        """Open the file, to parse only the blocks that hold the rows asked for."""
        with self.path.open("rb") as file:

            @lru_cache(maxsize=1)
            def parsed(block: int) -> np.ndarray:
                file.seek(self.offsets[block])
                return self._parse(file.read(self.offsets[block + 1] - self.offsets[block]))

            def fill(start: int, out: Mapping[str, np.ndarray]) -> None:
                stop = start + len(next(iter(out.values())))
                first, last = np.searchsorted(self.rows, [start, stop - 1], side="right") - 1
                blocks = [b for b in range(first, last + 1) if self.rows[b] < self.rows[b + 1]]
                values = np.concatenate([parsed(block) for block in blocks])
                values = values[start - self.rows[first] : stop - self.rows[first]]
                for name, target in out.items():
                    target[...] = values[:, self.columns[name]].reshape(target.shape)

            yield fill

    def _parse(self, text: bytes) -> np.ndarray:
        used = {column for columns in self.columns.values() for column in columns}
        ignored: dict[Any, Any] = dict.fromkeys(set(range(self.width)) - used, lambda _: 0)
        rows = self.dialect.plain(text).decode("latin-1").split("\n")
        try:
            values = np.loadtxt(rows, ndmin=2, converters=ignored)
        except ValueError:
            raise self._bad_row(text, used) from None
        if values.shape[1] != self.width:
            raise self._bad_row(text, used)
        ids = values[:, self.columns.get("ids", [])]
        if len(inexact := ids[~((abs(ids) < LARGEST_EXACT_ID) & (ids == np.floor(ids)))]):
            raise InputError(
                f"{self.path} has the ID {inexact[0]:g}; expected whole numbers below 2^53"
            )
        return values

    def _bad_row(self, text: bytes, used: set[int]) -> InputError:
        def is_bad(line: bytes) -> bool:
            cells = _cells(line, self.dialect)
            if len(cells) != self.width:
                return bool(cells)
            return not all(_NUMBER.fullmatch(cells[column]) for column in used)

        row = _shown(next(filter(is_bad, text.splitlines()), b""))
        return InputError(
            f"{self.path} has the row {row}; expected {self.width} numbers in every row, "
            "so mend that one, or check whether the file is truncated"
        )


def is_text(beginning: bytes) -> bool:
    """Whether a file that begins like this could be a table."""
    return beginning.startswith(UTF16_MARKS) or not re.search(rb"[\x00-\x08]", beginning)


def describe(path: Path) -> Piece:
    """Find a table's columns, and count and index its rows without parsing them."""
    with path.open("rb") as file:
        beginning = file.read(BLOCK_BYTES)
        start, dialect, width, columns = _sniff(path, beginning)
        offsets, rows = [file.seek(start)], [0]
        while text := file.read(BLOCK_BYTES):
            if len(text) == BLOCK_BYTES:  # end at a line's end
                text = text[: max(text.rfind(b"\n"), text.rfind(b"\r")) + 1] or text
            offsets.append(file.seek(offsets[-1] + len(text)))
            rows.append(rows[-1] + _count_rows(dialect.plain(text)))
    table = TextTable(path, dialect, width, columns, np.array(offsets), np.array(rows))
    return Piece(path=path, table=table, species={DARK_MATTER: Species(rows[-1])})


def _count_rows(plain: bytes) -> int:
    characters = np.frombuffer(b"\n" + plain.translate(None, b" \x0b\x0c\xa0"), np.uint8)
    firsts = characters[1:][characters[:-1] == ord("\n")]
    return int(np.count_nonzero((firsts != ord("\n")) & (firsts != ord("#"))))


def _shown(line: bytes) -> str:
    return repr(line.replace(b"\0", b"").decode(errors="replace").strip()[:100])


def _cells(line: bytes, dialect: Dialect) -> list[str]:
    return dialect.plain(line).decode("latin-1").partition("#")[0].split()


def _sniff(path: Path, beginning: bytes) -> tuple[int, Dialect, int, dict[str, list[int]]]:
    """Where the numbers begin, how they are spelt, how many are in a row and what they mean."""
    dialect = Dialect(utf16=beginning.startswith(UTF16_MARKS))
    marks = (codecs.BOM_UTF8, *UTF16_MARKS)
    start = next((len(mark) for mark in marks if beginning.startswith(mark)), 0)
    lines = beginning[start:].splitlines(keepends=True)
    first = next((i for i, line in enumerate(lines) if _is_data(_cells(line, dialect))), None)
    if first is None:
        raise InputError(
            f"{path} has no rows of numbers and is of no known snapshot format; expected a table "
            "of x y z or x y z vx vy vz"
        )
    sample = [line.replace(b"\0", b"") for line in lines[first : first + N_SNIFFED_ROWS]]
    dialect = dialect._replace(decimal_comma=_has_decimal_comma(path, sample))
    width = len(_cells(lines[first], dialect))
    heading = b"".join(lines[:first]).replace(b"\0", b"").decode(errors="replace")
    if columns := _columns(heading, width):
        return start + sum(map(len, lines[:first])), dialect, width, columns
    raise InputError(
        f"{path} has {width} columns in its first row, {_shown(lines[first])}; expected x y z or "
        "x y z vx vy vz, or else a header row that names each column, such as id x y z"
    )


def _is_data(cells: list[str]) -> bool:
    """Whether a row is mostly numbers, and more than the 0, 1, 2, ... that pandas heads it with."""
    n_numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    numbering = cells == [str(column) for column in range(len(cells))]
    return len(cells) >= 3 and 3 * n_numbers >= 2 * len(cells) and not numbering


def _has_decimal_comma(path: Path, lines: list[bytes]) -> bool:
    rows = [re.split(rb'[;\s]+|","', line.partition(b"#")[0].strip()) for line in lines]
    cells = [cell for row in rows if len(row) >= 3 for cell in row]
    with_comma = [cell for cell in cells if re.search(rb"\d,\d", cell)]
    if with_comma and any(b"." in cell for cell in cells):
        raise InputError(
            f"{path} mixes points and commas, as in {_shown(with_comma[0])}; save "
            "its numbers without thousands separators"
        )
    return bool(with_comma)


def _columns(heading: str, width: int) -> dict[str, list[int]]:
    """The columns by the last line of `heading` that names them, or else by their number."""
    for line in reversed(heading.lower().splitlines()):
        names = _names(line)
        found = {
            column: [i for p in patterns for i, name in enumerate(names) if re.fullmatch(p, name)]
            for column, patterns in _NAMES.items()
        }
        if len(names) == width and len(found["positions"]) == 3:
            return {column: at for column, at in found.items() if len(at) == len(_NAMES[column])}
    return _UNNAMED.get(width, {})


def _names(line: str) -> list[str]:
    """The names in a header row, without units in brackets or punctuation."""
    bare = re.sub(r"\[.*?\]|\(.*?\)", "", line).lstrip("#% ").removeprefix("columns:")
    cells = (
        re.split(r"[,;\t|]", bare.rstrip(",;\t| ")) if re.search(r"[,;\t|]", bare) else bare.split()
    )
    return [re.sub(r"[\W_]", "", cell) for cell in cells]
