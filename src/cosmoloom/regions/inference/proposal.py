"""A normalised density fitted to samples: the sampler's proposal, and the evidence's yardstick.

Curved valleys are first straightened by shears, which keep volumes and reach into the tails where
samples are few. A mixture takes up what remains.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.inference.mixture import (
    WORTHWHILE_GAIN,
    Mixture,
    covariances,
    fit_mixture,
    skewed_axes,
)

_MOST_SHEARS = 20
_AXES_SEARCHED = 20  # their products are 210 terms
_DIRECTIONS_TRIED, _MOST_BENDING_AXES = 3, 4
_LEAST_BEND = 0.1  # relative to the strongest axis


class Shear(NamedTuple):
    """Moves points along `direction`, by a quadratic in coordinates that this leaves unchanged."""

    direction: np.ndarray
    centre: np.ndarray
    across: np.ndarray
    """Maps offsets from `centre` to those coordinates, ``(d, m)``."""
    coefficients: np.ndarray

    def shift(self, points: np.ndarray) -> np.ndarray:
        """Return what the bend adds to `points`, ``(n, d)``; it is the same before and after."""
        amounts = _quadratic_terms((points - self.centre) @ self.across) @ self.coefficients
        return amounts[:, None] * self.direction


@dataclass(frozen=True)
class Proposal:
    """A `mixture`, bent by `shears`."""

    shears: tuple[Shear, ...]
    mixture: Mixture

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return `n` independent points, ``(n, d)``."""
        points = self.mixture.draw(n, rng)
        for shear in reversed(self.shears):
            points += shear.shift(points)
        return points

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Return the log density, ``(n,)``, at `points`, ``(n, d)``."""
        for shear in self.shears:
            points = points - shear.shift(points)
        return self.mixture.log_density(points)


def fit_proposal(chains: np.ndarray, *, split: bool) -> Proposal:
    """Fit `chains`, ``(n_steps, n_walkers, d)``, of order one; see `fit_mixture` for `split`."""
    points, shears = chains.swapaxes(0, 1).reshape(-1, chains.shape[2]), list[Shear]()
    while len(shears) < _MOST_SHEARS and (shear := _best_shear(points)):
        points = points - shear.shift(points)
        shears.append(shear)
    return Proposal(tuple(shears), fit_mixture(points, split=split))


def _best_shear(points: np.ndarray) -> Shear | None:
    """Return the shear that narrows `points` most, if it narrows a held-out third of them too."""
    (n, d), centre = points.shape, points.mean(axis=0)
    if d == 1:
        return None
    held, fitted = slice(n // 3), slice(n // 3, n)
    variances, axes = np.linalg.eigh(covariances((points - centre).T[None], np.ones((1, n)))[0])
    whitening = axes / np.sqrt(variances)
    if d > _AXES_SEARCHED:
        whitening = whitening @ skewed_axes((points[fitted] - centre) @ whitening)
    z = (points - centre) @ whitening[:, -_AXES_SEARCHED:]
    best, gain = None, WORTHWHILE_GAIN
    for direction, across in _bent_directions(z[fitted]):
        terms, along = _quadratic_terms(z @ across), z @ direction
        coefficients = np.linalg.lstsq(terms[fitted], along[fitted])[0]
        if (found := np.log(along[held].std() / (along - terms @ coefficients)[held].std())) > gain:
            moved = direction @ np.linalg.inv(whitening)[-_AXES_SEARCHED:]
            best = Shear(moved, centre, whitening[:, -_AXES_SEARCHED:] @ across, coefficients)
            gain = found
    return best


def _bent_directions(z: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the directions that products of `z` predict best, each with the axes that do so."""
    d = z.shape[1]
    products = _quadratic_terms(z)[:, 1 + d :]
    products -= products.mean(axis=0)
    links = products.T @ z
    slopes = np.linalg.solve(products.T @ products + 1e-6 * np.eye(len(links)), links)
    for predicted in np.linalg.eigh(links.T @ slopes)[1].T[-_DIRECTIONS_TRIED:]:
        form = np.zeros((d, d))
        form[np.triu_indices(d)] = slopes @ predicted
        strengths, axes = np.linalg.eigh(form + form.T)
        strengths = np.abs(strengths) * (1 - (predicted @ axes) ** 4)  # nothing can bend itself
        strongest = np.argsort(-strengths)[: min(d - 1, _MOST_BENDING_AXES)]
        across = axes[:, strongest[strengths[strongest] >= _LEAST_BEND * strengths.max()]]
        direction = predicted - across @ (predicted @ across)
        yield direction / np.linalg.norm(direction), across


def _quadratic_terms(z: np.ndarray) -> np.ndarray:
    first, second = np.triu_indices(z.shape[1])
    return np.column_stack([np.ones(len(z)), z, z[:, first] * z[:, second]])
