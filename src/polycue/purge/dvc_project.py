"""Purges a study's DVC project: its cache and experiments and, on request, its remotes."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.repo import Repo
from platformdirs import user_data_path

from polycue.archive import replace_atomically
from polycue.errors import InputError
from polycue.plan.file_hash import read_state_file
from polycue.plan.git import find_repository
from polycue.plan.manifest import Manifest
from polycue.purge.exposure import Exposure
from polycue.purge.history import collect_references, remove_experiments
from polycue.purge.object_store import ObjectStore

RECORD_PATH = Path(".polycue", "purged_objects.json")
"""The ids of the objects that earlier purges found, for a later purge of a remote."""


class DvcProject:
    """The DVC project of the study at `root`, with the remotes `remote_names` to purge."""

    def __init__(self, root: Path, repo: Repo, remote_names: Sequence[str]) -> None:
        self._root = root
        self._references = collect_references(root)
        self._cache = ObjectStore(repo.cache.local)
        self._remotes = {
            name: ObjectStore(repo.cloud.get_remote_odb(name)) for name in remote_names
        }
        self._run_cache_directory = repo.stage_cache.cache_dir
        self.other_remote_names = [n for n in repo.config["remote"] if n not in remote_names]
        cache_directory = Path(repo.cache.local.path).resolve()
        is_private = any(map(cache_directory.is_relative_to, (root, user_data_path("polycue"))))
        self.is_exclusive = is_private and not self._references.foreign_ids
        """Whether all that the cache holds is the pipeline's, even if no commit refers to it."""
        self._own_ids = self._references.own_ids | set(read_state_file(root / RECORD_PATH))
        if is_private:
            self._own_ids |= (
                self._cache.object_ids if self.is_exclusive else set(self._cache.manifests)
            )

    def list_manifests(self) -> list[Manifest | None]:
        """Return the manifest of each of the study's stored versions of a stage."""
        return [
            manifest
            for store in (self._cache, *self._remotes.values())
            for object_id, manifest in store.manifests.items()
            if object_id in self._own_ids
        ]

    def purge(self, exposure: Exposure, clean_names: set[str]) -> tuple[list[str], list[str]]:
        """Delete the subject's objects. Return lines on what was deleted, and on what is left."""
        with replace_atomically(self._root / RECORD_PATH) as temporary_path:
            temporary_path.write_text(json.dumps(dict.fromkeys(sorted(self._own_ids))))
        stores = {"DVC's cache": self._cache}
        stores |= {f"the remote {name}": store for name, store in self._remotes.items()}
        deletions, remaining_steps, deleted_ids = [], [], set()
        for title, store in stores.items():
            object_ids = store.delete_exposed_objects(
                self._own_ids, self._references, exposure, clean_names
            )
            deletions.append(f"{len(object_ids & store.object_ids)} objects in {title}")
            deleted_ids |= object_ids
            unknown_manifests = [m for i, m in store.manifests.items() if i not in self._own_ids]
            if not all(map(exposure.is_clean, unknown_manifests)):
                remaining_steps.append(
                    f"Other clones or studies have stored data in {title} that may include "
                    f"{exposure.subject}. It was kept: purge the clone that stored it, too."
                )
        deletions.append(f"{remove_experiments(self._root, deleted_ids)} DVC experiments")
        if self.is_exclusive:
            # The queue's logs and workspaces, and the run cache.
            for directory in (self._root / ".dvc" / "tmp" / "exps", self._run_cache_directory):
                shutil.rmtree(directory, ignore_errors=True)
        else:
            remaining_steps.append(
                "DVC's cache and queue also hold other data, so results that were never committed "
                "may remain there. `dvc queue remove --all` and `dvc gc --all-commits` delete them."
            )
        return deletions, remaining_steps


@contextmanager
def open_dvc_project(root: Path, remote_names: Sequence[str]) -> Iterator[DvcProject | None]:
    """Yield the locked DVC project of the study at `root`, or None if it has none."""
    if not (root / ".dvc").is_dir() and not remote_names:
        yield None
        return
    config = {"core": {"no_scm": not find_repository(root)}}
    try:
        with Repo(str(root), config=config) as repo, repo.lock:
            yield DvcProject(root, repo, remote_names)
    except DvcException as error:
        raise InputError(f"DVC: {error}") from None
