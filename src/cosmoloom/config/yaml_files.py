"""A config file as people type it, read without YAML's surprises."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from cosmoloom.runtime.errors import InputError

MAX_BYTES = 2**23
MAX_DEPTH = 30
MAX_VALUES = 10**6
"""With every alias spelt out."""

_TAG = "tag:yaml.org,2002:"
_TEXT_IN_YAML_1_2 = {_TAG + name for name in ("bool", "int", "float", "timestamp", "value")}


class _Integer(int):
    typed: str


class _Float(float):
    typed: str


class _Loader(yaml.CSafeLoader):
    """Keys are text. A number keeps how it was typed, in case it turns out to be a name.

    As in YAML 1.2, 010 is ten and 1e-3 is a number, while no, 1:30 and 2024-01-01 are text.
    """

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [each for each in resolvers if each[0] not in _TEXT_IN_YAML_1_2]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_number(self, node: yaml.ScalarNode) -> _Integer | _Float:
        kind = _Integer if node.tag == _TAG + "int" else _Float
        number = kind(re.sub(r"_|\.(?=inf|nan)", "", node.value.lower()))
        number.typed = node.value
        return number

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Refuse a repeated key, of which YAML would silently keep the last. Then merge ``<<``."""
        if not getattr(node, "is_flat", False):
            seen = set()
            for key, _ in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise _mistake(key, "a list or a mapping stands as a key; expected a name")
                if key.value in seen:
                    raise _mistake(key, f"'{key.value}' is repeated; keep one")
                seen.add(key.value)
            node.value = [
                (k if k.tag == _TAG + "merge" else yaml.ScalarNode(_TAG + "str", k.value), value)
                for k, value in node.value
            ]
            node.is_flat = True  # type: ignore[attr-defined]
        super().flatten_mapping(node)


for _kind, _pattern in {
    "bool": "true|false",
    "int": r"[-+]?\d[\d_]{0,99}",
    "float": r"[-+]?((\d[\d_]*\.?[\d_]*|\.\d+)(e[-+]?\d+)?|\.inf|\.nan)",
}.items():
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(f"(?ai:{_pattern})$"), None)
for _kind in "int", "float":
    _Loader.add_constructor(_TAG + _kind, _Loader.construct_number)


def _mistake(where: yaml.Node | yaml.Event, problem: str) -> Exception:
    return InputError(f"line {where.start_mark.line + 1 if where.start_mark else '?'}: {problem}")


def _check_size(text: str) -> None:
    """Refuse deep nesting and trees of aliases before anything recurses into them."""
    anchored: dict[str | None, tuple[int, int]] = {}  # each anchor's values, and depth
    open_: list[list[Any]] = [[None, 0, 0]]
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_.append([event.anchor, 1, 0])
            anchored.pop(event.anchor, None)
            count, depth = 0, 0
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count, depth = open_.pop()
            anchored[anchor] = count, (depth := depth + 1)
        elif isinstance(event, yaml.ScalarEvent):
            count, depth = anchored[event.anchor] = 1, 0
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise _mistake(event, f"*{event.anchor} names no finished entry above it")
            count, depth = anchored[event.anchor]
        else:
            continue
        open_[-1][1:] = open_[-1][1] + count, max(open_[-1][2], depth)
        if len(open_) + depth > MAX_DEPTH:
            raise _mistake(event, f"nested over {MAX_DEPTH} deep; no key lies so deep")
        if open_[-1][1] > MAX_VALUES:
            raise _mistake(event, f"over {MAX_VALUES:,} values, with aliases spelt out; use fewer")


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 20} MB; expected a config")
        return path.read_text(encoding="utf-8")
    except FileNotFoundError:
        hint = " (targets go in front of --configfile)" * (path.suffix not in (".yaml", ".yml"))
        raise InputError(f"the config {path} does not exist{hint}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from None


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    number = error.problem_mark.line if error.problem_mark else 0
    lines = text.split("\n")[: number + 1]
    advice = "expected YAML"
    if any(line.lstrip(" ").startswith("\t") for line in lines):
        advice = "indent with spaces alone"
    return f"line {number + 1}, {lines[-1].strip()[:40]!r}: {error.problem}; {advice}"


def _with_spaces(text: str) -> str:
    """Tabs, and the no-break spaces of text pasted from a web page, where they lay out a line."""
    return re.sub(r"(?m)(?:^|(?<=[:,-]))[ \xa0]+", lambda gap: " " * len(gap[0]), text.expandtabs())


def read_config(path: Path) -> dict[str, Any]:
    """The file's keys and values."""
    text = _with_spaces(_text(path))
    try:
        _check_size(text)
        config = yaml.load(text, _Loader)
    except yaml.reader.ReaderError:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from None
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}, {_explain(error, _text(path))}") from None
    except (ValueError, KeyError) as error:  # ours, or that of a tag which does not suit its value
        raise InputError(f"{path}, {error}") from None
    if not isinstance(config, dict):
        raise InputError(f"{path} holds no keys; expected such as simulations or constraints")
    return config
