"""The content of an annotation file, whichever format it was read from."""

from dataclasses import dataclass, field
from typing import NamedTuple

from polycue.records import Segment

UNNAMED_LABEL = "event"
"""The label of intervals in a file that has times only."""


class RecordingKey(NamedTuple):
    """The cells of a row that may identify its recording. An absent one is empty."""

    recording: str = ""
    file: str = ""
    session: str = ""
    """The subject and the session, separated by a space."""
    subject: str = ""
    id: str = ""
    sheet: str = ""


@dataclass
class AnnotationFile:
    """Segments, in seconds of the file's own time. A tier is empty if the format names none."""

    format_name: str
    groups: dict[RecordingKey, list[Segment]] = field(default_factory=dict)
    """The segments, by the recording that the file assigns them to."""
    notes: list[str] = field(default_factory=list)
    """What was left out or repaired."""
    problems: list[str] = field(default_factory=list)
    """One message per invalid row, which gives no segment."""
    time_origins: dict[str, float] = field(default_factory=dict)
    """For each linked media file, by URL: its time, in seconds, at this file's time 0."""
    checksums: frozenset[str] = frozenset()
    """Those of the predictions that polycue wrote to the file; see `review.py`."""

    @property
    def segments(self) -> list[Segment]:
        """The segments of all recordings."""
        return [segment for group in self.groups.values() for segment in group]
