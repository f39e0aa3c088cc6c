"""Read the columns of a table that tell time, and rank them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from polycue.arrays import Array
from polycue.media.names import is_time_name
from polycue.media.tables.column_names import get_name_words
from polycue.media.tables.columns import Column
from polycue.media.tables.dates import AmbiguousDateError, parse_time_cells
from polycue.media.tables.preamble import find_date_order
from polycue.media.tables.roles import Role, find_calendar_columns, get_finite, is_advancing
from polycue.media.tables.time_units import find_epoch_unit, find_serial_day_origin, get_stated_unit
from polycue.media.tables.timestamps import (
    MIN_UNIX_SECONDS,
    compute_typical_step,
    unwrap_counter,
)
from polycue.records import SECONDS_PER_DAY

_TIMER_PERIODS = [2.0**bits for bits in range(8, 49)]


@dataclass(frozen=True, eq=False)
class Clock:
    """A column of times, with its overflows undone."""

    column: Column
    ticks: Array
    """(T,) NaN in a row without a time."""
    unit: float | None
    """Seconds per tick, if the column itself tells."""
    ambiguity: str = ""
    """Why the dates cannot be read; `ticks` then count from a midnight."""

    @property
    def is_dated(self) -> bool:
        finite = get_finite(self.ticks[-100:])
        return bool(self.unit and len(finite) and finite[-1] * self.unit > MIN_UNIX_SECONDS)


def read_clocks(roles: Mapping[Column, Role], date_order: str | None) -> list[Clock]:
    """Return the time columns that change, the most precise and most plainly named first."""
    columns = [column for column, role in roles.items() if role is Role.TIME]
    calendar = find_calendar_columns(columns)
    if len(calendar) >= 3:
        columns = [_join_calendar(calendar), *(c for c in columns if c not in calendar.values())]
    date = next(
        (c for c in columns if _is_date_only(c) and "export" not in c.name.casefold()), None
    )
    clocks = [read_clock(column, date_order, date) for column in columns]
    clocks = [
        clock
        for clock in clocks
        if len(finite := get_finite(clock.ticks)) == len(clock.ticks) == 1
        or (len(finite) and (finite != finite[0]).any())
    ]
    if len(clocks) < 2:
        return clocks
    clocks = [_add_fraction(clock, clocks) for clock in clocks]
    change_counts = [np.count_nonzero(np.diff(get_finite(clock.ticks))) for clock in clocks]

    def get_rank(index: int) -> tuple[int, ...]:
        clock, words = clocks[index], get_name_words(clocks[index].column.name)
        return (
            is_advancing(clock.ticks) or is_advancing(-clock.ticks),
            bool(change_counts[index] >= 0.8 * max(change_counts)),
            is_time_name(clock.column.name) and "delta" not in words,
            not clock.is_dated and not clock.ambiguity,
            clock.column.name.casefold() != "t",
            -index,
        )

    return [clocks[index] for index in sorted(range(len(clocks)), key=get_rank, reverse=True)]


def read_clock(column: Column, date_order: str | None, date: Column | None = None) -> Clock:
    """Parse a column of times. Clock times without a date take theirs from the column `date`."""
    if column.is_text:
        return _read_text_clock(column, date_order, date)
    ticks = column.values
    if (is_too_large := np.abs(ticks) > 1e20).any():
        ticks = np.where(is_too_large, np.nan, ticks)
    finite = get_finite(ticks)
    if not len(finite):
        return Clock(column, ticks, None)
    if (unit := get_stated_unit(column) or find_epoch_unit(finite)) is None and (
        origin := find_serial_day_origin(finite, column.name)
    ):
        return Clock(column, np.round((ticks - origin) * SECONDS_PER_DAY, 4), 1.0)
    if (finite[:100] == np.rint(finite[:100])).all():
        ticks = unwrap_counter(ticks, _TIMER_PERIODS)
    return Clock(column, ticks, unit)


def find_frame_counter(roles: Mapping[Column, Role]) -> Clock | None:
    """Return the numbers of the frames or samples, counted from 0 at the recording's start."""
    counters = [column for column, role in roles.items() if role is Role.COUNTER]
    for column in sorted(counters, key=lambda column: not is_frame_name(column.name)):
        counts = get_finite(column.values)
        if len(counts) < 2 or len(counts) < 0.9 * len(column.values):
            continue
        period = counts.max() - counts.min() + 1
        is_cyclic = (np.diff(counts) == 1 - period).any()
        frames = unwrap_counter(
            column.values, [period] if is_cyclic else [2.0**bits for bits in range(4, 49)]
        )
        first, steps = get_finite(frames)[0], np.diff(get_finite(frames))
        if is_frame_name(column.name) and steps.any():
            # A video's frame numbers are kept: the first frames may have had no detection.
            is_zero_based = first != 1 or "idx" in get_name_words(column.name)
            return Clock(column, frames if is_zero_based else frames - 1, None)
        if steps.min() > 0 and np.median(steps) == 1:
            return Clock(column, frames - first, None)
    return None


