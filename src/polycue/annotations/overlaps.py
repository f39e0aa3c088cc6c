"""Repair the overlaps that are a coder's imprecision, and keep those of co-occurring labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from polycue.records import Segment

ROUNDING_TOLERANCE = 1e-3
"""The longest overlap, in seconds, that is a rounding error at a common boundary."""
MAX_SPLIT_SECONDS = 0.3
"""The longest overlap between two labels that is an imprecise boundary."""
MAX_OPEN_COUNT = 50
"""A segment is compared with this many earlier ones that it overlaps, which keeps time linear."""


@dataclass
class OverlapRepairs:
    """The origin of the later segment of each repaired overlap."""

    merged: list[str] = field(default_factory=list)
    split: list[str] = field(default_factory=list)

    def format_notes(self) -> list[str]:
        """Return one note for each kind of repair."""
        descriptions = (
            (self.merged, "overlapping annotations with one label are merged"),
            (self.split, f"overlaps of up to {MAX_SPLIT_SECONDS} s are split in the middle"),
        )
        return [
            f"{description} ({len(origins)}; the first is {origins[0]})"
            for origins, description in descriptions
            if origins
        ]


def repair_overlaps(segments: Sequence[Segment], repairs: OverlapRepairs) -> list[Segment]:
    """Merge overlaps of one label, and split short overlaps of two in the middle.

    Only labelled intervals of one tier, annotator and speaker are compared. A point that is
    listed twice is kept once.

    Returns
    -------
    list of Segment
        One recording's segments, sorted by tier, annotator, start and end.
    """
    groups, result = defaultdict(list), []
    for segment in sorted(segments, key=lambda segment: (segment.start, segment.end)):
        if segment.label and segment.start < segment.end:
            groups[segment.tier, segment.annotator, segment.speaker].append(segment)
        else:
            result.append(segment)
    result = list(dict.fromkeys(result))
    for group in groups.values():
        result += _split_overlaps(_merge_overlaps(group, repairs), repairs)
    return sorted(result, key=lambda s: (s.tier, s.annotator, s.start, s.end))


def _merge_overlaps(segments: Sequence[Segment], repairs: OverlapRepairs) -> list[Segment]:
    merged: list[Segment] = []
    last_indices: dict[str, int] = {}
    for segment in segments:
        index = last_indices.get(segment.label)
        if index is None or segment.start >= merged[index].end - ROUNDING_TOLERANCE:
            last_indices[segment.label] = len(merged)
            merged.append(segment)
        else:
            merged[index] = replace(merged[index], end=max(merged[index].end, segment.end))
            repairs.merged.append(segment.origin)
    return merged


def _split_overlaps(segments: list[Segment], repairs: OverlapRepairs) -> list[Segment]:
    """Split each short overlap that is less than half of both segments, in place."""
    open_indices: list[int] = []
    for index, segment in enumerate(segments):
        open_indices = [
            i for i in open_indices[-MAX_OPEN_COUNT:] if segments[i].end > segment.start
        ]
        for earlier_index in reversed(open_indices):
            earlier = segments[earlier_index]
            overlap = round(earlier.end - segment.start, 6)
            shorter = min(earlier.end - earlier.start, segment.end - segment.start)
            if overlap <= MAX_SPLIT_SECONDS and 2 * overlap < shorter:
                middle = round((earlier.end + segment.start) / 2, 9)
                segments[earlier_index] = replace(earlier, end=middle)
                segments[index] = replace(segment, start=middle)
                if overlap > ROUNDING_TOLERANCE:
                    repairs.split.append(segment.origin)
                break
        open_indices.append(index)
    return segments
