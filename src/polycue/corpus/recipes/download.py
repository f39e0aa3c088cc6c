"""Download a public data set from its owners."""

import zipfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from polycue.corpus.file_download import download_file
from polycue.corpus.recipes.common import Download
from polycue.corpus.recipes.registry import RECIPES
from polycue.errors import InputError

_ADVICE = "download it yourself and give its directory as dataset.path"


def download_dataset(recipe: str, parent_directory: Path, log: Callable[[str], None]) -> Path:
    """Download and extract a recipe's data, unless it is already present.

    Parameters
    ----------
    recipe
        A key of `RECIPES`.
    parent_directory
        Holds the data, and the completed archives of a failed attempt, which the next one reuses.
    log
        Receives the size and the terms before any request is made, and then each URL.

    Returns
    -------
    Path
        `parent_directory`/`recipe`, which is created only once the data is complete.
    """
    download: Download | None = getattr(import_module(RECIPES[recipe]), "DOWNLOAD", None)
    if download is None:
        raise InputError(
            f"dataset.path: {recipe} has no direct download; get it from its owners "
            "(docs/recipes.md) and give its directory"
        )
    data_directory = parent_directory / recipe
    parent_directory.mkdir(parents=True, exist_ok=True)
    with FileLock(parent_directory / f".{recipe}.lock"):
        if data_directory.exists():
            return data_directory
        log(f"Downloading {recipe} ({download.size}) to {data_directory}. Terms: {download.terms}.")
        archive_paths = []
        with TemporaryDirectory(dir=parent_directory, prefix=f".{recipe}-") as temporary_directory:
            staging_directory = Path(temporary_directory) / recipe
            for url, checksum in download.archives.items():
                log(f"  {url}" + ("" if checksum else " (no checksum is known)"))
                archive_path = _download_archive(url, checksum, parent_directory / ".archives")
                _extract_archive(archive_path, staging_directory, url)
                archive_paths.append(archive_path)
            staging_directory.rename(data_directory)
        for archive_path in archive_paths:
            archive_path.unlink()
    return data_directory


def _download_archive(url: str, checksum: str | None, cache_directory: Path) -> Path:
    try:
        return download_file(url, checksum, cache_directory)
    except OSError as error:
        raise InputError(f"{url}: the download failed ({error}); {_ADVICE}") from None
    except ValueError:
        raise InputError(
            f"{url}: the file does not have the checksum {checksum}; {_ADVICE}"
        ) from None


def _extract_archive(archive_path: Path, output_directory: Path, url: str) -> None:
    try:
        with zipfile.ZipFile(archive_path) as archive:
            archive.extractall(output_directory)
    except zipfile.BadZipFile:
        archive_path.unlink()
        raise InputError(f"{url}: the response is not a zip file; {_ADVICE}") from None
