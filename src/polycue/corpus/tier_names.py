"""Name the tier and the annotator of segments whose file leaves them open."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from polycue.annotations.annotation_file import RecordingKey
from polycue.annotations.columns import is_generic_name
from polycue.corpus.manifest_rows import ManifestRow
from polycue.media.names import split_words
from polycue.records import Segment

DEFAULT_TIER = "behavior"


@dataclass
class SegmentGroup:
    """The segments that one sheet or observation of one file has for one recording."""

    row: ManifestRow
    column: str
    """The manifest's column that lists the file; empty for annotations.csv."""
    key: RecordingKey
    segments: list[Segment]
    is_prediction: bool = False
    """Whether `predict` wrote the file, and so named its tiers after tasks."""


def assign_tiers(
    groups: Sequence[SegmentGroup], rows: Sequence[ManifestRow], notes: list[str]
) -> dict[str, list[Segment]]:
    """Complete the tiers and annotators of `groups`, in place, and collect them by recording id.

    A segment without a tier gets the name of its column, or `DEFAULT_TIER`. Several columns,
    sheets or observations that code one tier of one recording are several annotators.
    """
    subjects = {row.subject.casefold() for row in rows}
    groups = _select_own_subjects(groups, subjects, notes)
    _separate_roles(groups, subjects)
    _separate_sheets(groups)
    for group in groups:
        tier = DEFAULT_TIER if is_generic_name(group.column) else group.column
        group.segments = [s if s.tier else replace(s, tier=tier) for s in group.segments]
    _rename_predicted_tiers(groups)
    _separate_annotators(groups, lambda group: group.column)
    _separate_annotators(groups, lambda group: group.key.sheet)
    for row_groups in _group_by_row(groups):
        # Beside a file's name, the recording's is that of an observation of the file.
        _separate_annotators(row_groups, lambda group: group.key.file and group.key.recording)
    segments_by_id: dict[str, list[Segment]] = defaultdict(list)
    for group in groups:
        segments_by_id[group.row.id] += group.segments
    return segments_by_id


def _group_by_row(groups: Sequence[SegmentGroup]) -> list[list[SegmentGroup]]:
    groups_by_row = defaultdict(list)
    for group in groups:
        groups_by_row[group.row].append(group)
    return [row_groups for row_groups in groups_by_row.values() if len(row_groups) > 1]


def _select_own_subjects(
    groups: Sequence[SegmentGroup], subjects: set[str], notes: list[str]
) -> list[SegmentGroup]:
    """Drop the groups that describe another of the manifest's `subjects` than their row's."""
    selected: list[SegmentGroup] = []
    dropped: list[SegmentGroup] = []
    for group in groups:
        subject = group.key.subject.casefold()
        is_other = subject and subject in subjects and subject != group.row.subject.casefold()
        (dropped if is_other else selected).append(group)
    notes += [
        f"a recording gets no labels of other subjects ({len(dropped)} cases; the first is subject "
        f"{group.key.subject} in recording {group.row.id})"
        for group in dropped[:1]
    ]
    return selected


def _separate_roles(groups: Sequence[SegmentGroup], subjects: set[str]) -> None:
    """Give each actor who is not one of `subjects`, such as `child`, a tier of their own."""

    def get_role(segment: Segment) -> str:
        is_role = segment.speaker != segment.label and segment.speaker.casefold() not in subjects
        return segment.speaker if is_role else ""

    roles: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for group in groups:
        for segment in filter(get_role, group.segments):
            roles[segment.tier][group.row.id].add(segment.speaker.casefold())
    # Names that differ between recordings, and are alone in each, are individuals and not roles.
    divided_tiers = {
        tier
        for tier, names in roles.items()
        if max(map(len, names.values())) > 1
        or (not tier and len(set().union(*names.values())) == 1)
    }
    for group in groups:
        group.segments = [
            replace(segment, tier=f"{segment.speaker} {segment.tier}".strip())
            if get_role(segment) and segment.tier in divided_tiers
            else segment
            for segment in group.segments
        ]


def _separate_sheets(groups: Sequence[SegmentGroup]) -> None:
    """Make a tier of each sheet, if sheets code one recording's tier with no label in common."""
    labels: dict[tuple[str, str], set[str]] = defaultdict(set)
    sheets: dict[tuple[str, str], set[str]] = defaultdict(set)
    for group in groups:
        for segment in (
            group.segments if group.key.sheet and not is_generic_name(group.key.sheet) else ()
        ):
            labels[segment.tier, group.key.sheet].add(segment.label.casefold())
            sheets[segment.tier, group.row.id].add(group.key.sheet)
    pairs = {
        (tier, *pair) for (tier, _), names in sheets.items() for pair in combinations(names, 2)
    }
    divided_tiers = {tier for tier, _, _ in pairs}
    divided_tiers -= {tier for tier, a, b in pairs if labels[tier, a] & labels[tier, b] - {""}}
    for group in groups:
        group.segments = [
            replace(s, tier=group.key.sheet) if group.key.sheet and s.tier in divided_tiers else s
            for s in group.segments
        ]


def _rename_predicted_tiers(groups: Sequence[SegmentGroup]) -> None:
    """Give the corrections of a task `head_turn` to the coders' tier `head turn`."""
    names = {s.tier for group in groups if not group.is_prediction for s in group.segments}
    names_by_words = {tuple(split_words(name)): name for name in sorted(names)}
    for group in (group for group in groups if group.is_prediction):
        group.segments = [
            replace(s, tier=names_by_words.get(tuple(split_words(s.tier)), s.tier))
            if s.tier not in names
            else s
            for s in group.segments
        ]


def _separate_annotators(
    groups: Sequence[SegmentGroup], get_name: Callable[[SegmentGroup], str]
) -> None:
    """Use each group's name as its annotator, in the tiers where a recording has several names."""
    names = defaultdict(set)
    for group in filter(get_name, groups):
        for segment in group.segments:
            names[group.row.id, segment.tier, segment.annotator].add(get_name(group))
    shared = {
        (tier, annotator) for (_, tier, annotator), values in names.items() if len(values) > 1
    }
    for group in filter(get_name, groups) if shared else ():
        group.segments = [
            replace(s, annotator=get_name(group)) if (s.tier, s.annotator) in shared else s
            for s in group.segments
        ]
