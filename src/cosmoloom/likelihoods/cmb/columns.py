"""Reading the text tables in which CMB data are published."""

import warnings
from pathlib import Path

import numpy as np

from cosmoloom.runtime.errors import InputError


def read_columns(path: Path, *, n_rows: int, n_columns: int) -> np.ndarray:
    """Return the table in `path` by columns, ``(n_columns, n_rows)``, or refuse another shape."""
    expected = (
        f"expected {n_rows} rows of {n_columns} finite numbers between spaces, with # before "
        "any other line. Use the file as published."
    )
    try:
        with warnings.catch_warnings(action="ignore"):  # of an empty file, refused below
            table = np.loadtxt(path, encoding="utf-8-sig", ndmin=2)
    except ValueError as error:
        raise InputError(f"{path}: {str(error).rstrip('.')}; {expected}") from error
    if table.shape != (n_rows, n_columns):
        raise InputError(f"{path} has {len(table)} rows of {table.shape[1]}; {expected}")
    if not np.isfinite(table).all():
        raise InputError(f"{path} holds NaN or infinity; {expected}")
    return table.T
