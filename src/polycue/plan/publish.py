"""Extraction of an artifact's member files into results/, which the user's own files share."""

import json
import os
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from polycue.archive import HEADER_FILENAME, read_header, replace_atomically
from polycue.plan.file_hash import read_state_file
from polycue.plan.git import escape_pattern, query_git
from polycue.plan.layout import RESULT_DIRECTORIES
from polycue.plan.store import ARTIFACT_PATTERN, Store

RECEIPT_FILENAME = ".polycue-published.json"
BACKUP_DIRECTORY = Path(".polycue", "edited")
NEW_TAG = ".polycue"
"""Marks polycue's version of a file whose own name holds the user's version."""
EDITED_TAG = ".edited"
"""Marks the user's version of a file that programs read by name, such as metrics.json."""
DVCIGNORE_HEADER = "# Written by polycue: DVC uploads and replaces only the files listed here.\n"


class ResultDirectory:
    """results/ in the directory `root`. Only files that polycue wrote, unedited, are ever lost.

    A file counts as such if the directory's receipt, or an artifact in `store`, has its name and
    checksum. Files with other names are never read.
    """

    def __init__(self, root: Path, store: Store) -> None:
        self.path = root / "results"
        self._store = store
        receipt = read_state_file(self.path / RECEIPT_FILENAME)
        self._receipt = {name: crcs for name, crcs in receipt.items() if isinstance(crcs, list)}

    def is_published(self, artifact_path: Path) -> bool:
        """Return whether `publish_artifact` has nothing to write."""
        return all(path.is_dir() for path in self._list_directories(artifact_path)) and all(
            self._compute_checksum(self._select_name(name, checksum)) == checksum
            for name, checksum in list_members(artifact_path).items()
        )

    def publish_artifact(self, artifact_path: Path) -> list[Path]:
        """Extract the members that differ, delete those of earlier runs, and return the paths."""
        members, directories = list_members(artifact_path), self._list_directories(artifact_path)
        self.record_files(members.items())
        for directory in directories:
            directory.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(artifact_path) as archive:
            current_paths = {self.write_file(name, archive.read(name)) for name in members}
        paths = {path for directory in directories for path in directory.rglob("*")}
        paths |= {self.path / _add_tag(name, NEW_TAG) for name in members}
        for path in paths - current_paths:
            if self.is_unedited(path.relative_to(self.path).as_posix()):
                path.unlink()
        return sorted(current_paths)

    def write_file(self, name: str, content: bytes) -> Path:
        """Write `content` as `name`, keeping the user's version, and return the path written."""
        checksum = zlib.crc32(content)
        self.record_files([(name, checksum)])
        path = self.path / (selected_name := self._select_name(name, checksum))
        if self._compute_checksum(selected_name) != checksum:
            if os.path.lexists(path) and not self.is_unedited(selected_name):
                self._set_aside(path)
            with replace_atomically(path) as temporary_path:
                temporary_path.write_bytes(content)
        return path

    def record_files(self, checksums: Iterable[tuple[str, int]]) -> None:
        """Add names with their CRC-32 to the receipt."""
        new_entries = [(n, crc) for n, crc in checksums if crc not in self._receipt.get(n, ())]
        for name, checksum in new_entries:
            self._receipt.setdefault(name, []).append(checksum)
        if new_entries:
            with replace_atomically(self.path / RECEIPT_FILENAME) as temporary_path:
                temporary_path.write_text(json.dumps(self._receipt))

    def write_dvcignore(self) -> None:
        """Hide from DVC every file in its output directories that the receipt does not name."""
        directories = [Path(name).name for name in RESULT_DIRECTORIES]
        patterns = [f"/{name}/**" for name in directories] + ["!/*/**/"]
        patterns += [f"!/{escape_pattern(name)}" for name in self.list_recorded_names()]
        write_dvcignore(self.path, patterns)

    def list_recorded_names(self) -> list[str]:
        """Return every name under which polycue may have written a file, whether it exists."""
        return [n for name in sorted(self._receipt) for n in (name, _add_tag(name, NEW_TAG))]

    def is_unedited(self, name: str) -> bool:
        """Return whether the file `name` exists, with a content that polycue wrote."""
        if not (self.path / name).is_file() or not self.is_known_name(name):
            return False
        checksum, member_name = self._compute_checksum(name), _remove_new_tags(name)
        recorded = self._receipt.get(member_name, ())
        return checksum in recorded or checksum in self._stored.get(member_name, ())

    def is_known_name(self, name: str) -> bool:
        """Return whether polycue has written a file called `name`."""
        member_name = _remove_new_tags(name)
        return member_name in self._receipt or member_name in self._stored

    def list_kept_files(self, artifact_path: Path) -> Iterator[tuple[Path, Path]]:
        """Yield each of the user's files that has a member's name, and polycue's version."""
        for name, checksum in list_members(artifact_path).items():
            if (selected_name := self._select_name(name, checksum)) != name:
                yield self.path / name, self.path / selected_name

    @cached_property
    def _stored(self) -> dict[str, set[int]]:
        """Checksums by name in all artifacts. They cover files that DVC or a release wrote."""
        checksums = defaultdict(set)
        for directory in (self._store.directory, self._store.data_directory):
            for stage in ("evaluate", "report"):
                for path in (directory / stage).glob(ARTIFACT_PATTERN):
                    with suppress(OSError, ValueError, zipfile.BadZipFile):
                        for name, checksum in list_members(path).items():
                            checksums[name].add(checksum)
        return dict(checksums)

    def _select_name(self, name: str, checksum: int) -> str:
        """Return `name`, with `NEW_TAG` if the user's version has to stay under `name`."""
        while (
            not _is_read_by_programs(name)
            and os.path.lexists(self.path / name)
            and self._compute_checksum(name) != checksum
            and not self.is_unedited(name)
        ):
            name = _add_tag(name, NEW_TAG)
        return name

    def _set_aside(self, path: Path) -> None:
        """Rename the file, unless git has its content, as it does after `git checkout`."""
        object_id = query_git(self.path, "hash-object", "--", path.name)
        if not object_id or query_git(self.path, "cat-file", "-e", object_id) is None:
            target = path
            while os.path.lexists(target):
                target = target.with_name(_add_tag(target.name, EDITED_TAG))
            path.rename(target)

    def _compute_checksum(self, name: str) -> int | None:
        path = self.path / name
        return zlib.crc32(path.read_bytes()) if path.is_file() else None

    def _list_directories(self, artifact_path: Path) -> list[Path]:
        return [self.path / Path(name).name for name in read_header(artifact_path)["folders"]]


