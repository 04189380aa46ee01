"""The stage that fetches published data."""

from pathlib import Path

from cosmoloom.likelihoods.cmb.download import download
from cosmoloom.likelihoods.cmb.published import PUBLISHED_FILES


def download_data(file: Path, likelihood: str, mirror: str | None) -> None:
    download(PUBLISHED_FILES[likelihood][file.name], file, mirror=mirror)
