"""The thesis's method: training, prediction and scores."""

from pathlib import Path

from cosmoloom.config.thesis import Terms
from cosmoloom.distributions.smoother import Smoothing
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.thesis.model import Model, train_model
from cosmoloom.emulation.thesis.prediction import predict_simulation
from cosmoloom.emulation.thesis.scoring import score_prediction
from cosmoloom.runtime.files import write_json
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World


def train(
    fitted: list[Path],
    model: Path,
    names: list[str],
    n_terms: Terms,
    min_count: int,
    smoothing: Smoothing,
    bandwidth: float | None,
    seed: int,
    solver: Solver | None,
    provenance: Provenance,
) -> None:
    train_model(
        dict(zip(names, fitted, strict=True)),
        n_terms=n_terms,
        min_count=min_count,
        smoothing=smoothing,
        bandwidth=bandwidth,
        seed=seed,
    )._replace(solver=solver).save(model, provenance)


def predict(
    model: Path, fitted: Path, coefficients: Path, name: str, world: World, provenance: Provenance
) -> None:
    predict_simulation(Model.load(model), name, fitted, coefficients, world, provenance)


def score(
    model: Path,
    fitted: Path,
    coefficients: Path,
    scores: Path,
    labels: dict[str, str],
    provenance: Provenance,
) -> None:
    scored = score_prediction(Model.load(model), labels["simulation"], fitted, coefficients)
    write_json(scores, scored | {"labels": labels, "provenance": provenance})
