"""A measured statistic as a table with units, and its stored form."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from cosmoloom.runtime.files import json_text, write_text
from cosmoloom.runtime.format_versions import Format, Provenance, damaged

FORMAT = Format("cosmoloom statistic", 1)


@dataclass(frozen=True, eq=False, repr=False)
class Statistic:
    """A table with a row for each bin. A column is ``table.power`` or ``table["power"]``.

    Attributes
    ----------
    columns
        Arrays by name; the first says where the bin lies. ``pandas.DataFrame`` takes them.
    units
        Of each column; "" for a pure number.
    measured
        The columns that hold the statistic itself, and so enter a covariance.
    notes
        Conventions, such as that of shot noise, and what was measured.
    """

    columns: dict[str, np.ndarray]
    units: dict[str, str]
    measured: tuple[str, ...]
    notes: dict[str, Any]

    @classmethod
    def of(
        cls, columns: Mapping[str, tuple[Any, str]], measured: tuple[str, ...], **notes: Any
    ) -> Self:
        """From columns that are each a pair of values and unit."""
        arrays = {name: np.asarray(values) for name, (values, _) in columns.items()}
        return cls(arrays, {name: unit for name, (_, unit) in columns.items()}, measured, notes)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in (columns := self.__dict__.get("columns", {})):
            raise AttributeError(f"no column '{name}'; the columns are {', '.join(columns)}")
        return columns[name]

    def __repr__(self) -> str:
        names = [f"{name} [{unit}]" if unit else name for name, unit in self.units.items()]
        cells = [names, *([f"{value:.5g}" for value in row] for row in self._rows())]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths)) for row in cells)

    def _rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*(column.tolist() for column in self.columns.values()), strict=True))

    def write(self, path: str | Path, **more_notes: Any) -> None:
        """Store as CSV, with units and notes in lines that begin with ``#``."""
        head = FORMAT.tag() | {"units": self.units, "measured": self.measured}
        text = io.StringIO()
        for key, value in json.loads(json_text(head | self.notes | more_notes)).items():
            text.write(f"# {key}: {json.dumps(value)}\n")
        csv.writer(text, lineterminator="\n").writerows([self.columns, *self._rows()])
        write_text(path, text.getvalue())

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Load what `write` stored."""
        try:
            lines = Path(path).read_text(encoding="utf-8").splitlines()
            entries = (line[2:].split(": ", 1) for line in lines if line.startswith("# "))
            notes = {key: json.loads(value) for key, value in entries}
        except ValueError as error:
            raise damaged(path, error) from error
        FORMAT.check(notes, path)
        try:
            names, *rows = csv.reader(line for line in lines if line and not line.startswith("#"))
            values = np.array(rows, float).reshape(len(rows), len(names)).T
            units, measured = notes.pop("units"), tuple(notes.pop("measured"))
        except (ValueError, KeyError) as error:
            raise damaged(path, error) from error
        notes = {key: value for key, value in notes.items() if key not in FORMAT.tag()}
        return cls(dict(zip(names, values, strict=True)), units, measured, notes)


def write_tables(
    tables: Sequence[Statistic], paths: Sequence[Path], provenance: Provenance
) -> None:
    """Store a job's tables, without names and paths: a spreadsheet may read those as formulae."""
    made = {key: value for key, value in provenance.items() if key in ("version", "stage", "seed")}
    for table, path in zip(tables, paths, strict=True):
        table.write(path, provenance=made)
