"""Head and hand trackers in virtual reality (Moore et al. 2023, in the kinematic-maze format)."""

from pathlib import Path

from polycue.corpus.recipes.common import find_files
from polycue.records import Corpus, Recording, Source

TRACKERS = ("head", "left_hand", "right_hand")
COLUMN_SUFFIXES = ("pos_x", "pos_y", "pos_z", "rot_x", "rot_y", "rot_z", "rot_w")
PARAMS = {
    "streams": {
        tracker: {
            "kind": "tracker",
            "columns": [f"{tracker}_{suffix}" for suffix in COLUMN_SUFFIXES],
        }
        for tracker in TRACKERS
    },
    "tasks": {"motion": {"kind": "forecast"}},
    "splits": {"protocol": "time", "train_share": 0.7},
}


def read(directory: Path) -> Corpus:
    """Read one recording per table. Each counts as a separate subject."""
    return Corpus(
        tuple(
            Recording(path.stem, path.stem, path.stem, dict.fromkeys(TRACKERS, Source(path)))
            for path, _ in find_files(directory, r".+\.csv", example="head_and_hands.csv")
        )
    )