def list_members(artifact_path: Path) -> dict[str, int]:
    """Return the CRC-32 of each file in an artifact, by its path relative to results/."""
    with zipfile.ZipFile(artifact_path) as archive:
        return {
            member.filename: member.CRC
            for member in archive.infolist()
            if member.filename != HEADER_FILENAME
            and {"", ".."}.isdisjoint(member.filename.split("/"))
        }


def write_dvcignore(directory: Path, patterns: Iterable[str]) -> None:
    """Write the .dvcignore of `directory`, unless it is current or is the user's."""
    path, content = directory / ".dvcignore", f"{DVCIGNORE_HEADER}{'\n'.join(patterns)}\n".encode()
    previous = path.read_bytes() if path.exists() else b""
    if previous != content and (not previous or previous.startswith(DVCIGNORE_HEADER.encode())):
        with replace_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)


def back_up_file(path: Path, root: Path) -> None:
    """Copy a file of the user's that `dvc checkout` may replace into `BACKUP_DIRECTORY`."""
    name = _add_tag(path.relative_to(root).as_posix(), f".{zlib.crc32(path.read_bytes()):08x}")
    if not (target := root / BACKUP_DIRECTORY / name).exists():
        with replace_atomically(target) as temporary_path:
            shutil.copyfile(path, temporary_path)


def _is_read_by_programs(name: str) -> bool:
    """`predict`, `compare` and DVC take these for the current results, whatever they hold."""
    return "/" not in name and name.endswith((".json", ".npz"))


def _add_tag(name: str, tag: str) -> str:
    path = PurePosixPath(name)
    return str(path.with_name(f"{path.stem}{tag}{path.suffix}"))


def _remove_new_tags(name: str) -> str:
    while (path := PurePosixPath(name)).stem.endswith(NEW_TAG) and path.stem != NEW_TAG:
        name = str(path.with_name(path.stem.removesuffix(NEW_TAG) + path.suffix))
    return name
