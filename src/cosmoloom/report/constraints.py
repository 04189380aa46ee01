"""The report's chapters on confidence regions, and on the ensembles drawn from them."""

from pathlib import Path

from cosmoloom.constraints.results.formats import SUMMARY
from cosmoloom.constraints.results.tables import interval_rows, mark_legends
from cosmoloom.constraints.results.wording import LEVEL_TITLES, headline
from cosmoloom.emulation.ensemble import Ensemble
from cosmoloom.report.page import Chapter, Table
from cosmoloom.runtime.files import read_json


def constraint_chapter(name: str, numbers: Path, pictures: list[Path]) -> Chapter:
    summary = read_json(numbers)
    SUMMARY.check(summary, numbers)
    rows = interval_rows(summary)
    intervals = Table(
        f"Intervals. {summary['verdict']}",
        ["Parameter", "Best fit"]
        + [f"{title}, Δχ² = {summary['levels'][key]:.3g}" for key, title in LEVEL_TITLES.items()],
        [
            [
                row.name if row.group == "all" else f"{row.name} ({row.group})",
                row.best_fit,
                *row.intervals,
            ]
            for row in rows
        ],
    )
    fit = summary["goodness_of_fit"] or {}
    facts = {
        "Method": summary["method"],
        "Calls used": f"{summary['n_evaluations']:,}",
        "Failed": f"{summary['n_failed']:,}",
        "Modes": summary["n_modes"],
        "Least χ²": f"{summary['chi2_min']:.2f}",
        "Of which priors": f"{summary['chi2_prior']:.2f}",
        "Degrees of freedom": fit.get("degrees_of_freedom"),
        "p-value": None if fit.get("p_value") is None else f"{fit['p_value']:.2g}",
    }
    known = {key: value for key, value in facts.items() if value is not None}
    return Chapter(
        f"Constraints: {name}",
        headline(summary),
        doubtful=not summary["converged"] or summary["region"]["empty"],
        notes=mark_legends(rows) + summary["notes"],
        tables=[intervals, Table("The search", list(known), [list(known.values())])],
        pictures=pictures,
        in_brief=Table(
            " ".join(mark_legends(rows)),
            [title.partition(",")[0] for title in intervals.header[:4]],
            [r[:4] for r in intervals.rows],
        ),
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
