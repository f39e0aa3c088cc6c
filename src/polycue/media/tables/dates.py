"""Parse a column of dates, clock times or durations."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.tables.numeric import parse_number

DATE_PATTERN = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    r"|\d\d?[- .]+[a-z]{3,9}[- .,]+(?:\d{4}|\d\d)|[a-z]{3,9}\.? \d\d?,? \d{4}"
)
_TIME_CELL = re.compile(
    rf"""(?=.*\d)['\[\ ]*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?:(?P<days>\d{{1,6}})\ days?|(?P<date>(?-x:{DATE_PATTERN})))?[T_,\ ]*
    (?:(?P<first>\d{{1,6}}):(?P<second>\d\d?)(?::(?P<third>\d\d?))?
        (?:(?:[.,]|:(?=\d{{3}}))(?P<fraction>\d+))?
        \s*(?:(?P<half>[ap])\.?m\.?)?
        \s*(?:Z|(?-i:[A-Z]{{3,4}}))?\s*(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?
    )?['\]\ ]*""",
    re.I | re.X,
)
_MAX_CELL_LENGTH = 64


class AmbiguousDateError(InputError):
    """The dates can be read with the day first or with the month first."""


@dataclass(frozen=True)
class TimeCells:
    """A column of times."""

    seconds: Array
    """(T,) Unix seconds if `has_date`; NaN where a cell is no time."""
    has_date: bool


def is_time_cell(text: str) -> bool:
    """Return whether `text` is a date, a clock time, both, or a duration such as `0 days 0:01`."""
    return _match_time_cell(text) is not None


def parse_time_cells(cells: Sequence[str] | Array, date_order: str | None = None) -> TimeCells:
    """Parse `cells` as seconds. A time without a zone is read as UTC.

    `1:23` is minutes and seconds, unless it has a date or AM or PM. Among cells without dates, a
    plain number is seconds. `date_order` is `day_first` or `month_first`. Without it, dates such
    as 01/02/2024 raise `AmbiguousDateError`, unless another cell settles their order.
    """
    if len(cells) > 1000 and re.match(r"\d{4}-\d\d-\d\d", cells[0]):
        import pandas as pd

        with suppress(ValueError, OverflowError):
            moments = pd.to_datetime(np.asarray(cells, object), format="ISO8601", utc=True)
            seconds = (moments - pd.Timestamp("1970-01-01", tz="UTC")) / pd.Timedelta(seconds=1)
            return TimeCells(seconds.to_numpy(), has_date=True)
    seconds = np.full(len(cells), np.nan)
    codes, code_by_date = np.zeros(len(cells), int), {"": 0}
    for index, cell in enumerate(cells):
        if match := _match_time_cell(cell):
            seconds[index] = _compute_seconds(match)
            codes[index] = code_by_date.setdefault(match["date"] or "", len(code_by_date))
        else:
            with suppress(ValueError):
                seconds[index] = parse_number(cell)
    if len(code_by_date) == 1:
        return TimeCells(seconds, has_date=False)
    midnights = np.array([np.nan, *_parse_dates(list(code_by_date)[1:], date_order)])
    return TimeCells(seconds + midnights[codes], has_date=True)


def _match_time_cell(text: str) -> re.Match[str] | None:
    return _TIME_CELL.fullmatch(text) if len(text) <= _MAX_CELL_LENGTH else None


def _compute_seconds(match: re.Match[str]) -> float:
    """Return the seconds since midnight in UTC, or the duration."""
    days, date, first, second, third, fraction, half, sign, zone_hours, zone_minutes = (
        match.groups()
    )
    parts = [int(first or 0), int(second or 0), int(third or 0)]
    hours, minutes, seconds = parts if third or date or half else [0, *parts[:2]]
    if half:
        hours = hours % 12 + 12 * (half.lower() == "p")
    if sign:
        minutes -= int(f"{sign}1") * (60 * int(zone_hours) + int(zone_minutes or 0))
    hours += 24 * int(days or 0)
    return (hours * 60 + minutes) * 60 + seconds + float(f"0.{fraction or 0}")


def _parse_dates(dates: Sequence[str], date_order: str | None) -> Array:
    """Return the Unix seconds at which each of the distinct `dates` starts; NaN if it is none."""
    day_first, month_first = (
        np.array([_parse_date(date, is_day_first=flag) for date in dates]) for flag in (True, False)
    )
    excess = np.isnan(day_first).sum() - np.isnan(month_first).sum()
    if excess or np.array_equal(day_first, month_first, equal_nan=True):
        return month_first if excess > 0 else day_first
    if date_order or "." in dates[0]:
        return month_first if date_order == "month_first" else day_first
    # Successive days in one order are a month apart in the other.
    spans = [np.nanmax(days) - np.nanmin(days) for days in (day_first, month_first)]
    if min(spans) * 10 < max(spans):
        return day_first if spans[0] < spans[1] else month_first
    raise AmbiguousDateError(f"{dates[0]} may have the day or the month first")


def _parse_date(date: str, *, is_day_first: bool) -> float:
    parts = re.findall(r"[^\W_]+", date)
    if len(parts[0]) == 4 and parts[0].isdecimal():
        pattern = "%Y %m %d"
    else:
        order = "%d %m" if is_day_first else "%m %d"
        order = "%b %d" if parts[0].isalpha() else "%d %b" if parts[1].isalpha() else order
        pattern = f"{order} {'%Y' if len(parts[2]) == 4 else '%y'}"
    try:
        text = " ".join(part[:3] if part.isalpha() else part for part in parts)
        return datetime.strptime(text, pattern).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return np.nan
