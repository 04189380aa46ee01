"""Names, versions and checksums of the formats in which results are stored."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import json_text, read_json, write_json

Provenance = dict[str, Any]
"""What made a result, as plain JSON values: version, stage, settings, seed and inputs."""


def damaged(path: str | Path, sign: object = "its checksum does not match") -> InputError:
    return InputError(
        f"{path} is damaged or was edited ({sign}); restore it from a copy, or delete it and "
        "make it again"
    )


def _json_checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Format(NamedTuple):
    """A stored format. Its version rises whenever an older release could misread it."""

    name: str
    version: int

    def tag(self) -> dict[str, Any]:
        """The entries that mark a JSON object or HDF5 attributes as being of this format."""
        return {"format": self.name, "format_version": self.version}

    def check(self, entries: Mapping[str, Any], path: str | Path) -> None:
        """Refuse a file of another format, or one that a later release wrote."""
        found = entries.get("format")
        if found != self.name:
            holds = f"holds a '{found}'" if found else "names no Cosmoloom format"
            raise InputError(f"{path} {holds}; expected a '{self.name}'. Check the path.")
        if entries["format_version"] > self.version:
            raise InputError(
                f"{path} is a '{self.name}' of version {entries['format_version']}; this release "
                f"reads up to version {self.version}. Upgrade Cosmoloom."
            )

    def write_json(self, path: str | Path, content: Mapping[str, Any]) -> None:
        """Store `content` atomically, with this format's tag and a checksum."""
        plain = json.loads(json_text({**self.tag(), **content}))
        write_json(path, plain | {"checksum": _json_checksum(plain)})

    def read_json(self, path: str | Path) -> dict[str, Any]:
        """What `write_json` stored. Files from before 0.2.0 have no checksum."""
        try:
            content = read_json(path)
        except ValueError as error:
            raise damaged(path, error) from error
        self.check(content if isinstance(content, dict) else {}, path)
        if content.pop("checksum", None) not in (None, _json_checksum(content)):
            raise damaged(path)
        return content
