"""A linear spectrum from the user's own table."""

import re
from pathlib import Path

import numpy as np

from cosmoloom.runtime.errors import InputError

EXPECTED = "two columns, k in h/Mpc and P(k) today in (Mpc/h)^3"
LEAST_POWER = 1e-30  # stands for zero, among logarithms


def read_spectrum(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The wavenumbers, rising, and the power in a text table. A heading may come first."""
    content = path.read_bytes()
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    rows: list[list[float]] = []
    for number, line in enumerate(content.decode(encoding, "replace").splitlines(), start=1):
        text = line.partition("#")[0].replace('"', "")
        text = text.replace(",", ".") if ";" in text or "\t" in text else text  # decimal commas
        cells = re.findall(r"[^\s,;]+", text)
        try:
            row = list(map(float, cells))
        except ValueError:
            row = []
        if len(row) == 2:
            rows.append(row)
        elif cells and (row or rows):
            raise InputError(f"{path}, line {number}: found {line[:60]!r}; expected {EXPECTED}.")
    if len(rows) < 2:
        raise InputError(f"{path} has {len(rows)} rows of numbers; expected {EXPECTED}.")
    k, power = np.array(sorted(rows)).T
    if not (np.isfinite(rows).all() and k[0] > 0 and power.min() >= 0):
        raise InputError(
            f"{path} has numbers that are negative or not finite; expected {EXPECTED}, "
            "not their logarithms."
        )
    if not np.diff(k).all():
        raise InputError(f"{path} lists a wavenumber twice; expected one spectrum, that of today.")
    return k, power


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
