"""The DVC objects that a study's git history and workspace refer to."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from polycue.config.files import parse_yaml
from polycue.corpus.added_labels import LABEL_DIRECTORY
from polycue.errors import InputError
from polycue.plan.git import query_git, run_git
from polycue.plan.layout import (
    CACHED_RESULTS,
    COMMITTED_RESULTS,
    DATA_DIRECTORIES,
    DVC_FILE,
    RESULT_DIRECTORIES,
)
from polycue.plan.units import STAGES

_LOCK_FILE = "dvc.lock"
_OWN_OUTPUTS = {
    *DATA_DIRECTORIES,
    *RESULT_DIRECTORIES,
    *(f"results/{name}" for name in (*COMMITTED_RESULTS, *CACHED_RESULTS)),
    "recordings.csv",
    LABEL_DIRECTORY.as_posix(),
}


@dataclass
class References:
    """Object ids, which are MD5 hashes. That of a directory's listing ends in `.dir`."""

    own_ids: set[str] = field(default_factory=set)
    """The outputs of polycue's pipeline."""
    foreign_ids: set[str] = field(default_factory=set)
    """The outputs of the user's own stages and `dvc add`."""
    stage_outputs: list[tuple[set[str], set[str]]] = field(default_factory=list)
    """For each recorded stage: the data/<stage> directories that it used, and its outputs."""

    def add_file(self, name: str, content: bytes) -> None:
        """Add a dvc.lock or .dvc file. `name` is its path relative to the study."""
        tree = parse_yaml(content, name) or {}
        for stage in tree.get("stages", {}).values() if name.endswith(_LOCK_FILE) else [tree]:
            output_ids = _list_ids(stage.get("outs", ()))
            is_own_file = name in (_LOCK_FILE, DVC_FILE)
            own_ids = _list_ids(stage.get("outs", ()), _OWN_OUTPUTS) if is_own_file else set()
            self.own_ids |= own_ids
            self.foreign_ids |= output_ids - own_ids
            entries = [*stage.get("deps", ()), *stage.get("outs", ())]
            directory_ids = _list_ids(entries, {f"data/{stage}" for stage in STAGES})
            # data/fingerprints depends on no such directory, and holds only hashes.
            if directory_ids or name == _LOCK_FILE:
                self.stage_outputs.append((directory_ids, own_ids))


def collect_references(root: Path) -> References:
    """Read the DVC files of the study at `root` in the workspace and in every commit."""
    references = References()
    for name, content in _iterate_dvc_files(root):
        try:
            references.add_file(name, content)
        except InputError, AttributeError, TypeError:  # such as a commit with conflict markers
            references.foreign_ids.add(name)
    return references


def remove_experiments(root: Path, deleted_ids: set[str]) -> int:
    """Remove the study's DVC experiments that used `deleted_ids`, and return their number."""
    removed_count = 0
    for ref in (
        query_git(root, "for-each-ref", "--format=%(refname)", "refs/exps/*/*/*") or ""
    ).split():
        lock = query_git(root, "show", f"{ref}:./{_LOCK_FILE}") or ""
        # In a shared repository, another project's experiment also contains this study's files.
        is_own = not run_git(root, "rev-parse", "--show-prefix") or query_git(
            root, "diff", "--name-only", f"{ref}^", ref, "--", "."
        )
        if is_own and not deleted_ids.isdisjoint(lock.split()):
            run_git(root, "update-ref", "-d", ref)
            removed_count += 1
    return removed_count


def _iterate_dvc_files(root: Path) -> Iterator[tuple[str, bytes]]:
    listing = query_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard") or ""
    for name in {_LOCK_FILE, DVC_FILE, *filter(_is_dvc_file, listing.split("\0"))}:
        if (root / name).is_file():
            yield name, (root / name).read_bytes()
    prefix = query_git(root, "rev-parse", "--show-prefix") or ""
    options = ("--all", "--reflog", "--full-history", "--objects", "--", ".")
    for line in (query_git(root, "rev-list", *options) or "").split("\n"):
        object_id, _, name = line.partition(" ")
        if _is_dvc_file(name) and (text := query_git(root, "cat-file", "blob", object_id)):
            yield name.removeprefix(prefix), text.encode(errors="replace")


def _is_dvc_file(name: str) -> bool:
    return name.endswith((_LOCK_FILE, ".dvc"))


def _list_ids(entries: list[dict[str, Any]], paths: set[str] | None = None) -> set[str]:
    return {e["md5"] for e in entries if e.get("md5") and (paths is None or e["path"] in paths)}
