from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from polycue.errors import InputError
from polycue.media.audio import SAMPLE_RATE, read_audio
from polycue.media.video import CHUNK_BYTES, probe_video, read_frames
from polycue.records import Extent, Source
from tests.media.synthetic_video import write_video

BAR_COLORS = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255], [200, 150, 40]], np.uint8)


def read_all_frames(path, offset=0.0, **options):
    chunks = list(read_frames(Source(path, offset), **options))
    times = np.concatenate([chunk.times for chunk in chunks])
    return times, np.concatenate([chunk.images for chunk in chunks])


def draw_indexed_images(count, shape=(48, 64)):
    """Return uniform images whose gray level is 5 times their index."""
    return [np.full(shape, 5 * index % 255, np.uint8) for index in range(count)]


def decode_indices(images):
    return np.rint(images.mean((1, 2)) / 5).astype(int).tolist()


def draw_gradient(shape=(48, 64)):
    """Return a smooth image that no rotation or flip maps to itself."""
    y, x = np.indices(shape) / np.array(shape)[:, None, None]
    return np.uint8(170 * x + 80 * y**2)


def draw_color_bars():
    """Return a (48, 64, 3) image with one vertical bar, 16 pixels wide, for each of BAR_COLORS."""
    return np.tile(BAR_COLORS.repeat(16, axis=0), (48, 1, 1))


def compute_mean_error(image, expected):
    return np.abs(image - expected.astype(int)).mean()


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.MP4", "libx264"),
        ("a.MOV", "libx264"),
        ("a.mkv", "libx264"),
        ("a.ts", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.avi", "libx264"),
        ("é $x {y}: 'z'.webm", "libvpx"),
    ],
)
def test_frames_and_times_are_independent_of_container(tmp_path, name, codec):
    path = write_video(tmp_path / name, draw_indexed_images(30), codec=codec)
    times, images = read_all_frames(path, offset=2.0)
    assert decode_indices(images) == list(range(30))
    assert times == pytest.approx(2 + np.arange(30) / 25)
    extent = probe_video(Source(path, 2.0))
    assert (extent.start, extent.end, extent.rate) == pytest.approx((2, 3.2, 25))


def test_real_mpeg_clip_yields_all_frames(real_data):
    path = min((real_data / "grid").rglob("*.mpg"))
    assert probe_video(Source(path)) == Extent(0, pytest.approx(3), 25)
    times, _ = read_all_frames(path)
    assert times == pytest.approx(np.arange(75) / 25)


