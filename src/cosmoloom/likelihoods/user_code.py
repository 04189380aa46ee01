"""What can be learnt of a user's Python file or Cobaya input without running it."""

import ast
import re
import symtable
from collections.abc import Iterable
from importlib.util import decode_source, find_spec
from pathlib import Path
from typing import Any

import yaml

MAX_PARAMETERS = 40


def split_function(reference: str) -> tuple[Path, str]:
    """The file and the name in ``mine.py:chi2``."""
    file, _, name = reference.rpartition(":")
    return Path(file).expanduser(), name


def defined_function(reference: str) -> str:
    """Return `reference`, or raise a ValueError unless it names something in a Python file."""
    file, name = split_function(reference)
    if file.suffix != ".py" or not name.isidentifier():
        raise ValueError(f"found '{reference}'; expected a file and a name, as in 'mine.py:chi2'")
    if not file.is_file():
        raise ValueError(f"'{file}' does not exist (relative paths start at {Path.cwd()})")
    _parse_python(file)
    source = decode_source(file.read_bytes())
    names = symtable.symtable(source, str(file), "exec").get_identifiers()
    if name not in names and "import *" not in source:
        raise ValueError(f"'{file}' defines no '{name}'; name a function at its top level")
    return reference


def cobaya_input(path: Path) -> Path:
    """Return `path`, or raise a ValueError unless it looks like an input that Cobaya can run."""
    if find_spec("cobaya") is None:
        raise ValueError("Cobaya is not installed; run: pip install cobaya getdist")
    if path.suffix not in {".yaml", ".yml"} or not path.is_file():
        raise ValueError(f"'{path}' is not a file ending in .yaml; name Cobaya's input file")
    info = _parse_cobaya(path)
    if not _block(info, "likelihood"):
        raise ValueError(f"'{path}' has no 'likelihood' block; expected Cobaya's input file")
    n_sampled = sum(bool(_block(param, "prior")) for param in _block(info, "params", dict).values())
    if n_sampled > MAX_PARAMETERS:
        raise ValueError(
            f"'{path}' samples {n_sampled} parameters; fix all but {MAX_PARAMETERS} or fewer"
        )
    return path


def with_local_modules(source: Path) -> list[Path]:
    """Return a Python file or Cobaya input, and the modules beside it that it uses at any depth."""
    files = [source]
    for file in files:  # grows as it goes
        used = _imported_by(file) if file.suffix == ".py" else _components_of(file)
        files += sorted({module for module in used if module.is_file()} - set(files))
    return files


def _imported_by(file: Path) -> Iterable[Path]:
    for node in ast.walk(_parse_python(file)):
        if isinstance(node, ast.Import):
            yield from (_module(file.parent, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield _module(file.parent, node.module)


def _components_of(path: Path) -> Iterable[Path]:
    info = _parse_cobaya(path)
    names = re.findall(r"import_module\(\W*([\w.]+)", str(info))
    folders = {Path(), path.parent}
    for name, options in (_block(info, "likelihood", dict) | _block(info, "theory", dict)).items():
        if "lambda" in str(options) or "import_module" in str(options):
            continue  # an external function, whose name is a mere label
        component = _block(options, "class") or name
        names += [component, component.rpartition(".")[0]]
        folders.add(Path(_block(options, "python_path") or "."))
    return (_module(folder, name) for folder in folders for name in names)


def _module(folder: Path, name: str) -> Path:
    return folder / f"{name.replace('.', '/')}.py"


def _parse_python(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes(), file.name)
    except (SyntaxError, ValueError) as error:
        raise ValueError(f"'{file}' is not valid Python: {error}") from error


def _parse_cobaya(path: Path) -> Any:
    try:  # BaseLoader passes over Cobaya's own tags, and Cobaya takes a second to import
        with path.open("rb") as file:
            return yaml.load(file, Loader=yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"'{path}' is not valid YAML: {' '.join(str(error).split())}") from error


def _block(parent: Any, key: str, kind: type = object) -> Any:
    """Return ``parent[key]`` if there is one of this `kind`; Cobaya allows many short forms."""
    found = parent.get(key) if isinstance(parent, dict) else None
    return found if found and isinstance(found, kind) else {}
