"""The stage that trains and tests the stand-in for CAMB."""

from pathlib import Path

from cosmoloom.papers.poster.likelihood import camb_spectra
from cosmoloom.papers.poster.records import write_record
from cosmoloom.papers.poster.stand_in import StandIn, cosmologies
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World


def train_stand_in(record: Path, world: World, provenance: Provenance) -> None:
    spectra = camb_spectra(cosmologies(), record.parent / "calls" / record.stem, world)
    if spectra is not None:
        errors = StandIn(spectra).held_out_errors()
        held_out = ", ".join(f"{100 * error:.2g}% {zone}" for zone, error in errors.items())
        write_record(record, {"spectra": spectra, "held_out": held_out}, provenance)
