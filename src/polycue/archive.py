"""The stored form of every artifact and model: an npz file of plain arrays with a JSON header."""

import json
import os
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from polycue.arrays import Array, State
from polycue.errors import InputError

FORMAT_VERSION = 2
"""The version that is written. Earlier versions are read too; see `tasks.model_migration`."""
HEADER_FILENAME = "header.json"


@dataclass(frozen=True)
class Artifact:
    """The output of a unit. `members` may be a generator, which may still fill in `header`."""

    header: dict[str, Any] = field(default_factory=dict)
    members: Iterable[tuple[str, Array | bytes]] = ()


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` on success, so no reader sees a partial file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield temporary
        os.replace(temporary, path)  # noqa: PTH105
    finally:
        temporary.unlink(missing_ok=True)


def write_artifact(artifact: Artifact, path: Path) -> None:
    """Write `artifact` to `path` atomically. Equal content gives equal bytes."""
    with replace_atomically(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in artifact.members:
            if isinstance(content, bytes):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
            else:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asarray(content), allow_pickle=False)
        header = json.dumps({"format": FORMAT_VERSION, **artifact.header})
        archive.writestr(zipfile.ZipInfo(HEADER_FILENAME), header)


def read_header(path: Path) -> dict[str, Any]:
    """Return the header of the archive at `path`. A newer format version raises `InputError`."""
    return read_versioned_header(path)[1]


def read_versioned_header(path: Path) -> tuple[int, dict[str, Any]]:
    """Return the format version of the archive at `path`, and the result of `read_header`."""
    with zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read(HEADER_FILENAME))
    if (version := header.pop("format")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path}: has format version {version}, but this polycue reads up to version "
            f"{FORMAT_VERSION}. It was written by a newer polycue; upgrade polycue to read it"
        )
    return version, header


def iter_arrays(path: Path, prefix: str = "") -> Iterator[tuple[str, Array]]:
    """Yield the name, less `prefix`, and the values of each array whose name starts with it."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.startswith(prefix) and name.endswith(".npy"):
                with archive.open(name) as member:
                    array = np.lib.format.read_array(member, allow_pickle=False)
                yield name[len(prefix) : -len(".npy")], array


def read_arrays(path: Path, prefix: str = "") -> State:
    """Return the arrays at `path` whose names start with `prefix`, keyed without it."""
    return dict(iter_arrays(path, prefix))


def is_archive_intact(path: Path) -> bool:
    """Return whether the archive at `path` has a header, and every member its checksum."""
    try:
        with zipfile.ZipFile(path) as archive:
            return HEADER_FILENAME in archive.namelist() and archive.testzip() is None
    except Exception:  # damage surfaces as zip, zlib, struct, Unicode or OS errors
        return False
