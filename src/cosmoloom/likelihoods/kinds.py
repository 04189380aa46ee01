"""From the terms of a config to their descriptions. A new kind of likelihood is entered here."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cosmoloom.likelihoods.cmb.data_sets import describe_cmb
from cosmoloom.likelihoods.protocol import Description
from cosmoloom.likelihoods.settings import Term
from cosmoloom.likelihoods.user_code import split_function
from cosmoloom.likelihoods.user_function import describe_function
from cosmoloom.runtime.files import sha256


def describe_terms(terms: Sequence[Term], downloads: Path, **cmb_options: Any) -> list[Description]:
    """Describe the terms of a sum: the CMB sets as one, and last those that may use the rest's
    derived parameters.
    """
    cmb = [term for term in terms if term.is_cmb]
    descriptions = [describe_cmb(cmb, downloads, **cmb_options)] if cmb else []
    for term in terms:
        if term.yaml:
            from cosmoloom.likelihoods.cobaya.model import describe_input  # Cobaya is optional

            descriptions.append(describe_input(term.yaml, term.python_files))
    return descriptions + [describe_function(t, alone=len(terms) == 1) for t in terms if t.function]


def identify_term(term: Term, downloads: Path) -> dict[str, Any]:
    """Return JSON values that tell a term from others, its files by their content alone."""
    identity = term.model_dump(include={"likelihood", "spectra", "low_ell", "sky_seed"})
    identity["function"] = term.function and split_function(term.function)[1]
    if term.theory:
        identity["theory"] = split_function(term.theory)[1]
    return identity | {"sha256": [sha256(file) for file in term.files(downloads)]}
