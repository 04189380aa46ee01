"""The likelihood behind the poster's figures: a real or simulated sky, by CAMB or its stand-in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import numpy as np

from cosmoloom.likelihoods.cmb.data_sets import label
from cosmoloom.likelihoods.cmb.likelihood import simulated_sky, temperature_spectrum, wmap7_sky
from cosmoloom.likelihoods.cmb.published import NARROW_BOX, WMAP7_SPECTRUM
from cosmoloom.likelihoods.cmb.wmap import TemperatureSky
from cosmoloom.likelihoods.settings import Term
from cosmoloom.papers.poster.records import read_record
from cosmoloom.papers.poster.stand_in import StandIn
from cosmoloom.regions.calls.child_pool import ChildPool
from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator, Likelihood, from_outcome
from cosmoloom.regions.calls.resuming import resumable_search
from cosmoloom.runtime.files import sha256
from cosmoloom.runtime.parallel import World

Result = TypeVar("Result")

_ROWS = 64
"""Spectra that the stand-in makes at once; more would leave the processor's cache."""


def camb_spectrum(point: np.ndarray) -> np.ndarray:
    """Return CAMB's lensed D_l, ``(1199,)``, at `point`, ``(6,)``."""
    return temperature_spectrum(dict(zip(NARROW_BOX, point.tolist(), strict=True)))


def _load_spectrum() -> Likelihood:
    return camb_spectrum


def camb_spectra(points: np.ndarray, calls: Path, world: World) -> np.ndarray | None:
    """Return on the root the spectra at `points`, each stored in `calls` as it arrives."""
    with ChildPool(_load_spectrum) as pool:
        return resumable_search(
            lambda evaluate, _: np.array([call.residuals for call in evaluate(points)]),
            pool,
            folder=calls,
            identity={"camb": version("camb")},
            world=world,
        )


@dataclass(frozen=True)
class PosterLikelihood:
    """WMAP7's spectrum from the folder `data`, or else a sky drawn from `seed`.

    `stand_in` is the record of the stand-in's training spectra; without it every call is CAMB's.
    """

    data: Path | None
    seed: int
    stand_in: Path | None

    def run(
        self,
        strategy: Callable[[Evaluator], Result],
        calls: Path,
        world: World,
        *,
        vector: bool = False,
    ) -> Result | None:
        """Return on the root what `strategy` makes of chi2, or with `vector` of the residuals.

        CAMB's calls are stored in the folder `calls`, and none is made twice. The strategy is not
        shown those of earlier runs, so that its result depends on its settings alone.
        """
        if self.stand_in:
            spectra = StandIn(read_record(self.stand_in)["spectra"])
            return (
                strategy(partial(self._evaluate, spectra, vector=vector)) if world.is_root else None
            )
        sky = sha256(self.data / WMAP7_SPECTRUM) if self.data else self.seed
        with ChildPool(partial(self._load, vector=vector)) as pool:
            return resumable_search(
                lambda evaluate, _: strategy(evaluate),
                pool,
                folder=calls,
                identity={"camb": version("camb"), "sky": sky},
                world=world,
            )

    def made_from(self) -> str:
        """Name the sky and the source of the spectra."""
        kind, name = ("real", "wmap7_tt") if self.data else ("a", "simulated_tt")
        sky = f"{kind} {label(Term.model_validate({'likelihood': name}))}"
        if not self.stand_in:
            return f"{sky}, with spectra from CAMB {version('camb')}"
        errors = read_record(self.stand_in)["held_out"]
        return f"{sky}, with spectra from a stand-in for CAMB (held-out rms error: {errors})"

    @cached_property
    def _sky(self) -> TemperatureSky:
        return wmap7_sky(self.data) if self.data else simulated_sky(self.seed)

    def _evaluate(self, spectra: StandIn, points: np.ndarray, *, vector: bool) -> list[Evaluation]:
        compare = self._sky.residuals if vector else self._sky.chi2
        parts = (points[start : start + _ROWS] for start in range(0, len(points), _ROWS))
        outcomes = np.concatenate([compare(spectra(part)) for part in parts])
        return list(map(from_outcome, points, outcomes))

    def _load(self, *, vector: bool) -> Likelihood:
        compare = self._sky.residuals if vector else self._sky.chi2
        return lambda point: compare(camb_spectrum(point))
