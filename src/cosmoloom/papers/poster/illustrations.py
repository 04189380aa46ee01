"""The poster's two figures that need no sky: the two-mode toy and a Gaussian process."""

import numpy as np

from cosmoloom.papers.curves import Result, curve
from cosmoloom.papers.poster.chains import calls_record, metropolis
from cosmoloom.papers.poster.toy import separate_modes
from cosmoloom.regions.calls.evaluations import in_process
from cosmoloom.regions.search.poster import poster_search
from cosmoloom.regions.search.strategy import search_region
from cosmoloom.regions.surrogate.neighbour_process import NeighbourProcess

_TOY_CALLS = 1000
_TOY_LIMIT = 5.991  # 95% for two parameters


def toy(seed: int) -> Result:
    """Return the points that each method calls on two round modes, and the modes' boundaries."""
    modes = separate_modes(2, n_modes=2, half_width=12, widths=(1, 1), seed=seed)
    evaluate, bounds = in_process(modes.chi2), modes.bounds
    search = poster_search(
        evaluate, bounds, chi2_limit=_TOY_LIMIT, max_evaluations=_TOY_CALLS, seed=seed
    )
    calls = {
        "Poster's search": calls_record(search.evaluations),
        "MCMC": metropolis(
            evaluate, bounds, centre=np.zeros(2), axes=np.eye(2), n_calls=_TOY_CALLS, seed=[seed]
        ),
        "Default method": calls_record(search_region(evaluate, bounds, seed=seed).evaluations),
    }
    angles = np.append(np.linspace(0, 2 * np.pi, 100), np.nan)
    circle = np.sqrt(_TOY_LIMIT) * np.column_stack([np.cos(angles), np.sin(angles)])
    x, y = np.concatenate(modes.modes[:, None] + circle).T
    curves = [curve("95% boundary", x=x, y=y)]
    for name, made in calls.items():
        x, y = made["points"].T
        curves.append(curve(name, x=x, y=y, chi2=made["chi2"], n_calls=len(x)))
    return Result("a toy likelihood of two Gaussian modes", curves)


def gaussian_process(seed: int) -> Result:
    """Return the search's process fitted to a few values of a curve in one dimension."""

    def truth(x: np.ndarray) -> np.ndarray:
        return np.sin(18 * x) + 2 * x

    n_samples, grid = 9, np.linspace(0, 1, 201)
    known = (np.arange(n_samples) + np.random.default_rng(seed).random(n_samples)) / n_samples
    process = NeighbourProcess(1, n_samples)
    process.add(known[:, None], truth(known))
    process.calibrate()
    mean, std = process.predict(grid[:, None])
    curves = [
        curve("Prediction", x=grid, y=mean, std=std),
        curve("True function", x=grid, y=truth(grid)),
        curve("Samples", x=known, y=truth(known)),
    ]
    return Result(f"{n_samples} samples of sin(18 x) + 2 x", curves)
