"""Put annotations on their recording's time base."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from polycue.errors import InputError
from polycue.records import MIN_DATED_TIME, SECONDS_PER_DAY, Recording, Segment
from polycue.tasks.time_base import TimeBase
from polycue.tasks.wall_clock import format_clock_time

MAX_OVERRUN = 1.0 + 1e-6
"""Seconds by which an annotation may end after its recording, since coders round the end up."""


@dataclass(frozen=True)
class PlacedLabels:
    """Recordings whose annotations are in seconds on their time bases."""

    recordings: list[Recording]
    problems: list[str]
    """A message for each annotation that cannot be placed, and is left out."""
    notes: list[str]


def place_labels(
    recordings: Iterable[Recording], time_bases: Mapping[str, TimeBase]
) -> PlacedLabels:
    """Convert wall-clock annotations to seconds, and clip annotations to their recording's end.

    `time_bases` span all streams of each recording. Wall-clock labels are clipped by any amount,
    since a protocol may go on while a device is off. A recording without a time base is unchanged.
    """
    placed, problems, clipped_ids = [], [], []
    for recording in recordings:
        if not (time_base := time_bases.get(recording.id)) or not recording.segments:
            placed.append(recording)
            continue
        segments = []
        absolute, relative = _partition_by_clock(recording.segments, time_base)
        try:
            segments += _convert_wall_clock(absolute, time_base, recording.id) if absolute else []
        except InputError as error:
            problems.append(str(error))
        for segment in relative:
            if segment.end > time_base.end + MAX_OVERRUN and segment.label:
                problems.append(
                    f"{segment.origin or segment.tier}: the annotation ends at {segment.end:g} s, "
                    f"past the end of recording {recording.id} at {time_base.end:.2f} s. Times "
                    "must be in seconds"
                )
            else:
                segments.append(segment)
        if any(s.label and s.end > time_base.end + 1e-3 for s in segments):
            clipped_ids.append(recording.id)
        clipped = (
            replace(s, end=time_base.end) if s.end > time_base.end else s
            for s in segments
            if s.start < time_base.end or s.start == s.end == time_base.end
        )
        placed.append(replace(recording, segments=tuple(clipped)))
    notes = [
        f"annotations were clipped to the end of {len(clipped_ids)} recordings, such as {name}"
        if len(clipped_ids) > 1
        else f"annotations were clipped to the end of recording {name}"
        for name in clipped_ids[:1]
    ]
    return PlacedLabels(placed, problems, notes)


def _partition_by_clock(
    segments: Sequence[Segment], time_base: TimeBase
) -> tuple[list[Segment], list[Segment]]:
    """Return the segments that are on the wall clock, and the others.

    Besides those marked so, a tier is on the wall clock if it lies wholly after the recording
    and overlaps it on that clock, as times of day and a device's uptime do.
    """
    tiers: dict[str, list[Segment]] = {}
    for segment in segments:
        tiers.setdefault(segment.tier, []).append(segment)
    absolute_tiers = {
        tier
        for tier, members in tiers.items()
        if (first := min(s.start for s in members)) > time_base.end + MAX_OVERRUN
        and (first >= MIN_DATED_TIME or _find_origin(members, time_base) is not None)
    }
    absolute: list[Segment] = []
    relative: list[Segment] = []
    for segment in segments:
        is_absolute = segment.is_wall_clock or segment.tier in absolute_tiers
        (absolute if is_absolute else relative).append(segment)
    return absolute, relative


def _find_origin(segments: Sequence[Segment], time_base: TimeBase) -> float | None:
    """Return the time of the labels' clock at time 0, if that makes one overlap the recording."""
    if (origin := time_base.clock_origin) is None:
        return None
    first = min(segment.start for segment in segments)
    candidates = [origin]
    if min(first, origin) < SECONDS_PER_DAY:  # a time of day belongs to the nearest day
        candidates.append(origin + round((first - origin) / SECONDS_PER_DAY) * SECONDS_PER_DAY)
    for candidate in candidates:
        start, end = candidate + time_base.start, candidate + time_base.end
        if any(segment.start < end and segment.end >= start for segment in segments):
            return candidate
    return None


def _fits_another_time_zone(
    segments: Sequence[Segment], time_base: TimeBase, origin: float
) -> bool:
    """Return whether the labels lie largely outside the recording, but fit it whole hours away."""
    start = min(segment.start for segment in segments) - origin
    end = max(segment.end for segment in segments) - origin

    def measure_excess(shift: float) -> float:
        return max(time_base.start - start - shift, 0) + max(end + shift - time_base.end, 0)

    smallest = min(measure_excess(hours * 3600) for hours in range(-14, 15))
    return measure_excess(0) > 1800 and smallest < 0.1 * measure_excess(0)


def _convert_wall_clock(
    segments: Sequence[Segment], time_base: TimeBase, recording_id: str
) -> list[Segment]:
    first = min(segments, key=lambda segment: segment.start)
    location = f"{first.origin or first.tier}: the annotations of recording {recording_id}"
    if time_base.clock_origin is None:
        raise InputError(
            f"{location} are clock times (from {format_clock_time(first.start)}), but none of its "
            "files says when it started. Give them in seconds from the start of the recording"
        )
    origin = _find_origin(segments, time_base)
    if origin is None or _fits_another_time_zone(segments, time_base, origin):
        raise InputError(
            f"{location} run from {format_clock_time(first.start)} to "
            f"{format_clock_time(max(segment.end for segment in segments))}, but its files from "
            f"{format_clock_time(time_base.clock_origin + time_base.start)} to "
            f"{format_clock_time(time_base.clock_origin + time_base.end)}. Are the time zones "
            "different? A time without a zone is read as UTC; write the zone, as in "
            "2024-03-01T10:00:00+01:00"
        )
    return [
        replace(
            segment,
            start=max(round(segment.start - origin, 6), time_base.start),
            end=round(segment.end - origin, 6),
            is_wall_clock=False,
        )
        for segment in segments
        if segment.end - origin >= time_base.start
    ]
