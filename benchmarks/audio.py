"""From a synthetic WAV file to audio features, against the same steps in librosa."""

import time
import wave
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import librosa
import numpy as np

from benchmarks.measurement import Measurement
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.audio.kind import AudioKind
from polycue.streams.base import StreamInput

SAMPLE_RATE = 44_100
DURATION_SECONDS = 60
LIBROSA_STEPS = {"mfcc": "mfcc and delta", "prosody": "yin and rms"}


def write_voice(path: Path) -> None:
    """Write a harmonic tone of varying pitch, plus noise."""
    times = np.arange(SAMPLE_RATE * DURATION_SECONDS) / SAMPLE_RATE
    phase = 2 * np.pi * np.cumsum(170 + 50 * np.sin(times)) / SAMPLE_RATE
    tone = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 6))
    samples = tone + np.random.default_rng(0).normal(0, 0.05, len(times))
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples * 8000).astype("<i2").tobytes())


def extract_with_polycue(path: Path, descriptor: str) -> object:
    stream_input = StreamInput(Source(path), Stream(kind="audio"))
    return list(AudioKind(descriptors=[descriptor]).extract(stream_input))


def extract_with_librosa(path: Path, descriptor: str) -> object:
    samples, rate = librosa.load(path, sr=16_000)
    if descriptor == "mfcc":
        values = librosa.feature.mfcc(
            y=samples, sr=rate, n_fft=512, win_length=400, hop_length=160, n_mels=40
        )
        return values, librosa.feature.delta(values), librosa.feature.delta(values, order=2)
    pitch = librosa.yin(samples, fmin=70, fmax=600, sr=rate, frame_length=720, hop_length=160)
    return pitch, librosa.feature.rms(y=samples, frame_length=400, hop_length=160)


def time_extraction(extract: Callable[[Path, str], object], path: Path, descriptor: str) -> float:
    """Return the CPU milliseconds per second of audio, in the fastest of three runs."""
    cpu_seconds = []
    for _ in range(3):
        start = time.process_time()
        extract(path, descriptor)
        cpu_seconds.append(time.process_time() - start)
    return 1000 * min(cpu_seconds) / DURATION_SECONDS


def run_benchmarks() -> list[Measurement]:
    with TemporaryDirectory() as directory:
        path = Path(directory) / "voice.wav"
        write_voice(path)
        return [
            Measurement.from_costs(
                f"WAV file to {descriptor}",
                time_extraction(extract_with_polycue, path, descriptor),
                f"librosa's load, {steps}",
                time_extraction(extract_with_librosa, path, descriptor),
                "ms per second of sound",
            )
            for descriptor, steps in LIBROSA_STEPS.items()
        ]
