"""Comparisons of finished constraints."""

from pathlib import Path

from cosmoloom.constraints.comparisons.settings import Comparison
from cosmoloom.constraints.results.formats import COMPARISON, PROFILES, SUMMARY
from cosmoloom.runtime.files import read_json, write_text
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.stages.jobs.versions import stage


@stage(version=1)
def compare_constraints(
    summaries: list[Path],
    profiles: list[Path],
    samples: list[Path],
    numbers: Path,
    latex: Path,
    figures: list[Path],
    comparison: Comparison,
    provenance: Provenance,
) -> None:
    """Write a comparison's numbers, its table and its triangle."""
    from cosmoloom.constraints.comparisons.outcome import compare
    from cosmoloom.constraints.comparisons.pairs import Finished
    from cosmoloom.constraints.comparisons.table import latex_table
    from cosmoloom.constraints.results.samples import read_getdist
    from cosmoloom.report.figures.style import save_figure
    from cosmoloom.report.figures.triangle import overlaid_triangle

    members = []
    for name, *paths in zip(comparison.constraints, summaries, profiles, samples, strict=True):
        summary, curves = read_json(paths[0]), read_json(paths[1])
        SUMMARY.check(summary, paths[0])
        PROFILES.check(curves, paths[1])
        members.append(
            Finished(name, summary, curves, read_getdist(paths[2], [*summary["posterior"]]))
        )
    outcome, columns = compare(members, comparison), {each.name: each.samples for each in members}
    write_text(latex, latex_table(outcome))
    save_figure(overlaid_triangle(outcome, columns, name=numbers.parent.name), *figures)
    COMPARISON.write_json(numbers, outcome | {"provenance": provenance})
