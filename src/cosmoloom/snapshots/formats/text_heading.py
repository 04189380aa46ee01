"""What the lines above a table say: its columns, their units, the box, redshift and cosmology."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.formats.headers import Attributes, recorded_cosmology, recorded_redshift
from cosmoloom.snapshots.units import Length

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?"

_PER_H = r"\$?h\^?[{(]?[-⁻][1¹][})]?\$?"
_LENGTH = rf"(?:{_PER_H} ?)?[cp]?[kmg]pc(?: ?/ ?h\b|_?h\b| ?{_PER_H})?"
_SPEED = r"[kc]?m ?/ ?s(?:ec)?\b|km_?s\b|[kc]?m s\^?[{(]?[-⁻][1¹][})]?"
_UNIT = rf"(?<![a-z])(?:{_LENGTH}|{_SPEED})(?![a-z])"
_SPEEDS = {"k": 1.0, "m": 1e-3, "c": 1e-5}

_VALUE = (
    rf" ?(?:[\[(](?P<before>{_LENGTH})[\])])?[\s=:,;\"]+(?P<number>\d+,\d+|{NUMBER})"
    rf"(?P<cubed>\^3|\*\*3|³)?(?![\d.]*:)[\s\[(,;]*(?P<after>{_LENGTH})?"
)
_STATEMENTS = {  # by the names that `recorded_cosmology` knows
    "box": r"(?:l_?)?box(?:[ _]?(?:size|length|side))?(?: of)?|l(?= ?=)",
    "redshift": r"redshift|z(?= ?=)",
    "a": r"(?:scale|expansion)[ _]factor|a(?= ?=)|aexp",
    "count": r"n(?= ?=)|n_?part(?:icles)?|number of particles",
    "omega_m": r"(?:omega|ω)[ _]?(?:m|matter|0)|om0?",
    "omega_lambda": r"(?:omega|ω)[ _]?(?:l|lambda|λ|de)|ol",
    "omega_b": r"(?:omega|ω)[ _]?(?:b|baryon)|ob",
    "omega_k": r"(?:omega|ω)[ _]?k",
    "h": r"h(?= ?[=:])|h_?0|hubbleparam",
    "w0": r"w_?0|w(?= ?=)",
    "wa": r"w_?a",
    "mnu": r"m_?nu",
}
_QUANTITIES = {
    "positions": "r|pos|positions?|coord|coordinates?",
    "velocities": "v|vel|velocity|velocities",
}
_PREFIXES = "|".join(_QUANTITIES.values())
_UNNAMED = {3: {"positions": [0, 1, 2]}, 6: {"positions": [0, 1, 2], "velocities": [3, 4, 5]}}
_OTHER_NAMES = r"m|mass|ra|dec|theta|phi|radius|type|pot|potential|index"
_MEANINGLESS = r"(col|column|c|v|field|var|unnamed)?\d*"


_PROSE = (
    r"and|are|is|in|the|then|of|with|units?|columns?|fields?|format|comoving|peculiar|positions?"
    r"|velocit(y|ies)"
)
_SEPARATOR = r"[,;\t|]"

Columns = dict[str, list[int]]


class _Name(NamedTuple):
    """A cell of a header row. Its `meaning` is a quantity and an axis."""

    text: str
    unit: str
    meaning: tuple[str, int] | None


def read_heading(path: Path, lines: list[str], cells: list[str]) -> tuple[Columns, dict[str, Any]]:
    """The columns of a table whose first row has `cells`, and what it records for a `Piece`."""
    statements: dict[str, dict[float, str]] = {}
    rest = [_without_statements(line[:10_000], statements) for line in lines]
    values = {name: next(iter(found)) for name, found in statements.items() if len(found) == 1}
    box_unit = statements["box"][values["box"]] if "box" in values else None
    columns, names = _columns(path, rest, cells)
    header = Attributes(values)
    redshift = values.get("redshift")
    if "a" in values:
        redshift = recorded_redshift(redshift, values["a"])
    return columns, {
        "n_total": int(values.get("count", 0)),
        "box_size": header.positive("box"),
        "box_unit": _length(path, box_unit) if box_unit else None,
        "redshift": redshift,
        "cosmology": recorded_cosmology(header),
        **_units(path, names, "\n".join(rest), "velocities" in columns),
    }


def _without_statements(line: str, statements: dict[str, dict[float, str]]) -> str:
    """Move what a line states, like "box = 64 Mpc/h", to `statements`: name, value, unit."""
    line = line.lower().lstrip("#%/ ")
    if count := re.fullmatch(r"(\d+)[\s,;]*", line):
        statements["count"] = {float(count[1]): ""}
    if re.search(r"\bx ?=.*\by ?=", line):  # numbers the columns
        return line
    line = re.sub(rf"\b(initial|start(ing)?)[ _](redshift|z){_VALUE}", " ", line)
    for name, pattern in _STATEMENTS.items():
        for match in re.finditer(rf"(?<![\w/])(?:{pattern}){_VALUE}", line):
            number = float(match["number"].replace(",", ".").replace("d", "e"))
            found = statements.setdefault(name, {})
            found[number**3 if match["cubed"] else number] = match["before"] or match["after"]
            line = line.replace(match[0], " ")
    return re.sub(rf"(?:[=:]|(?<![\w^{{(-])) ?{NUMBER} +(?:{_LENGTH}|{_SPEED})\S*", " ", line)


def _length(path: Path, text: str) -> Length:
    if unit := Length.named(text.replace("¹", "1")):
        return unit
    raise InputError(
        f"{path} has lengths in {text!r} by its header; expected comoving Mpc/h, kpc/h, Mpc or kpc"
    )


def _units(path: Path, names: list[_Name], heading: str, has_velocities: bool) -> dict[str, Any]:
    """From the columns' `own` units or, where they have none, from anywhere in the heading."""
    if match := re.search(r"\b(physical|proper) (coordinates|positions|lengths|[kmg]pc)", heading):
        _length(path, match[0])
    own = {
        quantity: [name.unit for name in names if name.unit and quantity in (name.meaning or ())]
        for quantity in _QUANTITIES
    }
    named = re.findall(_UNIT, heading)
    texts = own["positions"] or [text for text in named if "pc" in text]
    lengths = {_length(path, text) for text in texts}
    texts = own["velocities"] or [text for text in named if "pc" not in text and has_velocities]
    root_a = r"[ */]*(sqrt\(?a\)?|√a)[ *]*"
    for text in texts:
        if not re.fullmatch(_SPEED, re.sub(root_a, "", text)):
            raise InputError(f"{path} has velocities in {text!r} by its header; expected km/s")
    speeds = {_SPEEDS[re.sub(root_a, "", text)[0]] for text in texts}
    if len(lengths) > 1 or len(speeds) > 1:
        raise InputError(
            f"{path} names several units in its header ({', '.join(dict.fromkeys(named))}); "
            "expected one for x, y and z and one for the velocities, as in x[Mpc/h] or vx[km/s]"
        )
    return {
        "length_unit": next(iter(lengths), None),
        "velocity_unit": next(iter(speeds), 1.0),
        "velocity_a_power": 0.5 if re.search(root_a, heading) else 0.0,
    }


