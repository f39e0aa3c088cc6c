"""Video files as cameras write them: tags, several tracks, HDR, interlacing, concatenated parts."""

from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import ColorRange, ColorTrc

from polycue.errors import InputError
from polycue.media.audio import SAMPLE_RATE, probe_audio, read_audio
from polycue.media.video import describe_video, probe_video, read_images
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.body import BodyKind
from polycue.streams.probe import probe_source_summary
from tests.streams.extraction import extract_track


def read_video(path, **options):
    times, images = zip(*read_images(Source(path), **options), strict=True)
    return np.array(times), np.array(images)


def add_video_track(container, images, stored_format, *, codec="ffv1", options=None, **attributes):
    """Add a track whose first plane holds `images`; return it, and its frames."""
    stream = container.add_stream(codec, 25, options)
    stream.cctx.height, stream.cctx.width = images[0].shape
    stream.cctx.pix_fmt, stream.cctx.thread_count = stored_format, 1
    frames = []
    for index, image in enumerate(images):
        frame = av.VideoFrame(*image.shape[::-1], stored_format)
        dtype = np.dtype(image.dtype).newbyteorder(">" if frame.format.is_big_endian else "<")
        luma, *chroma = (np.frombuffer(plane, dtype) for plane in frame.planes)
        luma.reshape(len(image), -1)[:, : image.shape[1]] = image
        for plane in chroma:
            plane[:] = 2 ** (frame.format.components[0].bits - 1)
        frame.pts, frame.time_base = index, Fraction(1, 25)
        frames.append(frame)
    for name, value in attributes.items():
        for target in (stream.cctx, *frames):
            setattr(target, name, value)
    return stream, frames


def encode_tracks(container, *tracks):
    for stream, frames in tracks:
        for frame in [*frames, None]:
            container.mux(stream.encode(frame))


