"""Users' names and our sentences as LaTeX that needs no package."""

import re
import unicodedata

_TEXT = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "†": r"\dag{}",
}
_SIGNS = {"≤": r"\le ", "≥": r"\ge ", "±": r"\pm ", "×": r"\times ", "−": "-", "ℓ": r"\ell "}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_LIKE_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧος", [*"ABEZHIKMNOPTXo", r"\varsigma "], strict=True))


def _in_math(character: str) -> str | None:
    """Return a Greek letter, sign, subscript or superscript as mathematics."""
    plain, kind = unicodedata.normalize("NFKC", character), unicodedata.decomposition(character)
    if kind.startswith(("<sub>", "<super>")):
        return f"{{}}{'_' if kind.startswith('<sub>') else '^'}{{{_in_math(plain) or plain}}}"
    if len(plain) == 1 and plain in _GREEK:
        name = unicodedata.name(plain).split()[-1].lower().replace("lamda", "lambda")
        return f"\\{name.title() if plain.isupper() else name} "
    return _SIGNS.get(character) or _LIKE_LATIN.get(plain)


def latex_text(text: str) -> str:
    """Return `text` for use outside mathematics."""
    return "".join(
        f"${math.strip()}$" if (math := _in_math(each)) else _TEXT.get(each, each) for each in text
    )


def latex_math(symbol: str) -> str:
    """Return a user's LaTeX symbol with its Greek letters and signs spelt out."""
    return "".join(_in_math(each) or each for each in symbol)


def latex_symbol(name: str) -> str:
    """Return a symbol for a parameter that has none: what follows ``_`` is its subscript."""

    def letters(text: str) -> str:
        return "".join(_in_math(each) or (each if each.isalnum() else r"\,") for each in text)

    base, _, index = re.sub(r"^_+", "", name).partition("_")
    return (letters(base) + (f"_{{{letters(index)}}}" if index else "")).strip()
