"""The report's chapters on confidence regions, and on the ensembles drawn from them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cosmoloom.constraints.results.formats import SUMMARY
from cosmoloom.constraints.results.tables import IntervalRow, interval_rows, mark_legends
from cosmoloom.constraints.results.wording import LEVEL_TITLES, headline, in_order_of_interest
from cosmoloom.emulation.ensemble import Ensemble
from cosmoloom.report.page import Chapter, Number, Table
from cosmoloom.runtime.files import read_json


def constraint_chapter(name: str, numbers: Path, pictures: list[Path]) -> Chapter:
    summary = read_json(numbers)
    SUMMARY.check(summary, numbers)
    rows = interval_rows(summary)
    levels = [f"{title}, Δχ² = {summary['levels'][key]:.3g}" for key, title in LEVEL_TITLES.items()]
    intervals = Table(
        f"Intervals. {summary['verdict']}",
        ["Parameter", "Best fit", *levels, "Posterior"],
        [[row.label, row.best_fit, *row.intervals, row.posterior] for row in rows],
    )
    fit, evidence = summary["goodness_of_fit"] or {}, _evidence(summary)
    facts = {
        "Method": summary["method"],
        "Calls used": f"{summary['n_evaluations']:,}",
        "Failed": f"{summary['n_failed']:,}",
        "Modes": summary["n_modes"],
        "Least χ²": f"{summary['chi2_min']:.2f}",
        "Of which priors": f"{summary['chi2_prior']:.2f}",
        "Degrees of freedom": fit.get("degrees_of_freedom"),
        "p-value": None if fit.get("p_value") is None else f"{fit['p_value']:.2g}",
        "ln evidence": evidence,
    }
    known = [[key, value] for key, value in facts.items() if value is not None]
    tables = [intervals, Table("", ["The search", ""], known)]
    if len(shares := summary.get("chi2_by_likelihood", {})) > 1:
        cells = [[term, f"{chi2:.2f}"] for term, chi2 in shares.items()]
        tables.append(Table("Each likelihood at the best fit", ["Likelihood", "χ²"], cells))
    numbers_in_brief = f"Least χ² {summary['chi2_min']:.2f}"
    numbers_in_brief += f"; ln evidence {evidence}." if evidence else "."
    return Chapter(
        f"Constraints: {name}",
        f"{headline(summary)} {numbers_in_brief}",
        doubtful=not summary["converged"] or summary["region"]["empty"],
        notes=mark_legends(rows) + summary["notes"],
        tables=tables,
        pictures=pictures,
        in_brief=_in_brief(rows, in_order_of_interest(summary)),
        key_numbers=[
            Number("Calls", summary["n_evaluations"], ",.0f"),
            Number("Least χ²", summary["chi2_min"], ".2f"),
            *([Number("ln evidence", summary["log_evidence"], ".2f")] if evidence else []),
        ],
    )


def _evidence(summary: Mapping[str, Any]) -> str | None:
    value, error = summary.get("log_evidence"), summary.get("log_evidence_error")
    if value is None or error is None:
        return None
    return f"{value:.2f} ± {max(error, 0.01):.2f}"  # no smaller than the rounding


def _in_brief(rows: list[IntervalRow], names: list[str]) -> Table:
    rows = [row for name in names for row in rows if row.name == name]
    return Table(
        " ".join(mark_legends(rows)),
        ["Parameter", "Best fit", *list(LEVEL_TITLES.values())[:2], "Posterior"],
        [[row.label, row.best_fit, *row.intervals[:2], row.posterior] for row in rows],
        dispensable=["Best fit"],
    )


def ensemble_chapter(name: str, numbers: Path, pictures: list[Path]) -> Chapter:
    ensemble = Ensemble.read(numbers)
    k = min(1.0, ensemble.k[-1])
    low, high = ensemble.spread_at(k)
    symbols = {"omega_m": "Ωm", "omega_b": "Ωb", "h": "h", "ns": "ns", "sigma8": "σ8"}
    members = [
        [member, *(f"{cosmology[key]:.4f}" for key in symbols)]
        for member, cosmology in zip(ensemble.names, ensemble.cosmologies, strict=True)
    ]
    return Chapter(
        f"Ensemble: {name}",
        f"Over {len(members)} cosmologies allowed by {ensemble.likelihood}, the power at "
        f"k = {k:.2g} h/Mpc is {low:.2f} to {high:.2f} times the best fit's. {ensemble.verdict}",
        notes=["Members share their phases, and sample the joint 95% region, not the posterior."],
        tables=[Table("Members; the first is the best fit", ["Name", *symbols.values()], members)],
        pictures=pictures,
    )
