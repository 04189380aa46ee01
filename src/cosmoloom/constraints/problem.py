"""What is searched: the parameters, their box and priors, and what to say about the data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cosmoloom.cosmology.derived import LATEX, derive


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A likelihood as its results describe it."""

    label: str
    """Names the data wherever numbers appear."""
    box: dict[str, tuple[float, float]]
    fixed: dict[str, float]
    prior_chi2: Callable[[Mapping[str, float]], float]
    """The priors' share of chi2, from `values`."""
    n_priors: int
    n_data: int | None = None
    """The number of data points, where it is known before any call."""
    has_p_value: bool = True
    """Whether the absolute chi2 can be trusted as a measure of fit."""
    notes: list[str] = field(default_factory=list)
    own_latex: dict[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """The free parameters, in the order of a point's coordinates."""
        return list(self.box)

    @property
    def bounds(self) -> np.ndarray:
        """The box, ``(d, 2)``."""
        return np.array(list(self.box.values()))

    @property
    def derived_names(self) -> list[str]:
        """The derived parameters that the free ones move."""
        corners = derive(self.values(self.bounds.T))
        return [name for name, ends in corners.items() if np.ndim(ends) and name not in self.box]

    @property
    def latex(self) -> dict[str, str]:
        """The LaTeX symbol of each parameter that has one, without dollar signs."""
        symbols = LATEX | self.own_latex
        return {name: symbols[name] for name in self.names + self.derived_names if name in symbols}

    def values(self, points: np.ndarray) -> dict[str, Any]:
        """Return every parameter by name, the fixed ones too, at `points`, ``(..., d)``."""
        return self.fixed | dict(zip(self.names, np.moveaxis(points, -1, 0), strict=True))

    def derived(self, name: str) -> Callable[[np.ndarray], np.ndarray]:
        """Return a derived parameter as a function of points."""
        return lambda points: derive(self.values(points))[name]
