"""The third stage's model: the training bins' series, and how to smooth between them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from cosmoloom.distributions.cosine import with_terms
from cosmoloom.distributions.risk import rule_of_thumb, terms_of_least_risk
from cosmoloom.distributions.smoother import Smoother, Smoothing, validated_bandwidth
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.thesis.fitting import FORMAT as FITTED
from cosmoloom.emulation.thesis.fitting import Fitting
from cosmoloom.emulation.thesis.grid import Grid
from cosmoloom.emulation.thesis.tables import Table, open_table, write_table
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Format, Provenance, damaged
from cosmoloom.runtime.hdf5 import open_stored

FORMAT = Format("cosmoloom thesis model", 1)
FEWEST_BINS = 2
MAX_VALUES = 2**26
"""Coefficients of all training inputs: four times those of the thesis's 32,768 bins at T = 8."""

ROLES = "approximate", "exact"


class Model(NamedTuple):
    """A map from approximate bins to exact ones; `inputs` and `outputs` are ``(M, n_terms**D)``.

    `solver` is the fast run that made every training approximation, if one did.
    """

    inputs: np.ndarray
    outputs: np.ndarray
    grid: Grid
    fitting: Fitting
    smoothing: Smoothing
    n_terms: int
    min_count: int
    bandwidth: float
    trained_on: list[str]
    solver: Solver | None = None

    def smoother(self) -> Smoother:
        return Smoother(self.inputs, self.outputs, self.grid.n_dimensions, self.smoothing)

    def save(self, path: Path, provenance: Provenance) -> None:
        description: dict[str, Any] = self._asdict() | {"provenance": provenance}
        description |= {"fitting": self.fitting._asdict(), "smoothing": self.smoothing._asdict()}
        series = {name: description.pop(name) for name in ("inputs", "outputs")}
        write_table(path, FORMAT, description, [series])

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_stored(path, FORMAT) as file:
            table = Table(file)
            solver, plain = table.described("solver"), ("n_terms", "min_count", "bandwidth")
            model = cls(
                inputs=table["inputs"][:],
                outputs=table["outputs"][:],
                grid=Grid(**table.described("grid")),
                fitting=Fitting(**table.described("fitting")),
                smoothing=Smoothing(**table.described("smoothing")),
                trained_on=table.described("trained_on"),
                solver=solver and Solver(**solver),
                **{name: table.described(name) for name in plain},
            )
        # Models from before 0.2.0 have no checksum. A series starts with 1, and no basis function
        # exceeds the root of two along each axis.
        largest = 1.001 * 2 ** (model.grid.n_dimensions / 2)
        for series in model.inputs, model.outputs:
            if not (np.allclose(series[:, 0], 1) and abs(series).max() < largest):
                raise damaged(path, "it holds coefficients that no density has")
        return model


class _TrainingBins(NamedTuple):
    """The bins of one fitted simulation that are full enough in both snapshots."""

    path: Path
    grid: Grid
    fitting: Fitting
    kept: np.ndarray

    @classmethod
    def of(cls, path: Path, min_count: int) -> Self:
        with open_table(path, FITTED) as table:
            kept = np.minimum(*(table[f"{role}_counts"][:] for role in ROLES)) >= min_count
            grid, fitting = Grid(**table.described("grid")), Fitting(**table.described("fitting"))
        return cls(path, grid, fitting, kept)

    def column(self, name: str) -> np.ndarray:
        with open_table(self.path, FITTED) as table:
            return table[name][:][self.kept]

    def series(self, role: str, n_terms: int) -> Iterator[np.ndarray]:
        with open_table(self.path, FITTED) as table:
            for rows in table.blocks(name := f"{role}_coefficients"):
                yield with_terms(
                    table[name][rows][self.kept[rows]], n_terms, self.grid.n_dimensions
                )


def train_model(
    fitted: dict[str, Path],
    *,
    n_terms: int | Literal["risk", "rule_of_thumb"],
    min_count: int,
    smoothing: Smoothing,
    bandwidth: float | None,
    seed: int,
) -> Model:
    """Train on the `fitted` tables of matched pairs, given by the simulations' names."""
    simulations = [_TrainingBins.of(path, min_count) for path in fitted.values()]
    grid, fitting = simulations[0].grid, simulations[0].fitting
    for name, simulation in zip(fitted, simulations, strict=True):
        simulation.grid.require_like(grid, name)
    if (n_bins := sum(simulation.kept.sum() for simulation in simulations)) < FEWEST_BINS:
        raise InputError(
            f"{n_bins} training bins hold {min_count} particles or more; expected {FEWEST_BINS} at "
            "least: in emulation.thesis, change min_count or bins_per_side"
        )
    n_terms = n_terms if isinstance(n_terms, int) else _choose_terms(simulations, n_terms)
    if n_bins * n_terms**grid.n_dimensions > MAX_VALUES:
        raise InputError(
            f"{n_bins:,} training bins of {n_terms} terms an axis exceed the limit of "
            f"{MAX_VALUES:,} coefficients; lower emulation.thesis.n_terms, or train on fewer runs"
        )
    inputs, outputs = (
        np.concatenate([block for bins in simulations for block in bins.series(role, n_terms)])
        for role in ROLES
    )
    rng = np.random.default_rng(seed)
    bandwidth = bandwidth or validated_bandwidth(inputs, outputs, grid.n_dimensions, smoothing, rng)
    return Model(
        inputs, outputs, grid, fitting, smoothing, n_terms, min_count, bandwidth, [*fitted]
    )


def _choose_terms(simulations: list[_TrainingBins], rule: Literal["risk", "rule_of_thumb"]) -> int:
    """Choose by the approximation: finer terms of the exact run cannot be predicted from it."""

    def pooled(name: str) -> np.ndarray:
        return np.concatenate([simulation.column(name) for simulation in simulations])

    if rule == "risk":
        return terms_of_least_risk(pooled("approximate_risks"))
    return rule_of_thumb(pooled("approximate_counts").mean(), simulations[0].grid.n_dimensions)
