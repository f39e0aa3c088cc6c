"""CSV exports of ActiGraph's ActiLife: raw acceleration, or counts per epoch.

Ten header rows give the start and the rate or epoch. Column names and timestamps are optional.
"""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from polycue.errors import InputError
from polycue.media.devices.text_file import open_text_file
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT_NAME = "ActiGraph"
SIGNATURE = re.compile(r'\s*("?sep=."?\s+)?"?-+ Data (Table )?File Created By ActiGraph', re.I)
_DATE_TIME_PATTERN = re.compile(
    r"(\d{1,4})\D{1,2}(\d\d?)\D{1,2}(\d{1,4})\D{1,3}(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?) ?([AP]M)?"
)
_DEFAULT_NAMES = {
    "raw": ["Accelerometer X", "Accelerometer Y", "Accelerometer Z"],
    "counts": ["Axis1", "Axis2", "Axis3"],
}


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read an export. A raw sample of (0, 0, 0) is ActiLife's filling of a gap, and is missing."""
    file = open_text_file(path, stream.encoding)
    lines = [" ".join(cells).strip() for cells in file.rows]
    end = next((index for index, line in enumerate(lines) if re.fullmatch("-{5,}", line)), 0)
    header = "\n".join(lines[:end])
    epoch = re.search(r"Epoch Period \(.*\) (\d\d?):(\d\d):(\d\d)", header)
    epoch_seconds = int(epoch[1]) * 3600 + int(epoch[2]) * 60 + int(epoch[3]) if epoch else 0
    stated_rate = re.search(r" at ([1-9]\d{0,4}) Hz", header)
    rate = 1 / epoch_seconds if epoch_seconds else stated_rate and float(stated_rate[1])
    first_row = next((index for index in range(end + 1, len(lines)) if lines[index]), None)
    if not rate or first_row is None:
        raise InputError(f"{path}: the ActiGraph header states no rate or epoch, or has no data")

    cells = [cell for cell in file.rows[first_row] if cell]
    if cells[0][0].isalpha():
        names, first_row = cells, first_row + 1
        time_count = sum(name.casefold() in ("timestamp", "date", "time") for name in names[:2])
        names = names[time_count:]
    else:
        time_count = max((i + 1 for i, cell in enumerate(cells[:2]) if ":" in cell), default=0)
        extra_names = [f"column {index + 1}" for index in range(time_count + 3, len(cells))]
        names = _DEFAULT_NAMES["counts" if epoch_seconds else "raw"] + extra_names
        names = names[: len(cells) - time_count]
    table = file.parse_cells(first_row, time_count + len(names))
    values = file.convert_to_numbers(table.iloc[:, time_count:], names)
    if not epoch_seconds:
        values[~values[:, :3].any(axis=1)] = np.nan

    date_format = re.search(r"date format (\S)", header)
    is_day_first = date_format[1] == "d" if date_format else stream.date_order == "day_first"
    start = [re.search(f"Start {field} (.+)", header) for field in ("Date", "Time")]
    clock_start = _parse_date_time(" ".join(match[1] for match in start if match), is_day_first)
    times = None
    if time_count and len(table):
        # Timestamps are rounded and slow to parse, so they count only if rows were removed.
        first, last = _parse_timestamps(table.iloc[[0, -1], :time_count], is_day_first)
        clock_start = clock_start if np.isnan(first) else first
        if abs(last - first - (len(table) - 1) / rate) > 1:
            times = np.array(_parse_timestamps(table.iloc[:, :time_count], is_day_first)) - first
    is_date_known = (date_format or stream.date_order) and np.isfinite(clock_start)
    return [
        Samples(
            FORMAT_NAME,
            names,
            values,
            times,
            rate=rate,
            clock_start=clock_start if is_date_known else None,
        )
    ]


def _parse_timestamps(columns: DataFrame, is_day_first: bool) -> list[float]:
    rows = columns.itertuples(index=False)
    return [_parse_date_time(" ".join(map(str, row)), is_day_first) for row in rows]


def _parse_date_time(text: str, is_day_first: bool) -> float:
    """Return the Unix seconds of a date and time, as if in UTC; NaN if `text` is none."""
    if not (match := _DATE_TIME_PATTERN.match(text)):
        return np.nan
    first, second, third, hour, minute = map(int, match.groups()[:5])
    if len(match[1]) == 4:
        year, month, day = first, second, third
    else:
        day, month = (first, second) if is_day_first else (second, first)
        year = third + 2000 * (third < 100)
    if match[7]:
        hour = hour % 12 + 12 * (match[7] == "PM")
    try:
        start_of_minute = datetime(year, month, day, hour, minute, tzinfo=UTC).timestamp()
    except ValueError:
        return np.nan
    return start_of_minute + float(match[6].replace(",", "."))
