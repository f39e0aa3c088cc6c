"""Sort the files of a data directory into streams, annotations and files that are left out."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from polycue.annotations.reader import detect_annotation_format
from polycue.errors import InputError
from polycue.media.devices.registry import describe_companion_file, detect_device_format
from polycue.media.formats import get_file_format, list_visible_files
from polycue.media.tables.probe import detect_signal_channels

DOCUMENT_STEMS = {
    "readme",
    "license",
    "licence",
    "notes",
    "changes",
    "changelog",
    "citation",
    "metadata",
}
MIN_SEQUENCE_FRAMES = 10


@dataclass
class Inventory:
    """Every visible file below a directory, in exactly one of three collections."""

    streams: dict[Path, tuple[str, ...]] = field(default_factory=dict)
    """Media, tables, arrays and directories of frames. A text table has its channel names."""
    annotations: list[Path] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)
    """With the reason."""


def take_inventory(directory: Path) -> Inventory:
    """Classify the files below `directory` by their suffix and, for tables, their first lines."""
    if not directory.is_dir():
        raise InputError(f"{directory}: no such directory")
    inventory = Inventory()
    for path in _collapse_image_sequences(list_visible_files(directory), directory):
        file_format = "image" if path.is_dir() else get_file_format(path.name)
        if path.stem.casefold() in DOCUMENT_STEMS:
            inventory.left_out[path] = "a document"
        elif path.stem.casefold() == "recordings":
            inventory.left_out[path] = "another table of recordings"
        elif file_format is None:
            inventory.left_out[path] = "not a format that polycue reads"
        elif file_format == "annotation":
            inventory.annotations.append(path)
        elif file_format == "table":
            _add_table(inventory, path)
        else:
            inventory.streams[path] = ()
    return inventory


def _add_table(inventory: Inventory, path: Path) -> None:
    if description := describe_companion_file(path):
        inventory.left_out[path] = description
    elif path.stem.casefold() == "annotation" and not path.stat().st_size:
        inventory.left_out[path] = "no annotations"
    elif detect_device_format(path) or not path.stat().st_size:
        inventory.streams[path] = ()
    elif path.stem.casefold() == "annotations" or detect_annotation_format(path):
        inventory.annotations.append(path)
    elif (channels := detect_signal_channels(path)) is not None:
        inventory.streams[path] = tuple(channels)
    else:
        inventory.left_out[path] = "a table of neither signals nor timed labels"


def _collapse_image_sequences(files: list[Path], root: Path) -> list[Path]:
    """Replace the images of each directory of numbered frames with that directory."""
    prefixes_by_directory = defaultdict(list)
    images = {path for path in files if get_file_format(path.name) == "image"}
    for path in images:
        if path.parent != root:
            prefixes_by_directory[path.parent].append(path.stem.rstrip("0123456789."))
    sequences = {
        directory
        for directory, prefixes in prefixes_by_directory.items()
        if len(prefixes) >= MIN_SEQUENCE_FRAMES and len(set(prefixes)) == 1
    }
    paths = (path.parent if path in images and path.parent in sequences else path for path in files)
    return list(dict.fromkeys(paths))
