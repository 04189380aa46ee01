"""The search as a Cobaya sampler: ``sampler: {cosmoloom.constraints.cobaya_sampler.Search: }``."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from cobaya import mpi
from cobaya.sampler import Sampler
from cobaya.yaml import yaml_dump

from cosmoloom import __version__
from cosmoloom.constraints.assembly import join_terms
from cosmoloom.constraints.problem import Problem
from cosmoloom.constraints.results.findings import Findings
from cosmoloom.constraints.results.folder import move_in, strangers
from cosmoloom.constraints.results.formats import FILES
from cosmoloom.constraints.results.tables import interval_rows
from cosmoloom.constraints.results.wording import headline
from cosmoloom.constraints.results.writing import write_results
from cosmoloom.constraints.searching import AnyRegion, Session, search
from cosmoloom.constraints.settings import SAMPLER_OPTIONS, ParameterSettings, SearchSettings
from cosmoloom.likelihoods.cobaya.model import describe_model
from cosmoloom.regions.calls.store import digest
from cosmoloom.runtime.parallel import SERIAL, MpiWorld


class _Settings(SearchSettings, ParameterSettings):
    """As one, so that the names in the search's settings are checked against the model's."""


class Search(Sampler):
    """Maps the confidence regions of Cobaya's model, sharing batches among its MPI processes.

    With ``output: PREFIX``, the calls and all results go to the folder ``PREFIX_cosmoloom``, and a
    rerun repeats no call. ``products()`` holds the ``summary`` and the ``region`` on the root.
    """

    method: str = "surrogate"
    delta_chi2: float | None = None
    max_evaluations: int | None = None
    time_limit: float | None = None
    batch_size: int = 4
    contours: list[str] | None = None
    feldman_cousins: list[str] | None = None
    physical_walls: dict[str, str] | None = None
    seed: int = 0

    supports_periodic_params: bool = True

    _at_resume_prefer_new = ["version", "supports_periodic_params", *SAMPLER_OPTIONS]  # noqa: RUF012

    def initialize(self) -> None:
        given = {key: value for key in SAMPLER_OPTIONS if (value := getattr(self, key)) is not None}
        self._settings = _Settings(**given)
        self._problem = join_terms([describe_model(self.model)], self._settings)
        self._products: dict[str, Any] = {}

    def run(self) -> None:
        output, seed = self.output, self.seed or 0
        folder = Path(output.folder, f"{output.prefix}_cosmoloom") if output else None
        identity = {"model": yaml_dump(self.model.info()), "seed": seed}
        first_format = bool(folder and any(folder.glob(f"calls/{digest(identity)}-*")))
        stored_as = (
            identity if first_format else {"model": self._problem.terms[0].digest, "seed": seed}
        )
        problem = replace(self._problem, identity=stored_as, first_format=first_format)
        session = Session(
            calls=folder and folder / "calls",
            theory_calls=folder and folder / "calls/theory",
            world=MpiWorld(mpi.size()) if mpi.more_than_one_process() else SERIAL,
            n_processes=None,  # no child could share a model that Cobaya has started
            report=lambda n_calls, note: self.log.info("%d calls: %s", n_calls, note),
        )
        report = partial(self._report, problem, folder, seed, identity)
        search(problem, self._settings, session, seed=seed, then=report)

    def _report(
        self,
        problem: Problem,
        folder: Path | None,
        seed: int,
        identity: dict[str, Any],
        region: AnyRegion,
    ) -> None:
        settings = self._settings.model_dump(include=set(SAMPLER_OPTIONS))
        provenance = {"version": __version__, "settings": settings, **identity}
        results = Findings(problem, region), self._settings, seed, provenance
        with TemporaryDirectory(dir=folder) as scratch:
            summary = write_results(folder and Path(scratch), *results)
            if folder:
                self._set_aside(strangers(folder, FILES), folder)
                move_in(Path(scratch), folder, FILES)
        self._products = {"summary": summary, "region": region}
        self.log.info("%s Least χ² %.2f.", headline(summary), region.chi2_min)
        for row in interval_rows(summary):
            self.log.info(
                "%s = %s; 68%%: %s; 95%%: %s", row.label, row.best_fit, *row.intervals[:2]
            )

    def _set_aside(self, files: list[Path], folder: Path) -> None:
        if files:
            kept = mkdtemp(prefix="earlier_", dir=folder)
            self.log.warning("Edited or unknown files are kept in %s.", kept)
            for file in files:
                file.rename(Path(kept, file.name))

    def products(self, **options: Any) -> dict[str, Any]:
        return self._products

    def get_version(self) -> str:
        return __version__
