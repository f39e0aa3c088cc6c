"""Give an end to the rows of a table that have only a time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from polycue.annotations.annotation_file import RecordingKey
from polycue.annotations.layout import BIDS, Layout
from polycue.annotations.times import find_midnight
from polycue.records import SECONDS_PER_DAY, Segment

_START_STATUSES = {"start", "state start", "begin", "onset", "on"}
_STOP_STATUSES = {"stop", "state stop", "end", "offset", "off"}
MIN_SAMPLE_COUNT = 10


class Event(NamedTuple):
    """A segment, with the row that it came from."""

    key: RecordingKey
    segment: Segment
    cells: list[str]

    def set_times(self, start: float, end: float) -> Event:
        return self._replace(segment=replace(self.segment, start=start, end=end))


def repair_events(events: Sequence[Event], layout: Layout, problems: list[str]) -> list[Event]:
    """Continue times of day past midnight, and replace each end that is NaN.

    Rows marked START and STOP are paired. Evenly spaced rows that mostly repeat their label are
    samples, and are merged into intervals. Any other row is a point, unless the same behaviour has
    an end elsewhere, which makes the missing one a problem.
    """
    roles = layout.roles
    events = _unwrap_midnight(events, roles["start"])
    if "status" in roles and "end" not in roles:
        events = list(_pair_events(events, layout, problems))
    state_labels = {e.segment.label for e in events if e.segment.end > e.segment.start}
    names_events = any("event" in layout.header[index].casefold() for index in layout.tiers)
    if not (roles.keys() & {"end", "duration", "status"} or names_events):
        groups = defaultdict(list)
        for event in events:
            groups[event.key, event.segment.tier, event.segment.annotator].append(event)
        return [event for group in groups.values() for event in _merge_samples(group)]
    repaired = []
    for event in events:
        segment = event.segment
        status = event.cells[roles["status"]].casefold() if "status" in roles else ""
        if math.isnan(segment.start):
            problems.append(f"{segment.origin}: its start is missing")
        elif not math.isnan(segment.end):
            repaired.append(event)
        elif status == "state" or (
            segment.label in state_labels and layout.format_name != BIDS and "point" not in status
        ):
            problems.append(f"{segment.origin}: its end is missing; for a point, repeat its start")
        else:
            repaired.append(event.set_times(segment.start, segment.start))
    return repaired


def _unwrap_midnight(events: Sequence[Event], start_index: int) -> list[Event]:
    times: dict[RecordingKey, list[float]] = defaultdict(list)
    for key, segment, cells in events:
        if ":" in cells[start_index]:
            times[key] += filter(math.isfinite, (segment.start, segment.end))
    midnights = {key: find_midnight(values) for key, values in times.items()}
    unwrapped = []
    for event in events:
        start, end, midnight = event.segment.start, event.segment.end, midnights.get(event.key, 0)
        if midnight:
            start, end = (time + SECONDS_PER_DAY * (time < midnight) for time in (start, end))
        if ":" in event.cells[start_index] and SECONDS_PER_DAY / 2 < start - end < SECONDS_PER_DAY:
            end += SECONDS_PER_DAY
        unwrapped.append(event if event.key not in times else event.set_times(start, end))
    return unwrapped


def _pair_events(events: Sequence[Event], layout: Layout, problems: list[str]) -> Iterator[Event]:
    """Join each START row with the next STOP row of its recording, subject, label and modifiers."""
    modifiers = [
        i for i, name in enumerate(layout.header) if name.casefold().startswith("modifier")
    ]
    open_events: dict[tuple[str, ...], list[Event]] = defaultdict(list)
    for event in events:
        key, segment, cells = event
        status = cells[layout.roles["status"]].casefold()
        # BORIS names the file that was playing, which may change during a behaviour.
        recording = key.recording or (
            "" if "total length" in map(str.casefold, layout.header) else key.file
        )
        identity = (recording, key.session, key.subject, segment.tier, segment.annotator)
        started = open_events[*identity, segment.label.casefold(), *(cells[i] for i in modifiers)]
        if status in _START_STATUSES:
            started.append(event)
        elif status not in _STOP_STATUSES:
            yield event
        elif started:
            first = started.pop()
            yield first.set_times(first.segment.start, segment.start)
        else:
            problems.append(f"{segment.origin}: {segment.label} stops, but has not started")
    problems += [
        f"{segment.origin}: {segment.label} starts, but never stops"
        for started in open_events.values()
        for _, segment, _ in started
    ]


def _merge_samples(events: Sequence[Event]) -> list[Event]:
    """Return one tier's rows as intervals if they are samples, and otherwise as points."""
    steps = [second.segment.start - first.segment.start for first, second in pairwise(events)]
    runs = [label for label, _ in groupby(event.segment.label for event in events)]
    step = median(steps) if len(events) >= MIN_SAMPLE_COUNT else 0
    regular_count = sum(abs(other - step) <= 0.1 * step for other in steps)
    if not (step > 0 and regular_count >= 0.9 * len(steps) and 1 < len(runs) <= len(events) / 3):
        return [e.set_times(e.segment.start, e.segment.start) for e in events if e.segment.label]
    intervals: list[Event] = []
    for event, gap in zip(events, [*steps, math.inf], strict=True):
        start = event.segment.start
        end = start + (gap if 0 <= gap <= 2 * step else step)
        last = intervals[-1].segment if intervals else None
        if last and last.label == event.segment.label and abs(last.end - start) < 1e-6:
            event, start = intervals.pop(), last.start
        intervals.append(event.set_times(start, round(end, 9)))
    return intervals
