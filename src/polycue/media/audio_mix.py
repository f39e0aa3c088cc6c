"""Choose a file's audio track, and the weights that mix its channels, from its samples."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.container import check_track_index, demux_packets, open_container

SILENCE_AMPLITUDE = 1e-3
"""A track that never exceeds this (60 dB below full scale) is silent."""
OPPOSITE_PHASE_CORRELATION = -0.7
"""A channel is inverted if its correlation with the loudest channel is below this."""
MIN_DECISION_SECONDS, MAX_DECISION_SECONDS = 0.5, 60.0
"""The audible audio that is examined, if the channels are clearly correlated and if not."""
MAX_AMPLITUDE = 1e5
"""Samples beyond this multiple of full scale are damaged."""
INTEGER_FULL_SCALES = (2.0**15, 2.0**23, 2.0**31)
FLOAT_HEADROOM = 32.0
"""Floating-point audio above this amplitude was written in the scale of integers."""


def select_audio_track(container: InputContainer, path: Path, track: int | None) -> int:
    """Return `track`, or by default the index of the first audio track that is not silent.

    If all are silent, the loudest is returned. `container` is the open file `path`, with at least
    one audio track; no packet is read from it.
    """
    streams = container.streams.audio
    if track is not None:
        check_track_index(track, len(streams), "audio", path)
    indices = [
        index
        for index, stream in enumerate(streams)
        if track in (None, index) and stream.codec_context and stream.codec_context.sample_rate
    ]
    if not indices:
        raise InputError(f"{path}: its audio is damaged, or in a format that cannot be decoded")
    if len(indices) == 1:
        return indices[0]
    peaks = dict.fromkeys(indices, 0.0)
    for index in indices:
        for samples in _read_samples(path, index):
            peaks[index] = max(peaks[index], float(np.abs(samples).max()))
            if peaks[index] > SILENCE_AMPLITUDE:
                return index
    return max(peaks, key=peaks.__getitem__)


def measure_full_scale(stream: av.AudioStream, path: Path, track: int) -> float:
    """Return the sample value that means full scale in `stream`, the audio `track` of `path`.

    It is 1, unless a floating-point file holds values in the range of 16-, 24- or 32-bit integers.
    The largest 0.1 % of the samples are disregarded, since they may be damaged.
    """
    if not stream.cctx.name.startswith("pcm_f"):
        return 1.0
    limits = np.array([FLOAT_HEADROOM, *INTEGER_FULL_SCALES])
    counts, sample_count = np.zeros(len(limits)), 0
    for samples in _read_samples(path, track):
        magnitudes = np.abs(samples)
        sample_count += int(np.count_nonzero(magnitudes))
        if magnitudes.max() > FLOAT_HEADROOM:
            counts += [np.count_nonzero(magnitudes > limit) for limit in limits]
    for full_scale, count in zip((1.0, *INTEGER_FULL_SCALES), counts, strict=True):
        if count <= max(1, sample_count / 1000):
            return full_scale
    raise InputError(f"{path}: damaged: its samples exceed {limits[-1]:g}, the limit")


def find_inverted_channels(
    stream: av.AudioStream, path: Path, track: int, full_scale: float
) -> list[int]:
    """Return the channels of `stream` that would cancel its loudest channel in a mix."""
    channel_count = stream.cctx.layout.nb_channels
    if channel_count == 1:
        return []
    products, audible_count = np.zeros((channel_count, channel_count)), 0
    correlations = np.ones(channel_count)
    for block in _read_samples(path, track):
        if block.shape[1] != channel_count:
            continue
        samples = np.where(np.abs(block) < MAX_AMPLITUDE * full_scale, block / full_scale, 0.0)
        samples -= samples.mean(axis=0)
        products += samples.T @ samples
        energies = products.diagonal()
        loudest = energies.argmax()
        correlations = products[loudest] / np.sqrt(energies[loudest] * energies + 1e-30)
        audible_count += len(samples) * bool(np.abs(samples).max() > 10 * SILENCE_AMPLITUDE)
        is_clear = (np.abs(correlations) > -OPPOSITE_PHASE_CORRELATION) | (energies == 0)
        seconds = MIN_DECISION_SECONDS if is_clear.all() else MAX_DECISION_SECONDS
        if audible_count > seconds * stream.cctx.rate:
            break
    return [int(index) for index in np.flatnonzero(correlations < OPPOSITE_PHASE_CORRELATION)]


def decode_audio_frames(
    container: InputContainer, track: int, rate: int | None = None, frame_size: int | None = None
) -> Iterator[av.AudioFrame]:
    """Yield interleaved float frames of the audio `track`, whose format may change within a file.

    `rate` is the sample rate to convert to, and `frame_size` the samples in a frame; by default,
    those of the file.
    """
    stream = container.streams.audio[track]
    resampler, input_format = av.AudioResampler(), None
    for packet in demux_packets(container, stream):
        for frame in stream.decode(packet) if packet.stream is stream else ():
            frame_format = frame.sample_rate, frame.layout.name, frame.format.name
            if frame_format != input_format:
                yield from resampler.resample(None)
                resampler = av.AudioResampler("flt", frame.layout, rate, frame_size)
                input_format = frame_format
            yield from resampler.resample(frame)
    yield from resampler.resample(None)


def _read_samples(path: Path, track: int) -> Iterator[Array]:
    """Yield (N, channels) blocks at the file's sample rate, with 0 for NaN and infinity."""
    with open_container(path) as container:
        for frame in decode_audio_frames(container, track, frame_size=8192):
            samples = frame.to_ndarray().reshape(-1, frame.layout.nb_channels)
            yield np.where(np.isfinite(samples), samples, 0)
