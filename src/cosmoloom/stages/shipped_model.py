"""Training and testing the model that ships."""

from pathlib import Path

from cosmoloom.emulation.shipped import training
from cosmoloom.emulation.shipped.boxes import plan_named
from cosmoloom.emulation.shipped.card import card_text
from cosmoloom.emulation.shipped.errors import write_held_out
from cosmoloom.emulation.shipped.model import ShippedModel
from cosmoloom.runtime.files import atomic_path
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.stages.jobs.versions import stage


@stage(version=3)
def run_box(*, name: str, box: Path, provenance: Provenance) -> None:
    training.run_box(plan_named(name), box, provenance)


@stage(version=3)
def learn_finish(*, boxes: list[Path], model: Path, provenance: Provenance) -> None:
    training.learn_finish(boxes).save(model, provenance)


@stage(version=3)
def check_model(*, boxes: list[Path], model: Path, held_out: Path, card: Path) -> None:
    trained = ShippedModel.load(model)
    outputs = [output for box in boxes for output in training.held_out_errors(trained, box)]
    write_held_out(held_out, outputs)
    with atomic_path(card) as partial:
        partial.write_text(card_text(trained, outputs), encoding="utf-8")
