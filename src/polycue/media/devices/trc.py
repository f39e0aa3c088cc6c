"""TRC marker files, as OpenSim, Motion Analysis, OpenCap and Pose2Sim write them."""

import re
from pathlib import Path

from polycue.errors import InputError
from polycue.media.devices.individuals import split_markers
from polycue.media.devices.text_file import open_text_file
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

FORMAT_NAME = "TRC"
SIGNATURE = re.compile(r"\s*PathFileType\b")


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read the markers. Their names are in the row `Frame#`, above a row of axes."""
    file = open_text_file(path, stream.encoding)
    name_row = file.find_row("Frame#")
    if not (labels := [cell for cell in file.rows[name_row][2:] if cell]):
        raise InputError(f"{path}, row {name_row + 1}: names no marker")
    names = ["Frame#", "Time", *(label for label in labels for _ in "xyz")]
    table = file.parse_numbers(name_row + 2, names)
    position = table[:, 2:].reshape(len(table), len(labels), 3)
    return split_markers(Samples(FORMAT_NAME, [], table, table[:, 1]), labels, position, stream)
