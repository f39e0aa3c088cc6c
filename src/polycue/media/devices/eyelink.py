"""The samples in SR Research EyeLink's ASC files, which its converter `edf2asc` writes."""

import re
from pathlib import Path

import numpy as np

from polycue.errors import InputError
from polycue.media.devices.text_file import TextFile, open_text_file
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

FORMAT_NAME = "EyeLink"
SIGNATURE = re.compile(r"SR_RESEARCH|\s*\*\* (CONVERTED FROM|DATE: .{0,40}\s+\*\* TYPE: EDF_FILE)")


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read gaze and pupil size, with times from the first sample. Events are left out."""
    with path.open("rb") as binary_file:
        if binary_file.read(11) == b"SR_RESEARCH":
            raise InputError(f"{path}: EyeLink's binary format; convert it with `edf2asc`")
    text = open_text_file(path, stream.encoding).text
    layouts = [line.split() for line in re.findall(r"(?m)^SAMPLES[ \t].*", text)]
    is_binocular = {"LEFT" in words and "RIGHT" in words for words in layouts}
    if len(is_binocular) != 1:
        raise InputError(f"{path}: has no samples, or both monocular and binocular recordings")
    eyes = ["left_", "right_"] if is_binocular.pop() else [""]
    names = [f"{eye}{quantity}" for eye in eyes for quantity in ("gaze_x", "gaze_y", "pupil")]
    # Each other line becomes blank, which keeps the row numbers. A lost value is a full stop.
    sample_pattern = rf"(?m)^(?:(\d[\d.]*(?:\t[^\t\n]*){{{len(names)}}}).*|.*)"
    rows = re.sub(r"\t *\.(?=\s|\Z)", "\t", re.sub(sample_pattern, r"\1", text))
    table = TextFile(path, rows, delimiter="\t").parse_numbers(0, ["time", *names])
    eye_values = table[:, 1:].reshape(len(table), len(eyes), 3)
    values = np.where(eye_values[..., 2:] == 0, np.nan, eye_values).reshape(len(table), len(names))
    omitted = {"messages, fixations, saccades and blinks": "they are events"}
    return [
        Samples(FORMAT_NAME, names, values, (table[:, 0] - table[:1, 0]) / 1000, omitted=omitted)
    ]
