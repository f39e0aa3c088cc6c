"""Deletes a subject's objects from DVC's cache or from a remote, and nothing else.

`dvc gc` would also delete what this clone does not know of, such as a colleague's newer results.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from polycue.plan.manifest import Manifest, parse_manifest
from polycue.plan.store import ARTIFACT_PATTERN
from polycue.purge.exposure import Exposure
from polycue.purge.history import References

_MANIFEST_FILENAME = "manifest.json"


class ObjectStore:
    """The content of one of DVC's object databases, `database`.

    Attributes
    ----------
    object_ids
        All its objects.
    listings
        By the id of each directory: its files' ids by relative path.
    manifests
        By the id of each version of a data/<stage> directory: its manifest, or None without one.
    """

    def __init__(self, database: Any) -> None:
        self._database = database
        self.object_ids: set[str] = set(database.all())
        self.listings: dict[str, dict[str, str]] = {}
        self.manifests: dict[str, Manifest | None] = {}
        for object_id in (name for name in self.object_ids if name.endswith(".dir")):
            with suppress(ValueError, KeyError, TypeError):
                entries = json.loads(self._read_object(object_id))
                self.listings[object_id] = {entry["relpath"]: entry["md5"] for entry in entries}
        for object_id, files in self.listings.items():
            if _MANIFEST_FILENAME in files or any(fnmatchcase(n, ARTIFACT_PATTERN) for n in files):
                content = self._read_object(files.get(_MANIFEST_FILENAME, ""))
                self.manifests[object_id] = parse_manifest(content)

    def delete_exposed_objects(
        self, own_ids: set[str], references: References, exposure: Exposure, clean_names: set[str]
    ) -> set[str]:
        """Delete the study's objects that are not known to be free of the subject.

        Parameters
        ----------
        own_ids
            The objects and directories that are known to be this study's. What any other directory
            contains is kept.
        clean_names
            The file names of further artifacts to keep.

        Returns
        -------
        set of str
            The ids of all such objects, whether or not this store had them.
        """
        exposed_ids, kept_ids = self._expand_directories(own_ids), set[str]()
        clean_directories = {i for i, m in self.manifests.items() if exposure.is_clean(m)}
        for object_id, manifest in self.manifests.items():
            is_kept = object_id in clean_directories or object_id not in own_ids
            (kept_ids if is_kept else exposed_ids).update(
                manifest.results.values() if manifest else ()
            )
            names = clean_names | exposure.list_clean_artifacts(manifest)
            kept_ids.update(i for name, i in self.listings[object_id].items() if name in names)
        kept_ids |= self._expand_directories(clean_directories | references.foreign_ids)
        kept_ids |= self._expand_directories(self.listings.keys() - own_ids)
        for stage_directories, output_ids in references.stage_outputs:
            if stage_directories <= clean_directories:
                kept_ids |= self._expand_directories(output_ids)
        exposed_ids -= kept_ids
        # DVC assumes that a stored listing's files exist, so it is deleted exactly if one is.
        exposed_ids -= {
            i for i, files in self.listings.items() if exposed_ids.isdisjoint(files.values())
        }
        for object_id in sorted(exposed_ids & self.object_ids, key=lambda i: i.endswith(".dir")):
            self._database.delete(object_id)
        return exposed_ids

    def _expand_directories(self, object_ids: Iterable[str]) -> set[str]:
        return {
            i for parent in object_ids for i in (parent, *self.listings.get(parent, {}).values())
        }

    def _read_object(self, object_id: str) -> bytes:
        if object_id not in self.object_ids:
            return b""
        with self._database.fs.open(self._database.oid_to_path(object_id), "rb") as file:
            return bytes(file.read())
