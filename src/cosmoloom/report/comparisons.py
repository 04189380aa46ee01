"""The report's chapter on a comparison of constraints."""

from pathlib import Path

from cosmoloom.constraints.comparisons.outcome import largest_shift
from cosmoloom.constraints.comparisons.table import model_rows, parameter_rows
from cosmoloom.constraints.results.formats import COMPARISON
from cosmoloom.report.page import Chapter, Number, Table


def comparison_chapter(name: str, numbers: Path, pictures: list[Path]) -> Chapter:
    comparison = COMPARISON.read_json(numbers)
    header, pairs = ["", *comparison["constraints"]], comparison["against_reference"].values()
    fits, parameters = model_rows(comparison), parameter_rows(comparison)
    sigmas = {
        "Significance, σ": [pair["nested"]["sigma"] for pair in pairs if pair["nested"]],
        "Largest shift, σ": [abs(most[1]) for pair in pairs if (most := largest_shift(pair))],
    }
    is_of_models = any(pair["same_data"] is not False for pair in pairs)
    brief = fits if is_of_models else [r for r in parameters if r[0] in comparison["drawn"]]
    return Chapter(
        f"Comparison: {name}",
        comparison["verdict"],
        doubtful=not comparison["converged"] or any(pair["same_data"] is None for pair in pairs),
        notes=comparison["notes"],
        tables=[Table(f"Each against {comparison['reference']}", header, fits + parameters)],
        pictures=pictures,
        in_brief=Table("", header, brief),
        key_numbers=[Number(label, max(found), ".1f") for label, found in sigmas.items() if found],
    )
