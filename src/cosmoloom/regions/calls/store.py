"""The calls paid for so far, in one folder for each version of a likelihood."""

import hashlib
import json
import logging
from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.regions.calls.borrowing import unchanged_products
from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator
from cosmoloom.regions.calls.journal import SUFFIX, read_journals, write_journal
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import read_json, write_json
from cosmoloom.runtime.format_versions import Format

logger = logging.getLogger(__name__)

STORE = Format("cosmoloom likelihood calls", 1)

# Wide enough for another processor's rounding, and far below what moves an interval.
CHI2_ATOL, CHI2_RTOL = 1e-4, 1e-9
# With more failures than this, the fault may lie in something that has since been mended.
SUSPECT_FAILURE_RATE = 0.9
_BORROWED = "borrowed"


class Store:
    """The stored calls of one likelihood, numbered in the order in which they were asked for.

    Calls numbered below `n_inherited` are those that the current search knew when it began. The
    rest are its own. Nothing is ever deleted.
    """

    def __init__(
        self,
        folder: Path,
        identity: Mapping[str, Any],
        usable: Callable[[Evaluation], bool],
        borrow: Callable[[], list[Evaluation]] = list,
    ) -> None:
        self.folder, self._identity, self._usable = folder, identity, usable
        self._manifest = folder / "store.json"
        if not self._manifest.exists():
            has_own = any(path.stem != _BORROWED for path in folder.glob(f"*{SUFFIX}"))
            if borrowed := [] if has_own else borrow():
                write_journal(folder / f"{_BORROWED}{SUFFIX}", borrowed)
            self._pin(len(borrowed))
        self._read()

    @property
    def inherited(self) -> list[Evaluation]:
        """The calls that the current search starts from."""
        return [call for serial, call in self.calls.items() if serial < self.n_inherited]

    def inherit_all(self) -> None:
        """Begin a new search that starts from every call. A rerun starts from the same ones."""
        self._read()
        self._pin(self._end)

    def agrees_with(self, evaluate: Evaluator) -> bool:
        """Recompute one stored call, to notice a likelihood that changed behind our back.

        The call of median chi2 is taken, since a rescaled chi2 can be the same at the best fit.
        """
        calls = list(self.calls.values())
        good = sorted((call for call in calls if not call.failed), key=lambda call: call.chi2)
        if good and good[-1].products:
            (fresh,) = evaluate(good[-1].point[None])
            same = unchanged_products(good[-1], fresh, good, evaluate)
            return fresh.products.keys() == good[-1].products.keys() == set(same)
        probes = good[len(good) // 2 :][:1]
        if len(calls) - len(good) > SUSPECT_FAILURE_RATE * len(calls):
            probes.append(next(call for call in calls if call.failed))
        return all(_same(call, *evaluate(call.point[None])) for call in probes)

    def _pin(self, n_inherited: int) -> None:
        self.n_inherited = n_inherited
        content = {"identity": self._identity, "n_inherited": n_inherited}
        write_json(self._manifest, STORE.tag() | content)

    def _read(self) -> None:
        try:
            manifest = read_json(self._manifest)
            STORE.check(manifest, self._manifest)
            self.n_inherited = int(manifest["n_inherited"])
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self._manifest} is damaged. Delete it alone; the calls beside it are safe."
            ) from error
        # Of two calls with one number, the one that succeeded comes last and stays.
        records = sorted(read_journals(self.folder), key=lambda r: (r[0], not r[1].failed))
        self._end = max(self.n_inherited, records[-1][0] + 1 if records else 0)
        self.calls = {serial: call for serial, call in records if self._usable(call)}


def open_store(
    root: Path,
    identity: Mapping[str, Any],
    evaluate: Evaluator,
    usable: Callable[[Evaluation], bool],
    borrow: Callable[[Evaluator], list[Evaluation]] | None = None,
) -> Store:
    """Return the store under `root` that holds this likelihood's calls, or else a new one.

    Parameters
    ----------
    identity
        JSON values that tell the likelihood from others: settings, checksums, versions.
    evaluate
        Recomputes a stored call, for the changes that `identity` cannot see.
    usable
        Which stored calls still count. The others are made again when they are asked for.
    borrow
        Returns the calls that a new store starts from.
    """
    lend = partial(borrow, evaluate) if borrow else list
    for version in count(1):
        folder = root / f"{digest(identity)}-{version}"
        is_new, store = not folder.exists(), Store(folder, identity, usable, lend)
        if is_new or store.agrees_with(evaluate):
            break
        logger.info("The likelihood no longer gives the values in %s, which is kept.", store.folder)
    if store.calls:
        logger.info("Reusing %d stored calls from %s.", len(store.calls), store.folder)
    return store


def digest(identity: Mapping[str, Any]) -> str:
    """Return a short name for some JSON values."""
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]


def _same(stored: Evaluation, fresh: Evaluation) -> bool:
    if stored.failed or fresh.failed:
        return stored.error == fresh.error
    before, now = (
        np.append(call.chi2, () if call.residuals is None else call.residuals)
        for call in (stored, fresh)
    )
    return before.shape == now.shape and np.allclose(before, now, atol=CHI2_ATOL, rtol=CHI2_RTOL)
