"""Place the streams of one recording against each other by their wall-clock times."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from polycue.errors import InputError
from polycue.records import MIN_DATED_TIME, SECONDS_PER_DAY, Extent


@dataclass(frozen=True)
class ClockPlacement:
    """Where the wall clock puts the streams of one recording."""

    shifts: Mapping[str, float]
    """By stream name: the seconds to add to its times."""
    origin: float | None
    """The wall-clock time at the recording's time 0; None if no stream has a wall clock."""


def place_streams(extents: Mapping[str, Extent]) -> ClockPlacement:
    """Shift the streams that have a wall clock, so that the earliest keeps its times.

    An offset in the manifest states where a file starts, so a stream is placed only against those
    with the same offset. Raises `InputError` if dated streams have no time in common.
    """
    by_offset: dict[float, dict[str, Extent]] = defaultdict(dict)
    for name, extent in extents.items():
        if extent.clock_start is not None:
            by_offset[extent.offset][name] = extent
    shifts: dict[str, float] = {}
    origins = []
    for offset in sorted(by_offset, key=abs):
        starts = _find_shared_clock(by_offset[offset])
        if starts:
            origins.append(min(starts.values()))
            shifts |= {name: round(start - origins[-1], 6) for name, start in starts.items()}
    return ClockPlacement({n: s for n, s in shifts.items() if s}, origins[0] if origins else None)


def format_clock_time(seconds: float) -> str:
    """Return a wall-clock time for a message: a date and time, or seconds if it has no date."""
    if not MIN_DATED_TIME <= seconds < 1e11:
        return f"{seconds:.1f} s"
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")


def _find_shared_clock(extents: Mapping[str, Extent]) -> dict[str, float]:
    """Return the `clock_start` of the streams that are on one clock, with a date if any has one.

    Clocks without a date may be those of different devices. They count as one clock only where
    they make the streams overlap.
    """
    starts = {name: extent.clock_start or 0.0 for name, extent in extents.items()}
    dated = {name: start for name, start in starts.items() if start >= MIN_DATED_TIME}
    if not dated:
        return {} if _find_gap(extents, starts) else starts
    if gap := _find_gap(extents, dated):
        earlier, later = gap
        raise InputError(
            f"by their timestamps, {earlier} ends at "
            f"{format_clock_time(dated[earlier] + extents[earlier].end)}, before {later} starts at "
            f"{format_clock_time(dated[later] + extents[later].start)}. Are the clocks or time "
            f"zones different? Give the second at which {later} starts in a column {later}_offset "
            "of recordings.csv, or if all files start together, add `wall_clock: false` under "
            "dataset in params.yaml"
        )
    reference = min(dated.values())
    for name in sorted(starts.keys() - dated.keys()):
        day_count = round((reference - starts[name]) / SECONDS_PER_DAY)
        candidate = dated | {name: starts[name] + day_count * SECONDS_PER_DAY}
        if starts[name] < SECONDS_PER_DAY and not _find_gap(extents, candidate):
            dated = candidate
    return dated


def _find_gap(extents: Mapping[str, Extent], starts: Mapping[str, float]) -> tuple[str, str] | None:
    """Return two streams of `starts` with a time between them that no stream covers."""
    names = sorted(
        (name for name in starts if extents[name].rate), key=lambda n: starts[n] + extents[n].start
    )
    for index, name in enumerate(names[1:], 1):
        latest = max(names[:index], key=lambda n: starts[n] + extents[n].end)
        if starts[name] + extents[name].start > starts[latest] + extents[latest].end:
            return latest, name
    return None
