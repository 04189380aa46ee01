"""Text tables of ``x y z`` or ``x y z vx vy vz``, or of columns that a header names."""

import csv
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.formats.piece import BLOCK_ROWS, DARK_MATTER, Fill, Piece, Species
from cosmoloom.snapshots.formats.text_heading import NUMBER, read_heading

BLOCK_CHARACTERS = 2**17  # parsed at a time
MAX_HEADING_LINES = 1000
N_SNIFFED_ROWS = 50
LARGEST_EXACT_ID = 2**53  # IDs are parsed as doubles

_CELL = re.compile(rf"{NUMBER}|[-+]?(nan|inf)", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")  # would pass for a comment
_NO_DATA = re.compile(r"\n(?![-\d])[^\S\n]*[ \t,;|\"]*(?:[#%].*)?(?=\n)")
_FORTRAN_EXPONENT = re.compile(r"[dD](?=[-+]?\d)")


@dataclass(frozen=True)
class TextTable:
    """A table cut into blocks: block i begins at `offsets[i]` and holds rows `rows[i:i + 2]`."""

    path: Path
    encoding: str
    delimiter: str | None
    width: int
    columns: Mapping[str, list[int]]
    offsets: list[int]
    rows: list[int]
    block_rows: int = BLOCK_ROWS

    @property
    def dtypes(self) -> Mapping[str, np.dtype]:
        """The columns that are present, with their types."""
        return dict.fromkeys(self.columns, np.dtype(float))

    @contextmanager
    def opened(self) -> Iterator[Fill]:
        """Open the file, to parse only the blocks that hold the rows asked for."""
        with self.path.open(encoding=self.encoding, errors="replace") as file:

            @lru_cache(maxsize=1)
            def parsed(block: int) -> np.ndarray:
                file.seek(self.offsets[block])
                return self._parse(_next_block(file)[0])

            def fill(start: int, out: Mapping[str, np.ndarray]) -> None:
                stop = start + len(next(iter(out.values())))
                first, last = np.searchsorted(self.rows, [start, stop - 1], side="right") - 1
                blocks = [b for b in range(first, last + 1) if self.rows[b] < self.rows[b + 1]]
                values = np.concatenate([parsed(block) for block in blocks])
                values = values[start - self.rows[first] : stop - self.rows[first]]
                for name, target in out.items():
                    target[...] = values[:, self.columns[name]].reshape(target.shape)

            yield fill

    def _parse(self, text: str) -> np.ndarray:
        used = {column for columns in self.columns.values() for column in columns}
        ignored: dict[Any, Any] = dict.fromkeys(set(range(self.width)) - used, lambda _: 0)
        rows = _plain(text, self.delimiter).split("\n")[:-1]
        try:
            values = np.loadtxt(
                rows, delimiter=self.delimiter, quotechar='"', ndmin=2, converters=ignored
            )
        except ValueError:
            raise self._bad_row(text, used) from None
        if values.shape != (len(rows), self.width):
            raise self._bad_row(text, used)
        ids = values[:, self.columns.get("ids", [])]
        if len(inexact := ids[~((abs(ids) < LARGEST_EXACT_ID) & (ids == np.floor(ids)))]):
            raise InputError(
                f"{self.path} has the ID {inexact[0]:g}; expected whole numbers below 2^53"
            )
        return values

    def _bad_row(self, text: str, used: set[int]) -> InputError:
        def is_bad(line: str) -> bool:
            cells = _cells(_plain(line, self.delimiter), self.delimiter)
            return len(cells) != self.width or not all(_CELL.fullmatch(cells[i]) for i in used)

        row = next(filter(is_bad, text.splitlines()), "").strip()[:100]
        return InputError(
            f"{self.path} has the row {row!r}; expected {self.width} plain numbers in every row, "
            "so mend that one, or check whether the file is truncated"
        )


def recognises(path: Path, beginning: bytes) -> bool:
    text = beginning.decode(json.detect_encoding(beginning), errors="replace")
    return not re.search(r"[\x00-\x08]", text)


def describe(path: Path) -> Piece:
    """Find a table's columns, and what the lines above it record."""
    table, heading, cells = _index(path, least_width=3)
    columns, recorded = read_heading(path, heading, cells)
    n_rows = table.rows[-1]
    if cells[0] == str(n_rows - 1) and columns["positions"][0] == 0 and n_rows > 8:
        raise InputError(
            f"{path} begins with {' '.join(cells)!r}, which looks like the number of rows and no "
            "particle; make that line a comment"
        )
    table, species = replace(table, columns=columns), {DARK_MATTER: Species(n_rows)}
    return Piece(path=path, table=table, species=species, n_files=None, **recorded)


def read_numbers(path: Path) -> tuple[np.ndarray, list[str]]:
    """Any table of two or more columns, however it was saved, and the lines above it."""
    table, heading, cells = _index(path, least_width=2)
    columns = [column for column, cell in enumerate(cells) if cell]
    numbers = np.empty((table.rows[-1], len(columns)))
    with replace(table, columns={"all": columns}).opened() as fill:
        fill(0, {"all": numbers})
    return numbers, heading


def _index(path: Path, least_width: int) -> tuple[TextTable, list[str], list[str]]:
    """Count and index the rows without parsing them. Also gives the heading and the first cells."""
    with path.open("rb") as binary:
        encoding = json.detect_encoding(binary.read(4))
    with path.open(encoding=encoding, errors="replace") as file:
        heading: list[str] = []
        for line in islice(iter(file.readline, ""), MAX_HEADING_LINES):
            line = _SPREADSHEET_ERROR.sub("nan", line).replace("\N{MINUS SIGN}", "-")
            if _is_data(line, least_width):
                break
            heading.append(line.rstrip("\n"))
        else:
            raise InputError(
                f"{path} has no rows of numbers; expected {least_width} or more columns"
            )
        delimiter = _delimiter(path, [line, *islice(iter(file.readline, ""), N_SNIFFED_ROWS)])
        file.seek(0)
        for _ in heading:
            file.readline()
        offsets, rows = [file.tell()], [0]
        while len(offsets) < 2 or offsets[-1] != offsets[-2]:
            rows.append(rows[-1] + _next_block(file)[1])
            offsets.append(file.tell())
    cells = _cells(_plain(line, delimiter), delimiter)
    return TextTable(path, encoding, delimiter, len(cells), {}, offsets, rows), heading, cells


def _next_block(file: TextIO) -> tuple[str, int]:
    """Whole rows, each with its newline, less blank ones and comments; and their number."""
    text = file.read(BLOCK_CHARACTERS) + file.readline()
    if "#" in text:
        text = _SPREADSHEET_ERROR.sub("nan", text)
    text = "\n" + text.removesuffix("\x1a").removesuffix("\n") + "\n"  # Windows may end with ^Z
    codes = np.frombuffer(text.encode(), np.uint8)
    firsts = codes[np.flatnonzero(codes[:-1] == ord("\n")) + 1]
    if ((firsts >= ord("-")) & (firsts <= ord("9"))).all():
        return text[1:], len(firsts)
    text = _NO_DATA.sub("", text)[1:]
    return text, text.count("\n")


def _plain(text: str, delimiter: str | None) -> str:
    """With numbers spelt as NumPy reads them."""
    if delimiter != ",":
        text = text.replace(",", ".")
    elif '"' in text:
        text = re.sub(r'"[^"\n]*"', lambda cell: cell[0].replace(",", "."), text)
    if "D" in text or "d" in text:
        text = _FORTRAN_EXPONENT.sub("e", text)
    if delimiter and '"' in text:
        text = text.replace(f'{delimiter} "', f'{delimiter}"')
    return text.replace("\N{MINUS SIGN}", "-").replace("%", "#").replace("'", '"')


def _cells(line: str, delimiter: str | None) -> list[str]:
    line = line.partition("#")[0].strip() if delimiter else " ".join(line.partition("#")[0].split())
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter or " "), [])]


