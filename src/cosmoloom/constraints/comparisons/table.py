"""The table of a comparison: a column for each constraint, as text and as LaTeX."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from cosmoloom.constraints.results.latex import latex_text
from cosmoloom.constraints.results.tables import in_math, posterior_cell, rounded_to

Row = list[str]


def model_rows(comparison: Mapping[str, Any]) -> list[Row]:
    """Return the rows on the fits as a whole, each led by its title. Empty ones are left out."""
    members = comparison["constraints"].values()
    pairs = comparison["against_reference"].values()

    def against(key: str, text: Callable[[Any], str]) -> Row:
        return ["", *("" if pair[key] is None else text(pair) for pair in pairs)]

    def of_test(text: Callable[[Any], str]) -> Row:
        return against("nested", lambda pair: text(pair["nested"]))

    rows = {
        "Free parameters": [str(len(each["bounds"])) for each in members],
        "Least χ²": [f"{each['chi2_min']:z.2f}" for each in members],
        "Δχ²": against("delta_chi2", lambda pair: f"{pair['delta_chi2']:z.2f}"),
        "p-value": of_test(lambda test: f"{test['p_value']:.2g}"),
        "Significance": of_test(lambda test: f"{test['sigma']:.1f}σ"),
        "ln Z": [_with_error(each, "log_evidence") for each in members],
        "ln B": against("log_bayes_factor", partial(_with_error, key="log_bayes_factor")),
        "Joint shift": against("joint_shift", lambda pair: f"{pair['joint_shift']['sigma']:.1f}σ"),
    }
    return [[title, *cells] for title, cells in rows.items() if any(cells)]


def parameter_rows(comparison: Mapping[str, Any]) -> list[Row]:
    """Return each parameter's name, and its posteriors with their shifts from the first."""
    rows, members = [], comparison["constraints"]
    for name in comparison["listed"]:
        rows.append([name])
        for key, each in members.items():
            marginal, log = each["posterior"].get(name, {}), name in each["log_scale"]
            digits = partial(rounded_to, width=2 * marginal.get("std", 0), log=log)
            cell = posterior_cell(marginal, digits)
            if name in each["held"]:
                cell = f"{each['held'][name]:g} (fixed)"
            shifts = comparison["against_reference"].get(key, {}).get("shifts") or {}
            rows[-1].append(cell + (f" ({shifts[name]:+z.1f}σ)" if name in shifts else ""))
    return rows


def latex_table(comparison: Mapping[str, Any]) -> str:
    """Return a LaTeX ``table`` that needs no package, with the verdict as its caption."""

    def line(title: str, cells: Row) -> str:
        return " & ".join([title, *cells]) + r" \\"

    def symbol(name: str) -> str:
        return f"${text}$" if (text := comparison["latex"].get(name)) else latex_text(name)

    names = [*map(latex_text, comparison["constraints"])]
    caption = latex_text(" ".join([comparison["verdict"], *comparison["notes"]]))
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
    lines += [rf"\begin{{tabular}}{{l{'c' * len(names)}}}", r"\hline", line("", names), r"\hline"]
    for title, rows in (latex_text, model_rows(comparison)), (symbol, parameter_rows(comparison)):
        lines += [*(line(title(row[0]), [*map(in_math, row[1:])]) for row in rows), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])


def _with_error(entries: Mapping[str, Any], key: str) -> str:
    error = entries[f"{key}_error"]
    return f"{entries[key]:z.2f}" + (
        " (untested)" if error is None else f" ± {max(error, 0.01):.2f}"
    )