def _names(line: str) -> list[_Name]:
    """The cells of a header row, less their numbering and any words between them."""
    line = re.sub(rf"\b({_PREFIXES})\[([012])\]", r"\1\2", line)
    line = re.sub(r"[\[(]\d+[\])]|(?<![\w^{-])\d+[:.)=]|[:=] ?\d+\b", " ", line)
    units: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        unit = match[1] or match[2] or match[3] or ""
        units.append(re.sub(r"comoving|peculiar|\bin\b", "", unit).strip(" ,"))
        return f"@{len(units) - 1}@"

    line = re.sub(rf" *\[(.*?)\]| *\(((?:[^()]|\([^()]*\))*)\)|[_ /]*({_UNIT})", set_aside, line)
    cells = re.split(_SEPARATOR, line) if re.search(_SEPARATOR, line) else line.split()
    texts = [re.sub(r"@\d+@|[\W_]", "", cell) for cell in cells]
    marks = [re.search(r"@(\d+)@", cell) for cell in cells]
    return [
        _Name(text, units[int(mark[1])] if mark else "", meaning)
        for text, mark, meaning in zip(texts, marks, _meanings(texts), strict=True)
        if not re.fullmatch(_PROSE, text)
    ]


def _meanings(names: list[str]) -> list[tuple[str, int] | None]:
    """Each name's quantity and axis, if it has one."""
    digits = "012" if any(re.fullmatch(rf"(x|{_PREFIXES})0", name) for name in names) else "123"
    spellings = {}
    for axis, (letter, digit, speed) in enumerate(zip("xyz", digits, "uvw", strict=True)):
        for quantity, prefixes in _QUANTITIES.items():
            spellings[quantity, axis] = rf"({prefixes})[{letter}{digit}]|{letter}({prefixes})"
        spellings["positions", axis] += rf"|{letter}|x{digit}" + f"|p{letter}" * ("y" not in names)
        spellings["velocities", axis] += f"|{speed}" * ({"u", "v", "w"} <= set(names))
    spellings["ids", 0] = r"(p|part|particle)?ids?"
    return [
        next(
            (meaning for meaning, pattern in spellings.items() if re.fullmatch(pattern, name)), None
        )
        for name in names
    ]