def _is_data(line: str, least_width: int) -> bool:
    """Whether a row is mostly numbers, and more than the 0, 1, 2, ... that pandas heads it with."""
    cells = re.findall(r"[^\s,;|\"']+", re.split("[#%]", line)[0])
    n_numbers = sum(bool(_CELL.fullmatch(cell)) for cell in cells)
    numbering = cells == [str(column) for column in range(len(cells))]
    mostly = 3 * n_numbers >= 2 * len(cells) or (
        n_numbers >= 3 and not re.search("[=:]", line) and 2 * n_numbers > len(cells)
    )
    return len(cells) >= least_width and mostly and not numbering


def _delimiter(path: Path, lines: list[str]) -> str | None:
    """What parts the cells; None for blanks. Any other comma is a decimal one."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(";| ,")
    rows = [re.sub(r"\s*,\s+", ",", re.split("[#%]", line)[0]) for line in lines]
    first = re.sub(r'"[^"]*"|[^\d\s,;|]+', "0", rows[0])  # only the gaps between cells matter
    if first.count(",") > len(first.split()) or re.search(r"[a-z] \S*,", rows[0]):
        first = first.replace(" ", "")  # blanks inside cells
    delimiter = sniffer.sniff(" ".join(first.split()), ";| ,").delimiter
    cells = [cell for row in rows for cell in _cells(row, delimiter.strip() or None)]
    with_comma = [cell for cell in cells if re.fullmatch(r"[-+\d.]*\d,\d[\d.,]*", cell)]
    if with_comma and any(re.fullmatch(r"[-+\d,]*\.[\d.,]+", cell) for cell in cells):
        raise InputError(
            f"{path} mixes points and commas, as in {with_comma[0]!r}; save its numbers without "
            "thousands separators"
        )
    return delimiter.strip() or None
