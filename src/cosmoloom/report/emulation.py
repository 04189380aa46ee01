"""The report's chapters on how well the emulator does."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

from cosmoloom.emulation.expected_error import in_words
from cosmoloom.emulation.thesis.scoring import FORMAT as BIN_SCORES
from cosmoloom.report.page import Chapter, Number, Table
from cosmoloom.runtime.hdf5 import open_hdf5
from cosmoloom.statistics.storage import MEASURES, read_scores

DOUBTFUL_POWER_ERROR = 0.1
RESOLVED_HALO = 50  # particles
QUANTITIES = {"spacing": "particle spacing [Mpc/h]", "omega_m": "Ωm", "omega_k": "Ωk"}


def _worst_power_error(section: dict[str, Any]) -> float:
    return max(abs(ratio - 1) for ratio in section["power_ratio"] if ratio is not None)


def _resolved_haloes(scores: dict[str, Any], section: str) -> int:
    return sum(scores[section]["halos"][scores["halo_sizes"].index(RESOLVED_HALO) :])


def _verdict(scores: dict[str, Any]) -> str:
    predicted, given = scores["prediction"], scores["input"]
    k = [k for k, r in zip(scores["k"], predicted["power_ratio"], strict=True) if r is not None]
    return (
        f"From k = {k[0]:.2g} to {k[-1]:.2g} h/Mpc, the prediction's power is within "
        f"{_worst_power_error(predicted):.1%}; its input's is off by up to "
        f"{_worst_power_error(given):.1%}."
    )


def _labels(scores: dict[str, Any]) -> dict[str, str]:
    labels = scores["labels"]
    return {"input": labels["input"], "prediction": "Prediction", "exact": labels["exact"]}


def _comparison(scores: dict[str, Any]) -> Table:
    k = f"k = {scores['k'][-1]:.2g}"
    rows = [
        [
            label,
            f"{scores[section]['power_ratio'][-1]:.3f}",
            f"{scores[section]['correlation'][-1]:.3f}",
            f"{_resolved_haloes(scores, section):,}",
        ]
        for section, label in _labels(scores).items()
    ]
    return Table("", ["", f"Power at {k}", "Correlation", f"Haloes of {RESOLVED_HALO}+"], rows)


def _score_tables(scores: dict[str, Any]) -> list[Table]:
    labels = _labels(scores)
    spectra = []
    for key, measure in MEASURES.items():
        rows = [
            [label, *("no modes" if value is None else f"{value:.3f}" for value in values)]
            for section, label in labels.items()
            if (values := scores[section].get(key))
            and not (section == "exact" and key.endswith(("_ratio", "correlation")))
        ]
        spectra += [[measure], *rows] * bool(rows)
    edges = [int(size) for size in scores["halo_sizes"] if size]
    sizes = [f"{low} to {high - 1}" for low, high in pairwise(edges)]
    haloes = [[label, *scores[section]["halos"]] for section, label in labels.items()]
    caption = "Spectra"
    if n_haloes := scores.get("n_haloes_compared"):
        caption += f"; those of haloes are of the {n_haloes:,} largest in each run"
    return [
        Table(caption, ["k [h/Mpc]", *(f"{k:.2g}" for k in scores["k"])], spectra),
        Table("Friends-of-friends haloes", ["Particles", *sizes, f"{edges[-1]} or more"], haloes),
    ]


def snapshot_chapter(
    name: str, numbers: Path, pictures: list[Path], trained_on: bool = False
) -> Chapter:
    scores = read_scores(numbers)
    size = (
        f"{scores['n_particles']:,} particles in {scores['box_size']:.4g} Mpc/h, "
        f"at z = {round(scores['redshift'], 3):g}."
    )
    return Chapter(
        f"Emulation: {name}",
        _verdict(scores) + " The model was trained on this simulation." * trained_on,
        doubtful=_worst_power_error(scores["prediction"]) > DOUBTFUL_POWER_ERROR,
        notes=[size, *scores["notes"]],
        tables=_score_tables(scores),
        pictures=pictures,
        in_brief=_comparison(scores),
        key_numbers=[
            Number("Worst error of the power", _worst_power_error(scores["prediction"]), ".1%"),
            Number("Before correction", _worst_power_error(scores["input"]), ".1%"),
            Number("Least correlation", scores["prediction"]["correlation"][-1], ".3f"),
        ],
    )


def _end(quantity: str, value: float) -> str:
    return f"{max(value, 0) if quantity == 'redshift' else value:.2f}"


def held_out_chapter(name: str, numbers: Path, pictures: list[Path]) -> Chapter:
    chapter = snapshot_chapter(name, numbers, pictures)
    ranges = read_scores(numbers)["covers"].items()
    covered = [
        [QUANTITIES.get(key, key), *(_end(key, end) for end in ends)] for key, ends in ranges
    ]
    return chapter._replace(
        title=f"Held-out check of the model trained on {name}",
        in_brief=None,
        tables=[*chapter.tables, Table("What the model accepts", ["", "From", "To"], covered)],
    )


def expected_chapter(name: str, predicted: Path) -> Chapter:
    """For a prediction that has no exact run to be scored against."""
    with open_hdf5(predicted) as file:
        error = json.loads(file.attrs["provenance"]).get("expected_error")
    if not error:  # it is from before 0.2.0
        return Chapter(f"Prediction: {name}", "The file records no expected error.")
    rows = [
        ["Error of the power", *(f"{value:.1%}" for value in error["power"])],
        ["In redshift space", *(f"{value:.1%}" for value in error["redshift_space_power"])],
        ["Correlation", *(f"{value:.3f}" for value in error["correlation"])],
    ]
    return Chapter(
        f"Prediction: {name}",
        in_words(error),
        doubtful=max(error["power"]) > DOUBTFUL_POWER_ERROR,
        notes=[error["basis"]],
        tables=[Table("Expected", ["k [h/Mpc]", *(f"{k:.2g}" for k in error["k"])], rows)],
        key_numbers=[Number("Expected error of the power", max(error["power"]), ".1%")],
    )


def bins_chapter(name: str, numbers: Path, pictures: list[Path]) -> Chapter:
    scores = BIN_SCORES.read_json(numbers)
    errors = {key: scores[key] for key in ("prediction", "untouched_input", "training_mean")}
    rows = [
        [
            key.replace("_", " ").capitalize(),
            f"{e['mean_l2_error']:.3g}",
            f"{e['median_l2_error']:.3g}",
        ]
        for key, e in errors.items()
    ]
    return Chapter(
        f"Emulation by the thesis's method: {name}",
        scores["verdict"],
        doubtful=min(errors, key=lambda key: errors[key]["mean_l2_error"]) != "prediction",
        notes=[f"{scores['n_bins_scored']:,} bins, with {scores['n_terms']} terms a dimension."],
        tables=[Table("L2 error of a bin's density", ["", "Mean", "Median"], rows)],
        pictures=pictures,
    )
