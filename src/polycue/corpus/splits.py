"""Divide recordings into training, validation and test data."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal, NamedTuple

from pydantic import Field

from polycue.corpus.stratification import balance_assignment
from polycue.errors import InputError, raise_input_errors
from polycue.records import Recording
from polycue.settings import Settings


class SplitSettings(Settings):
    """How the data is divided. A subject or group is used for training or for testing, not both."""

    protocol: Literal["kfold", "leave_one_out", "column", "time"] = "kfold"
    """kfold and leave_one_out divide the groups; column follows the data's split column; time
    trains on the start of each recording and tests on the rest."""
    folds: int = Field(default=5, ge=2, le=100)
    """For kfold: the number of folds, or the number of groups if that is smaller."""
    train_share: float = Field(default=0.7, gt=0, lt=1)
    """For time: the fraction at the start of each recording that is used for training."""
    validation_share: float = Field(default=0.2, ge=0, lt=1)
    """The fraction of the training data that is held out to weight and rank the models."""
    train_used: float = Field(default=1.0, gt=0, le=1)
    """The fraction of the training data that is used. Lower it to see the effect of less data."""
    subject_dependent: bool = False
    """Allow a subject in both training and test data. The scores then say nothing about new
    people."""


class RecordingRange(NamedTuple):
    """A part of the recording with the id `recording`. The bounds are fractions of its duration."""

    recording: str
    start: float = 0.0
    end: float = 1.0


@dataclass(frozen=True)
class Partition:
    """The data of one training run: what it trains on, and what it then predicts."""

    train: tuple[RecordingRange, ...]
    held_out: tuple[RecordingRange, ...]


@dataclass(frozen=True)
class Fold:
    """The two training runs of one cross-validation fold."""

    validation: Partition | None
    """A subdivision of `test.train`; None if that is too small or `validation_share` is 0."""
    test: Partition


@dataclass(frozen=True)
class _Grouping:
    """The unit of each recording that a split keeps whole, and the classes of its labels."""

    groups: Mapping[str, str]
    class_counts: Mapping[str, Counter[str]]
    """Both by recording ID."""

    def balance_parts(self, parts: Mapping[str, int], ids: Collection[str]) -> dict[str, int]:
        """Balance `parts`, the part index by group, by the classes of the recordings `ids`."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for id_ in ids:
            counts[self.groups[id_]].update(self.class_counts.get(id_))
        balanced = balance_assignment(list(parts.values()), [counts[group] for group in parts])
        return dict(zip(parts, balanced, strict=True))


def merge_groups(recordings: Sequence[Recording]) -> dict[str, str]:
    """Merge the groups that have a subject in common.

    Returns
    -------
    dict
        Each recording's group, by id. A merged group has the smallest of its groups' names.
    """
    parents: dict[str, str] = {}

    def find_root(group: str) -> str:
        while parents.setdefault(group, group) != group:
            group = parents[group]
        return group

    first_groups: dict[str, str] = {}
    for recording in recordings:
        first_group = first_groups.setdefault(recording.subject, recording.group)
        root, child = sorted([find_root(recording.group), find_root(first_group)])
        parents[child] = root
    return {recording.id: find_root(recording.group) for recording in recordings}


def make_folds(
    recordings: Sequence[Recording],
    labelled_ids: Collection[str],
    settings: SplitSettings,
    *,
    class_counts: Mapping[str, Counter[str]] | None = None,
) -> list[Fold]:
    """Divide `recordings` as `settings.protocol` prescribes. The result depends on no seed.

    Parameters
    ----------
    recordings
        The whole corpus.
    labelled_ids
        The recordings that have labels for the task. Any other is predicted once and never
        trained on.
    settings
        The `splits` section of params.yaml.
    class_counts
        The number of labels of each class, by recording ID, to balance the folds and the
        validation data by.

    Returns
    -------
    list of Fold
        A single fold for the protocols `column` and `time`.
    """
    ids = [recording.id for recording in recordings]
    if settings.protocol == "time":
        return [_split_by_time(ids, labelled_ids, settings)]
    # A subject-dependent split treats each recording as a group of its own.
    groups = {id_: id_ for id_ in ids} if settings.subject_dependent else merge_groups(recordings)
    grouping = _Grouping(groups, class_counts or {})
    if settings.protocol == "column":
        return [_split_by_column(recordings, labelled_ids, grouping, settings)]
    return _split_by_group(ids, labelled_ids, grouping, settings)


def describe_protocol(settings: SplitSettings, fold_count: int) -> str:
    """Return one sentence that describes the split, for `polycue check` and the report."""
    if settings.protocol == "time":
        return f"The first {settings.train_share:.0%} of each recording to train, the rest to test."
    division = "The data's own split" if settings.protocol == "column" else f"{fold_count} folds"
    if settings.subject_dependent:
        return f"{division}, subject-dependent: the same people are trained and tested on."
    return f"{division}, with no subject or group on both sides."


def describe_sample(subjects: Sequence[str]) -> str:
    """Count recordings and subjects in words, given the subject of each recording."""
    counts = {"recording": len(subjects), "subject": len(set(subjects))}
    return " of ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())