def is_frame_name(name: str) -> bool:
    """Return whether `name` is that of a video's frame number."""
    words = get_name_words(name)
    return "sub" not in words and any(word.startswith("frame") for word in words)


def _is_date_only(column: Column) -> bool:
    first = next(filter(None, column.values), "") if column.is_text else ":"
    if first.endswith(" 00:00:00") and " day" not in first:  # A date in a workbook.
        return all(cell.endswith(" 00:00:00") for cell in filter(None, column.values))
    return ":" not in first and not first.replace(".", "", 1).isdecimal()


def _read_text_clock(column: Column, date_order: str | None, date: Column | None) -> Clock:
    cells, ambiguity = column.values, ""
    if date and date is not column and len(next(filter(None, cells), "").split(":")[0]) <= 2:
        days = (day.removesuffix(" 00:00:00") for day in date.values)
        pairs = zip(days, cells, strict=True)
        cells = np.array([time and f"{day} {time}" for day, time in pairs], object)
        date_order = find_date_order(date.name) or date_order
    try:
        times = parse_time_cells(cells, find_date_order(column.name) or date_order)
        seconds = times.seconds.copy()
    except AmbiguousDateError as error:
        seconds, ambiguity = parse_time_cells(cells, "day_first").seconds, str(error)
        seconds %= SECONDS_PER_DAY
    # A clock restarts at midnight, after 12:59 without AM and PM, and after 59:59 without hours.
    is_finite = np.isfinite(seconds)
    steps = np.diff(seconds[is_finite], prepend=seconds[is_finite][:1])
    tolerance = max(60, 16 * compute_typical_step(seconds[is_finite]))
    shifts = np.where((steps < -80_000) & (steps >= -SECONDS_PER_DAY), SECONDS_PER_DAY, 0)
    for period in (43_200, 3600) if is_finite.any() and np.nanmax(seconds) < 3600 else (43_200,):
        shifts[(steps >= -period) & (steps < min(tolerance, period / 4) - period)] = period
    if (steps < 0).sum() < (steps > 0).sum():
        seconds[is_finite] += np.cumsum(shifts)
    return Clock(column, seconds, 1.0, ambiguity)


def _join_calendar(calendar: Mapping[str, Column]) -> Column:
    """Return the seconds that separate columns of year, month, day, hour and so on amount to."""
    import pandas as pd

    weights = {"hour": 3600, "minute": 60, "second": 1}
    seconds = sum(weights[key] * calendar[key].values for key in weights if key in calendar)
    if {"year", "month", "day"} <= set(calendar):
        parts = {key: np.clip(calendar[key].values, -1, 9999) for key in ("year", "month", "day")}
        dates = pd.to_datetime(pd.DataFrame(parts), errors="coerce")
        seconds += (
            ((dates - pd.Timestamp("1970-01-01")) / pd.Timedelta(seconds=1)).fillna(0).to_numpy()
        )
    first = next(iter(calendar.values()))
    return Column("time", np.zeros(len(first.values)) + seconds, unit="s")


def _add_fraction(clock: Clock, clocks: Sequence[Clock]) -> Clock:
    """Add to a clock of whole seconds the column that counts the fraction of each, if any does."""
    if clock.unit != 1 or (get_finite(clock.ticks) % 1).any():
        return clock
    for other in clocks:
        unit = other.unit or (1e-9 if other.column.name.endswith("nsecs") else 1)
        fractions = get_finite(other.column.values) * unit if not other.column.is_text else None
        if fractions is None or fractions.min() < 0 or fractions.max() >= 1:
            continue
        ticks = clock.ticks + other.column.values * unit
        if (np.diff(fractions) < 0).any() and (np.diff(get_finite(ticks)) >= 0).all():
            return replace(clock, ticks=ticks)
    return clock
