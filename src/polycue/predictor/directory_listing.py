"""Finds the recordings in a directory, among its manifests, annotations and earlier outputs."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from polycue.annotations.reader import detect_annotation_format
from polycue.export.receipts import list_output_names
from polycue.media.devices.registry import describe_companion_file
from polycue.media.formats import get_file_format, list_visible_files

DOCUMENT_STEMS = {"readme", "license", "licence", "changes", "changelog"}

logger = logging.getLogger(__name__)


class DirectoryListing(NamedTuple):
    """The input files below a directory."""

    files: list[Path]
    annotations: list[Path]


def list_input_files(directory: Path, is_readable: Callable[[Path], bool]) -> DirectoryListing:
    """List the files below `directory` that `is_readable` accepts by name, and the annotations.

    polycue's own outputs are omitted. So is a table that holds no signal, with a warning.
    """
    listing, get_output_names = DirectoryListing([], []), cache(list_output_names)
    for path in list_visible_files(directory):
        if path.name in get_output_names(path.parent):
            continue
        if is_annotation(path):
            listing.annotations.append(path)
        elif not is_readable(path):
            continue
        elif description := describe_non_signal(path):
            logger.warning("%s: left out, since it holds %s", path, description)
        else:
            listing.files.append(path)
    return listing


def is_annotation(path: Path) -> bool:
    """Return whether `path` is a file of timed labels."""
    is_media = get_file_format(path.name) in ("video", "audio", "image", "array")
    return not is_media and path.is_file() and detect_annotation_format(path) is not None


def describe_non_signal(path: Path) -> str | None:
    """Return what the table `path` holds if it is known to be no recording."""
    if get_file_format(path.name) != "table":
        return None
    if path.stem.casefold() in ("recordings", "participants"):
        return f"a list of {path.stem.casefold()}"
    if path.stem.casefold() in DOCUMENT_STEMS:
        return "documentation"
    return describe_companion_file(path)
