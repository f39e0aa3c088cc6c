"""Read timed labels from delimited text files and workbooks."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from polycue.annotations import boris
from polycue.annotations.annotation_file import UNNAMED_LABEL, AnnotationFile, RecordingKey
from polycue.annotations.events import Event, repair_events
from polycue.annotations.header import find_named_layout
from polycue.annotations.headerless import find_headerless_layout
from polycue.annotations.layout import (
    AUDACITY,
    BIDS,
    BORIS,
    ELAN,
    PREDICTIONS,
    RANGES,
    Layout,
)
from polycue.annotations.ranges import parse_ranges
from polycue.annotations.table_rows import remove_non_data_rows
from polycue.annotations.tier_layout import mark_predicted_ratings
from polycue.annotations.times import MIN_UNIX_SECONDS, is_calendar_time, parse_time
from polycue.errors import InputError
from polycue.media.tables.dates import AmbiguousDateError, parse_time_cells
from polycue.media.tables.delimited import Table, build_table, read_sheets
from polycue.media.tables.numeric import (
    MISSING_VALUES,
    detect_decimal_separator,
    parse_number,
)
from polycue.media.tables.rows import Row
from polycue.records import Segment

SAMPLE_ROWS = 200
"""The number of leading rows from which a sheet's layout is found."""


def find_layout(rows: Sequence[Row], path: Path) -> Layout | None:
    """Return the layout of the sheet with the non-blank `rows`; None if it has no annotations."""
    cell_rows = [[cell.strip() for cell in cells] for _, cells in rows[:SAMPLE_ROWS]]
    return find_named_layout(cell_rows, path) or find_headerless_layout(cell_rows)


def read_annotation_table(
    path: Path, *, encoding: str | None = None, date_order: str | None = None
) -> AnnotationFile:
    """Read every sheet of annotations in a .csv, .tsv, .txt or .xlsx file.

    `encoding` and `date_order` are the settings of those names in the section `dataset`.
    """
    sheets = read_sheets(path, encoding)
    layouts = {name: find_layout(rows, path) for name, rows in sheets.items()}
    has_certain_sheet = any(layout and layout.is_certain for layout in layouts.values())
    file = AnnotationFile("")
    for name, layout in layouts.items():
        if layout and (layout.is_certain or not has_certain_sheet):
            file.format_name = file.format_name or layout.format_name
            _read_sheet(
                file, path, name if len(sheets) > 1 else "", sheets[name], layout, date_order
            )
        else:
            file.notes.append(f"{path}: sheet {name} holds no timed labels, and is not read")
    if not file.format_name:
        first_row = next((rows[0][1] for rows in sheets.values() if rows), [])
        raise InputError(
            f"{path}: no columns of times and labels, such as start, end and label; its first row "
            f"is {', '.join(first_row)[:200]}"
        )
    return file


def _read_sheet(
    file: AnnotationFile,
    path: Path,
    sheet: str,
    rows: list[Row],
    layout: Layout,
    date_order: str | None,
) -> None:
    """Add the segments, notes and problems of one sheet to `file`."""
    location = f"{path}, sheet {sheet}" if sheet else str(path)
    body = [row for row in rows[layout.first_index :] if row[1][0] != "\\"]
    table = build_table(path, layout.header, iter(body), sheet)
    if layout.unread:
        file.notes.append(f"{location}: these columns are not read: {', '.join(layout.unread)}")
    table = remove_non_data_rows(table, layout, location, file.notes)
    if layout.format_name == RANGES:
        events = list(_parse_range_rows(table, layout, location, file.problems))
    else:
        times = _parse_calendar_times(table, layout, date_order)
        events = list(_parse_rows(table, layout, times, location, file.problems))
        events = repair_events(events, layout, file.problems)
        has_ends = layout.roles.keys() & {"end", "duration", "status"}
        if not has_ends and any(event.segment.start == event.segment.end for event in events):
            file.notes.append(f"{location}: has no column end, so its rows are point events")
    if layout.format_name == BORIS:
        events = boris.convert_to_media_times(events, table, rows[: layout.first_index], file)
    if layout.format_name == PREDICTIONS:
        events = _mark_predictions(events, table, file)
    for event in events:
        is_wall_clock = event.segment.start > MIN_UNIX_SECONDS
        segment = replace(event.segment, is_wall_clock=True) if is_wall_clock else event.segment
        file.groups.setdefault(event.key._replace(sheet=sheet), []).append(segment)


def _parse_calendar_times(table: Table, layout: Layout, date_order: str | None) -> dict[str, float]:
    """Return the seconds of each start or end that has a date, or AM or PM, by its text.

    If a recording's times of day lie on several dates, the date's column is prepended to them.
    """
    roles = layout.roles
    indices = [roles[role] for role in ("start", "end") if role in roles]
    if "date" in roles:
        dates = defaultdict(set)
        for _, cells in table.rows:
            dates[_get_key(cells, roles)].add(cells[roles["date"]])
        starts = [cells[indices[0]] for _, cells in table.rows]
        is_time_of_day = all(re.match(r"([01]?\d|2[0-3]):\d\d", start) for start in starts) and any(
            int(start.partition(":")[0]) >= 6 for start in starts
        )
        if is_time_of_day and any(len(values) > 1 for values in dates.values()):
            for _, cells in table.rows:
                for index in filter(cells.__getitem__, indices):
                    cells[index] = (
                        f"{cells[roles['date']].removesuffix(' 00:00:00')} {cells[index]}"
                    )
    texts = [c[index] for _, c in table.rows for index in indices if is_calendar_time(c[index])]
    try:
        seconds = parse_time_cells(texts, date_order).seconds.tolist() if texts else []
    except AmbiguousDateError:
        raise InputError(
            f"{table.path}, column {table.header[indices[0]]}: is the day or the month first in "
            f"{texts[0]!r}? Add `date_order: day_first` or `date_order: month_first` under "
            "`dataset` in params.yaml"
        ) from None
    return {text: time for text, time in zip(texts, seconds, strict=True) if math.isfinite(time)}


