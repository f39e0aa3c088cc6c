"""Acted emotions in Javanese sentences (Arifin et al. 2022)."""

from pathlib import Path

from polycue.corpus.recipes.common import Download, find_files
from polycue.records import Corpus, Recording, Source

PARAMS = {
    "streams": {"face": {"kind": "face"}, "audio": {"kind": "audio"}},
    "tasks": {"emotion": {"kind": "classify"}},
    "splits": {"protocol": "kfold", "folds": 5},
}
DOWNLOAD = Download(
    "a whole repository of videos, size unknown",
    "MIT licence",
    {"https://github.com/2black0/video-emotion-recognition-javanese/archive/HEAD.zip": None},
)
EMOTIONS = ("neutral", "sadness", "happiness", "surprise", "fear", "anger")


def read(directory: Path) -> Corpus:
    """Read one recording per `speaker-sentence-emotion_take.mp4`."""
    recordings = []
    for path, match in find_files(
        directory, r"(\d+)-(\d+)-0([1-6])_\d+\.mp4", example="01-01-01_01.mp4"
    ):
        speaker, sentence, emotion = match.groups()
        sources = {"face": Source(path), "audio": Source(path)}
        columns = {"emotion": EMOTIONS[int(emotion) - 1], "sentence": sentence}
        recordings.append(Recording(path.stem, speaker, speaker, sources, columns=columns))
    return Corpus(tuple(recordings))
