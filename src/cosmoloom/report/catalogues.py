"""The report's chapters on the statistics of a box, and on an ensemble of seeds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.catalogues.galaxies import UNRESOLVED_OCCUPATION
from cosmoloom.report.page import Chapter, Number, Table
from cosmoloom.statistics.covariance import gaussian_variance
from cosmoloom.statistics.tables import Statistic

LINEAR_LIMIT = 0.3
"""Of k³ P / 2π². Below it theory is sure of the power, and a box that misses it is in doubt."""
GAUSSIAN_LIMIT = 0.15  # likewise, for the variance
DOUBTFUL_SIGMAS, DOUBTFUL_POWER_ERROR = 4, 0.08
THEORIES = {"hmcode": "HMcode's", "linear": "linear theory's"}
TRACERS = {"halo": "haloes", "galaxy": "galaxies"}

Tables = dict[str, Statistic]


def _is_linear(power: Statistic, limit: float) -> np.ndarray:
    return power.k**3 * power.columns.get("linear", power.power) / (2 * np.pi**2) < limit


def _against_theory(power: Statistic) -> Chapter:
    """On linear scales."""
    theory = next((name for name in THEORIES if name in power.columns), None)
    if theory is None:
        return Chapter("", "Its cosmology is not known well enough to set its power beside theory.")
    if not (linear := _is_linear(power, LINEAR_LIMIT)).any():
        return Chapter("", "It has no linear scales, on which theory could check it.")
    mean = np.average((power.power / power[theory])[linear], weights=power.n_modes[linear])
    error = np.sqrt(2 / power.n_modes[linear].sum() / power.notes.get("n_realisations", 1))
    verdict = (
        f"Up to k = {power.k_high[linear][-1]:.2g} h/Mpc, matter has {mean:.3f} times "
        f"{THEORIES[theory]} power, where chance allows ±{error:.3f}."
    )
    doubtful = abs(mean - 1) > DOUBTFUL_POWER_ERROR + DOUBTFUL_SIGMAS * error
    number = Number("Power over theory's", float(mean), ".3f")
    return Chapter("", verdict, bool(doubtful), key_numbers=[number])


def _tracers(tables: Tables) -> Iterator[tuple[str, float, float | None]]:
    """Each kind's name, number and large-scale bias."""
    for prefix, name in TRACERS.items():
        notes: dict[str, Any] = {}
        for key, table in tables.items():
            notes |= table.notes if key.startswith(prefix) else {}
        if "n_points" in notes:
            yield name, notes["n_points"], notes.get("large_scale_bias")


def statistics_chapter(name: str, tables: list[Path], pictures: list[Path]) -> Chapter:
    read = {path.stem: Statistic.read(path) for path in tables}
    power = read["matter_power"]
    chapter = _against_theory(power)
    verdict, numbers = chapter.verdict, list(chapter.key_numbers)
    counts = []
    for tracer, count, bias in _tracers(read):
        counts.append(f"{count:,.0f} {tracer}" + (f" of bias {bias:.2f}" if bias else ""))
        numbers.append(Number(tracer.capitalize(), count, ",.0f"))
    if counts:
        box = "The mean box" if "n_realisations" in power.notes else "The box"
        verdict = f"{box} holds {' and '.join(counts)}. {verdict}"
    notes = [f"Theory: {power.notes['theory']}."]
    occupation = max(table.notes.get("smallest_halo_occupation", 0) for table in read.values())
    if occupation > UNRESOLVED_OCCUPATION:
        notes.append(
            f"{occupation:.0%} of the smallest haloes have a central galaxy, so the model would "
            "also fill haloes that the box does not resolve."
        )
    return chapter._replace(
        title=f"Statistics: {name}",
        verdict=verdict,
        notes=notes,
        pictures=pictures,
        key_numbers=numbers,
    )


def covariance_chapter(name: str, tables: list[Path], pictures: list[Path]) -> Chapter:
    """From the mean `tables` of an ensemble of seeds."""
    chapter = statistics_chapter(name, tables, pictures)
    read = {path.stem: Statistic.read(path) for path in tables}
    power, verdict = read["matter_power"], chapter.verdict
    n = power.notes["n_realisations"]
    if (linear := _is_linear(power, GAUSSIAN_LIMIT)).any():
        excess = (power.power_std**2 / gaussian_variance(power))[linear]
        verdict += (
            f" On linear scales the power's variance is {excess.mean():.2f} ± "
            f"{np.sqrt(2 / (n - 1) / len(excess)):.2f} times a Gaussian field's."
        )
    rows = []
    for key, table in read.items():
        size, hartlap = table.notes["n_varying_entries"], table.notes["hartlap_factor"]
        rows.append([key, size, f"{hartlap:.3f}" if hartlap else f"needs {size + 3} seeds"])
    caption = "Multiply the inverse of a covariance by its Hartlap factor"
    return chapter._replace(
        title=f"Covariance: {name}",
        verdict=f"From {n:,} boxes. {verdict}",
        tables=[Table(caption, ["Statistic", "Entries that vary", "Hartlap factor"], rows)],
    )
