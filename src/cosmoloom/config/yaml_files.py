"""A config file as people type it, checked for what YAML itself would pass over or refuse."""

import hashlib
from pathlib import Path

import yaml

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import write_text

RETYPED = Path(".snakemake", "cosmoloom")


def _refuse_repeated_keys(node: yaml.Node | None, path: Path) -> None:
    """YAML keeps only the last of two equal keys, which would silently drop a simulation."""
    if isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:
                line = key.start_mark.line + 1
                raise InputError(f"{path}, line {line}: '{key.value}' is repeated; keep one")
            seen.add(str(key.value))
            _refuse_repeated_keys(value, path)


def checked_text(path: Path) -> str:
    """The file's text, once it is known to be YAML with tabs taken for spaces."""
    try:
        text = path.read_text(encoding="utf-8")
        _refuse_repeated_keys(yaml.compose(text.expandtabs()), path)
    except FileNotFoundError:
        raise InputError(
            f"the config {path} does not exist (targets go in front of --configfile)"
        ) from None
    except (UnicodeError, yaml.reader.ReaderError):
        raise InputError(f"{path} is not UTF-8 text; save it as that") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(f"{path}, line {line}: {error.problem}; expected YAML") from None
    return text


def for_snakemake(path: Path) -> Path:
    """The file itself, or a copy without tabs, which Snakemake's reader refuses."""
    text = checked_text(path)
    if "\t" not in text:
        return path
    copy = RETYPED / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.yaml"
    write_text(copy, text.expandtabs())
    return copy
