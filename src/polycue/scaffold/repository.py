"""A new study's git and DVC files, in a repository of its own or in one that exists."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from uuid import uuid4

from platformdirs import user_data_path

from polycue.assets import ASSET_DIRECTORY
from polycue.errors import InputError
from polycue.plan.git import exclude_names, find_repository, query_git, run_git
from polycue.plan.layout import (
    DATA_DIRECTORIES,
    DVC_FILE,
    EDITABLE_RESULTS,
    RESULT_DIRECTORIES,
    STATE_PATHS,
)
from polycue.runner.output_exclusion import DEFAULT_OUTPUT_DIRECTORIES

OWN_GITIGNORE = """\
# Git tracks only the paths listed here, so it never tracks a recording, wherever that is stored.
/*
!/.dvc/
!/.dvcignore
!/.gitignore
!/Snakefile
!/dvc.lock
!/dvc.yaml
!/params.yaml
!/profiles/
!/results/
!/withdrawn.txt
!/*.dvc
!/*.md
!/*.py
"""
"""For a study that is a repository of its own."""
_DVC_FILE_HEADER = """\
# The files that people may edit. Unlike a stage's outputs, `dvc exp run` does not reset them.
deps:
- path: data/evaluate
  hash: md5
- path: data/report
  hash: md5
outs:
"""
_DEFAULT_IDENTITY = {"user.name": "polycue", "user.email": "polycue@localhost"}


def find_enclosing_repository(directory: Path) -> Path | None:
    """Return the repository that a study in the resolved `directory` joins, if there is one.

    It does not join a repository that ignores `directory`.
    """
    existing_directory = next(path for path in (directory, *directory.parents) if path.is_dir())
    repository = find_repository(existing_directory)
    if repository and repository != directory:
        return None if query_git(repository, "check-ignore", directory / "dvc.yaml") else repository
    return repository


def render_dvc_file(names: Sequence[str]) -> bytes:
    """Return the content of `DVC_FILE`, with the paths `names` as its outputs."""
    return (_DVC_FILE_HEADER + "".join(f"- path: {n}\n  hash: md5\n" for n in names)).encode()


def build_repository_files(
    directory: Path, table_names: Sequence[str], *, is_joining: bool
) -> tuple[dict[str, bytes], list[str]]:
    """Return the git and DVC files that `directory` lacks, and the paths that git must ignore.

    Parameters
    ----------
    directory
        The study's directory, before anything is written.
    table_names
        The drafted tables. They hold ids, so DVC shares them and git does not.
    is_joining
        Whether the study is in an existing repository. Only polycue's own paths are then ignored.
    """
    # A directory that holds the user's files cannot be a DVC output, which git must ignore whole.
    results = [name for name in RESULT_DIRECTORIES if not any((directory / name).glob("*"))]
    results += [f"results/{name}" for name in EDITABLE_RESULTS]
    assets = [".dvcignore", ".dvc/config", ".dvc/.gitignore"]
    files = {DVC_FILE: render_dvc_file([*results, *table_names])}
    ignored_names = []
    if is_joining or os.path.lexists(directory / ".gitignore"):
        output_names = [n for n in DEFAULT_OUTPUT_DIRECTORIES if not (directory / n).exists()]
        results += ["results/groups.npz", "results/model.npz"]
        ignored_names = [*STATE_PATHS, *output_names, *table_names, *DATA_DIRECTORIES, *results]
        files |= _render_gitignore_files(directory, ignored_names)
    else:
        assets.append("results/.gitignore")
        files[".gitignore"] = OWN_GITIGNORE.encode()
    files |= {name: (ASSET_DIRECTORY / name).read_bytes() for name in assets}
    missing_names = [name for name in files if not os.path.lexists(directory / name)]
    return {name: files[name] for name in missing_names}, ignored_names


def commit_study(
    directory: Path,
    names: Sequence[str],
    ignored_names: Sequence[str],
    *,
    is_joining: bool,
    log: Callable[[str], None],
) -> None:
    """Commit the files `names`, and no others. Create a repository first, unless `is_joining`.

    `ignored_names` are those of `build_repository_files`. If the user's own settings make the
    commit fail in a repository that has a history, the files are left staged.
    """
    if not is_joining:
        run_git(directory, "init", "--quiet")
    exclude_names(directory, ignored_names)
    options = []
    for key, default in _DEFAULT_IDENTITY.items():
        if query_git(directory, "config", key) is None:
            options += ["-c", f"{key}={default}"]
            if not is_joining:  # `dvc exp` needs an author for its own commits
                run_git(directory, "config", key, default)
    run_git(directory, "add", "--force", "--", *names)
    commit = ["commit", "--quiet", "--message", "Start the study", "--", *names]
    try:
        run_git(directory, *options, *commit)
    except InputError as error:
        if query_git(directory, "rev-parse", "--verify", "HEAD"):
            log(f"The study's files are staged, but not committed. {error}")
            return
        # `dvc exp` needs a first commit.
        options += ["-c", "commit.gpgsign=false", "-c", f"core.hooksPath={os.devnull}"]
        run_git(directory, *options, *commit)
        log(f"The first commit is unsigned and ran no hooks, because {error}")


def relocate_dvc_cache(directory: Path, log: Callable[[str], None]) -> None:
    """Avoid a path with braces: DVC 3.68 uses its cache's path as a format string, and fails."""
    path = directory / ".dvc" / "config.local"
    if set("{}") & set(str(directory)) and not path.exists():
        cache_directory = user_data_path("polycue") / "dvc" / uuid4().hex
        path.write_text(f'[cache]\n    dir = "{cache_directory}"\n')
        log(f"DVC's cache cannot have braces in its path, so it is in {cache_directory}.")


def _render_gitignore_files(directory: Path, names: Sequence[str]) -> dict[str, bytes]:
    """Use the nearest .gitignore, so that a clone has most patterns if the top one exists."""
    files: dict[str, bytes] = {}
    for path in map(Path, names):
        if (directory / path.parent).is_symlink() and path.parent.name:
            path = path.parent
        file_name = str(path.with_name(".gitignore"))
        files[file_name] = files.get(file_name, b"") + f"/{path.name}\n".encode()
    return files
