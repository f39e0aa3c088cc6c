"""Audio files as recorders write them: WAV headers, float scales, several tracks, polarity."""

import struct
from contextlib import suppress
from datetime import UTC, datetime

import av
import numpy as np
import pytest

from polycue.errors import InputError
from polycue.media.audio import SAMPLE_RATE, describe_audio, probe_audio, read_audio
from polycue.media.wav import has_short_header
from polycue.records import Source

TONE = 0.4 * np.sin(2 * np.pi * 300 * np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE)
PCM_TONE = np.rint(TONE * 32768).astype("<i2")


def pack_chunk(chunk_id, body, size=None):
    return struct.pack("<4sI", chunk_id, len(body) if size is None else size) + body


def pack_wav(samples, *, data_size=None, before=b"", after=b""):
    """Return a WAV file of `samples`, int16 or float32, (N,) or (N, channels)."""
    channel_count, width = samples.size // len(samples), samples.itemsize
    fields = (3 if width == 4 else 1, channel_count, SAMPLE_RATE)
    block_size = channel_count * width
    fmt = struct.pack("<HHIIHH", *fields, SAMPLE_RATE * block_size, block_size, 8 * width)
    data = pack_chunk(b"data", samples.tobytes(), data_size)
    return pack_chunk(b"RIFF", b"WAVE" + before + pack_chunk(b"fmt ", fmt) + data + after)


def pack_rf64(samples):
    sizes = struct.pack("<QQQI", samples.nbytes + 72, samples.nbytes, len(samples), 0)
    content = pack_wav(samples, data_size=0xFFFF_FFFF, before=pack_chunk(b"ds64", sizes))
    return b"RF64\xff\xff\xff\xff" + content[8:]


def write_source(tmp_path, content):
    (tmp_path / "a.wav").write_bytes(content)
    return Source(tmp_path / "a.wav")


def read_samples(source, **options):
    return np.concatenate([block for _, block in read_audio(source, **options)])


def write_audio_tracks(path, codec, *waveforms):
    with av.open(path, "w") as container:
        streams = [container.add_stream(codec, SAMPLE_RATE, layout="mono") for _ in waveforms]
        for stream, waveform in zip(streams, waveforms, strict=True):
            for start in range(0, len(waveform), 1600):
                block = waveform[None, start : start + 1600].astype(np.float32)
                frame = av.AudioFrame.from_ndarray(block, "flt", "mono")
                frame.rate, frame.pts = SAMPLE_RATE, start
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    return Source(path)


