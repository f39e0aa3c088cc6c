"""Decides from manifests which artifacts may hold a subject's data. In doubt, they do."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from polycue.plan.manifest import Manifest
from polycue.plan.withdrawn import compute_subject_digest


@dataclass
class Exposure:
    """What is known of one subject, from all the manifests that were added."""

    subject: str
    is_listed: bool = False
    """Whether some manifest lists the subject."""
    file_ids: set[str] = field(default_factory=set)
    """The raw files that some manifest gives to this subject alone."""
    recording_ids: set[str] = field(default_factory=set)
    other_subjects: set[str] = field(default_factory=set)

    def is_subject(self, name: str) -> bool:
        """Return whether `name` is this subject's id, in any spelling."""
        return compute_subject_digest(name) == compute_subject_digest(self.subject)

    def add_manifests(self, manifests: Iterable[Manifest | None]) -> None:
        """Learn the subject's files and recordings from `manifests`."""
        for manifest in filter(None, manifests):
            own_files, other_files = set(), set()
            for name, file_ids in manifest.subjects.items():
                if self.is_subject(name):
                    self.is_listed = True
                    own_files.update(file_ids)
                else:
                    self.other_subjects.add(name)
                    other_files.update(file_ids)
            self.file_ids |= own_files - other_files
            self.recording_ids.update(
                recording_id
                for recording_id, fields in manifest.labels.items()
                if self.is_subject(fields["subject"])
            )

    def is_clean(self, manifest: Manifest | None) -> bool:
        """Return whether the stage that `manifest` describes was computed without the subject."""
        return manifest is not None and not any(
            self.is_subject(name) or not self.file_ids.isdisjoint(file_ids)
            for name, file_ids in manifest.subjects.items()
        )

    def list_clean_artifacts(self, manifest: Manifest | None) -> set[str]:
        """Return the file names of the artifacts in `manifest` that hold nothing of the subject."""
        if manifest is None:
            return set()
        if self.is_clean(manifest):
            return set(manifest.artifacts)
        return {name for name, ids in manifest.sources.items() if self.file_ids.isdisjoint(ids)}