def _get_cell(cells: Sequence[str], roles: dict[str, int], role: str) -> str:
    return cells[roles[role]] if role in roles else ""


def _get_key(cells: Sequence[str], roles: dict[str, int]) -> RecordingKey:
    names = [_get_cell(cells, roles, role) for role in RecordingKey._fields]
    key = RecordingKey(*names)
    return key._replace(session=f"{key.subject} {key.session}".strip()) if key.session else key


def _build_event(
    cells: list[str], layout: Layout, origin: str, start: float, end: float, label: str, tier: str
) -> Event:
    key, annotator = _get_key(cells, layout.roles), _get_cell(cells, layout.roles, "annotator")
    speaker = "" if key.subject == boris.NO_SUBJECT else key.subject
    segment = Segment(start, end, label, tier, annotator, speaker=speaker, origin=origin)
    return Event(key, segment, cells)


def _parse_range_rows(
    table: Table, layout: Layout, location: str, problems: list[str]
) -> Iterator[Event]:
    for row_number, cells in table.rows:
        origin = f"{location}, row {row_number}"
        for index, tier in layout.tiers.items():
            if cells[index].casefold() in MISSING_VALUES:
                continue
            try:
                for start, end, label in parse_ranges(cells[index]):
                    yield _build_event(cells, layout, origin, start, end, label, tier)
            except ValueError as error:
                problems.append(f"{origin}: {error}")


def _parse_rows(
    table: Table, layout: Layout, calendar: dict[str, float], location: str, problems: list[str]
) -> Iterator[Event]:
    """Yield an event for each label of each row. Its end is NaN if the row has none."""
    roles, format_name = layout.roles, layout.format_name
    time_roles = [role for role in ("start", "end", "duration") if role in roles]
    separator = detect_decimal_separator(c[roles[r]] for _, c in table.rows for r in time_roles)
    has_labels = any(cells[index] for _, cells in table.rows for index in layout.tiers)
    is_unnamed = not (layout.tiers or "tier" in roles) or (
        format_name == AUDACITY and not has_labels
    )

    def parse_cell(cells: list[str], role: str) -> float:
        cell, rate = _get_cell(cells, roles, role), math.nan
        if not cell or cell in calendar:
            return calendar.get(cell, math.nan)
        if "rate" in roles:
            with suppress(ValueError):
                rate = parse_number(cells[roles["rate"]], separator)
        return parse_time(cell, table.header[roles[role]], separator, rate=rate)

    for row_number, cells in table.rows:
        origin = f"{location}, row {row_number}"
        try:
            start, end = parse_cell(cells, "start"), parse_cell(cells, "end")
            if math.isnan(end):
                end = round(start + parse_cell(cells, "duration"), 9)
        except ValueError as error:
            problems.append(f"{origin}: {error}")
            continue
        labels = {tier: cells[index] for index, tier in layout.tiers.items()}
        if len(labels) > 1 or format_name == BIDS:
            labels = {tier: label for tier, label in labels.items() if label not in ("", "n/a")}
        if "tier" in roles:
            if not cells[roles["tier"]]:
                problems.append(f"{origin}: the tier is empty")
            labels = {cells[roles["tier"]]: next(iter(labels.values()), UNNAMED_LABEL)}
        if start < 0 and format_name not in (BIDS, BORIS, PREDICTIONS):
            problems.append(f"{origin}: starts at {start:g} s, before the recording")
        for tier, label in ({"": UNNAMED_LABEL} if is_unnamed else labels).items():
            if format_name == ELAN:  # It may append the annotation's id.
                label = re.sub(r" +\[a\d+\]$", "", label)
            yield _build_event(cells, layout, origin, start, end, label, tier)


def _mark_predictions(events: list[Event], table: Table, file: AnnotationFile) -> list[Event]:
    """Collect the checksums, or else mark the rows with a confidence. Drop declined rows."""
    file.checksums |= frozenset(filter(None, table.get_column("checksum")))
    names = [name.casefold() for name in table.header]
    events_by_tier = defaultdict(list)
    for event in events:
        values = dict(zip(names, event.cells, strict=True))
        if not event.segment.label and values.get("reason"):
            continue
        segment = replace(event.segment, label=re.sub(r"^'(?=\s*[=+\-@])", "", event.segment.label))
        if values.get("confidence") and not file.checksums:
            with suppress(ValueError):
                segment = replace(segment, confidence=parse_number(values["confidence"], "."))
        events_by_tier[event.key, segment.tier].append(event._replace(segment=segment))
    marked = []
    for group in events_by_tier.values():
        segments: Sequence[Segment] = [event.segment for event in group]
        segments = segments if file.checksums else mark_predicted_ratings(segments)
        marked += [e._replace(segment=s) for e, s in zip(group, segments, strict=True)]
    return marked
