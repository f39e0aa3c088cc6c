"""RAVDESS: acted emotional speech and song (Livingstone and Russo 2018)."""

from collections import defaultdict
from pathlib import Path

from polycue.corpus.recipes.common import Download, find_files
from polycue.records import Corpus, Recording, Source

PARAMS = {
    "streams": {"face": {"kind": "face"}, "audio": {"kind": "audio"}},
    "tasks": {"emotion": {"kind": "classify"}},
    "splits": {"protocol": "kfold", "folds": 5},
}
RECORD_URL = "https://zenodo.org/records/1188976"
MD5_BY_ACTOR = (
    *("3c8ececaf392b4a9b11b32271f4f6d01", "a6f40d413b2e6ef25b3a595099e59abb"),
    *("68fa240ddd8a3cc410c64efe5fb2b0e4", "013eed832af1f7e97082aae398a00dbe"),
    *("b00e17d61374ef6ba86fef35d50a20fb", "3c42877921cc08cfb5c841a0f2cb94a7"),
    *("bdd29bfe082f80361ec6b589845c283d", "bed5f43d9c18e177e34d4bc1ed9b6d77"),
    *("775da349c50bf915a1bbcb37379bd092", "70199d1c6902f76e17df308d5c41fa01"),
    *("824504aa41a8fd575e5459d5701dd378", "2a1f0ddc0ca207beedee6ce2ea863ad7"),
    *("c5f2fd4fd77941636947620368c612b5", "466d31f4cce92a14b1f4ee884bbdf7d7"),
    *("4b3b9bc8473e86f884630f2506684887", "a63c54570ebbe6bd616d0dced5630f7e"),
    *("8b7ae3e5a85d2874ac8e1195e722e047", "fef2131ac361da182c0cb85f3d8e8a6c"),
    *("abb97d97d8c4e88c866cee1cea9d06d6", "5ddfb22770093bafebdefe8faa449f48"),
    *("d810cf2ff6863ef91306fc7a16d74fbb", "fee55f72c9871401f23d4b167de3217d"),
    *("b31e8c8904e66102e7a951694db752d6", "eef90e806c9179bc5b4b098d03647ae3"),
)
DOWNLOAD = Download(
    "about 13 GB of speech videos",
    "CC BY-NC-SA 4.0, so no commercial use",
    {
        f"{RECORD_URL}/files/Video_Speech_Actor_{actor:02}.zip": f"md5:{digest}"
        for actor, digest in enumerate(MD5_BY_ACTOR, 1)
    },
)
EMOTIONS = ("neutral", "calm", "happy", "sad", "angry", "fearful", "disgust", "surprised")
# Each recording is released with video and audio (01), video only (02) and audio only (03).
STREAMS_BY_MODALITY = {"1": ("face", "audio"), "2": ("face",), "3": ("audio",)}


def read(directory: Path) -> Corpus:
    """Read one recording per performance, from any of its three released files."""
    sources_by_id: dict[str, dict[str, Source]] = defaultdict(dict)
    pattern = r"0([123])-(0[12]-0[1-8]-0[12]-\d\d-\d\d-\d\d)\.(?:mp4|wav)"
    for path, match in find_files(directory, pattern, example="01-01-06-01-02-01-12.mp4"):
        for stream in STREAMS_BY_MODALITY[match[1]]:
            sources_by_id[match[2]].setdefault(stream, Source(path))
    recordings = []
    for recording_id, sources in sorted(sources_by_id.items()):
        channel, emotion, intensity, statement, _, actor = recording_id.split("-")
        columns = {
            "emotion": EMOTIONS[int(emotion) - 1],
            "channel": "speech" if channel == "01" else "song",
            "intensity": "normal" if intensity == "01" else "strong",
            "statement": statement,
            "sex": "male" if int(actor) % 2 else "female",
        }
        recordings.append(Recording(recording_id, actor, actor, sources, columns=columns))
    return Corpus(tuple(recordings))
