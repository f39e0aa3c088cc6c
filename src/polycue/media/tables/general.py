"""The general reader: the samples of a table or an array that has no device's signature."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.tables.column_names import PERSON_WORDS, get_name_words
from polycue.media.tables.columns import Column, ColumnTable
from polycue.media.tables.groups import (
    Groups,
    find_group_columns,
    name_sensors,
    split_rows,
    track_faces,
)
from polycue.media.tables.loading import load_table
from polycue.media.tables.roles import Role
from polycue.media.tables.samples import Samples
from polycue.media.tables.time_axis import TimeAxis, TimeSources, pair_clocks
from polycue.media.tables.timestamps import Timeline
from polycue.records import Source
from polycue.settings import Stream

MAX_MERGED_CELLS = 2**28


@dataclass(frozen=True)
class _Series:
    """Channels that share their times."""

    times: Array
    names: list[str]
    values: Array


def read_samples(source: Source, stream: Stream) -> list[Samples]:
    """Return the samples of each person in `source`, in time order.

    The channels include every column of numbers in `stream.columns`, whatever its role.
    """
    table, roles = load_table(source, stream)
    channels = _select_channels(table, roles, stream)
    sources = TimeSources(table, roles, stream)
    if pairs := pair_clocks(sources, channels):
        axes = [sources.compute_axis(slice(None), clock) for clock in pairs]
        table.notes.append("each channel has the times in the nearest time column to its left")
        series = [
            _read_series(table, axis, np.flatnonzero(np.isfinite(axis.seconds)), columns, stream)
            for axis, columns in zip(axes, pairs.values(), strict=True)
        ]
        merged = _merge_series(series, table)
        return [_build_samples(table, axes[0], merged, float(merged.times[0]))]

    ticks = sources.ticks
    person_column, sensor_columns = find_group_columns(roles, ticks)
    channels = [c for c in channels if c not in (person_column, *sensor_columns)] or channels
    people = _split_people(table, person_column, sources)
    groups = {
        person: (
            name_sensors(sensor_columns, split_rows(sensor_columns, rows)) if sensor_columns else {}
        )
        or {"": rows}
        for person, rows in people.items()
    }
    longest = max((rows for sensors in groups.values() for rows in sensors.values()), key=len)
    axis = sources.compute_axis(slice(None) if len(longest) == len(table.row_numbers) else longest)
    if not axis.name and len(people) > 1:
        seconds = axis.seconds.copy()
        for rows in people.values():
            seconds[rows] = axis.seconds[: len(rows)]
        axis = replace(axis, seconds=seconds)
    table.omitted.pop(axis.name, None)
    for column in filter(None, [person_column, *sensor_columns]):
        table.omitted[column.name] = (
            f"names each row's {'person' if column is person_column else 'sensor'}"
        )

    series_by_person = {}
    for person, sensors in groups.items():
        by_sensor = {
            sensor: _read_series(table, axis, sensors[sensor], channels, stream)
            for sensor in sorted(sensors)
        }
        series_by_person[person] = _merge_series(_name_by_sensor(by_sensor), table)
    first_time = min(float(part.times[0]) for part in series_by_person.values())
    results = [_build_samples(table, axis, part, first_time) for part in series_by_person.values()]
    if len(people) == 1:
        return results
    return [_describe_person(*pair, person_column) for pair in zip(results, people, strict=True)]


def _select_channels(
    table: ColumnTable, roles: Mapping[Column, Role], stream: Stream
) -> list[Column]:
    """Return the channels and the requested columns, and record why the others are omitted."""
    requested = {name.casefold() for name in stream.columns or ()}
    channels = []
    for column, role in roles.items():
        is_requested = column.name.casefold() in requested and not column.is_text
        is_clock = column.name.casefold() == (stream.time_column or "").casefold()
        if is_requested or (role is Role.CHANNEL and not is_clock):
            channels.append(column)
            if column.note:
                table.omitted[f"cells of {column.name}"] = column.note
        else:
            table.omitted[column.name] = role.value
        is_used = is_requested or role is Role.TIME or (role is Role.CHANNEL and not requested)
        if column.problem and is_used:
            row_number, cause = column.problem
            raise InputError(f"{table.path}, row {row_number}, column {column.name}: {cause}")
    if not channels:
        names = ", ".join(f"{column.name} ({role.value})" for column, role in roles.items())
        raise InputError(
            f"{table.path}: has no column of numbers besides {names[:400]}; to read one of these, "
            "name it in this stream's `columns` in params.yaml"
        )
    return channels


def _split_people(table: ColumnTable, column: Column | None, sources: TimeSources) -> Groups:
    if column:
        return split_rows([column])
    boxes = next((c for c in table.columns if c.name == "FaceRectX" and not c.is_text), None)
    if boxes and sources.counter and not np.diff(sources.counter.ticks).all():
        return track_faces(sources.counter.ticks, boxes.values)
    return {"": np.arange(len(table.row_numbers))}


def _read_series(
    table: ColumnTable, axis: TimeAxis, rows: Array, channels: Sequence[Column], stream: Stream
) -> _Series:
    """Return `channels` in `rows`, in time order, and record in `table` what was repaired."""
    selection = slice(None) if len(rows) == len(table.row_numbers) else rows
    values = np.stack([column.values[selection] for column in channels]).T
    for column in table.columns:
        if column.name.casefold() == "success" and not column.is_text:
            values[column.values[selection] != 1] = np.nan
    if table.preamble.missing_values:
        values[np.isin(values, table.preamble.missing_values)] = np.nan
    timeline = Timeline(
        table.path, axis.name, axis.seconds[selection], table.row_numbers[selection]
    )
    values = timeline.sort_rows(values, stream.time_jumps)
    repeat_count = (np.diff(timeline.times) == 0).sum() if axis.rate else 0
    if repeat_count > 0.3 * len(values) and not np.isnan(values).any():
        raise InputError(
            f"{table.path}: several rows have the same {axis.name}, and no column says whose they "
            "are; add a column `person`, `track` or `sensor`, or a column `time`"
        )
    table.omitted |= timeline.omitted
    table.notes += timeline.notes
    return _Series(timeline.times, [column.name for column in channels], values)


def _name_by_sensor(series: Mapping[str, _Series]) -> list[_Series]:
    """Keep the channels that each sensor fills, and prefix those that several do with its name."""
    if len(series) == 1:
        return list(series.values())
    masks = {sensor: ~np.isnan(part.values).all(axis=0) for sensor, part in series.items()}
    use_counts = np.sum(list(masks.values()), axis=0)
    results = []
    for position, (sensor, part) in enumerate(series.items()):
        indices = np.flatnonzero(masks[sensor] | ((use_counts == 0) & (position == 0)))
        names = [
            f"{sensor}_{part.names[index]}".removesuffix("_value")
            if use_counts[index] > 1
            else part.names[index]
            for index in indices
        ]
        if names:
            results.append(_Series(part.times, names, part.values[:, indices]))
    return results


def _merge_series(series: Sequence[_Series], table: ColumnTable) -> _Series:
    """Join the channels of `series` on the union of their times, with NaN between samples."""
    if len(series) == 1:
        return series[0]
    # The second row that a series has at one time is matched with the others' second rows.
    ranks = [
        np.arange(len(part.times)) - np.searchsorted(part.times, part.times) for part in series
    ]
    keys = np.round(np.concatenate([part.times for part in series]), 7) + 1j * np.concatenate(ranks)
    distinct, row_indices = np.unique(keys, return_inverse=True)
    names = [name for part in series for name in part.names]
    if len(distinct) * len(names) > MAX_MERGED_CELLS:
        raise InputError(
            f"{table.path}: its sensors need over {MAX_MERGED_CELLS:,} cells; split it"
        )
    if max(Counter(names).values()) > 1:
        raise InputError(f"{table.path}: two of its sensors' channels would have the same name")
    values = np.full((len(distinct), len(names)), np.nan)
    row, column = 0, 0
    for part in series:
        row_count, column_count = part.values.shape
        values[row_indices[row : row + row_count], column : column + column_count] = part.values
        row, column = row + row_count, column + column_count
    return _Series(distinct.real.copy(), names, values)


def _build_samples(
    table: ColumnTable, axis: TimeAxis, series: _Series, first_time: float
) -> Samples:
    """Count times from `first_time`, the earliest of all people, unless the clock starts near 0.

    It starts near 0 if the first time is within 10 s, or within both an hour and the table's
    duration. Frame numbers do so within an hour.
    """
    times, clock_start = series.times, axis.clock_start
    origin = first_time if times[0] - first_time < 3600 else float(times[0])
    if abs(origin) > (3600 if axis.rate else min(3600, max(10, times[-1] - origin))):
        times = np.round(times - origin, 6)
        clock_start = round(origin + (clock_start or 0), 6)
    notes = list(dict.fromkeys(filter(None, [axis.note, *table.notes])))
    return Samples(
        table.format_name,
        series.names,
        series.values,
        times,
        clock_start=clock_start,
        omitted=table.omitted,
        notes=notes,
    )


def _describe_person(samples: Samples, person: str, column: Column | None) -> Samples:
    """Add what `person: left`, `right` and `largest` select by.

    Without a width, the largest track is the longest. Subjects have no size: the user must choose.
    """
    position, size = None, None
    if not (column and PERSON_WORDS.intersection(get_name_words(column.name))):
        size = float((~np.isnan(samples.values)).any(axis=1).sum())
    for name, values in reversed(list(zip(samples.names, samples.values.T, strict=True))):
        finite, words = values[np.isfinite(values)], set(get_name_words(name))
        if len(finite) and words & {"x", "tx"}:
            position = float(finite[0])
        if len(finite) and "width" in words:
            size = float(np.median(finite))
    return replace(samples, person=person, horizontal_position=position, size=size)
