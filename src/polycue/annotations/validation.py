"""Validate timed labels, whichever format they were read from."""

from collections.abc import Iterable, Iterator

from polycue.records import Segment

MAX_SECONDS = 1e11


def is_valid_segment(segment: Segment) -> bool:
    """Return whether `segment` is an interval or a point, with times below `MAX_SECONDS`."""
    return -MAX_SECONDS < segment.start <= segment.end < MAX_SECONDS


def find_segment_problems(segments: Iterable[Segment]) -> Iterator[str]:
    """Yield a message, which starts with its `origin`, for each invalid segment."""
    for segment in segments:
        if segment.end < segment.start:
            yield (
                f"{segment.origin}: its end, {segment.end:.12g} s, is before its start, "
                f"{segment.start:.12g} s"
            )
        elif not is_valid_segment(segment):
            yield (
                f"{segment.origin}: its start, {segment.start:g}, or its end, {segment.end:g}, "
                "is not a time"
            )
