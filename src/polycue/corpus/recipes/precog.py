"""PRECOG: unsegmented Kinect recordings of punches and kicks (Jardim 2016)."""

from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.corpus.recipes.common import (
    Download,
    find_files,
    get_split_by_parity,
    merge_frame_labels,
)
from polycue.media.tables.delimited import read_text
from polycue.records import Corpus, Recording, Source

RATE = 30
PARAMS = {
    "streams": {
        "skeleton": {"kind": "skeleton", "rate": RATE, "layout": "kinect_v1", "up_axis": "y"}
    },
    "tasks": {"action": {"kind": "segment"}},
    "splits": {"protocol": "column"},
}
DOWNLOAD = Download(
    "12 MB of skeletons, in a repository that also holds a viewer",
    "MIT licence",
    {"https://github.com/DavidJardim/precog_dataset_16/archive/HEAD.zip": None},
)


def _read_rows(path: Path) -> list[list[str]]:
    """Read each frame's twenty `x y z` cells and its label."""
    return [line.split(";") for line in read_text(path).splitlines()[1:] if line.strip()]


def joints(path: Path) -> Array:
    """Read joint positions, (T, 20, 3), in metres."""
    return np.array([[cell.split() for cell in row[:20]] for row in _read_rows(path)], float)


def read(directory: Path) -> Corpus:
    """Read one recording per sequence and subject. Label 0 is background; odd subjects train."""
    recordings = []
    for path, match in find_files(directory, r"Seq(\d+)_(\d+)\.csv", example="Seq1_1.csv"):
        sequence, subject = match.groups()
        labels = [row[-1].strip().lstrip("0") for row in _read_rows(path)]
        recordings.append(
            Recording(
                path.stem,
                subject,
                subject,
                {"skeleton": Source(path, reader=f"{__name__}:joints")},
                get_split_by_parity(subject),
                {"sequence": sequence},
                merge_frame_labels(labels, rate=RATE, tier="action", path=path),
            )
        )
    return Corpus(tuple(recordings))
