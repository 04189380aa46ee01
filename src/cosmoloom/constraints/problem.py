"""What is searched: a sum of likelihoods, its parameters and priors, and what to say about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cosmoloom.cosmology.derived import LATEX, derive
from cosmoloom.likelihoods.protocol import Description, Likelihood, ParameterSpace, Prior


@dataclass(frozen=True, kw_only=True)
class Problem:
    """All that a search and its results need of a likelihood."""

    terms: Sequence[Description]
    space: ParameterSpace
    load: Callable[[], Likelihood]
    priors: Sequence[Prior] = ()
    """Those of the terms, and the Gaussian ones of the config."""
    identity: dict[str, Any] = field(default_factory=dict)
    """Two searches of chi2 share stored calls only if this is the same."""
    first_format: bool = False
    """Whether calls were stored by 0.1.0, with all priors in chi2 and nothing beside it."""

    @property
    def label(self) -> str:
        """Names the data wherever numbers appear."""
        return " + ".join(term.label for term in self.terms)

    @property
    def names(self) -> list[str]:
        """The free parameters, in the order of a point's coordinates."""
        return self.space.names

    @property
    def latex(self) -> dict[str, str]:
        """The LaTeX symbol of each parameter that has one, without dollar signs."""
        return LATEX | {name: text for term in self.terms for name, text in term.latex.items()}

    def values(self, points: np.ndarray) -> dict[str, Any]:
        """Return all that needs no call, by name, at `points`, ``(..., d)``.

        That is the free and fixed parameters, and those that a formula gives.
        """
        values = self.space.fixed | dict(zip(self.names, np.moveaxis(points, -1, 0), strict=True))
        for term in self.terms:
            values |= term.implied(values) if term.implied else {}
        return derive(values) | values

    def prior_chi2(self, values: Mapping[str, float]) -> float:
        """Return the share of chi2 of the priors that are measurements."""
        return float(sum(prior.measured(values) for prior in self.priors if prior.measured))
