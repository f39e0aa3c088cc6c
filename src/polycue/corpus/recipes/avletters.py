"""AVLetters: lip images and MFCCs of spoken letters (Matthews et al. 2002)."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.corpus.recipes.common import find_files
from polycue.media.arrays import read_array
from polycue.records import Corpus, Recording, Source

PARAMS = {
    "streams": {"lips": {"kind": "crop", "rate": 25}, "audio": {"kind": "signal"}},
    "tasks": {"letter": {"kind": "classify"}},
    "splits": {"protocol": "column", "subject_dependent": True},
}


def lips(path: Path) -> Array:
    """Read grey images, (T, 60, 80) uint8, stored as one Fortran-ordered column per frame."""
    columns = read_array(Source(path), "vid")
    images = columns.T.reshape(-1, 80, 60).transpose(0, 2, 1)
    return np.ascontiguousarray(np.rint(images).clip(0, 255), np.uint8)


def read(directory: Path) -> Corpus:
    """Read one recording per letter, repetition and speaker; repetition 3 is the test data."""
    sources_by_key: dict[tuple[str, ...], dict[str, Source]] = defaultdict(dict)
    pattern = r"([A-Z])([123])_([A-Z]+)(?:-lips\.mat|\.mfcc)"
    for path, match in find_files(directory, pattern, example="A1_Anya-lips.mat"):
        if path.suffix.lower() == ".mat":
            sources_by_key[match.groups()]["lips"] = Source(path, reader=f"{__name__}:lips")
        else:
            sources_by_key[match.groups()]["audio"] = Source(path)
    return Corpus(
        tuple(
            Recording(
                f"{letter}{repetition}_{speaker}",
                speaker,
                speaker,
                sources,
                "test" if repetition == "3" else "train",
                {"letter": letter},
            )
            for (letter, repetition, speaker), sources in sources_by_key.items()
        )
    )
