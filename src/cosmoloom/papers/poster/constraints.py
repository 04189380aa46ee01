"""The parameter constraints of each method (the poster's section VI)."""

import numpy as np
import pandas as pd
from contourpy import contour_generator
from scipy.ndimage import gaussian_filter

from cosmoloom.papers.curves import curve
from cosmoloom.papers.poster.records import Record
from cosmoloom.papers.poster.reference import BOUNDS, NAMES

_LEVEL = 0.95
_BURN_IN = 0.1
# The histogram is smoothed over a sixtieth of its range, which widens the contour by about 1%.
_N_BINS, _SMOOTHING_BINS = 60, 1.0


def posterior_samples(chains: list[Record]) -> np.ndarray:
    """Return the chains' positions after burn-in, ``(n, d)``."""
    return np.concatenate([c["chain"][int(_BURN_IN * len(c["chain"])) :] for c in chains])


def outline(x: np.ndarray, y: np.ndarray, heights: np.ndarray, level: float) -> np.ndarray:
    """Return the closed contours around ``heights >= level``, ``(n, 2)``, parted by NaN.

    `heights` has shape ``(len(y), len(x))``; the edge of the grid closes what it cuts.
    """
    outlines: list = contour_generator(x, y, heights, fill_type="OuterCode").filled(level, np.inf)[
        0
    ]
    return np.concatenate([np.vstack([line, [np.nan, np.nan]]) for line in outlines])


def credible_outline(samples: np.ndarray) -> np.ndarray:
    """Return the outline of the densest 95% of `samples`, ``(n, 2)``."""
    counts, edges = np.histogramdd(samples, bins=_N_BINS)
    density = gaussian_filter(counts, _SMOOTHING_BINS)
    level = np.quantile(density, 1 - _LEVEL, weights=counts, method="inverted_cdf")
    x, y = ((e[1:] + e[:-1]) / 2 for e in edges)
    return outline(x, y, density.T, level)


def plane_curves(
    pair: str, reference: Record, searches: dict[str, Record], chains: list[Record]
) -> list[pd.DataFrame]:
    """Return the chains' 95% region, each search's good points and the default method's outline."""
    names = pair.split("_")
    columns = [NAMES.index(name) for name in names]
    x, y, rise = (reference[f"{pair}_{key}"] for key in ("x", "y", "rise"))
    shapes = {"MCMC": credible_outline(posterior_samples(chains)[:, columns])}
    for name, calls in reversed(searches.items()):
        good = _good_points(calls, reference)[:, columns]
        shapes[name] = good if len(good) else np.full((1, 2), np.nan)
    shapes["Default method"] = outline(x, y, -rise, reference["chi2_min"] - reference["limit"])
    n_calls = _n_calls(reference, searches, chains)
    return [
        curve(name, **dict(zip(names, points.T, strict=True)), n_calls=n_calls[name])
        for name, points in shapes.items()
    ]


def limit_curves(
    reference: Record, searches: dict[str, Record], chains: list[Record]
) -> list[pd.DataFrame]:
    """Return each method's 95% limits; NaN for a search that found no good point."""
    limits = []
    for name, calls in searches.items():
        good = _good_points(calls, reference)
        ends = (extreme.reduce(good, initial=np.nan) for extreme in (np.fmin, np.fmax))
        limits.append((name, f"extent of {len(good):,} good points", *ends))
    tails = np.quantile(posterior_samples(chains), [(1 - _LEVEL) / 2, (1 + _LEVEL) / 2], axis=0)
    limits += [
        ("MCMC", "credible interval", *tails),
        ("Default method", "profile interval", *reference["profile_95"].T),
        ("Default method", "extent of the region", *reference["joint_95"].T),
    ]
    n_calls = _n_calls(reference, searches, chains)
    return [
        curve(name, parameter=NAMES, low=low, high=high, kind=kind, n_calls=n_calls[name]).assign(
            low_at_wall=low == BOUNDS[:, 0], high_at_wall=high == BOUNDS[:, 1]
        )
        for name, kind, low, high in limits
    ]


def _good_points(calls: Record, reference: Record) -> np.ndarray:
    return calls["points"][calls["chi2"] < reference["limit"]]


def _n_calls(
    reference: Record, searches: dict[str, Record], chains: list[Record]
) -> dict[str, int]:
    return {name: len(calls["chi2"]) for name, calls in searches.items()} | {
        "MCMC": sum(len(chain["chi2"]) for chain in chains),
        "Default method": reference["n_calls"],
    }
