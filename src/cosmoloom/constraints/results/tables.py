"""Tables of intervals, for people, LaTeX and spreadsheets, and the table of all calls."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cosmoloom.constraints.results.latex import latex_math, latex_text
from cosmoloom.constraints.results.wording import (
    END_LEGENDS,
    END_MARKS,
    LEVEL_TITLES,
    UNIFIED_LEVELS,
    headline,
)
from cosmoloom.runtime.files import atomic_path

if TYPE_CHECKING:  # the report reads tables without loading the search
    from cosmoloom.constraints.results.findings import Findings

UNIFIED = "Feldman-Cousins"

_CREDIBLE = ("credible_68", "credible_95")
_WIDTH_DIGITS = 3  # of the narrowest interval's width
_PLAIN_EXPONENTS = range(-4, 6)


class IntervalRow(NamedTuple):
    """One parameter's results as text. Ends carry the marks of `END_MARKS`."""

    group: str
    """``all``, `UNIFIED`, ``derived``, or ``mode 1`` and so on where there are several."""
    name: str
    best_fit: str
    intervals: list[str]
    """In the order of `LEVEL_TITLES`."""
    posterior: str
    """The mean and standard deviation, or a limit."""

    @property
    def label(self) -> str:
        """The name, with the group unless that is the plain one."""
        return self.name if self.group == "all" else f"{self.name} ({self.group})"


def _groups(summary: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any], Iterable[str]]]:
    """Yield the name, the results and the levels of each group of rows."""

    def only(names: Iterable[str]) -> dict[str, Any]:
        return {**summary, "best_fit": {name: summary["best_fit"][name] for name in names}}

    yield "all", only(summary["bounds"]), LEVEL_TITLES
    yield UNIFIED, only(summary.get("feldman_cousins", ())), UNIFIED_LEVELS
    yield "derived", summary["derived"], LEVEL_TITLES
    if summary["n_modes"] > 1:
        for number, mode in enumerate(summary["modes"], 1):
            if "intervals" in mode:
                yield f"mode {number}", mode, LEVEL_TITLES


def _marginal(summary: Mapping[str, Any], group: str, name: str) -> Mapping[str, Any]:
    has_one = summary.get("posterior") and group in ("all", "derived")
    return summary["posterior"][name] if has_one else {}


def _exists(interval: Sequence[float | None]) -> bool:
    return all(end is not None and math.isfinite(end) for end in interval)


def rounded_to(value: float, *, width: float, log: bool) -> str:
    """Return `value` with the digits that an interval of this `width` needs."""
    width = min(width, abs(value)) if log else width
    if not width > 0:
        return f"{value:.5g}"
    decimals = _WIDTH_DIGITS - 1 - math.floor(math.log10(width))
    exponent = math.floor(math.log10(max(abs(value), width)))
    if exponent in _PLAIN_EXPONENTS:
        return f"{value:z.{max(decimals, 0)}f}"
    return f"{value:z.{decimals + exponent}e}"


def interval_rows(summary: Mapping[str, Any]) -> list[IntervalRow]:
    """Return the results, each parameter rounded to suit its narrowest interval."""
    rows = []
    for group, results, levels in _groups(summary):
        for name, best_fit in results["best_fit"].items():
            intervals = [results["intervals"][level][name] for level in levels]
            widths = [high - low for low, high in filter(_exists, intervals) if high > low]
            log = name in summary.get("log_scale", ())
            rounded = partial(rounded_to, width=min(widths, default=0.0), log=log)
            cells = [""] * len(LEVEL_TITLES)
            for column, (level, interval) in enumerate(zip(levels, intervals, strict=True)):
                ends = zip(interval, results["ends"][level][name], strict=True)
                marked = (rounded(end) + END_MARKS[kind] for end, kind in ends)
                cells[column] = " to ".join(marked) if _exists(interval) else "none"
            posterior = posterior_cell(_marginal(summary, group, name), rounded)
            rows.append(IntervalRow(group, name, rounded(best_fit), cells, posterior))
    return rows


def posterior_cell(marginal: Mapping[str, Any], rounded: Callable[[float], str]) -> str:
    """Return a posterior as its mean and standard deviation, or as a limit."""
    if limit := marginal.get("limit"):
        return f"{'<' if limit == 'upper_95' else '>'} {rounded(marginal[limit])} (95%)"
    return f"{rounded(marginal['mean'])} ± {rounded(marginal['std'])}" if marginal else ""


