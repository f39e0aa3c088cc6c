"""The settings and the list of recordings of the synthetic demo. No file is read or written."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from polycue.arrays import Array
from polycue.records import Corpus, Recording, Segment, Source
from polycue.settings import Settings

FRAME_RATE = 20
PHASES = ("neutral", "onset", "apex", "offset", "neutral")
CUE_MEANS = {
    "happy": (1, 1, 1),
    "content": (1, -1, -1),
    "angry": (-1, 1, -1),
    "sad": (-1, -1, 1),
}
"""Each class's smile, excitement and arm lift. One cue fits two classes; any two cues fit one."""
CUE_STANDARD_DEVIATION = 0.5
"""Between recordings. It is large enough that a few cues have the wrong sign."""

FILE_SUFFIXES = {
    "face": "face.mp4",
    "audio": "face.mp4",
    "body": "body.mp4",
    "depth": "depth.mkv",
    "head": "head.csv",
    "wrist": "wrist.csv",
}

PARAMS: dict[str, Any] = {
    "streams": {
        "face": {"kind": "face"},
        "audio": {"kind": "audio"},
        "body": {"kind": "body"},
        "depth": {"kind": "depth"},
        "head": {"kind": "tracker"},
        "wrist": {"kind": "tracker"},
    },
    "tasks": {
        "expression": {
            "kind": "classify",
            "target": "label",
            "streams": ["face", "audio", "depth"],
            "models": ["auto", "tcn", "elastic", "mmdcrbm", "mvle", "svm"],
        },
        "phase": {
            "kind": "segment",
            "tier": "phase",
            "streams": ["face", "body"],
            "models": ["auto", "tcn", "blstm"],
        },
        "motion": {
            "kind": "forecast",
            "streams": ["head", "wrist"],
            "models": ["auto", "persistence", "single", "buffered", "context"],
        },
    },
    "splits": {"protocol": "column"},
    "reduce": {"components": 16},
}


class DemoSettings(Settings):
    """The size of the synthetic corpus."""

    subjects: int = Field(default=8, ge=2, le=99)
    """The number of synthetic people. The last quarter, and at least one, are the test data."""
    takes: int = Field(default=3, ge=1, le=99)
    """The number of recordings of each person in each of the four classes."""
    seconds: float = Field(default=2.5, ge=1, le=600)
    """The mean duration of a recording."""
    seed: int = Field(default=0, ge=0)
    """The random seed of the people and their recordings."""


@dataclass(frozen=True)
class RecordingSpec:
    """The values from which one synthetic recording is rendered."""

    subject_seed: tuple[int, ...]
    """Seeds what is constant for a subject: appearance, body size and voice."""
    recording_seed: tuple[int, ...]
    """Seeds what differs between recordings: sway, noise and timestamps."""
    phase_boundaries: Array
    """(6,) seconds at which the five `PHASES` start, and the last one ends."""
    smile: float
    """The face's cue: about 1 for a smile with raised brows, -1 for a frown."""
    excitement: float
    """The voice's cue: about 1 for rising pitch and a fast pulse, -1 for falling and slow."""
    arm_lift: float
    """The body's cue: about 1 for a raised arm, -1 for one swept across the waist."""

    @property
    def duration(self) -> float:
        """The length in seconds, which is a whole number of frames."""
        return float(self.phase_boundaries[-1])

    @property
    def frame_times(self) -> Array:
        """(T,) start of each video frame, in seconds."""
        return np.arange(round(self.duration * FRAME_RATE)) / FRAME_RATE

    def compute_intensity(self, times: Array) -> Array:
        """Return the expression's intensity at `times`: a smooth curve from 0 to 1 at the apex."""
        ramp = np.interp(times, self.phase_boundaries, [0, 0, 1, 1, 0, 0])
        return np.sin(ramp * np.pi / 2) ** 2


def take_of(recording_id: str, settings: DemoSettings) -> RecordingSpec:
    """Sample the specification of one recording.

    Parameters
    ----------
    recording_id
        Subject, class and repetition, as in `s01_happy_2`.
    settings
        Only `seed` and `seconds` affect the result; the size of the corpus does not.
    """
    subject, label, repetition = recording_id.split("_")
    subject_seed = (settings.seed, int(subject[1:]))
    recording_seed = (*subject_seed, list(CUE_MEANS).index(label), int(repetition))
    rng = np.random.default_rng(recording_seed)
    frame_count = round(settings.seconds * FRAME_RATE * rng.uniform(0.85, 1.15))
    phase_fractions = rng.uniform([0.08, 0.13, 0.14, 0.13], [0.32, 0.19, 0.25, 0.19])
    boundaries = np.rint(np.array([0, *np.cumsum(phase_fractions), 1]) * frame_count) / FRAME_RATE
    cues = np.clip(rng.normal(CUE_MEANS[label], CUE_STANDARD_DEVIATION), -1.5, 1.5)
    return RecordingSpec(subject_seed, recording_seed, boundaries, *cues.tolist())


def get_stream_path(recording_id: str, stream: str, directory: Path) -> Path:
    """Return the path in `directory` of the file that holds one stream of a recording."""
    return directory / f"{recording_id}.{FILE_SUFFIXES[stream]}"


def read(directory: Path, settings: DemoSettings) -> Corpus:
    """List the demo's recordings, whether or not they have been rendered in `directory`."""
    train_subject_count = settings.subjects - max(1, settings.subjects // 4)
    recordings = []
    for subject_index, label, repetition in product(
        range(settings.subjects), CUE_MEANS, range(settings.takes)
    ):
        subject = f"s{subject_index + 1:02d}"
        recording_id = f"{subject}_{label}_{repetition + 1}"
        boundaries = take_of(recording_id, settings).phase_boundaries.tolist()
        phases = zip(boundaries[:-1], boundaries[1:], PHASES, strict=True)
        recordings.append(
            Recording(
                id=recording_id,
                subject=subject,
                group=subject,
                sources={
                    stream: Source(get_stream_path(recording_id, stream, directory))
                    for stream in FILE_SUFFIXES
                },
                split="train" if subject_index < train_subject_count else "test",
                columns={"label": label},
                segments=tuple(Segment(*phase, tier="phase") for phase in phases),
            )
        )
    return Corpus(tuple(recordings))
