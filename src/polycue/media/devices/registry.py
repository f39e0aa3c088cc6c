"""Recognise a device's or a tool's file by its signature, and call the reader of its format."""

import re
from pathlib import Path
from typing import Protocol

from polycue.errors import InputError
from polycue.media.devices import (
    actigraph,
    arff,
    c3d,
    deeplabcut,
    edf,
    empatica,
    eyelink,
    hdf5,
    openface,
    optitrack,
    sleap,
    trc,
    vicon,
    xdf,
)
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

SIGNATURE_BYTES = 2**16
"""A format is recognised within this many bytes at the start of a file."""


class DeviceFormat(Protocol):
    """A module that reads a format which the general table reader does not cover."""

    FORMAT_NAME: str
    SIGNATURE: re.Pattern[str]
    """Matches at the start of the file, whose bytes are read as Latin-1 without any NUL."""

    def read_samples(self, path: Path, stream: Stream) -> list[Samples]: ...


FORMATS: tuple[DeviceFormat, ...] = (
    *(actigraph, arff, deeplabcut, empatica, eyelink, openface, optitrack, sleap, trc, vicon),
    *(c3d, edf, hdf5, xdf),
)


def detect_device_format(path: Path) -> str | None:
    """Return the name of the format of `path`, from its first bytes; None if it is not known."""
    device_format = _find_format(path)
    return device_format.FORMAT_NAME if device_format else None


def read_device_file(path: Path, stream: Stream) -> list[Samples] | None:
    """Read a file in one of `FORMATS`.

    Returns
    -------
    list of Samples, or None
        One entry for each person in the file; None if the file has no known signature. An entry
        has no rows if the device recorded nothing.
    """
    device_format = _find_format(path)
    return device_format.read_samples(path, stream) if device_format else None


def describe_companion_file(path: Path) -> str | None:
    """Return what `path` holds if a device wrote it beside its streams, and it is no stream."""
    description = empatica.COMPANION_FILES.get(path.name.casefold())
    if description and any(
        detect_device_format(sibling) == empatica.FORMAT_NAME
        for sibling in path.parent.glob("*.csv", case_sensitive=False)
    ):
        return description
    return None


def _find_format(path: Path) -> DeviceFormat | None:
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            head = file.read(SIGNATURE_BYTES)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    # Signatures are ASCII, which is the same in every encoding once NULs and a BOM are removed.
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff").decode("latin-1")
    return next((entry for entry in FORMATS if entry.SIGNATURE.match(text)), None)
