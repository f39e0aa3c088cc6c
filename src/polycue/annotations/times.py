"""Parse the time columns of an annotation table."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from polycue.annotations.columns import counts_frames
from polycue.media.names import SECONDS_PER_UNIT, split_words
from polycue.media.tables.numeric import parse_seconds, parse_time_unit
from polycue.records import SECONDS_PER_DAY

MIN_UNIX_SECONDS = 1e8
"""Later times (from 1973) are on the wall clock, since no recording lasts for three years."""
PAL_RATE = 25
_CALENDAR_REGEX = re.compile(r"(?i)\d[-/.]\w+[-/.]\d+[ T,]+\d+:\d|\d\s*[ap]\.?m\b|\d{4},? \d+:\d")
_TIME_CODE_REGEX = re.compile(r"(\d+:\d\d:\d\d):(\d\d)")
_UNIT_SUFFIX_REGEX = re.compile(r"([\d.,]+) ?([a-zμ]+)")
_MINUTES_REGEX = re.compile(r"(\d+) ?(?:m|min|') ?([\d.,]+) ?(?:s|sec|\")?")


def is_calendar_time(cell: str) -> bool:
    """Return whether `cell` has a date, or AM or PM."""
    return bool(_CALENDAR_REGEX.search(cell[:60]))


def parse_time(cell: str, name: str, separator: str | None, *, rate: float = math.nan) -> float:
    """Parse a time or a duration as seconds; a missing value gives NaN.

    Parameters
    ----------
    cell
        Such as `83.5`, `83.5 s`, `1:23.5`, `1m23.5s` or the time code `00:01:23:12`.
    name
        The column's name, which may state a unit, or that it counts frames.
    separator
        The table's decimal separator, if it is known.
    rate
        Frames per second.

    Raises
    ------
    ValueError
        If `cell` is no time, or counts frames and `rate` is not positive.
    """
    words, unit, has_frames = _parse_column_name(name)
    time_code = _TIME_CODE_REGEX.fullmatch(cell)
    if time_code or (has_frames and cell and ":" not in cell):
        rate = PAL_RATE if "pal" in words else rate
        if not rate > 0:
            raise ValueError(f"{name} counts frames; add a column fps with the video's frame rate")
        if time_code:
            return parse_seconds(time_code[1]) + int(time_code[2]) / rate
        return parse_seconds(cell, separator) / rate
    if cell.count(":") == 1 and words[-2:] == ["hh", "mm"]:
        cell += ":00"
    if "m.ss" in name.casefold() and (match := re.fullmatch(r"(\d+)(?:[.,](\d\d?))?", cell)):
        cell = f"{match[1]}:{match[2] or '':0<2}"  # A spreadsheet shows 1.30 as 1.3.
    cell = re.sub(r"^(\d+:\d\d:\d\d):(?=\d{3}$)", r"\1.", cell)  # Datavyu's milliseconds.
    if match := _MINUTES_REGEX.fullmatch(cell):
        return 60 * float(match[1]) + parse_seconds(match[2], separator)
    if (match := _UNIT_SUFFIX_REGEX.fullmatch(cell)) and match[2] in SECONDS_PER_UNIT:
        cell, unit = match[1], SECONDS_PER_UNIT[match[2]]
    seconds = parse_seconds(cell, separator, unit=unit or 1.0)
    for _ in range(3):  # Unix time in milliseconds, microseconds or nanoseconds.
        if unit is None and seconds > 1000 * MIN_UNIX_SECONDS:
            seconds /= 1000
    return seconds


@lru_cache
def _parse_column_name(name: str) -> tuple[list[str], float | None, bool]:
    """Return the name's words, its seconds per unit if any, and whether it counts frames."""
    words = split_words(name)
    # In `mm:ss.ms` and ELAN's `ss.msec`, the last word names the fraction and not the unit.
    return words, 1.0 if "ss" in words else parse_time_unit(name), counts_frames(name)


def find_midnight(times: Sequence[float]) -> float:
    """Return the time of day before which one recording's `times` belong to the next day.

    They do if the first of `times` is in the evening, and over 12 hours separate them from it and
    its neighbours. Otherwise the result is 0.
    """
    ordered = sorted(times)
    if not ordered or ordered[-1] >= SECONDS_PER_DAY or times[0] < SECONDS_PER_DAY / 2:
        return 0.0
    gap, later = max(((b - a, b) for a, b in pairwise(ordered)), default=(0, 0))
    return later if gap > SECONDS_PER_DAY / 2 and times[0] >= later else 0.0
