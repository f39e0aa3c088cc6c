"""Weka's ARFF files, as openSMILE writes them: attributes, then one row for each frame or file."""

import re
from pathlib import Path

import numpy as np

from polycue.errors import InputError
from polycue.media.devices.limits import MAX_COLUMNS
from polycue.media.devices.text_file import TextFile, open_text_file
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

FORMAT_NAME = "ARFF"
SIGNATURE = re.compile(r"\s*+(?:%[^\r\n]*+\s*+)*+@relation\b", re.IGNORECASE)
_ATTRIBUTE_PATTERN = re.compile(
    r"""^[ \t]*@attribute[ \t]+('[^'\n]*'|"[^"\n]*"|\S+)[ \t]+(\S+)""", re.IGNORECASE | re.MULTILINE
)
_TIME_NAMES = ("frametime", "time", "timestamp")
_BOOKKEEPING_NAMES = ("frameindex", "class", "numeric_class", "label", "id", *_TIME_NAMES)


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read the numeric attributes. `frameTime` gives the times, and a single row needs none."""
    text = open_text_file(path, stream.encoding).text
    if not (marker := re.search(r"^[ \t]*@data\b.*\n?", text, re.IGNORECASE | re.MULTILINE)):
        raise InputError(f"{path}: has no line @data")
    attributes = _ATTRIBUTE_PATTERN.findall(text, 0, marker.start())
    if not 0 < len(attributes) <= MAX_COLUMNS:
        raise InputError(f"{path}: an ARFF file must have 1 to {MAX_COLUMNS:,} attributes")
    names = [name.strip("'\"") for name, _ in attributes]
    keys = [name.casefold() for name in names]
    data = re.sub(r"(?m)^[ \t]*%.*", "", text[marker.end() :])
    if data.lstrip().startswith("{"):
        raise InputError(f"{path}: holds sparse rows; save it as dense ARFF or as CSV")
    row_offset = text.count("\n", 0, marker.end())
    file = TextFile(path, data, row_offset=row_offset, delimiter=",", quote="'")
    cells = file.parse_cells(0, len(names))
    if "name" in keys and (count := cells[keys.index("name")].nunique()) > 1:
        raise InputError(
            f"{path}: holds {count} recordings (attribute name); give each its own output file"
        )
    numeric = [
        index
        for index, (_, type_name) in enumerate(attributes)
        if type_name.casefold() in ("numeric", "real", "integer")
    ]
    table = file.convert_to_numbers(cells[numeric], [names[index] for index in numeric])
    columns = dict(zip(numeric, table.T, strict=True))
    times = next((columns[index] for index in numeric if keys[index] in _TIME_NAMES), None)
    requested = {name.casefold() for name in stream.columns or ()}
    channels = [i for i in numeric if keys[i] not in _BOOKKEEPING_NAMES or keys[i] in requested]
    if not channels:
        raise InputError(f"{path}: has no numeric attribute besides the class and the time")
    channel_set = set(channels)
    return [
        Samples(
            FORMAT_NAME,
            [names[index] for index in channels],
            np.column_stack([columns[index] for index in channels]),
            times if len(table) > 1 else None,
            omitted={
                name: "text, a class or a time"
                for index, name in enumerate(names)
                if index not in channel_set
            },
        )
    ]
