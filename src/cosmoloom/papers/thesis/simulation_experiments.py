"""Sections 4.1 and 5.4: how the approximate and the exact particles fill their bins."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cosmoloom.distributions.binning import cell_indices, default_bins_per_side
from cosmoloom.distributions.risk import rule_of_thumb, unbiased_risk
from cosmoloom.papers.curves import Result, curve
from cosmoloom.papers.thesis.pair import EXACT, Pair

COARSE_BINS = 5
EXAMPLE_PARTICLES = 9_000_000
"""In the thesis's example bin."""

SLICE_SPACINGS = 2
"""The thickness of the thesis's slices: a hundredth of a bin of that many particles."""

MOST_PIXELS, MOST_SCATTERED = 100, 20_000
RISK_PARTICLES, MOST_RISK_TERMS = 25_000, 48


def risk_by_terms(pair: Pair) -> Result:
    side, curves = pair.side_holding(RISK_PARTICLES), []
    for name in pair.readers:
        points = np.minimum(pair.cube(name, side) / side, 1)
        risk = unbiased_risk(points, np.array([0, len(points)]), MOST_RISK_TERMS)[0]
        panel, rule = f"{name}: {len(points):,} particles", rule_of_thumb(len(points), 3)
        curves.append(curve(name, panel=panel, n_terms=np.arange(len(risk)) + 1, risk=risk))
        curves.append(curve("Rule of thumb", panel=panel, n_terms=[rule], risk=[risk[rule - 1]]))
    return Result(f"a cube of {side:.3g} Mpc/h of {pair.describe()}", curves)


def coarse_histogram(pair: Pair) -> Result:
    counts = {name: pair.counts(name, COARSE_BINS) for name in pair.readers}
    return Result(f"{COARSE_BINS**3} bins of {pair.describe()}", _histograms(counts))


def coarse_counts(pair: Pair) -> Result:
    bins = np.arange(COARSE_BINS**3)
    curves = [
        curve(name, bin=bins, n_particles=pair.counts(name, COARSE_BINS)) for name in pair.readers
    ]
    return Result(f"{len(bins)} bins of {pair.describe()}", curves)


def slice_images(pair: Pair) -> Result:
    cubes, side, made_from = _example_bin(pair)
    n_pixels = min(round(1.5 * side / pair.header.spacing), MOST_PIXELS)
    x, y = (np.indices((n_pixels, n_pixels)).reshape(2, -1) + 0.5) * side / n_pixels
    curves = []
    for face in ("bottom", "top"):
        for name, points in _slices(cubes, side, face, pair):
            counts = np.bincount(cell_indices(points, n_pixels, box_size=side), minlength=len(x))
            panel = f"{name}: {face} slice"
            curves.append(curve(name, panel=panel, x_mpc_h=x, y_mpc_h=y, n_particles=counts))
    return Result(f"slices {SLICE_SPACINGS} particle spacings thick of {made_from}", curves)


def slice_particles(pair: Pair) -> Result:
    cubes, side, made_from = _example_bin(pair)
    curves = []
    for name, points in _slices(cubes, side, "top", pair):
        x, y = points[:: 1 + len(points) // MOST_SCATTERED].T
        curves.append(curve(name, panel=name, x_mpc_h=x, y_mpc_h=y))
    return Result(
        f"the top slice, {SLICE_SPACINGS} particle spacings thick, of {made_from}", curves
    )


def fine_histogram(pair: Pair) -> Result:
    cubes, side, made_from = _example_bin(pair)
    n = default_bins_per_side(len(cubes[EXACT]))
    counts = {
        name: np.bincount(cell_indices(points, n, box_size=side), minlength=n**3)
        for name, points in cubes.items()
    }
    empty = ", ".join(f"{np.mean(c == 0):.1%} {name.lower()}" for name, c in counts.items())
    return Result(f"{n**3:,} bins (empty: {empty}) of {made_from}", _histograms(counts))


def _example_bin(pair: Pair) -> tuple[dict[str, np.ndarray], float, str]:
    """Return the particles, side and description of the fullest of some large bins."""
    n = max(2, round(pair.header.box_size / pair.side_holding(EXAMPLE_PARTICLES)))
    side = pair.header.box_size / n
    corner = side * np.array(np.unravel_index(pair.counts(EXACT, n).argmax(), (n, n, n)))
    cubes = {name: pair.cube(name, side, corner) for name in pair.readers}
    return cubes, side, f"the fullest of {n**3} cubes of {pair.describe()}"


def _slices(
    cubes: dict[str, np.ndarray], side: float, face: str, pair: Pair
) -> Iterator[tuple[str, np.ndarray]]:
    for name, points in cubes.items():
        depths = points[:, 2] if face == "bottom" else side - points[:, 2]
        yield name, points[depths < SLICE_SPACINGS * pair.header.spacing, :2]


def _histograms(counts: dict[str, np.ndarray]) -> list[pd.DataFrame]:
    edges = np.histogram_bin_edges(np.concatenate(list(counts.values())), 25)
    centres = (edges[1:] + edges[:-1]) / 2
    return [
        curve(name, n_particles=centres, n_bins=np.histogram(values, edges)[0])
        for name, values in counts.items()
    ]