def _split_by_group(
    ids: Sequence[str],
    labelled_ids: Collection[str],
    grouping: _Grouping,
    settings: SplitSettings,
) -> list[Fold]:
    """Assign the sorted groups round-robin, then balance them. One without labels joins fold 0."""
    groups = grouping.groups
    labelled_groups = sorted({groups[id_] for id_ in labelled_ids})
    if len(labelled_groups) < 2:
        raise InputError(
            f"splits.protocol is {settings.protocol}, but all labelled recordings are of one "
            "subject or group, so none is left for testing. Set splits.subject_dependent: true to "
            "split by recording, or splits.protocol: time to split each recording"
        )
    fold_count = len(labelled_groups)
    if settings.protocol == "kfold":
        fold_count = min(settings.folds, fold_count)
    test_folds = {group: index % fold_count for index, group in enumerate(labelled_groups)}
    if fold_count < len(labelled_groups):
        test_folds = grouping.balance_parts(test_folds, labelled_ids)
    folds = []
    for fold_index in range(fold_count):
        test_ids = [id_ for id_ in ids if test_folds.get(groups[id_], 0) == fold_index]
        train_ids = [
            id_ for id_ in ids if id_ in labelled_ids and test_folds[groups[id_]] != fold_index
        ]
        train_ids = _subsample_ids(train_ids, settings.train_used)
        validation_ids = _select_validation_ids(train_ids, grouping, settings, fold_index)
        folds.append(_build_fold(train_ids, validation_ids, test_ids))
    return folds


def _split_by_column(
    recordings: Sequence[Recording],
    labelled_ids: Collection[str],
    grouping: _Grouping,
    settings: SplitSettings,
) -> Fold:
    splits = {
        recording.id: recording.split for recording in recordings if recording.id in labelled_ids
    }
    _validate_split_column(splits, grouping.groups)
    train_ids = _subsample_ids(
        [id_ for id_ in splits if splits[id_] != "test"], settings.train_used
    )
    validation_ids = {id_ for id_ in train_ids if splits[id_] == "validation"}
    if not validation_ids:
        validation_ids = _select_validation_ids(train_ids, grouping, settings, fold_index=0)
    test_ids = [
        recording.id for recording in recordings if splits.get(recording.id, "test") == "test"
    ]
    return _build_fold(train_ids, validation_ids, test_ids)


def _validate_split_column(splits: Mapping[str, str], groups: Mapping[str, str]) -> None:
    problems = []
    splits_by_group: dict[str, set[str]] = {}
    for recording_id, split in splits.items():
        group_splits = splits_by_group.setdefault(groups[recording_id], set())
        if split:
            group_splits.add(split)
        else:
            problems.append(
                f"recording {recording_id}: its split is empty, but splits.protocol is column"
            )
    problems += [
        f"subject or group {group} is in both {' and '.join(sorted(group_splits))}. Keep it in "
        "one split, or set splits.subject_dependent: true"
        for group, group_splits in splits_by_group.items()
        if len(group_splits) > 1
    ]
    problems += [
        f"splits.protocol is column, but no labelled recording has the split {split}"
        for split in ("train", "test")
        if split not in splits.values()
    ]
    raise_input_errors(problems)


def _split_by_time(
    ids: Sequence[str], labelled_ids: Collection[str], settings: SplitSettings
) -> Fold:
    def make_ranges(start: float, end: float) -> tuple[RecordingRange, ...]:
        return tuple(RecordingRange(id_, start, end) for id_ in ids if id_ in labelled_ids)

    test_start = settings.train_share
    train_start = test_start * (1 - settings.train_used)
    validation_start = test_start - (test_start - train_start) * settings.validation_share
    validation = None
    if validation_start < test_start:
        validation = Partition(
            make_ranges(train_start, validation_start), make_ranges(validation_start, test_start)
        )
    unlabelled = _make_full_ranges([id_ for id_ in ids if id_ not in labelled_ids])
    test = Partition(make_ranges(train_start, test_start), make_ranges(test_start, 1) + unlabelled)
    return Fold(validation, test)


def _hash_name(name: str) -> bytes:
    """Return a sort key that is independent of labels, the seed and any pattern in the names."""
    return sha256(name.encode()).digest()


def _subsample_ids(ids: Sequence[str], fraction: float) -> list[str]:
    """Return a sorted subset, which contains the subset of every smaller `fraction`."""
    return sorted(sorted(ids, key=_hash_name)[: max(1, round(len(ids) * fraction))])


def _select_validation_ids(
    train_ids: Sequence[str], grouping: _Grouping, settings: SplitSettings, fold_index: int
) -> set[str]:
    """Select whole groups for validation, rotating through them from fold to fold."""
    if not settings.validation_share:
        return set()
    groups = grouping.groups
    train_groups = sorted({groups[id_] for id_ in train_ids}, key=_hash_name)
    group_count = len(train_groups)
    selected_count = min(max(1, round(group_count * settings.validation_share)), group_count - 1)
    selected_groups = {
        train_groups[(fold_index * selected_count + offset) % group_count]
        for offset in range(selected_count)
    }
    is_selected = {group: int(group in selected_groups) for group in train_groups}
    is_selected = grouping.balance_parts(is_selected, train_ids)
    return {id_ for id_ in train_ids if is_selected[groups[id_]]}


def _make_full_ranges(ids: Sequence[str]) -> tuple[RecordingRange, ...]:
    return tuple(RecordingRange(id_) for id_ in ids)


def _build_fold(
    train_ids: Sequence[str], validation_ids: Collection[str], test_ids: Sequence[str]
) -> Fold:
    validation = Partition(
        _make_full_ranges([id_ for id_ in train_ids if id_ not in validation_ids]),
        _make_full_ranges([id_ for id_ in train_ids if id_ in validation_ids]),
    )
    test = Partition(_make_full_ranges(train_ids), _make_full_ranges(test_ids))
    return Fold(validation if validation.train and validation_ids else None, test)
