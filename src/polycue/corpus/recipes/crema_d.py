"""CREMA-D: acted emotions in twelve sentences (Cao et al. 2014)."""

from collections import defaultdict
from pathlib import Path

from polycue.corpus.recipes.common import find_files
from polycue.records import Corpus, Recording, Source

PARAMS = {
    "streams": {"face": {"kind": "face"}, "audio": {"kind": "audio"}},
    "tasks": {"emotion": {"kind": "classify"}},
    "splits": {"protocol": "kfold", "folds": 5},
}
EMOTIONS = {
    "ANG": "anger",
    "DIS": "disgust",
    "FEA": "fear",
    "HAP": "happy",
    "NEU": "neutral",
    "SAD": "sad",
}
LEVELS = {"LO": "low", "MD": "medium", "HI": "high"}
FAULTY_CLIPS = ("1064_IEO_DIS_MD", "1064_TIE_SAD_XX", "1076_MTI_NEU_XX", "1076_MTI_SAD_XX")
"""The authors list these as faulty: too short, silent, or a compilation of other clips."""


def read(directory: Path) -> Corpus:
    """Read one recording per clip, except `FAULTY_CLIPS`. Audio is from the WAV file, if any."""
    sources_by_id: dict[str, dict[str, Source]] = defaultdict(dict)
    pattern = rf"\d{{4}}_[A-Z]{{3}}_(?:{'|'.join(EMOTIONS)})_[A-Z]+\.(?:flv|mp4|mp3|wav)"
    for path, _ in find_files(directory, pattern, example="1001_DFA_ANG_XX.flv"):
        sources, suffix = sources_by_id[path.stem], path.suffix.lower()
        if suffix in (".flv", ".mp4"):
            sources["face"] = Source(path)
        if suffix == ".wav" or "audio" not in sources:
            sources["audio"] = Source(path)
    recordings, notes = [], []
    for recording_id, sources in sources_by_id.items():
        if recording_id.upper() in FAULTY_CLIPS:
            notes.append(f"{recording_id} is left out: the authors of CREMA-D list it as faulty")
            continue
        actor, sentence, emotion, level = recording_id.upper().split("_")
        columns = {
            "emotion": EMOTIONS[emotion],
            "sentence": sentence,
            "level": LEVELS.get(level, "unspecified"),
        }
        recordings.append(Recording(recording_id, actor, actor, sources, columns=columns))
    return Corpus(tuple(recordings), tuple(notes))
