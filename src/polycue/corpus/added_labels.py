"""The labels that `polycue add` keeps in a study, and their place in the folds."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from polycue.corpus.splits import Fold, Partition, RecordingRange, SplitSettings
from polycue.errors import InputError
from polycue.records import Corpus, Recording, Segment
from polycue.text import write_json

LABEL_DIRECTORY = Path("coding", "labels")


@dataclass(frozen=True)
class AddedLabels:
    """One recording's labels for one tier or column."""

    recording: str
    name: str
    """The tier or column."""
    label: str = ""
    """The column's cell; empty for a tier."""
    segments: Sequence[Segment] = ()

    def write_file(self, path: Path) -> None:
        """Store the labels as JSON."""
        rows = [[s.start, s.end, s.label, s.annotator, s.is_wall_clock] for s in self.segments]
        write_json(vars(self) | {"segments": rows}, path)


def read_added_labels(path: Path) -> AddedLabels:
    """Read a file of `AddedLabels.write_file`."""
    try:
        fields = json.loads(path.read_bytes())
        name = fields["name"]
        segments = [
            Segment(float(start), float(end), str(label), name, annotator, is_wall_clock=any(flag))
            for start, end, label, annotator, *flag in fields["segments"]
        ]
        return AddedLabels(**fields | {"segments": segments})
    except ValueError, LookupError, TypeError:
        raise InputError(f"{path}: is damaged; delete it, and add its source again") from None


def read_label_files(study_directory: Path) -> dict[Path, AddedLabels]:
    """Read the study's files in `LABEL_DIRECTORY`, sorted by path."""
    paths = sorted((study_directory / LABEL_DIRECTORY).glob("[!.]*.json"))
    return {path: read_added_labels(path) for path in paths}


def merge_added_labels(corpus: Corpus, study_directory: Path) -> Corpus:
    """Give the recordings their added labels, unless the corpus has labels of that name itself."""
    recordings = {recording.id: recording for recording in corpus.recordings}
    for added in read_label_files(study_directory).values():
        if not (recording := recordings.get(added.recording)):
            continue
        has_tier = any(segment.tier == added.name for segment in recording.segments)
        if not (recording.columns.get(added.name) if added.label else has_tier):
            recordings[recording.id] = replace(
                recording,
                columns={**recording.columns, **({added.name: added.label} if added.label else {})},
                segments=(*recording.segments, *added.segments),
                added_names=(*recording.added_names, added.name),
            )
    return replace(corpus, recordings=tuple(recordings.values()))


def has_added_labels(recording: Recording) -> bool:
    """Return whether the labels in a result of `Task.select_labels` come from `polycue add`."""
    return bool(recording.added_names) and any(
        name in recording.added_names
        for name in (*recording.columns, *(segment.tier for segment in recording.segments))
    )


def add_training_recordings(
    fold: Fold,
    added: Sequence[Recording],
    labelled: Sequence[Recording],
    settings: SplitSettings,
) -> Fold:
    """Train on `added` wherever their group is not tested, and score none of them.

    `fold` was made with only the recordings `labelled` counted as labelled.
    """
    is_grouped = not settings.subject_dependent and settings.protocol != "time"
    groups = {r.id: r.group if is_grouped else r.id for r in labelled}
    added_ids = {recording.id for recording in added}

    def extend_partition(partition: Partition, candidates: Sequence[Recording]) -> Partition:
        tested_groups = {groups.get(part.recording) for part in partition.held_out}
        ranges = [
            RecordingRange(r.id)
            for r in candidates
            if not is_grouped or r.group not in tested_groups
        ]
        held_out = tuple(part for part in partition.held_out if part.recording not in added_ids)
        return replace(
            partition, train=tuple(sorted((*partition.train, *ranges))), held_out=held_out
        )

    test = extend_partition(fold.test, added)
    training_ids = {part.recording for part in test.train}
    trained = [recording for recording in added if recording.id in training_ids]
    validation = fold.validation and extend_partition(fold.validation, trained)
    return replace(fold, test=test, validation=validation)
