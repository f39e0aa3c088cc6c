"""GRID: six-word sentences on video, with word timings (Cooke et al. 2006)."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from polycue.corpus.recipes.common import find_files
from polycue.errors import InputError
from polycue.media.formats import list_visible_files
from polycue.media.tables.delimited import read_text
from polycue.records import Corpus, Recording, Segment, Source

PARAMS = {
    "streams": {"face": {"kind": "face"}, "audio": {"kind": "audio"}},
    "tasks": {"word": {"kind": "classify", "tier": "word"}, "speech": {"kind": "segment"}},
    "splits": {"protocol": "kfold", "folds": 5, "subject_dependent": True},
}
TICKS_PER_SECOND = 25_000
PAUSE_LABELS = ("sil", "sp")


def _read_segments(path: Path) -> Iterator[Segment]:
    """Read a `word` tier, and a `speech` tier that joins adjacent words. Pauses are background."""
    speech_tier: list[Segment] = []
    for row_number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        origin = f"{path}, row {row_number}"
        match = re.fullmatch(r"(\d{1,12})\s+(\d{1,12})\s+(\S+)", line.strip())
        if not match or int(match[2]) <= int(match[1]):
            raise InputError(
                f"{origin}: expected a start, a later end and a word; got {line[:80]!r}"
            )
        start, end = int(match[1]) / TICKS_PER_SECOND, int(match[2]) / TICKS_PER_SECOND
        word = "" if match[3] in PAUSE_LABELS else match[3]
        yield Segment(start, end, word, "word", origin=origin)
        if word and speech_tier and speech_tier[-1].label and speech_tier[-1].end == start:
            speech_tier[-1] = replace(speech_tier[-1], end=end)
        else:
            speech_tier.append(Segment(start, end, word and "speech", "speech", origin=origin))
    yield from speech_tier


def read(directory: Path) -> Corpus:
    """Read one recording per `<speaker>/<sentence>.mpg`, timed by `<sentence>.align`.

    Most directories of alignments in the Zenodo release have another speaker's name. Each speaker
    said a different set of sentences, so the directories are paired by those.
    """
    find_files(directory, r".+\.mpg", example="s1/bbaf2n.mpg")  # only to raise if there is none
    videos: dict[str, dict[str, Path]] = defaultdict(dict)
    alignments: dict[Path, dict[str, Path]] = defaultdict(dict)
    for path in list_visible_files(directory):
        if path.suffix.lower() == ".mpg":
            videos[path.parent.name][path.stem.lower()] = path
        elif path.suffix.lower() == ".align":
            alignments[path.parent][path.stem.lower()] = path
    pairs = _pair_directories(videos, alignments)
    recordings, notes = [], []
    for speaker, video_paths in videos.items():
        alignment_paths = alignments[pairs[speaker]] if speaker in pairs else {}
        if speaker not in pairs:
            notes.append(f"no directory of alignments has the sentences of {speaker}")
        elif pairs[speaker].name != speaker:
            location = pairs[speaker].relative_to(directory).as_posix()
            notes.append(f"{speaker} is timed by {location}, which has that speaker's sentences")
        for sentence, path in video_paths.items():
            alignment_path = alignment_paths.get(sentence)
            recordings.append(
                Recording(
                    f"{speaker}_{path.stem}",
                    speaker,
                    speaker,
                    {"face": Source(path), "audio": Source(path)},
                    segments=tuple(_read_segments(alignment_path)) if alignment_path else (),
                )
            )
    return Corpus(tuple(recordings), tuple(notes))


def _pair_directories(
    videos: Mapping[str, Collection[str]], alignments: Mapping[Path, Collection[str]]
) -> dict[str, Path]:
    """Return each speaker's directory of alignments. Both mappings hold names of sentences.

    A pair must share half of the sentences of the smaller set. Pairs that share most are formed
    first, and of equal pairs, that in which the path names the speaker.
    """
    candidates = [
        (count, speaker in path.parts[-2:], speaker, path)
        for speaker, sentences in videos.items()
        for path, timed_sentences in alignments.items()
        if (count := sum(sentence in timed_sentences for sentence in sentences))
        >= min(len(sentences), len(timed_sentences)) / 2
    ]
    pairs: dict[str, Path] = {}
    while candidates:
        best = _, _, speaker, path = max(candidates)
        if rivals := [c[3] for c in candidates if c[:3] == best[:3] and c[3].name != path.name]:
            raise InputError(
                f"{path} and {rivals[0]} both have the sentences of {speaker}; add more of that "
                "speaker's videos, or keep only the right directory"
            )
        pairs[speaker] = path
        candidates = [c for c in candidates if c[2] != speaker and c[3] != path]
    return pairs
