"""Fetching a published data file."""

import shutil
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from cosmoloom.likelihoods.cmb.published import PublishedFile
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import atomic_path, sha256

PATIENCE_SECONDS = 30


def download(published: PublishedFile, path: Path, *, mirror: str | None = None) -> None:
    """Fetch the file named like `path` from its publisher or a `mirror`, and check its SHA-256."""
    url = f"{(mirror or published.folder_url).rstrip('/')}/{path.name}"
    remedy = (
        f"Get {published.folder_url}/{path.name} another way and put it at {path.resolve()} "
        "(make the folder), or name a folder that holds it with 'data:'."
    )
    with atomic_path(path) as partial:
        try:
            with urlopen(url, timeout=PATIENCE_SECONDS) as response, partial.open("wb") as file:
                shutil.copyfileobj(response, file)
        except (OSError, HTTPException) as error:
            raise InputError(f"Could not download {url} ({error}). {remedy}") from error
        if (found := sha256(partial)) != published.sha256:
            raise InputError(f"{url} has SHA-256 {found}; expected {published.sha256}. {remedy}")
