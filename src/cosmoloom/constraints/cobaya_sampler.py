"""The search as a Cobaya sampler: ``sampler: {cosmoloom.constraints.cobaya_sampler.Search: }``."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from cobaya import mpi
from cobaya.sampler import Sampler
from cobaya.yaml import yaml_dump

from cosmoloom import __version__
from cosmoloom.constraints.problem import Problem
from cosmoloom.constraints.results import write_results
from cosmoloom.constraints.summary import summarise
from cosmoloom.constraints.wording import COBAYA_NOTE, headline
from cosmoloom.likelihoods.cobaya_model import CobayaParameters, model_likelihood
from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator, Likelihood, evaluate_point
from cosmoloom.regions.calls.resuming import resumable_search
from cosmoloom.regions.intervals.result import SurrogateRegion
from cosmoloom.regions.search.strategy import search_region
from cosmoloom.runtime.parallel import SERIAL, MpiWorld

_OPTIONS = ("delta_chi2", "max_evaluations", "batch_size", "seed")


class _InProcess:
    """Calls a model that Cobaya has already started, and that no child could share."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood

    def evaluate(self, points: np.ndarray) -> Iterator[tuple[int, Evaluation]]:
        return enumerate(evaluate_point(self._likelihood, point) for point in points)

    def would_repeat(self, call: Evaluation) -> bool:
        return True


class Search(Sampler):
    """Maps the confidence regions of Cobaya's model, sharing batches among its MPI processes.

    With ``output: PREFIX``, the calls and all results go to the folder ``PREFIX_cosmoloom``, and a
    rerun repeats no call. ``products()`` holds the ``summary`` and the ``region`` on the root.
    """

    delta_chi2: float | None = None
    max_evaluations: int | None = None
    batch_size: int = 4
    seed: int = 0

    _at_resume_prefer_new = ["version", *_OPTIONS]  # noqa: RUF012

    def initialize(self) -> None:
        parameters = CobayaParameters(self.model.parameterization, self.model.prior)
        self._problem = Problem(
            label=f"Cobaya model of {', '.join(self.model.likelihood)}",
            box=parameters.box,
            fixed=parameters.constants,
            prior_chi2=parameters.prior_chi2,
            n_priors=parameters.n_priors,
            notes=[COBAYA_NOTE],
            own_latex=parameters.latex,
        )
        self._products: dict[str, Any] = {}

    def run(self) -> None:
        problem, chi2, output = self._problem, model_likelihood(self.model), self.output
        folder = Path(output.folder, f"{output.prefix}_cosmoloom") if output else None
        identity = {"model": yaml_dump(self.model.info()), "seed": self.seed}
        region = resumable_search(
            self._search,
            _InProcess(lambda point: chi2(problem.values(point))),
            folder=folder / "calls" if folder else None,
            identity=identity,
            world=MpiWorld(mpi.size()) if mpi.more_than_one_process() else SERIAL,
        )
        if region is None:
            return
        summary = summarise(region, problem, method="surrogate")
        settings = {key: getattr(self, key) for key in _OPTIONS}
        summary["provenance"] = {"version": __version__, "settings": settings, **identity}
        self._products = {"summary": summary, "region": region}
        if folder:
            write_results(folder, region, problem, summary, seed=self.seed)
        self.log.info("%s Least χ² %.2f.", headline(summary), region.chi2_min)

    def products(self, **options: Any) -> dict[str, Any]:
        return self._products

    def get_version(self) -> str:
        return __version__

    def _search(self, evaluate: Evaluator, known: Sequence[Evaluation]) -> SurrogateRegion:
        return search_region(
            evaluate,
            self._problem.bounds,
            delta_chi2=self.delta_chi2,
            max_evaluations=self.max_evaluations,
            seed=self.seed,
            batch_size=self.batch_size,
            known=known,
            report=lambda n_calls, note: self.log.info("%d calls: %s", n_calls, note),
        )
