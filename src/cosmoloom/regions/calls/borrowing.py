"""Lending theory calls from one search to another, whose data, priors or box may differ.

Searches of one theory keep their stores side by side. A new one copies from each of the others the
products that a fresh call shows to be the same for it.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator
from cosmoloom.regions.calls.journal import read_journals
from cosmoloom.runtime.files import read_json

logger = logging.getLogger(__name__)

# As a share of a product's scatter among the calls: a change that moves no interval.
_NEGLIGIBLE = 1e-3
_NOISE_MARGIN = 10
_FEWEST_WORTH_A_CALL = 3


def unchanged_products(
    stored: Evaluation, fresh: Evaluation, others: Sequence[Evaluation], evaluate: Evaluator
) -> list[str]:
    """Return the products of a `stored` call that a `fresh` one at its point repeats.

    If any differs, a second fresh call shows how much of that is noise.
    """
    shared = [name for name in fresh.products if name in stored.products]
    changes = {name: _distance(stored, fresh, name) for name in shared}
    allowed = {
        name: _NEGLIGIBLE
        * np.median([d for call in others if (d := _distance(stored, call, name)) < np.inf] or [0])
        for name in shared
    }
    if any(allowed[name] < changes[name] < np.inf for name in shared):
        (again,) = evaluate(stored.point[None])
        for name in again.products.keys() & shared:
            allowed[name] += _NOISE_MARGIN * _distance(fresh, again, name)
    return [name for name in shared if changes[name] <= allowed[name]]


def borrow_calls(
    root: Path, defaults: Mapping[str, float], theory: Sequence[str], evaluate: Evaluator
) -> list[Evaluation]:
    """Return what the stores under `root` can lend, at the cost of a call for each that has much.

    `defaults` names this search's parameters, with a value for any that a store lacks. `theory`
    names those that move the theory, and that every store has.
    """
    moving = [list(defaults).index(name) for name in theory]
    borrowed: dict[bytes, Evaluation] = {}
    stores = [_calls_in(manifest, defaults) for manifest in sorted(root.glob("*/store.json"))]
    for calls in sorted(stores, key=len, reverse=True):
        calls = [call for call in calls if call.point[moving].tobytes() not in borrowed]
        if len(calls) < _FEWEST_WORTH_A_CALL:
            continue
        (fresh,) = evaluate(calls[-1].point[None])
        if fresh.failed:
            continue
        if names := unchanged_products(calls[-1], fresh, calls, evaluate):
            for call in calls:
                held = {name: call.products[name] for name in names if name in call.products}
                borrowed[call.point[moving].tobytes()] = replace(call, products=held)
            borrowed[fresh.point[moving].tobytes()] = fresh
    if borrowed:
        logger.info("Reusing %d theory calls of other searches in %s.", len(borrowed), root)
    return list(borrowed.values())


def _calls_in(manifest: Path, defaults: Mapping[str, float]) -> list[Evaluation]:
    """Return a store's successful calls, in order, with points in the parameters of `defaults`."""
    try:
        names = read_json(manifest)["identity"]["parameters"]
    except (ValueError, KeyError, TypeError):
        return []  # its own search will say that it is damaged
    calls = []
    for _, call in sorted(dict(read_journals(manifest.parent)).items()):
        values = {**defaults, **dict(zip(names, call.point, strict=True))}
        calls += [replace(call, point=np.array([values[name] for name in defaults]))] * (
            not call.failed
        )
    return calls


def _distance(first: Evaluation, second: Evaluation, name: str) -> float:
    """Return the rms relative difference of a product, or infinity if it cannot be compared."""
    one, other = first.products[name], second.products.get(name)
    if other is None or one.shape != other.shape:
        return np.inf
    if one.dtype.kind != "f" or np.array_equal(one, other, equal_nan=True):
        return 0.0 if np.array_equal(one, other, equal_nan=one.dtype.kind == "f") else np.inf
    with np.errstate(invalid="ignore"):
        return float(np.sqrt(np.nanmean(((one - other) / (abs(one) + abs(other))) ** 2)))
