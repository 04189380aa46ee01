"""A Cobaya input file, checked without starting Cobaya, which takes a second to import."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from cosmoloom.likelihoods.user_code import module_file

MODEL_KEYS = ("params", "likelihood", "prior", "theory", "packages_path", "auto_params")
RUN_KEYS = (
    "sampler",
    "output",
    "force",
    "resume",
    "minimize",
    "test",
    "timing",
    "debug",
    "debug_file",
    "stop_at_error",
    "version",
)
"""These steer a run of Cobaya's own, and leave the model as it is."""

SAMPLER = "cosmoloom.constraints.cobaya_sampler.Search"

_MAX_ENTRIES = 100_000


def cobaya_input(path: Path) -> Path:
    """Return `path`, or raise a ValueError unless it is an input whose every key is understood."""
    if find_spec("cobaya") is None:
        raise ValueError("Cobaya is not installed; run: pip install cobaya getdist")
    if path.suffix.lower() not in {".yaml", ".yml"} or not path.is_file():
        raise ValueError(f"'{path}' is not a file ending in .yaml; name Cobaya's input file")
    info = _parse(path)
    if not _block(info, "likelihood"):
        raise ValueError(f"'{path}' has no 'likelihood' block; expected Cobaya's input file")
    if _block(info, "post"):
        raise ValueError(
            f"'{path}' has a 'post' block, which reweights a chain; write what it adds or removes "
            "into the model itself, and delete it"
        )
    if _block(_block(_block(info, "sampler"), "minimize"), "ignore_prior") in ("true", "True"):
        raise ValueError(
            f"'{path}' sets ignore_prior, but priors that are measurements count here; make those "
            "priors flat, and delete it"
        )
    known = [*MODEL_KEYS, *RUN_KEYS, "post"]
    in_use = {id(entry) for key in known for entry in _entries(_block(info, key))}
    for key in info.keys() - known:
        if not any(id(entry) in in_use for entry in _entries(info[key])):  # it may hold anchors
            likely = " or ".join(get_close_matches(key, known)) or f"one of {', '.join(known)}"
            raise ValueError(f"'{path}' has the key '{key}', unknown to Cobaya; expected {likely}")
    return path


def run_keys(path: Path) -> list[str]:
    """Return those `RUN_KEYS` that an input has, but for a sampler that is our own."""
    info = _parse(path)
    return [key for key in info if key in RUN_KEYS and SAMPLER not in info[key]]


def sampler_options(path: Path) -> dict[str, Any]:
    """Return what an input sets for our own sampler, as text."""
    options = _block(_block(_parse(path), "sampler"), SAMPLER, dict)
    stated = options.keys() - {"version", "supports_periodic_params"}  # which Cobaya itself adds
    return {key: options[key] for key in stated if _block(options, key)}


def local_components(path: Path) -> list[Path]:
    """Return the modules of an input's own likelihoods and theories, if they lie nearby."""
    info = _parse(path)
    names = re.findall(r"import_module\(\W*([\w.]+)", str(info))
    folders = {Path(), path.parent}
    for name, options in (_block(info, "likelihood", dict) | _block(info, "theory", dict)).items():
        if "lambda" in str(options) or "import_module" in str(options):
            continue  # an external function, whose name is a mere label
        component = _block(options, "class", str) or name
        names += [component, component.rpartition(".")[0]]
        folders.add(Path(_block(options, "python_path", str) or "."))
    return sorted({module_file(folder, name) for folder in folders for name in names})


def _parse(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            info = yaml.load(file, Loader=yaml.BaseLoader)  # which passes over Cobaya's own tags
        for count, _ in enumerate(_entries(info)):
            if count > _MAX_ENTRIES:
                raise ValueError(f"'{path}' expands to over {_MAX_ENTRIES:,} entries; shorten it")
    except yaml.YAMLError as error:
        raise ValueError(f"'{path}' is not valid YAML: {' '.join(str(error).split())}") from error
    except RecursionError:
        raise ValueError(f"'{path}' is nested too deeply; expected Cobaya's input file") from None
    return info


def _entries(value: Any) -> Iterator[Any]:
    """Yield a value and all within it, but for single characters, which Python shares."""
    if not isinstance(value, str) or len(value) > 1:
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _entries(inner)


def _block(parent: Any, key: str, kind: type = object) -> Any:
    """Return ``parent[key]`` if there is one of this `kind`; Cobaya allows many short forms."""
    found = parent.get(key) if isinstance(parent, dict) else None
    return found if found and isinstance(found, kind) and found not in ("null", "~") else {}
