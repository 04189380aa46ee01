"""The mean and the covariance of a statistic over realisations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.statistics.tables import Statistic


class Covariance(NamedTuple):
    """What `covariance` gives.

    Attributes
    ----------
    mean
        The mean table. Each measured column gains one named ``*_std``: the scatter of one box.
    matrix
        Of one box, with n − 1 in the denominator, over the measured columns one after another.
    hartlap
        (n − p − 2) / (n − 1) for n realisations and the p entries that vary. Multiply the inverse
        of their matrix by it (Hartlap et al. 2007). None if n is too small for an inverse.
    """

    mean: Statistic
    matrix: np.ndarray
    n_realisations: int
    hartlap: float | None

    @property
    def table(self) -> Statistic:
        """The matrix after a column of bins. Its own columns are named like ``power_3``."""
        table, place = self.mean, next(iter(self.mean.columns))
        bins = [(name, i) for name in table.measured for i in range(len(table[place]))]
        columns = {place: (np.tile(table[place], len(table.measured)), table.units[place])}
        for (name, i), values in zip(bins, self.matrix, strict=True):
            columns[f"{name}_{i}"] = values, table.units[name] and f"({table.units[name]})^2"
        return Statistic.of(columns, tuple(columns)[1:], **table.notes)


def gaussian_variance(power: Statistic) -> np.ndarray:
    """Of a measured spectrum's bins, if the field were Gaussian. Shot noise is in the power."""
    return 2 * power.power**2 / power.n_modes


def covariance(realisations: Sequence[Statistic]) -> Covariance:
    """The mean and covariance of one statistic, measured with the same bins in many boxes."""
    if (n := len(realisations)) < 2:
        raise InputError(f"A covariance needs at least two realisations; got {n}")
    first = realisations[0]
    place = next(iter(first.columns))
    for number, table in enumerate(realisations):
        alike = table.columns.keys() == first.columns.keys()
        if not (alike and np.array_equal(table[place], first[place])):
            raise InputError(
                f"Realisation {number} has other columns or bins than the first; measure the same "
                "statistic with the same settings in all"
            )
    columns = {}
    for name, unit in first.units.items():
        values = np.array([table[name] for table in realisations])
        columns[name] = (values[0] if (values == values[0]).all() else values.mean(axis=0)), unit
        if name in first.measured:
            columns[f"{name}_std"] = values.std(axis=0, ddof=1), unit
    vectors = np.array([np.concatenate([t[name] for name in t.measured]) for t in realisations])
    n_varying = int((np.ptp(vectors, axis=0) > 0).sum())
    hartlap = (n - n_varying - 2) / (n - 1) if n > n_varying + 2 else None
    notes = {}
    for key, value in first.notes.items():
        found = [table.notes.get(key) for table in realisations]
        if all(each == value for each in found):
            notes[key] = value
        elif all(isinstance(each, int | float) for each in found):
            notes[key] = float(np.mean(np.array(found)))
    notes |= {"n_realisations": n, "n_varying_entries": n_varying, "hartlap_factor": hartlap}
    matrix = np.atleast_2d(np.cov(vectors, rowvar=False))
    return Covariance(Statistic.of(columns, first.measured, **notes), matrix, n, hartlap)
