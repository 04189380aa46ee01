"""A linear spectrum from the user's own table."""

import re
from pathlib import Path

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.formats.text import read_numbers
from cosmoloom.snapshots.formats.text_heading import NUMBER

EXPECTED = "two columns, k in h/Mpc and P(k) today in (Mpc/h)^3"
LEAST_POWER = 1e-30  # stands for zero, among logarithms
_WITHOUT_H = re.compile(r"\b1 ?/ ?Mpc(?! ?/ ?h)|(?<!h[ *])\bMpc\^?[{(]?[-⁻][1¹](?![)}]? ?h)", re.I)


def read_spectrum(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The wavenumbers, rising, and the power in a text table. A heading may come first."""
    rows, heading = read_numbers(path)
    if len(rows) < 2 or rows.shape[1] != 2:
        raise InputError(f"{path} has {len(rows)} rows of {rows.shape[1]}; expected {EXPECTED}.")
    _check_heading(path, heading)
    k, power = rows[np.argsort(rows[:, 0])].T
    if not (np.isfinite(rows).all() and k[0] > 0 and power.min() >= 0):
        raise InputError(
            f"{path} has numbers that are negative or not finite; expected {EXPECTED}, "
            "not their logarithms."
        )
    if not np.diff(k).all():
        raise InputError(f"{path} lists a wavenumber twice; expected one spectrum, that of today.")
    return k, power


def _check_heading(path: Path, heading: list[str]) -> None:
    """Refuse other units, swapped columns, and a damaged first row that passes for a heading."""
    if unit := _WITHOUT_H.search("\n".join(heading)):
        raise InputError(f"{path} has k in {unit[0]} by its heading; expected {EXPECTED}.")
    last = heading[-1] if heading else ""
    cells = re.findall(r"[^\s,;#\"]+", re.sub(r"\[.*?\]|\(.*?\)", "", last))
    is_row = "#" not in last and any(re.fullmatch(NUMBER, cell) for cell in cells)
    if len(cells) <= 2 and (is_row or cells[1:] == ["k"]):
        raise InputError(f"{path} begins with {last!r}; expected {EXPECTED}, in that order.")


def check_range(path: Path, k: np.ndarray, *, box_size: float, side: int) -> None:
    """Refuse a table that lacks some of a box's waves."""
    low, high = 2 * np.pi / box_size, np.pi * side / box_size
    if k[0] > low or k[-1] < high:
        raise InputError(
            f"{path} covers k = {k[0]:.3g} to {k[-1]:.3g} h/Mpc; the box needs {low:.3g} to "
            f"{high:.3g}. Extend the table, or change box_size or particles."
        )


def interpolated(wanted: np.ndarray, k: np.ndarray, power: np.ndarray) -> np.ndarray:
    """The power at the `wanted` wavenumbers, as power laws between the rows.

    Beyond the last it falls as k⁻³, so that σ8 is finite.
    """
    logs = np.interp(np.log(wanted), np.log(k), np.log(np.maximum(power, LEAST_POWER)))
    return np.exp(logs) * np.minimum(k[-1] / wanted, 1) ** 3