@pytest.mark.parametrize(
    "content",
    [
        pack_wav(PCM_TONE, data_size=3200),
        pack_wav(PCM_TONE, data_size=0),
        pack_wav(PCM_TONE, data_size=0xFFFF_FFFF),
        pack_wav(PCM_TONE, after=pack_chunk(b"iXML", b"x" * 5000)),
        pack_wav(PCM_TONE) + b"TAG" + b"x" * 125,
        pack_wav(PCM_TONE) + bytes(5000),
        pack_rf64(PCM_TONE),
    ],
    ids=["short", "zero", "pipe", "trailing chunk", "tag", "padding", "rf64"],
)
def test_wav_yields_exactly_its_samples(tmp_path, content):
    source = write_source(tmp_path, content)
    assert probe_audio(source).end == 2
    assert read_samples(source) == pytest.approx(TONE, abs=1e-4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pack_rf64(PCM_TONE)[:20_000], "truncated"),
        (pack_wav(PCM_TONE) * 2, "several concatenated"),
        (pack_wav(PCM_TONE, before=pack_chunk(b"JUNK", b"") * 1001), "1000 chunks"),
    ],
    ids=["rf64", "concatenated", "chunks"],
)
def test_incomplete_wav_is_rejected(tmp_path, content, message):
    with pytest.raises(InputError, match=f"a.wav: .*{message}"):
        probe_audio(write_source(tmp_path, content))


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.aiff", "pcm_s16be"),
        ("a.flac", "flac"),
        ("a.au", "pcm_s16be"),
        ("a.caf", "pcm_s16le"),
        ("a.mp3", "mp3"),
        ("a.mkv", "flac"),
    ],
)
def test_truncated_audio_of_other_formats_is_rejected(tmp_path, name, codec):
    source = write_audio_tracks(tmp_path / name, codec, TONE)
    assert probe_audio(source).end == pytest.approx(2, abs=0.06)
    source.path.write_bytes(source.path.read_bytes()[: source.path.stat().st_size * 3 // 5])
    with pytest.raises(InputError, match=f"{name}: truncated"):
        probe_audio(source)


def test_corrupted_wav_header_raises_only_input_error(tmp_path):
    rng = np.random.default_rng(0)
    for content in [pack_wav(PCM_TONE[:200]), pack_rf64(PCM_TONE[:200])] * 200:
        corrupted = np.frombuffer(content, np.uint8).copy()
        corrupted[rng.integers(90, size=3)] = rng.integers(256, size=3)
        source = write_source(tmp_path, corrupted[: rng.integers(12, 700)].tobytes())
        with suppress(InputError):
            assert has_short_header(source.path) in (False, True)


@pytest.mark.parametrize("full_scale", [1, 2**15, 2**23, 2**31])
def test_float_wav_in_integer_scale_is_rescaled(tmp_path, full_scale):
    samples = (TONE * full_scale).astype("<f4")
    samples[[0, 80]] = np.nan, 1e30  # where the tone is 0
    assert read_samples(write_source(tmp_path, pack_wav(samples))) == pytest.approx(TONE, abs=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_stereo_mix_keeps_signal_in_either_polarity(tmp_path, sign):
    lead_in = np.random.default_rng(0).integers(-30, 30, (4 * SAMPLE_RATE, 2), "<i2")
    stereo = np.vstack([lead_in, np.column_stack([PCM_TONE, sign * (PCM_TONE // 2)])])
    source = write_source(tmp_path, pack_wav(stereo))
    assert read_samples(source)[len(lead_in) :] == pytest.approx(0.75 * TONE, abs=1e-4)
    assert bool(describe_audio(source.path).notes) == (sign < 0)


def test_default_track_is_first_audible_and_any_can_be_selected(tmp_path):
    hiss = np.random.default_rng(0).normal(0, 1e-4, len(TONE))
    source = write_audio_tracks(tmp_path / "a.mov", "pcm_s16le", hiss, TONE / 2, TONE)
    assert read_samples(source) == pytest.approx(TONE / 2, abs=1e-4)
    assert list(describe_audio(source.path).omitted) == ["audio track 0", "audio track 2"]
    assert read_samples(source, track=0) == pytest.approx(hiss, abs=1e-4)
    assert read_samples(source, track=2) == pytest.approx(TONE, abs=1e-4)
    with pytest.raises(InputError, match="has no audio track 3; it has 3"):
        probe_audio(source, track=3)


@pytest.mark.parametrize(
    ("origination", "reference_seconds", "expected"),
    [
        (b"2024-03-0510:30:00", 37_800.25, datetime(2024, 3, 5, 10, 30, 0, 250_000, UTC)),
        (b"2024-03-0510:30:00", 3600, None),
        (b"2024-03-0510:30:00", 0, None),
        (bytes(18), 37_800, None),
    ],
)
def test_broadcast_time_reference_is_clock_only_if_consistent(
    tmp_path, origination, reference_seconds, expected
):
    body = bytes(320) + origination + struct.pack("<Q", round(reference_seconds * SAMPLE_RATE))
    content = pack_wav(PCM_TONE, before=pack_chunk(b"bext", body.ljust(602, b"\0")))
    extent = probe_audio(write_source(tmp_path, content))
    assert extent.clock_start == (expected and expected.timestamp())
    assert (extent.start, extent.end) == (0, 2)
