"""Gesture Phase Segmentation: six joints of storytellers (Madeo, Lima and Peres 2013).

The timestamps jump by 40 s in most files, so they are replaced by the Kinect's nominal rate.
"""

from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.corpus.recipes.common import Download, find_files, merge_frame_labels
from polycue.media.tables.delimited import read_table
from polycue.records import Corpus, Recording, Source

RATE = 30
JOINTS = ("hand_left", "hand_right", "head", "hip_center", "wrist_left", "wrist_right")
LAYOUT = {name: index for index, name in enumerate(JOINTS)}
PARAMS = {
    "streams": {"skeleton": {"kind": "skeleton", "rate": RATE, "layout": LAYOUT, "up_axis": "y"}},
    "tasks": {"phase": {"kind": "segment"}},
    "splits": {"protocol": "leave_one_out"},
}
DOWNLOAD = Download(
    "about 2 MB",
    "CC BY 4.0",
    {"https://archive.ics.uci.edu/static/public/302/gesture+phase+segmentation.zip": None},
)


def joints(path: Path) -> Array:
    """Read the positions of `JOINTS`, (T, 6, 3). The files call `hip_center` the spine."""
    rows = read_table(path, required=("phase",)).rows
    return np.array([cells[:18] for _, cells in rows], float).reshape(-1, 6, 3)


def read(directory: Path) -> Corpus:
    """Read one recording per raw file, whose first letter is the subject."""
    recordings = []
    for path, match in find_files(directory, r"(([a-z])\d)_raw\.csv", example="a1_raw.csv"):
        recording_id, subject = match.groups()
        phases = read_table(path, required=("phase",)).get_column("phase")
        labels = [phase.replace("Preparação", "Preparation") for phase in phases]
        segments = merge_frame_labels(labels, rate=RATE, tier="phase", path=path)
        sources = {"skeleton": Source(path, reader=f"{__name__}:joints")}
        recordings.append(Recording(recording_id, subject, subject, sources, segments=segments))
    return Corpus(tuple(recordings))
