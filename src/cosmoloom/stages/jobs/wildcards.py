"""Constraints on a rule's wildcards."""

import re
from collections import defaultdict
from collections.abc import Iterable


def one_of(names: Iterable[str]) -> str:
    """A pattern that admits just these names.

    Snakemake scans it for every file of every job, so numbered names share their parts: a thousand
    of them take a few dozen characters.
    """
    endings, beginnings = defaultdict(list), defaultdict(list)
    for name in sorted(set(names)):
        endings[name[:1]].append(name[1:])
    for first, rests in endings.items():
        beginnings[one_of(rests) if first else None].append(re.escape(first))
    options = [
        "" if rest is None else (firsts[0] if len(firsts) == 1 else f"[{''.join(firsts)}]") + rest
        for rest, firsts in beginnings.items()
    ]
    if len(options) < 2:
        return options[0] if options else "(?!)"
    return f"(?:{'|'.join(options)})"
