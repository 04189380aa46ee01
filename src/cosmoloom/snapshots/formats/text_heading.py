"""What the lines above a table say: its columns, their units, the box, redshift and cosmology."""

import re
from pathlib import Path
from typing import Any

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


def read_heading(
    path: Path, lines: list[str], cells: list[str]
) -> tuple[dict[str, list[int]], dict[str, Any]]:
    """The columns of a table whose first row has `cells`, and what it records for a `Piece`."""
    values: dict[str, float] = {}
    units_of_values: dict[str, str] = {}
    rest = [_without_statements(line, values, units_of_values) for line in lines]
    columns, units = _columns(path, rest, cells)
    box_unit = units_of_values.get("box")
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
        **_units(path, units, "\n".join(rest), "velocities" in columns),
    }


def _without_statements(line: str, values: dict[str, float], units: dict[str, str]) -> str:
    """Move what a line states, like "box = 64 Mpc/h", to `values` and `units`."""
    line = line.lower().lstrip("#%/ ")
    if count := re.fullmatch(r"(\d+)[\s,;]*", line):
        values["count"] = float(count[1])
    if re.search(r"\bx ?=.*\by ?=", line):  # numbers the columns
        return line
    for name, pattern in _STATEMENTS.items():
        if match := re.search(rf"(?<![\w/])(?:{pattern}){_VALUE}", line):
            number = float(match["number"].replace(",", ".").replace("d", "e"))
            values[name] = number**3 if match["cubed"] else number
            units[name] = match["before"] or match["after"]
            line = line.replace(match[0], " ")
    return re.sub(rf"(?:[=:]|(?<![\w^{{(-])) ?{NUMBER} +(?:{_LENGTH}|{_SPEED})\S*", " ", line)


def _length(path: Path, text: str) -> Length:
    if unit := Length.named(text.replace("¹", "1")):
        return unit
    raise InputError(
        f"{path} has lengths in {text!r} by its header; expected comoving Mpc/h, kpc/h, Mpc or kpc"
    )


def _units(
    path: Path, own: dict[str, list[str]], heading: str, has_velocities: bool
) -> dict[str, Any]:
    """From the columns' `own` units or, where they have none, from anywhere in the heading."""
    if match := re.search(r"\b(physical|proper) (coordinates|positions|lengths|[kmg]pc)", heading):
        _length(path, match[0])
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


def _names(line: str) -> list[tuple[str, str]]:
    """The cells of a header row, each as a bare name and its unit."""
    line = re.sub(r"^\W*(columns?|fields?|format|names)\s*[:=]|\bin\b.*", "", line)
    line = re.sub(
        r"[\[(]([012])[\])]",
        lambda match: match[1] * bool(re.search(rf"({_PREFIXES})\[", line)),
        line,
    )
    line = re.sub(r"[\[(]\d+[\])]|(?<![\w^{-])\d+[:.)=]|[:=] ?\d+\b", " ", line)
    units: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        units.append(re.sub(r"comoving|peculiar", "", match[1] or match[2] or match[3]).strip(" ,"))
        return f"@{len(units) - 1}@"

    line = re.sub(rf" *\[(.*?)\]| *\(((?:[^()]|\(.*?\))*)\)|[_ /]*({_UNIT})", set_aside, line)
    cells = re.split(r"[,;\t|]", line) if re.search(r"[,;\t|]", line) else line.split()
    return [
        (
            re.sub(r"@\d+@|[\W_]", "", cell),
            units[int(at[1])] if (at := re.search(r"@(\d+)@", cell)) else "",
        )
        for cell in cells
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


def _n_understood(row: list[tuple[str, str]]) -> int:
    return sum(map(bool, _meanings([name for name, _ in row])))


def _columns(
    path: Path, lines: list[str], cells: list[str]
) -> tuple[dict[str, list[int]], dict[str, list[str]]]:
    """By the last line that names them, by a line for each, or else by their number."""
    filled = [i for i, cell in enumerate(cells) if cell]
    usual = {name: [filled[i] for i in at] for name, at in _UNNAMED.get(len(filled), {}).items()}
    one_each = " ".join(
        re.sub(r"^\W*(col\w*)?\W*\d+\W*(\S+).*", r"\2", line)
        for line in lines
        if re.match(r"\W*(col\w*)?\W*\d", line)
    )
    for line in [*reversed(lines), one_each]:
        row = max(_names(line), _names(re.sub(r"[,;\t|]", " ", line)), key=_n_understood)
        if all(re.fullmatch(_MEANINGLESS, name) for name, _ in row):
            continue
        meanings = _meanings([name for name, _ in row])
        known = [i for i, meaning in enumerate(meanings) if meaning]
        named = [i for i, (name, _) in enumerate(row) if name]
        other = any(re.fullmatch(_OTHER_NAMES, name) for name, _ in row)
        if len(known) < 3 and not (len(named) == len(filled) and (other or len(known) > 1)):
            continue  # prose
        # Line the names up with the cells: all of them, those not blank, or those understood.
        for chosen, places in (
            (range(len(row)), range(len(cells))),
            (named, filled),
            (known, filled),
        ):
            if len(chosen) == len(places):
                at = {
                    meanings[i]: place
                    for i, place in zip(chosen, places, strict=True)
                    if i in known
                }
                break
        else:
            at = {}
        columns = {
            name: [at[name, axis] for axis in range(size) if (name, axis) in at]
            for name, size in {"positions": 3, "velocities": 3, "ids": 1}.items()
        }
        if len(at) != len(known) or len(columns["positions"]) < 3 or len(columns["velocities"]) % 3:
            raise InputError(
                f"{path} has the header row {line.strip()[:100]!r} over {len(filled)} columns; "
                "expected one name for each, with x y z and maybe vx vy vz and id among them"
            )
        units = {
            name: [
                unit
                for (_, unit), meaning in zip(row, meanings, strict=True)
                if unit and meaning and meaning[0] == name
            ]
            for name in _QUANTITIES
        }
        return {name: places for name, places in columns.items() if places}, units
    if usual:
        return usual, {name: [] for name in _QUANTITIES}
    raise InputError(
        f"{path} has {len(filled)} columns in its first row, {' '.join(cells)[:100]!r}; expected "
        "x y z or x y z vx vy vz, or else a header row that names each column, such as id x y z"
    )
