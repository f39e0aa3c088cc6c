"""UTD-MHAD: actions from a Kinect and a wearable sensor (Chen, Jafari and Kehtarnavaz 2015)."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.corpus.recipes.common import Download, find_files, get_split_by_parity
from polycue.media.arrays import read_array
from polycue.records import Corpus, Recording, Source

PARAMS = {
    "dataset": {"stretch": True},
    "streams": {
        "skeleton": {"kind": "skeleton", "rate": 30, "layout": "utd_mhad", "up_axis": "y"},
        "inertial": {"kind": "signal", "rate": 50},
    },
    "tasks": {"action": {"kind": "classify"}},
    "splits": {"protocol": "column"},
}
DOWNLOAD = Download(
    "about 20 MB, without depth",
    "no licence stated; cite Chen, Jafari and Kehtarnavaz, ICIP 2015",
    {
        "https://personal.utdallas.edu/~kehtar/UTD-MAD/Skeleton.zip": None,
        "https://personal.utdallas.edu/~kehtar/UTD-MAD/Inertial.zip": None,
    },
)
ACTIONS = (
    *("swipe_left", "swipe_right", "wave", "clap", "throw", "arm_cross", "basketball_shoot"),
    *("draw_x", "draw_circle_cw", "draw_circle_ccw", "draw_triangle", "bowling", "boxing"),
    *("baseball_swing", "tennis_swing", "arm_curl", "tennis_serve", "push", "knock", "catch"),
    *("pickup_throw", "jog", "walk", "sit_to_stand", "stand_to_sit", "lunge", "squat"),
)


def frames(path: Path) -> Array:
    """Read joints (T, 20, 3) or depth maps (T, 240, 320), both stored with time last."""
    return np.ascontiguousarray(np.moveaxis(read_array(Source(path)), -1, 0))


def read(directory: Path) -> Corpus:
    """Read one recording per action, subject and trial; odd subjects train."""
    sources_by_key: dict[tuple[str, ...], dict[str, Source]] = defaultdict(dict)
    pattern = r"a(1?[1-9]|10|2[0-7])_s(\d+)_t(\d+)_(skeleton|inertial|depth)\.mat"
    for path, match in find_files(directory, pattern, example="a1_s1_t1_skeleton.mat"):
        stream = match[4].lower()
        reader = None if stream == "inertial" else f"{__name__}:frames"
        sources_by_key[match.groups()[:3]][stream] = Source(path, reader=reader)
    return Corpus(
        tuple(
            Recording(
                f"a{action}_s{subject}_t{trial}",
                subject,
                subject,
                sources,
                get_split_by_parity(subject),
                {"action": ACTIONS[int(action) - 1]},
            )
            for (action, subject, trial), sources in sources_by_key.items()
        )
    )
