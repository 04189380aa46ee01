"""From any call down to the bottom of its basin, by trust-region steps on the surrogate."""

from collections.abc import Callable

import numpy as np

from cosmoloom.regions.basin import LARGEST_RADIUS, Basin
from cosmoloom.regions.boundary import random_directions
from cosmoloom.regions.design import most_informative
from cosmoloom.regions.newton import Taylor, minimise

_LONGEST_STEP = 2.0
_RESTRAINTS = np.append(1e-4, np.geomspace(0.01, 100, 13))
_SMALLEST_RADIUS = 1e-10
import os

P = dict(step=2.0, des=0.7, hfac=0.5, drop=30, shr=0.6, cert=0.2, rs=1.0, gate=1)
P.update(eval(os.environ.get("PP", "{}")))
DEBUG = os.environ.get("DBG")


def descend(basin: Basin, rng: np.random.Generator, *, abandon: Callable[[], bool]) -> None:
    ledger = basin.ledger
    d = ledger.n_parameters
    size = ledger.whole_batches(P["rs"] * max(3, d / 2, basin.n_terms / 8))
    n_quiet, trusted, n_idle = 0, False, 0
    n_start = len(ledger.chi2)
    while not abandon():
        frame, before, centre = basin.surrogate.frame, basin.chi2, basin.centre
        step, gain, restrained = _propose_step(basin, trusted or not P["gate"])
        around = step if trusted else centre
        offsets = P["des"] * random_directions(8 * size + 4 * d, d, rng) @ frame.axes
        batch = most_informative(basin, step[None], np.clip(around + offsets, 0, 1), size)
        predicted = (
            basin.surrogate.chi2_centre
            + frame.height * basin.surrogate.taylor(batch, fenced=False).value
        )
        chi2 = basin.call(batch, "descending")
        ratio = (before - chi2[0]) / max(gain, 1e-300)
        trusted = ratio > 0.5
        n_near = np.sum(frame.radii(ledger.points) < 3)
        informed = n_near > d + 1
        length = np.linalg.norm(step - centre)
        if DEBUG:
            print(
                len(ledger.chi2),
                f"f {before:.4g} gain {gain:.3g} ratio {ratio:.2g} restr {restrained} S {basin.height:.3g} R {basin.radius:.3g} len {length:.3g} z {frame.radii(step):.2f} near {n_near}",
                np.round(basin.surrogate.process.log_scales / 2.3, 1),
            )
        small = max(0.2 * basin.delta_chi2, 0.02 * (basin.chi2 - basin.level))
        if trusted and restrained:
            basin.radius = min(LARGEST_RADIUS, 2 * basin.radius)
        elif not ratio > 0.1 and informed and gain > 0.1 * small:
            basin.radius = max(
                P["shr"] * min(basin.radius, max(length, basin.radius / 2)), _SMALLEST_RADIUS
            )
        wanted = P["hfac"] * gain * (2 if trusted and restrained else 1)
        if not ratio > 0.1:
            wanted = min(wanted, basin.height / 2)
        if informed or trusted:
            basin.height = max(basin.delta_chi2, wanted, basin.height / P["drop"])
        quiet = (
            gain < small
            and before - basin.chi2 < small
            and frame.height <= 5 * small * 1.01
            and informed
        )
        n_quiet = n_quiet + 1 if quiet else 0
        basin.refit()
        if n_quiet >= (1 if basin.chi2 < basin.level else 3):
            return


def _propose_step(basin: Basin, trusted: bool) -> tuple[np.ndarray, float, bool]:
    """Return the next point, the fall in chi2 that it promises, and whether it was held back."""
    surrogate = basin.surrogate
    frame = surrogate.frame

    def restrained(points: np.ndarray, rows: np.ndarray) -> Taylor:
        value, gradient, hessian = surrogate.taylor(points, fenced=False)
        offsets, restraint = points - frame.centre, _RESTRAINTS[rows]
        pull = restraint[:, None] * offsets @ frame.metric
        return Taylor(
            value + np.sum(pull * offsets, axis=1),
            gradient + 2 * pull,
            hessian + 2 * restraint[:, None, None] * frame.metric,
        )

    starts = np.tile(frame.centre, (len(_RESTRAINTS), 1))
    path = minimise(restrained, starts, frame.metric, tolerance=1e-4)[0]
    shortened = frame.centre + (path[-1] - frame.centre) * np.geomspace(0.5, 1e-3, 10)[:, None]
    path = np.vstack([path, shortened, frame.centre])
    values = frame.height * surrogate.taylor(path, fenced=False).value
    gains = values[-1] - values
    doubt = np.sqrt(np.abs(np.diag(surrogate.covariance(path))))
    allowed = (frame.radii(path) <= P["step"]) | (trusted & (doubt < P["cert"] * gains))
    allowed &= ~basin.on_failed_ground(path)
    best = int(np.argmax(np.where(allowed, gains, -np.inf)))
    return path[best], float(gains[best]), bool(gains[best] < 0.9 * gains.max())
