"""Directories of images, TIFF stacks, and the times that file names give."""

import struct
import zlib
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from polycue.errors import InputError
from polycue.media.frame_names import parse_frame_names
from polycue.media.video import describe_video, probe_video, read_images
from polycue.records import Source


def write_images(directory, names, images=None):
    """Write one PNG for each name. By default, its grey level is its index in `names`."""
    for index, name in enumerate(names):
        image = np.full((8, 8), index, np.uint8) if images is None else images[index]
        cv2.imwrite(str(directory / f"{name}.png"), image)
    return Source(directory)


def read_sequence(source, **options):
    times, images = zip(*read_images(source, **options), strict=True)
    return np.array(times), np.array(images)


@pytest.mark.parametrize(
    ("names", "frame_numbers"),
    [
        (["f_01", "f_02", "f_03", "f_21", "f_23"], [0, 1, 2, 20, 22]),
        (["cam2_0", "cam2_5", "cam2_10", "cam2_30"], [0, 1, 2, 6]),
        (["0ms", "33ms", "67ms", "100ms"], [0, 1, 2, 3]),
        (["0", "33", "66", "67", "100", "133"], [0, 1, 2, 3, 4, 5]),
        (["t9.5", "t9.75", "t10", "t10.25", "t11.0"], [0, 1, 2, 3, 6]),
        (["0.0", "0.05", "0.1", "0.15"], [0, 1, 2, 3]),
        (["cam1.8", "cam1.9", "cam1.10", "cam1.11"], [0, 1, 2, 3]),
        (["20240101115959", "20240101120000", "20240101120001"], [0, 1, 2]),
        (["11-59-58", "11-59-59", "12-00-00"], [0, 1, 2]),
        (["a", "b", "c"], [0, 1, 2]),
    ],
)
def test_names_give_order_and_gaps(tmp_path, names, frame_numbers):
    source = write_images(tmp_path, names)
    times, images = read_sequence(source, rate=10)
    assert images[:, 0, 0].tolist() == list(range(len(names)))
    assert times == pytest.approx(np.array(frame_numbers) / 10)
    extent = probe_video(source, rate=10)
    assert extent.end == pytest.approx(times[-1] + 0.1)
    assert (extent.measured_seconds or extent.end) == pytest.approx(len(names) / 10)
    assert extent.clock_start is None


@pytest.mark.parametrize(
    "names",
    [
        ["1700000000.5", "1700000000.54", "1700000000.58", "1700000001.0"],
        [f"frame{n}_{1_700_000_000_500 + ms}" for n, ms in enumerate((0, 40, 80, 500))],
        [str(1_700_000_000_500_000_000 + ms * 10**6) for ms in (0, 40, 80, 500)],
    ],
)
def test_unix_times_in_names_give_times_and_clock_without_rate(tmp_path, names):
    source = Source(write_images(tmp_path, names).path, offset=2.0)
    assert read_sequence(source)[0] == pytest.approx([2, 2.04, 2.08, 2.5])
    extent = probe_video(source)
    assert (extent.clock_start, extent.offset) == (1_700_000_000.5, 2)
    assert extent.rate == pytest.approx(25)


def test_stray_image_is_omitted_and_reported(tmp_path):
    source = write_images(tmp_path, [*(f"frame{n}" for n in range(5)), "background"])
    assert read_sequence(source, rate=10)[1][:, 0, 0].tolist() == [0, 1, 2, 3, 4]
    assert list(describe_video(source).omitted) == ["background.png"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["left_1", "left_2", "right_1", "right_2"], "several sequences .*left_1.png and right_1"),
        (["1", "2", "3", "999999"], "after image 3; the limit is an hour"),
    ],
)
def test_inconsistent_names_raise_input_error(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        probe_video(write_images(tmp_path, names), rate=10)


def test_random_names_give_increasing_frame_numbers_or_input_error():
    rng = np.random.default_rng(0)
    parts = ["", "a", ".", "_", "0", "7", "10", "٣", "²", "1700000000", "9" * 40]
    for _ in range(1000):
        prefix = "".join(rng.choice(parts, 2))
        paths = {Path(f"x{prefix}{''.join(rng.choice(parts, 3))}.png") for _ in range(3)}
        with suppress(InputError):
            names = parse_frame_names(sorted(paths))
            assert len(names.paths) + len(names.omitted_names) == len(paths)
            assert len(names.frame_numbers) == len(names.paths)
            assert (np.diff(names.frame_numbers) > 0).all()


@pytest.mark.parametrize("bit_count", [8, 10, 12, 16])
def test_16_bit_images_share_one_scale_for_their_bit_depth(tmp_path, bit_count):
    bright = np.tile(np.arange(256), (8, 1))
    expected = np.array([bright // 8, bright])
    stored = np.rint(expected * (2**bit_count - 1) / 255).astype(np.uint16)
    stored[1, 0, 255] = 65535  # a saturated pixel
    assert np.array_equal(read_sequence(write_images(tmp_path, "01", stored), rate=1)[1], expected)


@pytest.mark.parametrize(("dtype", "pixel_format"), [(np.uint8, "gray"), (np.uint16, "depth")])
def test_tiff_stack_is_a_sequence_without_its_thumbnail(tmp_path, dtype, pixel_format):
    stack = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(5, 8, 12), dtype=dtype)
    first, *others = map(Image.fromarray, [*stack, stack[0, :4, :4].copy()])
    first.save(tmp_path / "a.tif", save_all=True, append_images=others)
    times, images = read_sequence(Source(tmp_path / "a.tif"), rate=4, pixel_format=pixel_format)
    assert np.array_equal(images, stack)
    assert times.tolist() == [0, 0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize("side", [11_000, 40_000])
def test_huge_png_is_rejected_from_its_header(tmp_path, side):
    content = bytearray(cv2.imencode(".png", np.zeros((1, 1), np.uint8))[1])
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.png: .* limit of 120,000,000 pixels"):
        probe_video(Source(tmp_path / "a.png"))
