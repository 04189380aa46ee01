"""The page that ends a run."""

import json
from pathlib import Path
from typing import Literal

from cosmoloom.report.accounting import cost_chapter, provenance_chapter
from cosmoloom.report.constraints import constraint_chapter, ensemble_chapter
from cosmoloom.report.emulation import bins_chapter, held_out_chapter, snapshot_chapter
from cosmoloom.report.page import Chapter, render
from cosmoloom.report.terminal import in_brief
from cosmoloom.runtime.files import write_text
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.settings import Section
from cosmoloom.stages.jobs.receipts import read_receipts
from cosmoloom.stages.jobs.versions import stage

CHAPTERS = {
    "snapshot": snapshot_chapter,
    "held_out": held_out_chapter,
    "bins": bins_chapter,
    "constraint": constraint_chapter,
    "ensemble": ensemble_chapter,
}


class Entry(Section):
    """A result to show: its stored `numbers`, if any, and its pictures."""

    kind: Literal["snapshot", "held_out", "bins", "constraint", "ensemble", "plain"]
    name: str
    numbers: Path | None = None
    pictures: list[Path] = []
    notes: list[str] = []

    def chapter(self) -> Chapter:
        if self.numbers is None:
            return Chapter(self.name, notes=self.notes, pictures=self.pictures)
        chapter = CHAPTERS[self.kind](self.name, self.numbers, self.pictures)
        return chapter._replace(verdict=" ".join([chapter.verdict, *self.notes]))


@stage(version=1)
def write_report(
    *, page: Path, brief: Path, title: str, entries: list[Entry], provenance: Provenance
) -> None:
    chapters = [entry.chapter() for entry in entries]
    write_text(brief, in_brief(chapters))
    chapters += [
        cost_chapter(read_receipts(page.parent), provenance),
        provenance_chapter(provenance),
    ]
    settings = json.dumps(provenance["upstream"], indent=2, ensure_ascii=False)
    write_text(page, render(title, chapters, settings=settings))
