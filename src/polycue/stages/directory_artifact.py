"""Pack a directory of files into an artifact, to publish under results/."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from polycue.archive import Artifact


def build_directory_artifact(write_files: Callable[[Path], None], **header: Any) -> Artifact:
    """Call `write_files` on an empty directory, and return its files by their relative paths.

    The artifact's header is `header` plus `folders`: the top-level directories, from which
    publishing removes stale files.
    """
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_files(directory)
        paths = sorted(path for path in directory.rglob("*") if path.is_file())
        subdirectories = sorted(path.name for path in directory.iterdir() if path.is_dir())
        members = [(path.relative_to(directory).as_posix(), path.read_bytes()) for path in paths]
    return Artifact({"folders": subdirectories, **header}, members)
