"""Turning whatever a theory code answers into named arrays, and those back into the answers.

An array is named for the question, such as ``get_Cl(ell_factor=True)``, and for its place in the
answer, such as ``|'tt'``. An answer that is an object is followed: each attribute that is read and
each call that is made is a further question.
"""

import ast
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from numbers import Number
from typing import Any

import numpy as np

from cosmoloom.likelihoods.protocol import Products

_WITHIN = "|"
_ITEM, _NONE = "#", "-"
_MODELLED_TERM = re.compile(r"chi2 of <(.*)> in <(.*)>$")


class NotRecordedError(LookupError):
    """A likelihood asked for something that it had not asked of the true theory."""


def term_product(term: str, parameters: Iterable[str]) -> str:
    """Name the product that is a term's own chi2, for a term that cannot be replayed."""
    return f"chi2 of <{term}> in <{' '.join(parameters)}>"


def modelled_terms(names: Iterable[str]) -> dict[str, list[str]]:
    """Return the terms whose chi2 is among the products `names`, and each one's parameters."""
    return {found[1]: found[2].split() for name in names if (found := _MODELLED_TERM.search(name))}


class Recording:
    """Answers questions from `products`, and adds to them from a true source if it is given one."""

    def __init__(self, products: Products) -> None:
        self.products = products
        self._layout = _layout(tuple(products))

    def holds(self, question: str) -> bool:
        """Whether this question was answered, with numbers or with an object."""
        return question in self._layout or any(each.startswith(question) for each in self._layout)

    def ask(self, question: str, source: Any = None) -> Any:
        """Return a fresh copy of the answer, or a stand-in for an object.

        `source`, if given, is a function without arguments that returns the true answer.
        """
        if source is None and not self.holds(question):
            raise NotRecordedError(question)
        if question not in self._layout and source is not None:
            answer = source()
            try:
                self.products = {**self.products, **dict(_flatten(question, answer))}
            except _NotNumbersError:
                return _StandIn(self, question, lambda: answer)
            self._layout = _layout(tuple(self.products))
        if question not in self._layout:
            return _StandIn(self, question, None)
        return self._rebuild(self._layout[question])

    def _rebuild(self, node: Any) -> Any:
        if isinstance(node, str):
            array = self.products[node]
            return array.copy() if array.ndim else array.item()
        if _NONE in node:
            return None
        if f"{_ITEM}0" in node:
            return tuple(self._rebuild(item) for item in node.values())
        return {_key(key): self._rebuild(item) for key, item in node.items()}


class _StandIn:
    """Takes the place of an object that a theory returned."""

    def __init__(self, recording: Recording, question: str, source: Any) -> None:
        self.__recording, self.__question, self.__source = recording, question, source

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        source = self.__source and (lambda: getattr(self.__source(), name))
        return self.__recording.ask(f"{self.__question}.{name}", source)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        source = self.__source and (lambda: self.__source()(*arguments, **options))
        return self.__recording.ask(self.__question + signature(arguments, options), source)


def signature(arguments: Iterable[Any], options: Mapping[str, Any]) -> str:
    """Write the arguments of a call, so that equal ones give equal text."""
    words = [*map(_word, arguments), *(f"{key}={_word(options[key])}" for key in sorted(options))]
    return f"({', '.join(words)})"


def _word(argument: Any) -> str:
    if isinstance(argument, float):
        return repr(float(argument))
    if isinstance(argument, np.ndarray):
        return f"array {hashlib.sha256(argument.tobytes()).hexdigest()[:16]}"
    if isinstance(argument, list | tuple):
        return signature(argument, {})
    return repr(argument).replace(_WITHIN, "/")


class _NotNumbersError(Exception):
    """An answer holds an object."""


def _flatten(name: str, answer: Any) -> Iterator[tuple[str, np.ndarray]]:
    if answer is None:
        yield f"{name}{_WITHIN}{_NONE}", np.zeros(0)
    elif isinstance(answer, Mapping):
        for key, item in answer.items():
            plain = key.item() if isinstance(key, np.generic) else key
            yield from _flatten(f"{name}{_WITHIN}{plain!r}", item)
    elif isinstance(answer, list) and all(isinstance(item, Number) for item in answer):
        yield name, np.array(answer)
    elif isinstance(answer, list | tuple):
        for index, item in enumerate(answer):
            yield from _flatten(f"{name}{_WITHIN}{_ITEM}{index}", item)
    elif isinstance(answer, Number | str) or hasattr(answer, "__array__"):
        if (array := np.array(answer)).dtype.kind not in "biufU":
            raise _NotNumbersError
        yield name, array
    else:
        raise _NotNumbersError


@lru_cache(maxsize=8)
def _layout(names: tuple[str, ...]) -> dict[str, Any]:
    """Nest the names of products by their places in the answers."""
    root: dict[str, Any] = {}
    for name in names:
        *path, last = name.split(_WITHIN)
        node = root
        for step in path:
            node = node.setdefault(step, {})
        node[last] = name
    return root


_key = lru_cache(maxsize=1024)(ast.literal_eval)
