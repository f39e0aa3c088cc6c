"""The content-addressed artifact store.

.polycue/store/ holds all finished work. It is not a DVC output, so DVC never deletes from it.
data/<stage>/ holds hard links to the artifacts of the current parameters, which DVC versions.
"""

import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from polycue.archive import is_archive_intact, replace_atomically
from polycue.plan.file_hash import FileHashCache, get_file_stamp
from polycue.plan.units import STAGES, Unit

ARTIFACT_PATTERN = "[0-9a-f]" * 32 + ".npz"
"""Only files that match this pattern are ever deleted, whatever else a directory holds."""


class Store:
    """The artifacts of one study.

    Parameters
    ----------
    root
        The directory that holds data/.
    home
        The directory that holds .polycue/store/. It differs from `root` in DVC's queue.
    """

    def __init__(self, root: Path, home: Path) -> None:
        self.home = home
        self.directory = home / ".polycue" / "store"
        self.data_directory = root / "data"
        self.checksum_cache = FileHashCache(home / ".polycue" / "intact.json")

    def get_path(self, unit: Unit) -> Path:
        """Return the path at which the artifact of `unit` is read and written."""
        return self.directory / unit.name

    def find_artifact(self, unit: Unit) -> Path | None:
        """Return the path of an intact artifact of `unit` in data/ or the store. Writes nothing."""
        if _has_side_outputs(unit):
            for directory in (self.data_directory, self.directory):
                if self._verify_checksum(f"{directory}/{unit.name}"):
                    return directory / unit.name
        return None

    def has_artifact(self, unit: Unit) -> bool:
        """Return whether `get_path(unit)` is an intact artifact.

        An artifact that is only in data/, as after `dvc pull`, is linked into the store first.
        """
        if not _has_side_outputs(unit):
            return False
        if self._verify_checksum(f"{self.directory}/{unit.name}"):
            return True
        if self._verify_checksum(f"{self.data_directory}/{unit.name}"):
            _link_file(self.data_directory / unit.name, self.get_path(unit))
            return True
        return False

    def is_corrupt(self, unit: Unit) -> bool:
        """Return whether the store has a file for `unit` that fails its checksums."""
        path = self.get_path(unit)
        return path.exists() and not self._verify_checksum(str(path))

    def is_stage_linked(self, stage: str, units: Collection[Unit]) -> bool:
        """Return whether data/<stage>/ holds exactly the artifacts of `units`, all intact."""
        return (
            (self.data_directory / stage).is_dir()
            and not self._list_obsolete_links(stage, units)
            and all(self._verify_checksum(f"{self.data_directory}/{unit.name}") for unit in units)
        )

    def link_stage(self, stage: str, units: Collection[Unit]) -> None:
        """Make data/<stage>/ hold exactly the artifacts of `units`. Others move to the store."""
        (self.data_directory / stage).mkdir(parents=True, exist_ok=True)
        for unit in units:
            if not self._verify_checksum(f"{self.data_directory}/{unit.name}"):
                _link_file(self.get_path(unit), self.data_directory / unit.name)
        for path in self._list_obsolete_links(stage, units):
            if not (stored_path := self.directory / stage / path.name).exists():
                _link_file(path, stored_path)
            path.unlink()

    def delete_artifacts(self, units: Iterable[Unit]) -> None:
        """Delete the artifacts of `units` from the store and from data/."""
        for unit in units:
            for directory in (self.directory, self.data_directory):
                (directory / unit.name).unlink(missing_ok=True)

    def delete_all_except(self, kept_names: Collection[str]) -> int:
        """Delete every artifact whose file name is not in `kept_names`; return their number."""
        deleted_names = set()
        for stage in STAGES:
            for directory in (self.directory / stage, self.data_directory / stage):
                for path in list(directory.glob(ARTIFACT_PATTERN)):
                    if path.name not in kept_names:
                        path.unlink()
                        deleted_names.add(path.name)
                    elif not (stored_path := self.directory / stage / path.name).exists():
                        _link_file(path, stored_path)
        return len(deleted_names)

    def delete_damaged(self, units: Iterable[Unit]) -> list[Unit]:
        """Read the files of `units` in full, delete the damaged ones, and return their units.

        This finds what cached checksums miss: damage that left a file's stamp unchanged.
        """
        damaged_units = []
        for unit in units:
            for path in (self.get_path(unit), self.data_directory / unit.name):
                if path.exists() and not is_archive_intact(path):
                    path.unlink()
                    damaged_units.append(unit)
        return list(dict.fromkeys(damaged_units))

    def evict_unused(self, used_units: Iterable[Unit], *, spare_bytes: float) -> None:
        """Delete the least recently used of the other artifacts, until they fit `spare_bytes`."""
        used_keys = {unit.key for unit in used_units}
        paths = self.directory.glob(f"*/{ARTIFACT_PATTERN}")
        unused = [(path.stat(), path) for path in paths if path.stem not in used_keys]
        # Removing an artifact's link from data/ updates its change time.
        for status, path in sorted(unused, key=lambda entry: -entry[0].st_ctime_ns):
            spare_bytes -= status.st_size
            if spare_bytes < 0:
                path.unlink(missing_ok=True)

    def _list_obsolete_links(self, stage: str, units: Collection[Unit]) -> list[Path]:
        directory = self.data_directory / stage
        expected_names = {f"{unit.key}.npz" for unit in units}
        other_names = set(os.listdir(directory)) - expected_names  # noqa: PTH208
        return [directory / name for name in other_names if Path(name).match(ARTIFACT_PATTERN)]

    def _verify_checksum(self, path: str) -> bool:
        # String paths, because this runs twice for each of up to 100,000 artifacts.
        try:
            stamp = get_file_stamp(path)
        except FileNotFoundError, NotADirectoryError:
            return False
        # Hard links share an entry: it is named by inode and file name.
        name = f"{stamp[0]}:{path[-36:]}"
        return bool(
            self.checksum_cache.get_or_compute(
                name, stamp, lambda: "intact" if is_archive_intact(Path(path)) else ""
            )
        )


def _has_side_outputs(unit: Unit) -> bool:
    """Return whether the files that a unit writes outside the store (demo recordings) exist."""
    return all(path.exists() for path in unit.side_outputs)


def _link_file(source: Path, target: Path) -> None:
    with replace_atomically(target) as temporary_path:
        try:
            temporary_path.hardlink_to(source)
        except OSError:  # a file system without hard links
            shutil.copyfile(source, temporary_path)
