"""The default strategy: descend, refine and validate each mode, and probe the box for more."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from cosmoloom.regions.box import checked_box
from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator, require_successes
from cosmoloom.regions.intervals.background import Outskirts, is_plateau
from cosmoloom.regions.intervals.levels import delta_chi2_for
from cosmoloom.regions.intervals.result import SurrogateRegion
from cosmoloom.regions.search.basin import Basin
from cosmoloom.regions.search.descent import descend
from cosmoloom.regions.search.history import BudgetSpentError, CallHistory
from cosmoloom.regions.search.opening import Opening, checked_opening
from cosmoloom.regions.search.outskirts import shortfall
from cosmoloom.regions.search.probing import Probes
from cosmoloom.regions.search.refinement import refine
from cosmoloom.regions.search.stopping import CLEARLY, assess, is_flat
from cosmoloom.regions.surrogate.cuts import PRECISION
from cosmoloom.runtime.errors import InputError

# The probes are kept in proportion to the rest of the search, which residuals make cheaper.
_PROBES_PER_PARAMETER, _PROBES_PER_PARAMETER_WITH_RESIDUALS = 10, 5
_FEWEST_PROBES = 32
# A second mode shows that there may be more: each doubling of their number buys this many.
_EXTRA_PROBES_PER_PARAMETER = 50
# Basins within this many confidence levels of the best count as a sign of more modes.
_RIVAL_LEVELS = 10
# A flat box is searched as hard as one with this many modes.
_MODES_IF_FLAT = 4
# This many calls inside the level and in no basin show that an earlier run has mapped one.
_MAPPED_PER_PARAMETER = 3
_SETTLING_FITS = 3
_MOST_WIDENINGS = 3


def default_budget(n_parameters: int, batch_size: int = 4) -> int:
    """Return the calls allowed when no limit is set: several times what a search should need."""
    return 1000 + 200 * n_parameters + 3 * n_parameters**2 + 50 * batch_size


def search_region(
    evaluate: Evaluator,
    bounds: ArrayLike,
    *,
    delta_chi2: float | None = None,
    max_evaluations: int | None = None,
    seed: int = 0,
    batch_size: int = 4,
    n_probes: int | None = None,
    known: Iterable[Evaluation] = (),
    allows: Callable[[np.ndarray], np.ndarray] | None = None,
    start: ArrayLike | None = None,
    steps: ArrayLike | None = None,
    log: Sequence[int] = (),
    time_limit: float | None = None,
    names: Sequence[str] | None = None,
    report: Callable[[int, str], None] | None = None,
) -> SurrogateRegion:
    """Map the region ``chi2 <= chi2_min + delta_chi2`` inside `bounds`, ``(d, 2)``.

    This is `map_region` for a function that takes whole batches, and the arguments are the same.
    Until a `time_limit` is met, the calls made depend on them and on the outcomes alone. `report`
    is told the number of calls so far, and a note, after each batch.
    """
    box = checked_box(bounds, log, allows)
    d = len(box.bounds)
    opening = checked_opening(box, start, steps)
    if names is None:
        names = [f"parameter {index}" for index in range(d)]
    if isinstance(names, str) or len(names) != d:
        raise InputError(f"names is {names!r}; expected one for each of {d} parameters")
    if not (time_limit is None or (isinstance(time_limit, Real) and time_limit > 0)):
        raise InputError(f"time_limit is {time_limit!r}; expected a number of seconds above 0")
    if delta_chi2 is None:
        delta_chi2 = delta_chi2_for(0.95, d)
    if not (isinstance(delta_chi2, Real) and 0 < delta_chi2 < np.inf):
        raise InputError(f"delta_chi2 is {delta_chi2!r}; expected a finite number above 0")
    batch_size = whole_number("batch_size", batch_size, least=1)
    if max_evaluations is None:
        max_evaluations = default_budget(d, batch_size)
    budget = whole_number("max_evaluations", max_evaluations, least=1)
    if n_probes is not None:
        n_probes = whole_number("n_probes", n_probes, least=0)
    seed = whole_number("seed", seed, least=0)

    # Threaded linear algebra rounds differently for each thread count, and a replay must not.
    blas = ThreadpoolController().select(user_api="blas")
    threads = {library["prefix"]: library["num_threads"] for library in blas.info()}

    def evaluate_unrestricted(points: np.ndarray) -> list[Evaluation]:
        with blas.limit(limits=threads):
            return evaluate(points)

    history = CallHistory(
        evaluate_unrestricted,
        box,
        max_evaluations=budget,
        batch_size=batch_size,
        time_limit=time_limit or np.inf,
        report=report,
    )
    history.adopt(known)
    with blas.limit(limits=1):
        return _Search(history, float(delta_chi2), n_probes, seed, opening).with_outskirts(names)


def whole_number(name: str, value: float, *, least: int) -> int:
    """Return the setting called `name` as an integer, or refuse it."""
    if not isinstance(value, Real) or not float(value).is_integer() or value < least:
        raise InputError(f"{name} is {value!r}; expected a whole number, {least} or more")
    return int(value)


class _Search:
    """The basins found so far, and the order in which work on them is done."""

    def __init__(
        self,
        history: CallHistory,
        delta_chi2: float,
        n_probes: int | None,
        seed: int,
        opening: Opening,
    ) -> None:
        self._history, self._delta_chi2, self._n_probes = history, delta_chi2, n_probes
        self._rng, probes_rng = np.random.default_rng(seed).spawn(2)
        self._probes = Probes(history, probes_rng)
        self._basins: list[Basin] = []
        self._opening = opening
        self._starts: set[int] = set()

    def with_outskirts(self, names: Sequence[str]) -> SurrogateRegion:
        """Run, and then map as far beyond the region as the posterior has mass.

        That is a search of its own on the same calls, since modes may merge at a higher level.
        """
        region = widest = self.run(names)
        search, probes, missed = self, self._probes.calls, 0.0
        with self._history.limited(3 * region.n_evaluations):
            for n_left in reversed(range(_MOST_WIDENINGS + 1) if region.converged else ()):
                others = [b for b in self._basins if b.chi2 > search._modes()[0].level]
                missed, level = shortfall(search._modes() + others, widest.delta_chi2, self._rng)
                if not (level and n_left) or is_plateau(widest._modes, *probes):
                    break
                seed = int(self._rng.integers(2**31))
                search = _Search(self._history, level, 0, seed, self._opening)
                if not (wider := search.run(names)).converged:
                    break
                widest = wider
        if len(self._history.chi2) > region.n_evaluations:  # those calls may bear on the region
            region = self.run(names)
        modes = region._modes if widest.delta_chi2 == region.delta_chi2 else widest._modes
        return replace(region, _outskirts=Outskirts(modes, missed, *probes))

    def run(self, names: Sequence[str]) -> SurrogateRegion:
        try:
            self._open()
            while self._advance():
                pass
            hit_budget = False
        except BudgetSpentError:
            require_successes(self._history.evaluations, final=True)
            self._settle()
            hit_budget = True
        missed_basin = self._probes.missed_basin(self._basins)
        convergence = assess(self._modes(), names, hit_budget=hit_budget, missed_basin=missed_basin)
        # A result keeps to the side of each cut on which calls have succeeded.
        modes = tuple(
            basin.mode.within_cuts(
                np.minimum(basin.surrogate.cuts.margins, PRECISION / 2)
            ).with_inner_minima()
            for basin in self._modes()
        )
        calls = tuple(self._history.evaluations)
        return SurrogateRegion(self._history.box, calls, self._delta_chi2, modes, convergence)

    def _open(self) -> None:
        """Call the start and points around it; then anywhere, until one succeeds."""
        history, d = self._history, self._history.n_parameters
        opening = self._opening.points(history.box, history.whole_batches(d + 2), self._rng)
        if len(history.chi2) < len(opening):
            history.call(opening, "opening")
        while np.isnan(history.chi2).all():
            self._probes.extend_to(self._probes.n_probes + 1)

    def _advance(self) -> bool:
        """Do the most urgent piece of work; return False when none is left."""
        self._basins = [basin for basin in self._basins if np.isfinite(basin.chi2)]
        unrefined = [basin for basin in self._modes() if not self._is_refined(basin)]
        if new := [basin for basin in unrefined if np.isinf(basin.refined_level)]:
            self._refine(new[0])
        elif (stray := self._stray()) is not None:
            self._pursue(stray)
        elif self._probes.n_probes and (lead := self._probes.next_lead(self._basins)) is not None:
            remaining = self._history.remaining
            wasted = 0 if self._pursue(lead) else remaining - self._history.remaining
            self._probes.settle(lead, wasted_calls=wasted)
        elif self._probes.n_probes < self._probes_wanted():
            self._probes.extend_to(self._probes_wanted())
        elif unrefined:  # a deeper mode has since lowered the level
            self._refine(unrefined[0])
        else:
            return False
        return True

    def _refine(self, basin: Basin) -> None:
        refine(basin, self._rng)
        self._drop_repeats()

    def _pursue(self, start: int) -> bool:
        """Descend from a call; return whether that led to a new basin."""
        is_mapped = len(self._unclaimed()) > _MAPPED_PER_PARAMETER * self._history.n_parameters
        basin = self._new_basin(start, n_fits=2 * _SETTLING_FITS if is_mapped else 0)
        descend(basin, self._rng, abandon=lambda: self._holder(basin) is not None)
        self._drop_repeats()
        return basin in self._basins

    def _new_basin(self, start: int, *, n_fits: int) -> Basin:
        """Open a basin, and grow it by `n_fits` steps over the calls already made around it."""
        self._starts.add(start)
        steps = None if self._basins else self._opening.half_widths
        basin = Basin(self._history, start, self._delta_chi2, self._basins, steps)
        self._basins.append(basin)
        for _ in range(n_fits):
            basin.refit_region()
        return basin

    def _settle(self) -> None:
        """With no calls left, fit every mode that the calls show as well as they allow."""
        self._basins = [basin for basin in self._basins if np.isfinite(basin.chi2)]
        for basin in self._modes():
            if not self._is_refined(basin):
                for _ in range(_SETTLING_FITS):
                    basin.refit_region()
        while (stray := self._stray()) is not None:
            self._new_basin(stray, n_fits=2 * _SETTLING_FITS)
        self._drop_repeats()

    def _modes(self) -> list[Basin]:
        inside = [basin for basin in self._basins if basin.chi2 <= basin.level]
        return sorted(inside, key=lambda basin: basin.chi2)

    def _is_refined(self, basin: Basin) -> bool:
        return abs(basin.refined_level - basin.level) <= CLEARLY * self._delta_chi2

    def _holder(self, basin: Basin) -> Basin | None:
        """Return another basin that accounts for this one's lowest call, if there is one."""
        others = (other for other in self._basins if other is not basin)
        return next((other for other in others if other.holds(basin.lowest)), None)

    def _drop_repeats(self) -> None:
        for basin in self._basins[::-1]:
            if holder := self._holder(basin):
                self._basins.remove(basin)
                holder.move_to_lowest(np.array([basin.lowest]))
                if holder.lowest == basin.lowest:
                    holder.refit_region()

    def _unclaimed(self) -> list[int]:
        """Return the calls well inside the level that are members of no basin, lowest first."""
        chi2 = self._history.chi2
        depth = max((1 - CLEARLY) * self._delta_chi2 - 3 * self._history.noise, 0)
        low = np.flatnonzero(chi2 - self._history.chi2_min <= depth)
        claimed = [*self._starts, *(row for b in self._basins for row in (b.lowest, *b.members))]
        return sorted(np.setdiff1d(low, claimed).tolist(), key=chi2.__getitem__)

    def _stray(self) -> int | None:
        """Return the lowest call well inside the level that no basin accounts for."""
        for row in self._unclaimed():
            if row == self._history.best or not any(basin.holds(row) for basin in self._basins):
                return row
        return None

    def _probes_wanted(self) -> int:
        if self._n_probes == 0:
            return 0
        best, d = self._history.chi2_min, self._history.n_parameters
        rivals = sum(b.chi2 < best + _RIVAL_LEVELS * self._delta_chi2 for b in self._basins)
        doublings = np.log2(max(rivals, _MODES_IF_FLAT if is_flat(self._basins[0]) else 1))
        extra = _EXTRA_PROBES_PER_PARAMETER * d * doublings
        vector = self._history.has_residuals
        usual = d * (_PROBES_PER_PARAMETER_WITH_RESIDUALS if vector else _PROBES_PER_PARAMETER)
        return (self._n_probes or max(_FEWEST_PROBES, usual)) + round(extra)
