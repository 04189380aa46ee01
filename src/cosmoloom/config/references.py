"""Keys that name an entry of another section."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

SECTION_NAMED_BY = {
    "emulation.train": "simulations",
    "emulation.predict": "simulations",
    "paper.simulation": "simulations",
    "simulations.*.generate.cosmology.constraint": "constraints",
    "comparisons.*": "constraints",
    "comparisons.*.constraints": "constraints",
}


def _names_at(value: Any, pattern: list[str], key: str = "") -> Iterator[tuple[str, str]]:
    if not pattern:
        for name in value if isinstance(value, list) else [value]:
            if isinstance(name, str | int | float):
                yield key, str(getattr(name, "typed", name))
    elif isinstance(value, Mapping):
        for part in value if pattern[0] == "*" else value.keys() & pattern[:1]:
            yield from _names_at(value[part], pattern[1:], f"{key}.{part}".lstrip("."))


def unknown_names(config: Mapping[str, Any]) -> Iterator[str]:
    """A line for each name that is unknown or repeated, whatever else is wrong with `config`."""
    for pattern, section in SECTION_NAMED_BY.items():
        entries = config.get(section)
        known = dict.fromkeys(map(str, entries)) if isinstance(entries, Mapping) else {}
        listed = textwrap.shorten(", ".join(known) or "none", 120, placeholder=" ...")
        for (key, name), count in Counter(_names_at(config, pattern.split("."))).items():
            if name not in known:
                yield f"{key}: '{name}' is not among the {section} ({listed})"
            elif count > 1:
                yield f"{key}: '{name}' is repeated; keep one"