def mark_legends(rows: Iterable[IntervalRow]) -> list[str]:
    """Return a sentence for each mark that `rows` use."""
    text = "".join(cell for row in rows for cell in row.intervals)
    marks = {END_MARKS[kind]: legend for kind, legend in END_LEGENDS.items()}
    return [f"{mark} An end {legend}." for mark, legend in marks.items() if mark in text]


def in_math(cell: str) -> str:
    """Return a cell as LaTeX, with its numbers set as mathematics."""

    def number(match: re.Match[str]) -> str:
        power = rf"\times10^{{{int(match[2])}}}" if match[2] else ""
        return f"${match[1]}{power}$"

    return re.sub(r"(-?[\d.]+)(?:e([-+]\d+))?", number, latex_text(cell)).replace("$$", "")


def latex_table(summary: Mapping[str, Any]) -> str:
    """Return a LaTeX ``table`` that needs no package, with the verdict as its caption."""
    rows, group = interval_rows(summary), "all"
    titles = (latex_text(LEVEL_TITLES[level]) for level in LEVEL_TITLES)
    rises = (rf"$\Delta\chi^2 = {summary['levels'][level]:.4g}$" for level in LEVEL_TITLES)
    lines = [" & ".join(["Parameter", "Best fit", *titles, "Posterior"]) + r" \\"]
    lines += [" & ".join(["", "", *rises, ""]) + r" \\", r"\hline"]
    for row in rows:
        if row.group != group:
            group = row.group
            lines += [r"\hline", rf"\multicolumn{{6}}{{l}}{{\emph{{{group.title()}}}}} \\"]
        symbol = summary["latex"].get(row.name)
        name = f"${latex_math(symbol)}$" if symbol else latex_text(row.name)
        cells = map(in_math, [row.best_fit, *row.intervals, row.posterior])
        lines.append(" & ".join([name, *cells]) + r" \\")
    least = (
        f"The least χ² is {summary['chi2_min']:.2f}, of which priors {summary['chi2_prior']:.2f}."
    )
    caption = latex_text(" ".join([headline(summary), least, *mark_legends(rows)]))
    head = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", r"\begin{tabular}{lccccc}"]
    return "\n".join([*head, r"\hline", *lines, r"\hline", r"\end{tabular}", r"\end{table}", ""])


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    def inert(cell: object) -> object:  # a spreadsheet would run such text as a formula
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@")) else cell

    with (
        atomic_path(path) as unfinished,
        unfinished.open("w", newline="", encoding="utf-8") as file,
    ):
        csv.writer(file, lineterminator="\n").writerows(map(inert, row) for row in rows)


def write_interval_csv(path: Path, summary: Mapping[str, Any]) -> None:
    """Write one row for each parameter and level, unrounded."""
    header = ["group", "parameter", "level", "delta_chi2", "best_fit", "low", "high"]
    rows = [[*header, "low_end", "high_end", "likelihood", "verdict"]]
    for group, results, levels in _groups(summary):
        for name, best_fit in results["best_fit"].items():
            found = {n: (results["intervals"][n][name], results["ends"][n][name]) for n in levels}
            if marginal := _marginal(summary, group, name):
                found |= {level: (marginal[level], ["", ""]) for level in _CREDIBLE}
            for level, (interval, ends) in found.items():
                if _exists(interval):
                    numbers = [summary["levels"].get(level), best_fit, *interval, *ends]
                    words = [summary["likelihood"], summary["verdict"]]
                    rows.append([group, name, level, *numbers, *words])
    _write_csv(path, rows)


def write_evaluations(path: Path, findings: "Findings") -> None:
    """Write every call in the search's order. A failed one has an error in place of chi2."""
    problem, more = findings.problem, findings.shares + findings.derived
    rows: list[list[object]] = [
        [*problem.names, "chi2", "chi2_prior", "error", "likelihood", *more]
    ]
    for call in findings.region.evaluations:
        values = {} if call.failed else findings.of_call(call)
        chi2 = [None, None] if call.failed else [call.chi2, problem.prior_chi2(values)]
        rows.append(
            [*call.point.tolist(), *chi2, call.error, problem.label, *map(values.get, more)]
        )
    _write_csv(path, rows)
