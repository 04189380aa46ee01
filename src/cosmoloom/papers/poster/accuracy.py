"""How well each method's calls predict chi2 elsewhere (the poster's sections IV and V)."""

import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd

from cosmoloom.papers.curves import curve
from cosmoloom.papers.poster.design import CHAIN_FACTORS
from cosmoloom.papers.poster.records import Record
from cosmoloom.papers.poster.reference import BOUNDS
from cosmoloom.regions.box import to_unit_cube
from cosmoloom.regions.surrogate.neighbour_process import NeighbourProcess

logger = logging.getLogger(__name__)

_DISTANCE_EDGES = np.linspace(0, 1.5, 21)


def predictions(
    reference: Record, searches: dict[str, Record], chains: list[Record]
) -> Iterator[tuple[str, int, np.ndarray]]:
    """Yield each method's name, number of calls and chi2 at the test points.

    The poster's process is fitted to every call of a search, or of the chains up to each length.
    The default method predicts with its own surrogate.
    """
    samples = list(searches.items())
    for factor in CHAIN_FACTORS:
        length = len(chains[0]["chi2"]) * factor // CHAIN_FACTORS[-1]
        first = {
            key: np.concatenate([c[key][:length] for c in chains]) for key in ("points", "chi2")
        }
        samples.append(("MCMC", first))
    for name, calls in samples:
        logger.info("Predicting the test points from %s, %d calls.", name, len(calls["chi2"]))
        good = np.isfinite(calls["chi2"])
        process = NeighbourProcess(len(BOUNDS), len(good))
        process.add(to_unit_cube(calls["points"][good], BOUNDS), calls["chi2"][good])
        yield name, len(good), process.predict(to_unit_cube(reference["test_points"], BOUNDS)).mean
    yield "Default method", reference["n_calls"], reference["predicted"]


def point_errors(true: np.ndarray, predicted: np.ndarray, limit: float) -> pd.DataFrame:
    """Return ``|(chi2 - mu) / chi2|``, and whether chi2 and mu lie on opposite sides of `limit`."""
    wrong_side = (true < limit) != (predicted < limit)
    errors = pd.DataFrame(
        {"inaccuracy": np.abs(1 - predicted / true), "mischaracterised": wrong_side}
    )
    return errors[np.isfinite(true)]


def accuracy_curves(
    reference: Record, true: np.ndarray, methods: Iterator[tuple[str, int, np.ndarray]]
) -> dict[str, list[pd.DataFrame]]:
    """Return the curves of both errors against chi2 and distance, and a `summary` by zone."""
    least, limit = reference["chi2_min"], reference["limit"]
    offsets = (reference["test_points"] - reference["centre"]) / np.ptp(BOUNDS, axis=1)
    places = pd.DataFrame({"delta_chi2": true - least, "distance": np.linalg.norm(offsets, axis=1)})
    doublings = 2.0 ** np.arange(-2, 20)
    bins = {
        "chi2": pd.cut(places["delta_chi2"], [-np.inf, *(limit - least) * doublings]),
        "distance": pd.cut(places["distance"], _DISTANCE_EDGES),
    }
    zone_names = ["under the limit", "up to twice the limit", "above twice the limit"]
    zones = pd.Series(pd.cut(true, [-np.inf, limit, 2 * limit, np.inf], labels=zone_names))
    curves: dict[str, list[pd.DataFrame]] = {}
    for name, n_calls, predicted in methods:
        errors = point_errors(true, predicted, limit).join(places)
        shared = {"n_calls": n_calls, "chi2_min": least, "chi2_limit": limit}
        for (against, binned), abscissa in zip(bins.items(), places, strict=True):
            groups = errors.groupby(binned, observed=True)
            means, counts = groups.mean(), groups.size()
            for error in "inaccuracy", "mischaracterised":
                points = curve(name, **means[[abscissa, error]], n_points=counts, **shared)
                curves.setdefault(f"{error}_{against}", []).append(points)
        groups = errors.drop(columns=places.columns).groupby(zones, observed=True)
        by_zone = groups.mean().rename_axis("zone").assign(n_points=groups.size()).reset_index()
        curves.setdefault("summary", []).append(curve(name, **by_zone, **shared))
    return curves
