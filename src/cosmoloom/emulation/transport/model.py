"""A trained transport model, and the file that holds it."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cosmoloom.cosmology.background import Cosmology
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.transport.coverage import Coverage, Signature
from cosmoloom.emulation.transport.epochs import Epoch
from cosmoloom.emulation.transport.features import View
from cosmoloom.emulation.transport.network import Network
from cosmoloom.emulation.transport.passes import Approach, Finish, Pass
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Format, Provenance, damaged
from cosmoloom.runtime.hdf5 import new_hdf5, open_stored

FORMAT = Format("cosmoloom transport model", 2)
LARGEST_WEIGHT = 1e4  # trained weights reach about 50


@dataclass(frozen=True)
class Model:
    """What `train` learns and `predict` applies.

    Attributes
    ----------
    redshift
        The lowest of the exact runs, to which initial conditions are evolved by default.
    cosmology
        Of the first pair. Where an input records no Ωm, it sets the particles' mass.
    solver
        The fast run that turns initial conditions into the model's input; None if the model was
        trained on the user's own approximations.
    trained_on
        Each pair's files and header.
    held_out
        Scores, as in ``scores.json``, of a cube that training did not use.
    epochs
        One for each redshift and spacing among the pairs; none in a model from before 0.2.0.
    rewound
        Where the approximations were 2LPT that could be rewound to its initial conditions, the
        model of the fast run from those. It serves all such input, and `held_out` has its scores.
    """

    passes: list[Pass]
    redshift: float
    cosmology: Cosmology
    solver: Solver | None
    coverage: Coverage
    trained_on: list[dict[str, Any]]
    held_out: dict[str, Any]
    epochs: list[Epoch] = field(default_factory=list)
    rewound: "Model | None" = None

    def description(self) -> dict[str, Any]:
        """Everything but the passes and `rewound`, as plain JSON values."""
        return {
            "redshift": self.redshift,
            "cosmology": self.cosmology.stated(),
            "solver": self.solver and self.solver.model_dump(),
            "coverage": asdict(self.coverage)
            | {"signatures": [signature._asdict() for signature in self.coverage.signatures]},
            "trained_on": self.trained_on,
            "held_out": self.held_out,
            "epochs": [epoch._asdict() for epoch in self.epochs],
        }

    def save(self, path: str | os.PathLike[str], provenance: Provenance | None = None) -> None:
        """Write the model as HDF5: arrays for the passes, JSON attributes for the rest."""
        with new_hdf5(Path(path), FORMAT, provenance) as file:
            _write_model(file, self)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` or the workflow wrote."""
    with open_stored(Path(path), FORMAT) as file:
        model = _read_model(file)
        if "checksum" not in file.attrs and not all(map(_is_plausible, model.passes)):
            raise damaged(Path(path), "it holds numbers that no training gives")
    return model


def fast_run_of(path: Path, simulations: list[str]) -> tuple[Solver, float]:
    """The solver and the default redshift with which a stored model evolves these simulations."""
    model = load_model(path)
    if simulations and not model.solver:
        raise InputError(
            f"{path} was trained on approximations, and '{simulations[0]}' has none; give "
            f"simulations.{simulations[0]}.approximate, or a model trained on `initial`"
        )
    return model.solver or Solver(), model.redshift


def _is_plausible(step: Pass) -> bool:
    """The only test of a model from before 0.2.0, which has no checksum."""
    networks = [value for value in step if isinstance(value, Network)]
    arrays = [array for network in networks for layer in network.layers for array in layer]
    if isinstance(step, Finish):
        arrays += [step.position_amplitudes, step.velocity_amplitudes, np.minimum(step.densest, 0)]
    # Hidden layers start at random, so weights of exactly zero are a block that was lost.
    hidden = [weights for network in networks for weights, _ in network.layers[:-1]]
    return (
        all((abs(array) < LARGEST_WEIGHT).all() for array in arrays)
        and all(np.count_nonzero(weights == 0) < 2 for weights in hidden)
        and 0 <= step.view.rewind <= 1
        and all(0.1 < scale < 100 for scale in step.view.scales)
    )


def _write_model(group: h5py.Group, model: Model) -> None:
    group.attrs.update({key: json.dumps(value) for key, value in model.description().items()})
    for number, step in enumerate(model.passes):
        _write_pass(group.create_group(f"passes/{number}"), step)
    if model.rewound:
        _write_model(group.create_group("rewound"), model.rewound)


def _read_model(group: h5py.Group) -> Model:
    passes = [_read_pass(group["passes"][str(i)]) for i in range(len(group["passes"]))]
    names = "redshift", "cosmology", "solver", "coverage", "trained_on", "held_out"
    fields = {name: json.loads(group.attrs[name]) for name in names}
    ranges, signatures = (fields["coverage"][key] for key in ("ranges", "signatures"))
    fields["coverage"] = Coverage(
        {name: (low, high) for name, (low, high) in ranges.items()},
        [Signature(**signature) for signature in signatures],
        fields["coverage"].get("hottest"),
    )
    fields["epochs"] = [Epoch(**epoch) for epoch in json.loads(group.attrs.get("epochs", "[]"))]
    fields["cosmology"] = Cosmology(**fields["cosmology"])
    fields["solver"] = fields["solver"] and Solver(**fields["solver"])
    fields["rewound"] = _read_model(group["rewound"]) if "rewound" in group else None
    return Model(passes, **fields)


def _write_pass(group: h5py.Group, step: Pass) -> None:
    group.attrs.update(step.view._asdict())
    for name, value in step._asdict().items():
        if isinstance(value, Network):
            for depth, (weights, biases) in enumerate(value.layers):
                group[f"{name}/{depth}/weights"], group[f"{name}/{depth}/biases"] = weights, biases
        elif name != "view":
            group[name] = value


def _read_pass(group: h5py.Group) -> Pass:
    def network(name: str) -> Network:
        layers = (group[f"{name}/{depth}"] for depth in range(len(group[name])))
        return Network([(layer["weights"][:], layer["biases"][:]) for layer in layers])

    view = View(float(group.attrs["rewind"]), tuple(group.attrs["scales"].tolist()))
    if "network" in group:
        return Approach(view, network("network"))
    return Finish(
        view,
        network("position_network"),
        network("velocity_network"),
        np.array(group["position_amplitudes"]),
        np.array(group["velocity_amplitudes"]),
        int(group["seed"][()]),
        float(group["densest"][()]),
    )
