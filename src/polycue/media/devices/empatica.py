"""Empatica E4 exports, as their `info.txt` describes them.

Row 1 is the start, in Unix seconds or as a date, and row 2 the sample rate. IBI.csv has no rate:
each row is the time of a beat and the seconds since the previous one.
"""

import re
from pathlib import Path

from polycue.errors import InputError
from polycue.media.devices.text_file import open_text_file
from polycue.media.tables.dates import parse_time_cells
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

FORMAT_NAME = "Empatica E4"
SIGNATURE = re.compile(
    r'\s*"?((?:[12]\d{9}|\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d)(?:[.,]\d+)?)"?'
    r'(?:[,;\t] *"?IBI\b'
    r'|(?:[,;\t] *"?\1"?)*+[,;\t ]*[\r\n]+"?([1-9]\d?(?:[.,]0+)?)"?'
    r'(?:[,;\t] *"?\2"?)*+[,;\t ]*(?:[\r\n]|\Z))'
)
COMPANION_FILES = {
    "tags.csv": "the times at which the button of an Empatica E4 was pressed",
    "info.txt": "the description of an Empatica E4 export",
}
_CHANNEL_BY_RATE = {1.0: "hr", 64.0: "bvp"}
"""EDA.csv and TEMP.csv have the same header, and a channel's name never depends on the path."""


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read ACC.csv (in 1/64 g), BVP.csv, EDA.csv, HR.csv, IBI.csv or TEMP.csv."""
    file = open_text_file(path, stream.encoding)
    rows = [(index, [cell for cell in cells if cell]) for index, cells in enumerate(file.rows)]
    rows = [(index, cells) for index, cells in rows if cells]
    if not rows or (len(rows) == 1 and "IBI" not in rows[0][1]):
        raise InputError(f"{path}: an Empatica E4 file starts with a row of times and one of rates")
    start_row, start_cells = rows[0]
    start = parse_time_cells(start_cells[:1])
    clock_start = float(start.seconds[0])
    if not (start.has_date and clock_start > 0):
        clock_start = file.parse_positive_number(start_cells[0], start_row)
    if "IBI" in start_cells:
        times, intervals = file.parse_numbers(start_row + 1, ["time", "ibi"]).T
        return [Samples(FORMAT_NAME, ["ibi"], intervals[:, None], times, clock_start=clock_start)]
    rate_row, rate_cells = rows[1]
    rate = file.parse_positive_number(rate_cells[0], rate_row)
    names = ["x", "y", "z"] if len(start_cells) == 3 else [_CHANNEL_BY_RATE.get(rate, "value")]
    values = file.parse_numbers(rate_row + 1, names)
    return [Samples(FORMAT_NAME, names, values, rate=rate, clock_start=clock_start)]
