"""Purges the files in a study's directory that are outside the store and DVC's cache."""

import csv
import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from io import StringIO
from pathlib import Path

from polycue.archive import replace_atomically
from polycue.export import receipts
from polycue.plan.manifest import compute_object_id
from polycue.plan.publish import BACKUP_DIRECTORY, EDITED_TAG, ResultDirectory
from polycue.purge.exposure import Exposure
from polycue.runner.job_log import LOG_DIRECTORY

MAX_SEARCHED_BYTES = 100_000_000
"""Larger files are judged by name alone."""
_TEXT_SUFFIXES = {".csv", ".tsv", ".txt", ".json", ".eaf", ".textgrid", ".html", ".svg", ".md"}
_SKIPPED_DIRECTORIES = {
    ".dvc",
    ".git",
    ".polycue",
    ".snakemake",
    ".venv",
    receipts.RECEIPT_DIRECTORY,
}


class MentionFinder:
    """Finds the ids of a subject and of their recordings, as whole words."""

    def __init__(self, exposure: Exposure) -> None:
        ids = {exposure.subject, *exposure.recording_ids}
        # A number is an id only at the start of a file's name; any table contains most numbers.
        words = "|".join(re.escape(text) for text in ids if not text.isdigit()) or "(?!)"
        numbers = "|".join(text for text in ids if text.isdigit()) or "(?!)"
        self._text_regex = re.compile(rf"(?<![^\W_])(?:{words})(?![^\W_])", re.IGNORECASE)
        self._number_regex = re.compile(rf"(?:{numbers})(?![^\W_])")

    def is_in_name(self, name: str) -> bool:
        """Return whether the file name or path `name` contains an id."""
        return bool(self._text_regex.search(name) or self._number_regex.match(Path(name).name))

    def is_in_file(self, path: Path) -> bool:
        """Return whether the name of the file, or its content if that is text, contains an id."""
        if self.is_in_name(path.name):
            return True
        if path.suffix.lower() not in _TEXT_SUFFIXES or not path.is_file():
            return False
        if path.stat().st_size > MAX_SEARCHED_BYTES:
            return False
        return bool(self._text_regex.search(path.read_text("utf-8", "replace")))


def delete_results(results: ResultDirectory, clean_ids: set[str]) -> int:
    """Delete polycue's files in results/, except those whose MD5 is in `clean_ids`.

    Returns the number of deleted files.
    """
    paths = [
        path
        for path in results.path.rglob("*")
        if results.is_unedited(path.relative_to(results.path).as_posix())
        and compute_object_id(path.read_bytes()) not in clean_ids
    ]
    for path in paths:
        path.unlink()
    return len(paths)


def list_edited_results(results: ResultDirectory) -> list[Path]:
    """Return the user's versions of polycue's results."""
    return [
        path
        for path in results.path.rglob("*")
        if path.is_file()
        and results.is_known_name(path.relative_to(results.path).as_posix().replace(EDITED_TAG, ""))
        and not results.is_unedited(path.relative_to(results.path).as_posix())
    ]


def delete_outputs(root: Path, finder: MentionFinder, raw_paths: Collection[Path]) -> int:
    """Delete the subject's outputs of `predict`, `extract` and `generate`; return their number.

    They are searched for below `root`. All of generated/ counts, being drawn from trained models.
    """
    deleted_count = 0
    for directory, _ in _walk_study(root):
        if paths := receipts.list_unedited_files(directory):
            if not directory.is_relative_to(root / "generated"):
                derived_paths = receipts.list_files_of_inputs(directory, raw_paths)
                paths = [path for path in paths if path in derived_paths or finder.is_in_file(path)]
            receipts.delete_written_files(directory, paths)
            deleted_count += len(paths)
    return deleted_count


def delete_logs(root: Path) -> None:
    """Delete the logs, which name recordings."""
    for directory in (LOG_DIRECTORY, ".snakemake/log", ".snakemake/slurm_logs"):
        shutil.rmtree(root / directory, ignore_errors=True)


def purge_backups(root: Path, exposure: Exposure, finder: MentionFinder) -> list[Path]:
    """Purge `BACKUP_DIRECTORY`, and return the remaining files that may hold the subject.

    A backup may be the only copy of an edit, so it is deleted only if it equals its original.
    """
    directory, remaining_paths = root / BACKUP_DIRECTORY, []
    for path in sorted(filter(Path.is_file, directory.rglob("*"))):
        original = root / path.relative_to(directory).with_stem(Path(path.stem).stem)
        is_table = path.parent == directory
        if is_table:
            delete_table_rows(path, exposure)
        if original.is_file() and original.read_bytes() == path.read_bytes():
            path.unlink()
        elif not is_table or finder.is_in_file(path):
            remaining_paths.append(path)
    return remaining_paths


def delete_table_rows(path: Path, exposure: Exposure) -> None:
    """Delete the subject's rows from a drafted table, unless it was saved in another format."""
    with suppress(FileNotFoundError, ValueError, csv.Error):
        header, *rows = csv.reader(StringIO(path.read_bytes().decode("utf-8-sig"), newline=""))
        index = header.index("subject")
        other_rows = [row for row in rows if not any(map(exposure.is_subject, row[index:][:1]))]
        if other_rows != rows:
            with (
                replace_atomically(path) as temporary_path,
                temporary_path.open("w", encoding="utf-8-sig", newline="") as file,
            ):
                csv.writer(file).writerows([header, *other_rows])


def list_remaining_files(
    root: Path, finder: MentionFinder, skipped_paths: set[Path]
) -> Iterator[Path]:
    """Yield the files below `root` that name the subject, and those in generated/."""
    for directory, names in _walk_study(root):
        for path in (directory / name for name in names if not name.startswith(".")):
            is_generated = directory.is_relative_to(root / "generated")
            if is_generated or (path not in skipped_paths and finder.is_in_file(path)):
                yield path


def _walk_study(root: Path) -> Iterator[tuple[Path, list[str]]]:
    for directory, subdirectories, names in os.walk(root):
        subdirectories[:] = sorted(set(subdirectories) - _SKIPPED_DIRECTORIES)
        yield Path(directory), sorted(names)
