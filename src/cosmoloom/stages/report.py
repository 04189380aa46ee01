"""The page that ends a run."""

from pathlib import Path
from typing import Any

from cosmoloom.report.accounting import cost_chapter, provenance_chapter, settings_chapter
from cosmoloom.report.page import render
from cosmoloom.report.terminal import in_brief
from cosmoloom.runtime.files import write_text
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.stages.jobs.description import call_by_name
from cosmoloom.stages.jobs.receipts import read_receipts
from cosmoloom.stages.jobs.versions import stage


@stage(version=1)
def write_report(
    *,
    page: Path,
    brief: Path,
    title: str,
    chapters: list[tuple[str, dict[str, Any]]],
    provenance: Provenance,
) -> None:
    """Each of `chapters` is a function within `cosmoloom.report`, and its arguments."""
    results = [call_by_name(f"cosmoloom.report.{name}", arguments) for name, arguments in chapters]
    appendix = [
        cost_chapter(read_receipts(page.parent), provenance),
        provenance_chapter(provenance),
        settings_chapter(provenance),
    ]
    write_text(brief, in_brief(results))
    write_text(page, render(title, results, appendix=appendix, folder=page.parent))
