"""Tables of intervals, for people, LaTeX and spreadsheets, and the table of all calls."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cosmoloom.constraints.results.findings import Findings
from cosmoloom.constraints.results.latex import latex_text
from cosmoloom.constraints.results.wording import END_LEGENDS, END_MARKS, LEVEL_TITLES, headline
from cosmoloom.runtime.files import atomic_path

_WIDTH_DIGITS = 3  # of the narrowest interval's width
_PLAIN_EXPONENTS = range(-4, 6)


class IntervalRow(NamedTuple):
    """One parameter's results as text. Ends carry the marks of `END_MARKS`."""

    group: str
    """``all``, ``derived``, or ``mode 1`` and so on where there are several."""
    name: str
    best_fit: str
    intervals: list[str]
    """In the order of `LEVEL_TITLES`."""


def _groups(summary: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    yield "all", {**summary, "best_fit": {n: summary["best_fit"][n] for n in summary["bounds"]}}
    yield "derived", summary["derived"]
    if summary["n_modes"] > 1:
        for number, mode in enumerate(summary["modes"], 1):
            if "intervals" in mode:
                yield f"mode {number}", mode


def _exists(interval: Sequence[float | None]) -> bool:
    return all(end is not None and math.isfinite(end) for end in interval)


def _rounded(value: float, width: float) -> str:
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
    for group, results in _groups(summary):
        for name, best_fit in results["best_fit"].items():
            intervals = [results["intervals"][level][name] for level in LEVEL_TITLES]
            widths = [high - low for low, high in filter(_exists, intervals) if high > low]
            width, cells = min(widths, default=0.0), []
            for level, interval in zip(LEVEL_TITLES, intervals, strict=True):
                ends = zip(interval, results["ends"][level][name], strict=True)
                marked = (_rounded(end, width) + END_MARKS[kind] for end, kind in ends)
                cells.append(" to ".join(marked) if _exists(interval) else "none")
            rows.append(IntervalRow(group, name, _rounded(best_fit, width), cells))
    return rows


def mark_legends(rows: Iterable[IntervalRow]) -> list[str]:
    """Return a sentence for each mark that `rows` use."""
    text = "".join(cell for row in rows for cell in row.intervals)
    marks = {END_MARKS[kind]: legend for kind, legend in END_LEGENDS.items()}
    return [f"{mark} An end {legend}." for mark, legend in marks.items() if mark in text]


def _in_math(cell: str) -> str:
    def number(match: re.Match[str]) -> str:
        power = rf"\times10^{{{int(match[2])}}}" if match[2] else ""
        return f"${match[1]}{power}$"

    return re.sub(r"(-?[\d.]+)(?:e([-+]\d+))?", number, latex_text(cell))


def latex_table(summary: Mapping[str, Any]) -> str:
    """Return a LaTeX ``table`` that needs no package, with the verdict as its caption."""
    rows, group = interval_rows(summary), "all"
    titles = (latex_text(LEVEL_TITLES[level]) for level in LEVEL_TITLES)
    rises = (rf"$\Delta\chi^2 = {summary['levels'][level]:.4g}$" for level in LEVEL_TITLES)
    lines = [" & ".join(["Parameter", "Best fit", *titles]) + r" \\"]
    lines += [" & ".join(["", "", *rises]) + r" \\", r"\hline"]
    for row in rows:
        if row.group != group:
            group = row.group
            lines += [r"\hline", rf"\multicolumn{{5}}{{l}}{{\emph{{{group.capitalize()}}}}} \\"]
        symbol = summary["latex"].get(row.name)
        name = f"${symbol}$" if symbol else latex_text(row.name)
        lines.append(" & ".join([name, *map(_in_math, [row.best_fit, *row.intervals])]) + r" \\")
    least = (
        f"The least χ² is {summary['chi2_min']:.2f}, of which priors {summary['chi2_prior']:.2f}."
    )
    caption = latex_text(" ".join([headline(summary), least, *mark_legends(rows)]))
    head = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", r"\begin{tabular}{lcccc}"]
    return "\n".join([*head, r"\hline", *lines, r"\hline", r"\end{tabular}", r"\end{table}", ""])


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    def inert(cell: object) -> object:  # a spreadsheet would run such text as a formula
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@")) else cell

    with atomic_path(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(map(inert, row) for row in rows)


def write_interval_csv(path: Path, summary: Mapping[str, Any]) -> None:
    """Write one row for each parameter and level, unrounded."""
    header = ["group", "parameter", "level", "delta_chi2", "best_fit", "low", "high"]
    rows = [[*header, "low_end", "high_end", "likelihood", "verdict"]]
    for group, results in _groups(summary):
        for name, best_fit in results["best_fit"].items():
            for level, delta in summary["levels"].items():
                if _exists(interval := results["intervals"][level][name]):
                    numbers = [delta, best_fit, *interval, *results["ends"][level][name]]
                    words = [summary["likelihood"], summary["verdict"]]
                    rows.append([group, name, level, *numbers, *words])
    _write_csv(path, rows)


def write_evaluations(path: Path, findings: Findings) -> None:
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