def write_track(path, images, stored_format, **options):
    with av.open(path, "w") as container:
        encode_tracks(container, add_video_track(container, images, stored_format, **options))
    return path


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize(("hflip", "vflip"), [(False, False), (True, False), (False, True)])
def test_display_matrix_gives_orientation_of_player(tmp_path, rotation, hflip, vflip):
    stored = np.random.default_rng(0).integers(256, size=(16, 24), dtype=np.uint8)
    with av.open(tmp_path / "a.mov", "w") as container:
        track = add_video_track(container, [stored], "gray", codec="png")
        track[0].set_display_rotation(rotation, hflip=hflip, vflip=vflip)
        encode_tracks(container, track)
    expected = np.rot90(stored, rotation // 90)[:: -1 if vflip else 1, :: -1 if hflip else 1]
    assert np.array_equal(read_video(tmp_path / "a.mov")[1], [expected])


@pytest.mark.parametrize("stored_format", ["gray10le", "gray12le", "gray14le", "yuv420p12le"])
def test_depth_of_any_bit_depth_is_unscaled(tmp_path, stored_format):
    depth = np.random.default_rng(0).integers(1024, size=(2, 16, 24), dtype=np.uint16)
    path = write_track(tmp_path / "a.mkv", depth, stored_format)
    assert np.array_equal(read_video(path, pixel_format="depth")[1], depth)


def test_16_bit_video_of_10_bit_sensor_uses_full_gray_range(tmp_path):
    levels = [np.full((16, 16), level, np.uint16) for level in (100, 1023)]
    _, images = read_video(write_track(tmp_path / "a.mkv", levels, "gray16le"))
    assert images[:, 0, 0].tolist() == [25, 255]


def write_depth_camera_file(path, titles, fourcc=b"b16g"):
    """Write a colour track of level 90, infrared of 300, and depth of 1500, with `titles`."""
    with av.open(path, "w", container_options={"allow_raw_vfw": "1"}) as container:
        tracks = [add_video_track(container, np.full((3, 32, 48), 90, np.uint8), "gray")]
        for level in (300, 1500):
            images = np.full((3, 16, 16), level, np.uint16)
            tracks.append(add_video_track(container, images, "gray16be", codec="rawvideo"))
        for (stream, _), title in zip(tracks, titles, strict=True):
            stream.metadata["title"] = title
        encode_tracks(container, *tracks)
    # FFmpeg leaves the FourCC empty, after the counts of planes and bits.
    bit_counts = b"\x01\x00\x10\x00"
    path.write_bytes(path.read_bytes().replace(bit_counts + bytes(4), bit_counts + fourcc))
    return path


def test_depth_stream_reads_depth_track_and_other_kinds_read_color(tmp_path):
    path = write_depth_camera_file(tmp_path / "a.mkv", ["COLOR", "IR", "DEPTH"])
    assert (read_video(path, pixel_format="depth")[1] == 1500).all()
    assert read_video(path)[1].shape == (3, 32, 48)
    _, summary = probe_source_summary(Source(path), Stream(kind="depth"))
    assert summary.format_name.endswith("16 × 16")
    assert list(summary.omitted) == ["video track 0", "infrared track 1"]


def test_track_option_selects_video_track(tmp_path):
    path = write_depth_camera_file(tmp_path / "a.mkv", ["COLOR", "IR", "DEPTH"])
    color, infrared = (
        extract_track(BodyKind(descriptors=["pixels"]), Source(path), Stream(kind="body", track=n))
        for n in (0, 1)
    )
    assert color.values[0, 0] > infrared.values[0, 0]
    with pytest.raises(InputError, match="has no video track 3; it has 3"):
        probe_video(Source(path), track=3)


def test_depth_track_declared_as_16_bit_color_is_rejected(tmp_path):
    path = write_depth_camera_file(tmp_path / "a.mkv", ["COLOR", "IR", "DEPTH"], bytes(4))
    with pytest.raises(InputError, match="declared as rgb555le"):
        probe_video(Source(path), pixel_format="depth")


def test_untitled_16_bit_tracks_raise_question_for_depth(tmp_path):
    path = write_depth_camera_file(tmp_path / "a.mkv", ["", "", ""])
    with pytest.raises(InputError, match=r"a\.mkv: which .* holds depth.*`track: 1`"):
        probe_video(Source(path), pixel_format="depth")
    assert (read_video(path, pixel_format="depth", track=2)[1] == 1500).all()


@pytest.mark.parametrize(
    ("transfer", "signals"),
    # The nominal levels of ITU-R BT.2408: black, an 18 % grey card (26 cd/m²), white (203 cd/m²).
    [(ColorTrc.ARIB_STD_B67, [0, 0.38, 0.75]), (ColorTrc.SMPTE2084, [0, 0.38, 0.58])],
)
@pytest.mark.parametrize("pixel_format", ["gray", "rgb"])
def test_hdr_video_has_sdr_levels(tmp_path, transfer, signals, pixel_format):
    frames = [np.full((16, 16), round(64 + 876 * signal), np.uint16) for signal in signals]
    path = write_track(
        tmp_path / "a.mkv", frames, "yuv420p10le", color_trc=transfer, color_range=ColorRange.MPEG
    )
    levels = read_video(path, pixel_format=pixel_format)[1].reshape(3, -1).mean(axis=1)
    assert levels == pytest.approx([0, 255 * (26 / 203) ** (1 / 2.4), 255], abs=3)


@pytest.mark.parametrize("is_interlaced", [False, True])
def test_only_interlaced_video_loses_its_second_field(tmp_path, is_interlaced):
    combed = np.full((32, 64), 16, np.uint8)
    combed[::2, :16] = combed[1::2, 32:48] = 235
    options = {"crf": "1", "x264-params": f"interlaced={int(is_interlaced)}"}
    path = write_track(
        tmp_path / "a.mp4", [combed] * 2, "yuv420p", codec="libx264", options=options
    )
    images = read_video(path)[1].astype(int)
    assert (np.abs(np.diff(images, axis=1)).max() < 10) == is_interlaced
    assert images[:, ::2, :16].min() > 245
    assert bool(describe_video(Source(path)).notes) == is_interlaced


def encode_camcorder_part(path, first_level, start):
    """Return the bytes of 2 s of MPEG-TS from the timestamp `start`, with a click after 1 s."""
    images = [np.full((32, 32), first_level + index, np.uint8) for index in range(50)]
    options = {"output_ts_offset": str(start)}
    with av.open(path, "w", "mpegts", container_options=options) as container:
        video = add_video_track(container, images, "yuv420p", codec="libx264", options={"qp": "2"})
        audio = container.add_stream("ac3", 48_000, layout="mono")
        samples = np.zeros((1, 96_000), np.float32)
        samples[0, 48_000:48_010] = 0.9
        frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
        frame.rate, frame.pts, frame.time_base = 48_000, 0, Fraction(1, 48_000)
        encode_tracks(container, video, (audio, [frame]))
    return path.read_bytes()


@pytest.mark.parametrize("starts", [(1, 1, 1), (500, 1, 1.5)])
def test_concatenated_parts_follow_each_other_with_synchronized_audio(tmp_path, starts):
    path = tmp_path / "joined.MTS"
    parts = [encode_camcorder_part(path, 30 + 50 * n, start) for n, start in enumerate(starts)]
    path.write_bytes(b"".join(parts))
    times, images = read_video(path)
    assert np.rint(images.mean((1, 2)) * 219 / 255 + 16).tolist() == list(range(30, 180))
    assert times == pytest.approx(np.arange(150) / 25, abs=0.02)
    assert probe_video(Source(path)).end == pytest.approx(6, abs=0.02)
    assert probe_audio(Source(path)).end == pytest.approx(6, abs=0.04)
    samples = np.concatenate([block for _, block in read_audio(Source(path))])
    clicks = [
        2 * n + part.argmax() / SAMPLE_RATE for n, part in enumerate(np.array_split(samples, 3))
    ]
    assert clicks == pytest.approx(times[25::50], abs=0.04)