def _columns(path: Path, lines: list[str], cells: list[str]) -> tuple[Columns, list[_Name]]:
    """By the last line that names them, by several lines together, or else by their number."""
    filled = [i for i, cell in enumerate(cells) if cell]
    numbered = (re.match(r"\W*(?:col\w*)?\W*\d+\W*(\S+)", line) for line in lines)
    one_each, unfit = " ".join(match[1] for match in numbered if match), []
    for line in *reversed(lines), one_each, " ".join(lines):
        readings = _names(line), _names(re.sub(_SEPARATOR, " ", line))
        names = max(readings, key=lambda names: sum(bool(name.meaning) for name in names))
        if all(re.fullmatch(_MEANINGLESS, name.text) for name in names):
            continue
        if columns := _line_up(names, len(cells), filled):
            return columns, names
        n_known = sum(bool(name.meaning) for name in names)
        telling = n_known > 1 or any(re.fullmatch(_OTHER_NAMES, name.text) for name in names)
        if n_known >= 3 or (telling and sum(bool(name.text) for name in names) == len(filled)):
            unfit.append(line.strip()[:100])
    if unfit:
        raise InputError(
            f"{path} has the header row {unfit[0]!r} over {len(filled)} columns; "
            "expected one name for each, with x y z and maybe vx vy vz and id among them"
        )
    if usual := _UNNAMED.get(len(filled)):
        return {quantity: [filled[i] for i in at] for quantity, at in usual.items()}, []
    raise InputError(
        f"{path} has {len(filled)} columns in its first row, {' '.join(cells)[:100]!r}; expected "
        "x y z or x y z vx vy vz, or else a header row that names each column, such as id x y z"
    )


def _line_up(names: list[_Name], width: int, filled: list[int]) -> Columns | None:
    """Set all names, those not blank or those understood over the cells, whichever are as many."""
    known = [name for name in names if name.meaning]
    ways = (names, range(width)), ([name for name in names if name.text], filled), (known, filled)
    pairs = next((zip(*way, strict=True) for way in ways if len(way[0]) == len(way[1])), ())
    at = sorted((name.meaning, place) for name, place in pairs if name.meaning)
    columns: Columns = {}
    for (quantity, axis), place in at:
        if axis != len(columns.setdefault(quantity, [])):
            return None
        columns[quantity].append(place)
    whole = len(columns.get("positions", ())) == 3 and len(columns.get("velocities", ())) in (0, 3)
    return columns if whole else None
