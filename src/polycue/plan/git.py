"""Runs git, and keeps files out of the repository that holds a study."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from polycue.archive import replace_atomically
from polycue.errors import InputError

_EXCLUDE_HEADER = b"# polycue: recordings and their results"


def run_git(directory: Path, *arguments: str | Path, stdin: bytes = b"") -> str:
    """Run git in `directory` and return its output. A failure raises `InputError`."""
    command = ["git", *map(str, arguments)]
    process = subprocess.run(command, cwd=directory, input=stdin, capture_output=True)
    if process.returncode:
        message = (process.stderr or process.stdout).decode(errors="replace").strip()
        raise InputError(f"git failed in {directory}: {message}")
    return os.fsdecode(process.stdout).removesuffix("\n")


def query_git(directory: Path, *arguments: str | Path, stdin: bytes = b"") -> str | None:
    """Return the output of `run_git`, or None if git fails or is not installed."""
    try:
        return run_git(directory, *arguments, stdin=stdin)
    except InputError, OSError:
        return None


def find_repository(directory: Path) -> Path | None:
    """Return the top directory of the git work tree that holds the existing `directory`."""
    top_directory = query_git(directory, "rev-parse", "--show-toplevel")
    return Path(top_directory) if top_directory else None


def escape_pattern(name: str) -> str:
    """Return the .gitignore or .dvcignore pattern that matches the relative path `name`."""
    return re.sub(r"\s", "?", re.sub(r"[\\*?\[\]]", r"\\\g<0>", name))


def exclude_files(root: Path, paths: Iterable[Path]) -> None:
    """Make git ignore those of `paths` that `git add -A` would add, and no other existing file.

    The patterns go to .git/info/exclude, which is never committed, since a file name can hold an
    id. `root` is the study's resolved directory, and a path may be a directory.
    """
    if not (repository := find_repository(root)):
        return
    paths_by_directory = defaultdict(list)
    for path in paths:
        paths_by_directory[path.parent].append(path)
    selected = {
        resolved_directory / path.name
        for directory, members in paths_by_directory.items()
        if (resolved_directory := directory.resolve()).is_relative_to(repository)
        for path in members
    }
    if not selected:
        return
    options = ("--literal-pathspecs", "ls-files", "--others", "--exclude-standard", "-z", "--")
    listing = query_git(repository, *options, os.path.commonpath(selected)) or ""
    patterns, files_by_type = set(), defaultdict(set)
    for path in (repository / name for name in listing.split("\0") if name):
        if selected_directory := next((p for p in path.parents if p in selected), None):
            patterns.add(_format_pattern(selected_directory, repository))
        else:
            files_by_type[path.parent, path.suffix].add(path)
    for (directory, suffix), files in files_by_type.items():
        # Git tests every pattern against every file, so large directories share one.
        if suffix and len(files) > 100 and files <= selected:
            patterns.add(f"{_format_pattern(directory, repository)}/*{escape_pattern(suffix)}")
        else:
            patterns.update(_format_pattern(path, repository) for path in files & selected)
    _append_patterns(repository, sorted(patterns))


def exclude_names(root: Path, names: Iterable[str]) -> None:
    """Make git ignore the paths `names`, relative to `root`, whether or not they exist yet."""
    if repository := find_repository(root):
        _append_patterns(repository, [_format_pattern(root / name, repository) for name in names])


def remove_stale_exclusions(root: Path, is_selected: Callable[[str], bool]) -> None:
    """Remove each pattern of `exclude_files` that `is_selected` accepts, once its file is gone."""
    if (
        not (repository := find_repository(root))
        or not (path := _locate_excludes(repository)).exists()
    ):
        return
    kept_lines, is_own = [], False
    for line in (lines := path.read_bytes().split(b"\n")):
        is_own = line == _EXCLUDE_HEADER or (is_own and bool(line))
        pattern = re.sub(r"\\(.)", r"[\1]", os.fsdecode(line[1:]))
        is_candidate = is_own and line.startswith(b"/") and is_selected(pattern)
        if not is_candidate or any(repository.glob(pattern)):
            kept_lines.append(line)
    if kept_lines != lines:
        with replace_atomically(path) as temporary_path:
            temporary_path.write_bytes(b"\n".join(kept_lines))


def _locate_excludes(repository: Path) -> Path:
    return repository / run_git(repository, "rev-parse", "--git-path", "info/exclude")


def _format_pattern(path: Path, repository: Path) -> str:
    return "".join(f"/{escape_pattern(part)}" for part in path.relative_to(repository).parts)


def _append_patterns(repository: Path, patterns: list[str]) -> None:
    if not patterns:
        return
    path = _locate_excludes(repository)
    existing_lines = set(path.read_bytes().splitlines() if path.exists() else ())
    if lines := [line for line in map(os.fsencode, patterns) if line not in existing_lines]:
        path.parent.mkdir(exist_ok=True)
        # Nothing can be added to a read-only repository either.
        with suppress(PermissionError), path.open("ab") as file:
            file.write(b"\n".join([b"", _EXCLUDE_HEADER, *lines, b"", b""]))
