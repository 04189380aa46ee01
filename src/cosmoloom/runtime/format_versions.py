"""Names and versions of the formats in which results are stored."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cosmoloom.runtime.errors import InputError

Provenance = dict[str, Any]
"""What made a result, as plain JSON values: version, stage, settings, seed and inputs."""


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
