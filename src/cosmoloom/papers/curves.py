"""What an experiment returns: named curves, and a sentence on what they were made from."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from cosmoloom.runtime.files import atomic_path
from cosmoloom.runtime.format_versions import Format

FORMAT = Format("cosmoloom paper figure", 1)


class Result(NamedTuple):
    """One figure's numbers."""

    made_from: str
    curves: list[pd.DataFrame]

    def write(self, path: Path) -> None:
        """Write a row for each point. The first also has the format and `made_from`."""
        notes = pd.DataFrame([{"made_from": self.made_from, **FORMAT.tag()}], dtype=object)
        table = pd.concat(self.curves, ignore_index=True).join(notes)
        with atomic_path(path) as partial:
            table.to_csv(partial, index=False, float_format="%.6g")


def curve(series: str, *, panel: str = "", **columns: ArrayLike) -> pd.DataFrame:
    """Return the points of one series. The first two columns are its abscissa and ordinate."""
    return pd.DataFrame({"panel": panel, "series": series, **columns})
