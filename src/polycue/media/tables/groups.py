"""Find the people and the sensors whose rows share one table."""

from collections.abc import Mapping, Sequence

import numpy as np

from polycue.arrays import Array
from polycue.media.tables import column_names as vocabulary
from polycue.media.tables.column_names import get_name_words, is_measurement_name
from polycue.media.tables.columns import Column
from polycue.media.tables.roles import Role

MAX_GROUPS = 1000
type Groups = dict[str, Array]
"""The increasing row indices of each person or sensor, by name."""
_UNNAMED = "unnamed"
_SUFFIXES = {"id", "name", "type", "index", "idx", "no", "nr", "number", "code"}
_NOT_A_GROUP = vocabulary.LABEL_WORDS | vocabulary.STATE_WORDS | (vocabulary.ID_WORDS - _SUFFIXES)


def find_group_columns(
    roles: Mapping[Column, Role], ticks: Array | None
) -> tuple[Column | None, list[Column]]:
    """Return the column that names each row's person, and those that name its sensor.

    `ticks` (T,) are the rows' times in any unit, or None. Tracks that never overlap in time are
    one person, who was lost and found again.
    """
    person, sensors, others = None, [], []
    for column, role in roles.items():
        if role not in (Role.TEXT, Role.IDENTIFIER, Role.COUNTER, Role.CHANNEL):
            continue
        words = set(get_name_words(column.name))
        stem = words - _SUFFIXES
        is_named_person = bool(stem) and stem <= vocabulary.PERSON_WORDS
        is_track = bool(stem or "id" in words) and stem <= vocabulary.TRACKER_WORDS
        is_sensor = bool(stem) and stem <= vocabulary.SENSOR_WORDS
        if role is Role.COUNTER and not (is_named_person or is_track or is_sensor):
            continue
        if role is Role.CHANNEL and not ((is_track or is_sensor) and _may_number_groups(column)):
            continue
        groups = split_rows([column])
        groups.pop(_UNNAMED, None)
        if len(groups) < 2:
            continue
        if role is Role.CHANNEL and (ticks is None or not _explains_disorder(groups, ticks)):
            continue
        if is_named_person:
            person = person or column
        elif ticks is None or not _overlap_in_time(groups, ticks):
            continue
        elif is_track:
            person = person or column
        elif is_sensor or (words == {"type"} and _alternates(column)):
            sensors.append(column)
        elif not (stem - {"marker", "tag"}) & _NOT_A_GROUP and _explains_disorder(groups, ticks):
            others.append((column, groups))
    if others and not person and not sensors:
        column, groups = others[0]
        if "name" in column.name.casefold() and not any(map(is_measurement_name, groups)):
            return column, []
        return None, [column]
    for column, _ in others[:1] if sensors else ():
        # Pupil Core has a row for each eye and each detection method.
        if len(split_rows([*sensors, column])) > len(split_rows(sensors)):
            sensors.append(column)
    return person, sensors


def _may_number_groups(column: Column) -> bool:
    """Return whether a column such as `landmark` or `track`, but not `channel2`, holds integers."""
    return not column.name[-1].isdecimal() and not (np.nan_to_num(column.values[:100]) % 1).any()


def split_rows(columns: Sequence[Column], rows: Array | None = None) -> Groups:
    """Group `rows` (by default all) by their cells in `columns`, in order of first appearance.

    The result is empty if there are so many groups that the cells must identify single rows.
    """
    import pandas as pd

    rows = np.arange(len(columns[0].values)) if rows is None else rows
    cells = pd.DataFrame({index: column.values[rows] for index, column in enumerate(columns)})
    groups = cells.groupby(list(cells), sort=False, dropna=False)
    if groups.ngroups > min(MAX_GROUPS, max(2, len(rows) / 2)):
        return {}
    return {"_".join(map(_format_cell, key)): rows[group.index] for key, group in groups}


def name_sensors(columns: Sequence[Column], groups: Groups) -> Groups:
    """Prefix the sensors that the first of `columns` numbers with its name: `eye0` for `eye_id`."""
    prefix = "" if columns[0].is_text else "".join(get_name_words(columns[0].name)[:1])
    return {prefix + name: rows for name, rows in groups.items()}


def _format_cell(cell: str | float) -> str:
    text = cell if isinstance(cell, str) else f"{cell:.15g}"
    return _UNNAMED if text in ("", "nan") else text


def track_faces(frames: Array, positions: Array) -> Groups:
    """Link the faces of successive `frames`, which have no identifier, by nearest `positions`."""
    from scipy.optimize import linear_sum_assignment

    last_positions: list[float] = []
    tracks = np.zeros(len(frames), int)
    for rows in np.split(np.arange(len(frames)), np.flatnonzero(np.diff(frames)) + 1):
        rows = rows[np.abs(positions[rows]) < 1e9][:MAX_GROUPS]
        distances = np.abs(positions[rows, None] - np.array(last_positions))
        matches = dict(zip(*linear_sum_assignment(distances), strict=True))
        for index, row in enumerate(rows):
            tracks[row] = matches.get(index, len(last_positions))
            last_positions[tracks[row] : tracks[row] + 1] = [positions[row]]
    return {str(track): np.flatnonzero(tracks == track) for track in np.unique(tracks)}


def _overlap_in_time(groups: Groups, ticks: Array) -> bool:
    spans = sorted(
        (np.fmin.reduce(ticks[rows]), np.fmax.reduce(ticks[rows])) for rows in groups.values()
    )
    starts, ends = np.transpose(spans)
    return bool((starts[1:] <= np.fmax.accumulate(ends)[:-1]).any())


def _alternates(column: Column) -> bool:
    return bool((column.values[1:] != column.values[:-1]).mean() > 0.2)


def _explains_disorder(groups: Groups, ticks: Array) -> bool:
    """Return whether many rows repeat an earlier time, but hardly any within their own group."""

    def count_repeats(times: Array) -> int:
        return int((times[1:] <= np.fmax.accumulate(times)[:-1]).sum())

    count = count_repeats(ticks)
    return (
        count > len(ticks) / 100
        and (sum(count_repeats(ticks[rows]) for rows in groups.values()) < count / 10)
        and count > 2
    )
