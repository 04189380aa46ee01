"""The shipped model: its file, what it refuses, and the corrected run."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.cosmology.background import HUBBLE
from cosmoloom.emulation.particle_mesh.checkpoints import Checkpointing
from cosmoloom.emulation.particle_mesh.particles import Particles, as_snapshot
from cosmoloom.emulation.particle_mesh.settings import CHEAP
from cosmoloom.emulation.particle_mesh.solver import evolve_shares
from cosmoloom.emulation.particle_mesh.time_steps import Moment, Timetable
from cosmoloom.emulation.shipped.cheap_run import CheapGravity
from cosmoloom.emulation.shipped.errors import HeldOut, error_of_run, read_held_out
from cosmoloom.emulation.shipped.finish import Finish
from cosmoloom.emulation.shipped.limits import check_header, check_rms
from cosmoloom.emulation.transport.network import Network
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.mesh.columns import Columns
from cosmoloom.snapshots.snapshot import Header, Snapshot

FORMAT = Format("cosmoloom shipped model", 1)
FOLDER = Path(__file__).parent / "trained"


@dataclass(frozen=True, repr=False)
class ShippedModel:
    """The `finish` of the cheap run, and its errors on boxes that were `held_out`."""

    finish: Finish
    held_out: Sequence[HeldOut] = ()

    def __repr__(self) -> str:
        weights = b"".join(a.tobytes() for layer in self.finish.network.layers for a in layer)
        return f"ShippedModel({hashlib.sha256(weights).hexdigest()[:16]})"

    def __call__(self, *arguments: Any, **keywords: Any) -> "CorrectedGravity":
        return CorrectedGravity(*arguments, model=self, **keywords)

    def evolve_shares(
        self,
        particles: Particles,
        redshifts: Sequence[float],
        *,
        fluid: bool | None = None,
        checkpointing: Checkpointing | None = None,
    ) -> Iterator[Snapshot]:
        """As the solver's function of this name, for initial conditions that the model covers."""
        check_header(particles.header, redshifts)
        return evolve_shares(
            particles, redshifts, CHEAP, fluid=fluid, checkpointing=checkpointing, forces=self
        )

    def save(self, path: Path, provenance: Provenance) -> None:
        def short(array: np.ndarray) -> str:
            return " ".join(f"{value:.6g}" for value in array.ravel())

        content = {
            "layers": [[[*map(short, w)], short(b)] for w, b in self.finish.network.layers],
            "limits": [*map(short, self.finish.limits)],
            "version": provenance.get("version"),
        }
        FORMAT.write_json(path, content)

    @classmethod
    def load(cls, path: Path) -> "ShippedModel":
        def array(rows: list[str]) -> np.ndarray:
            return np.array([row.split() for row in rows], np.float32)

        content = FORMAT.read_json(path)
        layers = [(array(weights), array([biases]).T) for weights, biases in content["layers"]]
        return cls(Finish(Network(layers), array(content["limits"])))


@cache
def shipped_model() -> ShippedModel:
    """The one in the package."""
    held_out = read_held_out(FOLDER / "held_out.json")
    return replace(ShippedModel.load(FOLDER / "model.json"), held_out=held_out)


class CorrectedGravity(CheapGravity):
    """The cheap run of a `model`, whose outputs are finished and carry their expected error."""

    def __init__(self, *arguments: Any, model: ShippedModel, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._model = model

    def plan(self, initial: Columns, outputs: Sequence[float]) -> Timetable:
        timetable = super().plan(initial, outputs)
        for a in outputs:
            final = self._initial_rms * timetable.moment(a, 0).growth
            check_rms(self._initial_rms, final, 1 / a - 1, fluid=self._fluid)
        return timetable

    def _finished(self, columns: Columns, header: Header, moment: Moment) -> Snapshot:
        a, conditions = moment.a, self.conditions
        momentum = self._spacing * a * header.cosmology.velocity_per_displacement(a) / HUBBLE
        units = self._spacing, float(momentum)
        finished = self._model.finish.applied(columns, conditions, units, self.threads)
        share = as_snapshot(columns.own, header, self.n_mesh, moment.origin, finished)
        error = error_of_run(self._model.held_out, conditions, header)
        return replace(share, expected_error=error)
