"""Read what the lines above a table's header state: its rate, its start and its channels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polycue.media.names import SECONDS_PER_UNIT
from polycue.media.tables.dates import DATE_PATTERN, AmbiguousDateError, parse_time_cells
from polycue.media.tables.rows import Row

_MAX_LINE_LENGTH = 4000
_NUMBER = r"(\d{1,9}(?:[.,]\d+)?(?:e[-+]?\d\d?\d?)?)"
_SEPARATOR = r"""["' ]*(?:[(\[_]\w+[)\]]?)?[\s:=,;"']*"""
_RATE = re.compile(
    r"(?:(?:sampl\w*|frame|update|data|output|acquisition|measurement|capture|recording)[ _]?"
    rf"(?:rate|freq\w*)|abtastrate|\b(?:fs|fps|srate)|^\W*(?:rate|frequency)){_SEPARATOR}"
    rf"{_NUMBER} ?(khz)?|(?:sampled|recorded) at {_NUMBER} ?(k)?hz",
    re.I,
)
_INTERVAL = re.compile(
    rf"(?:^\W*|sampl\w*[ _]?)(?:interval|period|dt){_SEPARATOR}{_NUMBER}\s*(\w+)"
    rf"|^\W*{_NUMBER} ?(\w+)/sample",
    re.I,
)
_MISSING_CODE = re.compile(
    rf"(?:missing|invalid|no ?data)\w*(?:[ _]\w+)?{_SEPARATOR}(-{_NUMBER})", re.I
)
_START_KEY = re.compile(r"\W*(?:\w+[ _])?(?:start|recording on|recorded)", re.I)
_START_TIME = r"\d\d?:\d\d:\d\d(?:[.,:]\d+)?(?: ?[ap]m)?(?: ?[+-]\d\d:?\d\d)?"


@dataclass(frozen=True)
class Preamble:
    """The facts that a table's metadata lines state. Each may be absent."""

    rate: float | None = None
    """Samples per second."""
    clock_start: float | None = None
    """The start of the recording, in Unix seconds."""
    date_order: str | None = None
    missing_values: tuple[float, ...] = ()


def parse_preamble(rows: Sequence[Row], date_order: str | None = None) -> Preamble:
    """Search the metadata `rows`. `date_order` is used unless they state one themselves."""
    lines = [" ".join(cells).strip()[:_MAX_LINE_LENGTH] for _, cells in rows]
    date_order = find_date_order("\n".join(lines)) or date_order
    codes = [_to_float(match[1]) for line in lines for match in _MISSING_CODE.finditer(line)]
    return Preamble(_find_rate(lines), _find_start(lines, date_order), date_order, tuple(codes))


def find_date_order(text: str) -> str | None:
    """Return the order in a format such as `dd/MM/yyyy` within `text`, or None."""
    match = re.search(r"\b(?:(d)d?[-/.]mm?|mm?[-/.]dd?)[-/.]yy", text, re.I)
    return ("day_first" if match[1] else "month_first") if match else None


def find_channel_names(rows: Sequence[Row]) -> list[str]:
    """Return the names of the last columns, as LabChart, OpenSignals or Qualisys do; or none."""
    for _, cells in rows:
        if re.fullmatch(r"channel ?(?:title|name)s?[=:]", cells[0].strip(), re.I):
            return [cell.strip() for cell in cells[1:] if cell.strip()]
        if cells[0] == "MARKER_NAMES":
            return [f"{marker}_{axis}" for marker in filter(None, cells[1:]) for axis in "xyz"]
        if lists := re.findall(r'column"?: ?\[([^\]]*)\]', ",".join(cells)):
            return [name.strip('" ') for names in lists for name in names.split(",")]
    return []


def _find_rate(lines: Sequence[str]) -> float | None:
    """Return the stated rate; None if none is stated, or several."""
    rates = set()
    for line in lines:
        for match in _RATE.finditer(line):
            rates.add(_to_float(match[1] or match[3]) * (1000 if match[2] or match[4] else 1))
        for match in _INTERVAL.finditer(line):
            unit = SECONDS_PER_UNIT.get((match[2] or match[4]).casefold(), 0)
            interval = _to_float(match[1] or match[3]) * unit
            rates.add(1 / interval if interval else 0)
    rates = {round(rate, 6) for rate in rates if 1e-4 < rate < 1e7}
    return rates.pop() if len(rates) == 1 else None


def _find_start(lines: Sequence[str], date_order: str | None) -> float | None:
    """Return the start's Unix seconds, if its date and time are both stated and unambiguous."""
    text = "\n".join(line for line in lines if _START_KEY.match(line))
    date, time = re.search(DATE_PATTERN, text, re.I), re.search(_START_TIME, text, re.I)
    if not (date and time):
        return None
    try:
        start = parse_time_cells([f"{date[0]} {time[0]}"], date_order).seconds[0]
    except AmbiguousDateError:
        return None
    return float(start) if np.isfinite(start) else None


def _to_float(text: str) -> float:
    return float(re.sub(r"(?<=^[1-9]),(?=000$)", "", text).replace(",", "."))
