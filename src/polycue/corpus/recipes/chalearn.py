"""ChaLearn Looking at People 2014, track 3: Italian gestures (Escalera et al. 2014).

The release does not identify the performers, so each sample counts as a separate subject.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.corpus.recipes.common import find_files
from polycue.errors import InputError
from polycue.media.tables.delimited import TableFile
from polycue.records import Corpus, Recording, Segment, Source

RATE = 20
PARAMS = {
    "streams": {
        "skeleton": {"kind": "skeleton", "rate": RATE, "layout": "kinect_v1", "up_axis": "y"},
        "audio": {"kind": "audio"},
    },
    "tasks": {"gesture": {"kind": "segment"}},
    "splits": {"protocol": "column"},
}
GESTURES = (
    *("vattene", "vieniqui", "perfetto", "furbo", "cheduepalle", "chevuoi", "daccordo"),
    *("seipazzo", "combinato", "freganiente", "ok", "cosatifarei", "basta", "prendere"),
    *("noncenepiu", "fame", "tantotempo", "buonissimo", "messidaccordo", "sonostufo"),
)
OPTIONAL_FILE_SUFFIXES = {"audio": "audio.wav", "body": "color.mp4"}
LAST_TRAINING_SAMPLE = 470
LAST_VALIDATION_SAMPLE = 700


def joints(path: Path) -> Array:
    """Read world positions, (T, 20, 3): the first three of each joint's nine values."""
    values = np.array([cells for _, cells in TableFile(path).iter_rows()], float)
    return values.reshape(len(values), 20, 9)[:, :, :3]


def _read_gestures(path: Path, frame_count: int) -> Iterator[Segment]:
    """Read rows of `class,first,last`, with frames counted from 1. Other frames are background."""
    rows = []
    for row_number, cells in TableFile(path).iter_rows():
        values = [int(cell) for cell in cells if cell.strip().isdecimal() and len(cell) < 10]
        if len(values) != 3 or not 1 <= values[0] <= len(GESTURES) or values[2] < values[1]:
            raise InputError(
                f"{path}, row {row_number}: expected a class from 1 to 20, a first and a last "
                f"frame; got {','.join(cells)[:80]!r}"
            )
        rows.append((values[1] - 1, values[2], GESTURES[values[0] - 1], row_number))
    previous_stop = 0
    for first_frame, stop_frame, label, row_number in [
        *sorted(rows),
        (frame_count, frame_count, "", 0),
    ]:
        if first_frame > previous_stop:
            yield Segment(previous_stop / RATE, first_frame / RATE, "", "gesture", origin=str(path))
        # A gesture may begin on the frame on which the one before it ends.
        first_frame = max(first_frame, previous_stop)
        if stop_frame > first_frame:
            yield Segment(
                first_frame / RATE,
                stop_frame / RATE,
                label,
                "gesture",
                origin=f"{path}, row {row_number}",
            )
        previous_stop = max(previous_stop, stop_frame)


def _read_frame_count(path: Path) -> int:
    """Read the first number of a `_data.csv` file."""
    text = next((cells[0].strip() for _, cells in TableFile(path).iter_rows()), "")
    if not (text.isdecimal() and len(text) < 10):
        raise InputError(f"{path}: expected the number of frames first; got {text[:80]!r}")
    return int(text)


def read(directory: Path) -> Corpus:
    """Read one recording per unpacked sample, split by its number as in the challenge."""
    recordings = []
    pattern = r"(Sample(\d+))_skeleton\.csv"
    for path, match in find_files(directory, pattern, example="Sample0001_skeleton.csv"):
        name, number = match[1], int(match[2])
        sources = {"skeleton": Source(path, reader=f"{__name__}:joints")}
        for stream, suffix in OPTIONAL_FILE_SUFFIXES.items():
            if (stream_path := path.with_name(f"{name}_{suffix}")).exists():
                sources[stream] = Source(stream_path)
        segments: tuple[Segment, ...] = ()
        if (labels_path := path.with_name(f"{name}_labels.csv")).exists():
            frame_count = _read_frame_count(path.with_name(f"{name}_data.csv"))
            segments = tuple(_read_gestures(labels_path, frame_count))
        split = ("train", "validation", "test")[
            (number > LAST_TRAINING_SAMPLE) + (number > LAST_VALIDATION_SAMPLE)
        ]
        recordings.append(Recording(name, name, name, sources, split, segments=segments))
    return Corpus(tuple(recordings))