@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
@pytest.mark.parametrize(("video_start", "audio_start"), [(0, 0.4), (0.4, 0)])
def test_audio_and_video_are_synchronized(tmp_path, name, video_start, audio_start):
    timestamps = video_start + np.arange(30) / 25
    frames = [np.full((16, 16), 255 * np.isclose(time, 1), np.uint8) for time in timestamps]
    path = write_video(tmp_path / name, frames, times=timestamps, click=(audio_start, 1))
    times, images = read_all_frames(path, offset=5)
    flash_time = times[images.mean((1, 2)).argmax()]
    chunk_times, chunks = zip(*read_audio(Source(path, 5)), strict=True)
    click_time = chunk_times[0] + np.concatenate(chunks).argmax() / SAMPLE_RATE
    assert flash_time == pytest.approx(click_time, abs=0.01)
    assert click_time == pytest.approx(6, abs=0.01)


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_rotation_tag_is_applied(tmp_path, rotation):
    rotated = np.ascontiguousarray(np.rot90(draw_gradient(), -rotation // 90))
    _, images = read_all_frames(write_video(tmp_path / "a.mp4", [rotated] * 2, rotation=rotation))
    assert compute_mean_error(images[0], draw_gradient()) < 1.5


def test_sample_aspect_ratio_is_applied_before_rotation(tmp_path):
    distorted = cv2.resize(np.rot90(draw_gradient(), -1), (24, 64))
    path = write_video(tmp_path / "a.mp4", [distorted] * 2, rotation=90, aspect=Fraction(2))
    _, images = read_all_frames(path)
    assert compute_mean_error(images[0], draw_gradient()) < 1.5


@pytest.mark.parametrize(
    ("name", "codec", "options"), [("a.mp4", "libx264", {}), ("a.webm", "libvpx", {"live": "1"})]
)
def test_variable_frame_rate_keeps_timestamps(tmp_path, name, codec, options):
    timestamps = [0, 0.04, 0.08, 0.12, 0.5, 0.54, 0.58, 0.6, 1.3, 1.34]
    path = write_video(
        tmp_path / name, draw_indexed_images(10), times=timestamps, codec=codec, options=options
    )
    with av.open(path) as container:
        assert (container.duration is None) == bool(options)
    times, images = read_all_frames(path)
    assert times == pytest.approx(timestamps)
    assert decode_indices(images) == list(range(10))
    extent = probe_video(Source(path))
    assert extent.end == pytest.approx(1.38, abs=0.04)
    assert extent.rate == pytest.approx(25)


@pytest.mark.parametrize("stored_format", ["yuv420p", "yuvj420p", "yuv420p10le", "gray", "yuv444p"])
def test_gray_levels_are_independent_of_stored_pixel_format(tmp_path, stored_format):
    image = draw_gradient((47, 61) if stored_format in ("gray", "yuv444p") else (48, 64))
    path = write_video(tmp_path / "a.mkv", [image] * 2, pixel_format=stored_format)
    _, images = read_all_frames(path)
    assert images.dtype == np.uint8
    assert compute_mean_error(images[0], image) < 1.5


@pytest.mark.parametrize("stored_format", ["yuv420p", "yuvj420p", "yuv420p10le", "yuv444p"])
def test_rgb_video_frames_have_known_colors(tmp_path, stored_format):
    path = write_video(tmp_path / "a.mkv", [draw_color_bars()] * 3, pixel_format=stored_format)
    _, images = read_all_frames(path, pixel_format="rgb")
    assert (images.shape, images.dtype) == ((3, 48, 64, 3), np.uint8)
    assert np.abs(images[:, 24, 8::16] - BAR_COLORS.astype(int)).max() <= 4


def test_rgb_video_frames_are_rotated_upright(tmp_path):
    rotated = np.ascontiguousarray(np.rot90(draw_color_bars(), -1))
    path = write_video(tmp_path / "a.mp4", [rotated] * 2, rotation=90)
    _, images = read_all_frames(path, pixel_format="rgb")
    assert np.abs(images[:, 24, 8::16] - BAR_COLORS.astype(int)).max() <= 4


@pytest.mark.parametrize("name", ["rgb.png", "rgba.png", "rgb.npy", "float.npy", "rgba.npy"])
def test_rgb_images_and_arrays_have_exact_colors(tmp_path, name):
    bars = draw_color_bars()
    pixels = np.dstack([bars, np.full((48, 64), 255, np.uint8)]) if "rgba" in name else bars
    if name.endswith(".png"):
        Image.fromarray(pixels).save(tmp_path / name)
    else:
        np.save(tmp_path / name, pixels / 255 if name == "float.npy" else pixels)
    _, images = read_all_frames(tmp_path / name, pixel_format="rgb")
    assert images.dtype == np.uint8
    assert np.array_equal(images, [bars])


def test_gray_source_read_as_rgb_has_equal_channels(tmp_path):
    gray = np.stack([draw_gradient()] * 2)
    np.save(tmp_path / "a.npy", gray)
    _, images = read_all_frames(tmp_path / "a.npy", rate=25, pixel_format="rgb")
    assert np.array_equal(images, np.stack([gray] * 3, axis=-1))


def test_color_video_is_read_as_luma_by_default(tmp_path):
    _, images = read_all_frames(write_video(tmp_path / "a.mp4", [draw_color_bars()] * 2))
    assert images.shape == (2, 48, 64)
    assert images[0, 24, 8::16] == pytest.approx(BAR_COLORS @ [0.299, 0.587, 0.114], abs=2)


def test_probe_of_long_video_gives_full_extent(tmp_path):
    path = write_video(tmp_path / "a.mp4", draw_indexed_images(500, (16, 16)), rate=5)
    assert probe_video(Source(path)) == Extent(0, pytest.approx(100), 5)


def test_chunk_size_is_bounded_for_large_images(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((20, 1000, 1000), np.uint8))
    sizes = [chunk.images.nbytes for chunk in read_frames(Source(tmp_path / "a.npy"), rate=25)]
    assert sum(sizes) == 20_000_000
    assert max(sizes) <= CHUNK_BYTES + 1_000_000


def test_image_directory_is_read_in_natural_order_without_system_files(tmp_path):
    for index, image in enumerate(draw_indexed_images(12)):
        cv2.imwrite(str(tmp_path / f"frame{index}.PNG"), image)
    for system_file in ("._frame1.png", ".DS_Store", "Thumbs.db"):
        (tmp_path / system_file).write_bytes(b"\0\5\26\7")
    times, images = read_all_frames(tmp_path, rate=10)
    assert decode_indices(images) == list(range(12))
    assert times == pytest.approx(np.arange(12) / 10)
    assert probe_video(Source(tmp_path), rate=10) == Extent(0, pytest.approx(1.2), 10)
    with pytest.raises(InputError, match="`rate`"):
        probe_video(Source(tmp_path))


def test_single_image_needs_no_rate_and_applies_exif_orientation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(draw_gradient())).save(tmp_path / "a.jpg", exif=exif, quality=98)
    times, images = read_all_frames(tmp_path / "a.jpg")
    assert times.tolist() == [0]
    assert compute_mean_error(images[0], draw_gradient()) < 1.5
    assert probe_video(Source(tmp_path / "a.jpg")) == Extent(0, 0, 0)


@pytest.mark.parametrize("scale", [np.uint8(1), 1.0, 1 / 255, np.uint16(257)])
@pytest.mark.parametrize("is_rgb", [False, True])
def test_array_gray_levels_are_independent_of_intensity_range(tmp_path, scale, is_rgb):
    gray = np.stack([draw_gradient(), draw_gradient()[::-1]])
    np.save(tmp_path / "a.npy", (np.stack([gray] * 3, -1) if is_rgb else gray) * scale)
    _, images = read_all_frames(tmp_path / "a.npy", rate=25)
    assert np.array_equal(images, gray)


def test_depth_readings_are_exact_in_every_format(tmp_path):
    depth = np.random.default_rng(0).integers(0, 9000, (3, 24, 32), np.uint16)
    (tmp_path / "pngs").mkdir()
    for index, image in enumerate(depth):
        cv2.imwrite(str(tmp_path / "pngs" / f"{index}.png"), image)
    write_video(tmp_path / "a.mkv", depth, codec="ffv1", pixel_format="gray16le")
    savemat(tmp_path / "a.mat", {"depth": depth})
    np.save(tmp_path / "meters.npy", np.where(depth, depth / 1000, np.nan))
    for name in ("pngs", "a.mkv", "a.mat", "meters.npy"):
        _, images = read_all_frames(tmp_path / name, rate=25, pixel_format="depth")
        assert images.dtype == np.uint16
        assert np.array_equal(images, depth), name


def test_audio_file_has_no_extent_and_no_frames(tmp_path):
    with av.open(str(tmp_path / "a.wav"), "w") as container:
        stream = container.add_stream("pcm_s16le", 8000)
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), layout="mono")
        frame.sample_rate = 8000
        container.mux(stream.encode(frame))
    assert probe_video(Source(tmp_path / "a.wav")) is None
    assert not list(read_frames(Source(tmp_path / "a.wav")))


@pytest.mark.parametrize("name", ["a.mp4", "a.png"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><html>Sign in</html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "LFS"),
        (bytes(range(256)), "damaged"),
    ],
)
def test_invalid_file_error_names_file_and_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        probe_video(Source(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})]
)
@pytest.mark.parametrize("rate", [25, 2])
def test_truncated_video_is_rejected_by_probe_and_read(tmp_path, name, options, rate):
    noise = np.random.default_rng(0).integers(0, 255, (400, 16, 16), np.uint8)
    path = write_video(tmp_path / name, noise, rate=rate, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match=f"{name}: truncated"):
        probe_video(Source(path))
    with pytest.raises(InputError, match=f"{name}: truncated"):
        read_all_frames(path)
