"""The audio descriptors, each a function from a chunk and `features.audio` to a track."""

from typing import TYPE_CHECKING

from polycue.features import audio
from polycue.features.audio_chunks import AudioChunk
from polycue.track import Track

if TYPE_CHECKING:
    from polycue.streams.audio.kind import AudioKind


def extract_mfcc(chunk: AudioChunk, settings: AudioKind) -> Track:
    """Return `n_mfcc` cepstral coefficients, with their first and second deltas."""
    values = audio.compute_mfcc(
        chunk.samples,
        n_mfcc=settings.n_mfcc,
        n_mels=max(settings.n_mels, settings.n_mfcc),
        max_frequency=settings.max_frequency,
    )
    return chunk.to_track("mfcc", values)


def extract_log_mel(chunk: AudioChunk, settings: AudioKind) -> Track:
    """Return the power in `n_mels` bands, in dB."""
    values = audio.compute_log_mel(
        chunk.samples, n_mels=settings.n_mels, max_frequency=settings.max_frequency
    )
    return chunk.to_track("log_mel", values)


def extract_spectra(chunk: AudioChunk, settings: AudioKind) -> Track:
    """Return `spectrogram_frames` successive spectra around each frame, in dB."""
    values = audio.compute_spectrogram_windows(
        chunk.samples, frame_count=settings.spectrogram_frames, max_frequency=settings.max_frequency
    )
    return chunk.to_track("spectrogram", values)


def extract_prosody(chunk: AudioChunk, settings: AudioKind) -> Track:
    """Return pitch, voicing and energy, with their deltas."""
    return chunk.to_track("prosody", audio.compute_prosody(chunk.samples), audio.PROSODY_NAMES)
