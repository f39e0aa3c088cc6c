"""Reads published results from git revisions and DVC experiments."""

import io
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException, NotDvcRepoError
from dvc.repo import Repo
from dvc.scm import RevError

from polycue.errors import InputError
from polycue.evaluation.comparison import PublishedRun
from polycue.evaluation.held_out import read_held_out

WORKSPACE = "workspace"
_JSON_FILE_NAMES = ("params.json", "metrics.json", "validation.json")


def read_run(study_directory: Path, revision: str) -> PublishedRun | None:
    """Read the results that a revision published.

    Only files that every version of polycue publishes are read, so old revisions stay comparable.

    Parameters
    ----------
    study_directory
        The study's root, or any directory below it.
    revision
        A git revision, a DVC experiment name or `workspace`.

    Returns
    -------
    PublishedRun or None
        None if the revision has no results.
    """
    with _open_repository(study_directory) as repository:
        root = repository.root_dir
    git_revision = None if revision == WORKSPACE else revision
    try:
        with closing(DVCFileSystem(root, rev=git_revision)) as file_system:
            json_contents = [_read_result_file(file_system, name) for name in _JSON_FILE_NAMES]
            group_content = _read_result_file(file_system, "groups.npz")
    except RevError as error:
        raise InputError(
            f"{revision}: no such experiment or git revision. `dvc exp list -A` names experiments"
        ) from error
    if not all(json_contents):
        return None
    try:
        params, metrics, validation = map(json.loads, json_contents)
    except ValueError as error:
        raise InputError(f"{revision}: a JSON file in results/ is damaged: {error}") from error
    held_out = read_held_out(io.BytesIO(group_content)) if group_content else {}
    return PublishedRun(revision, params, metrics, validation, held_out)


def list_experiments(study_directory: Path) -> list[str]:
    """List the finished DVC experiments by name, or by commit hash if a name is not unique."""
    with _open_repository(study_directory) as repository:
        experiments_by_baseline = repository.experiments.ls(all_commits=True)
    experiments = [entry for entries in experiments_by_baseline.values() for entry in entries]
    names = [name for name, _ in experiments]
    return sorted(name if names.count(name) == 1 else commit[:10] for name, commit in experiments)


@contextmanager
def _open_repository(directory: Path) -> Iterator[Repo]:
    try:
        with Repo(Repo.find_root(str(directory))) as repository:
            yield repository
    except NotDvcRepoError as error:
        raise InputError(
            f"{directory} is not in a study with DVC; `polycue init` makes one"
        ) from error
    except DvcException as error:
        raise InputError(f"DVC cannot read {directory}: {error}") from error


def _read_result_file(file_system: DVCFileSystem, name: str) -> bytes:
    """Return b"" if the revision lacks the file, or neither the cache nor a remote has it."""
    try:
        return file_system.read_bytes(f"/results/{name}")
    except RevError:
        raise
    except OSError, DvcException:
        return b""
