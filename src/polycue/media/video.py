"""Probe and read timestamped frames from a video file, an image directory, an image or an array."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from polycue.arrays import Array
from polycue.media.image_sequence import open_image_sequence
from polycue.media.images import resize_image
from polycue.media.pixel_format import PixelFormat
from polycue.media.video_decoder import (
    DecodedFrame,
    decode_video_file,
    describe_video_file,
    probe_video_file,
)
from polycue.records import Extent, Source, SourceSummary
from polycue.track import Frames

CHUNK_FRAMES = 64
CHUNK_BYTES = 16 << 20
DECODE_BATCH_SIZE = 4
"""Frames decoded consecutively, so that the decoder and its consumer evict each other from the CPU
caches less often."""


def probe_video(
    source: Source,
    *,
    rate: float | None = None,
    variable: str | None = None,
    track: int | None = None,
    pixel_format: PixelFormat = "gray",
) -> Extent | None:
    """Measure the extent of a source's frames without decoding all of them.

    The parameters are those of `read_frames`.

    Returns
    -------
    Extent or None
        Start and end in seconds, including `source.offset`, and frames per second (0 for a single
        image). None if the file has no video stream.
    """
    if sequence := open_image_sequence(source, variable, pixel_format):
        next(sequence.read_stored_images())  # Raises if the first image is unreadable.
        return sequence.compute_extent(rate)
    extent = probe_video_file(source.path, pixel_format, track)
    return extent and Extent(extent.start + source.offset, extent.end + source.offset, extent.rate)


def describe_video(
    source: Source,
    *,
    variable: str | None = None,
    track: int | None = None,
    pixel_format: PixelFormat = "gray",
) -> SourceSummary:
    """Return how `read_frames` understands `source`, from its headers and its first frame."""
    if sequence := open_image_sequence(source, variable, pixel_format):
        return sequence.describe(pixel_format)
    return describe_video_file(source.path, pixel_format, track)


def read_frames(
    source: Source,
    *,
    rate: float | None = None,
    variable: str | None = None,
    track: int | None = None,
    pixel_format: PixelFormat = "gray",
) -> Iterator[Frames]:
    """Read a source's frames in chunks of bounded size.

    Parameters
    ----------
    source
        A video file, a directory of images, a file of one or several images, or an array file.
    rate
        Frames per second. Required for several images, unless their names are Unix times.
    variable
        The array's name in a .npz or .mat file.
    track
        A zero-based index among a file's video tracks. By default, the first that suits
        `pixel_format`.
    pixel_format
        `gray`, `rgb` or `depth`.

    Yields
    ------
    Frames
        `times` (T,) in seconds, including `source.offset`, and `images`: (T, H, W) uint8 for
        `gray`, (T, H, W, 3) uint8 for `rgb`, (T, H, W) uint16 for `depth`. Images are upright and
        have the size of the first.
    """
    images = read_images(
        source, rate=rate, variable=variable, track=track, pixel_format=pixel_format
    )
    return chunk_frames((time, image, True) for time, image in images)


def read_images(
    source: Source,
    *,
    rate: float | None = None,
    variable: str | None = None,
    track: int | None = None,
    pixel_format: PixelFormat = "gray",
) -> Iterator[tuple[float, Array]]:
    """Yield (seconds, image) one frame at a time. The parameters are those of `read_frames`."""
    for frame in decode_frames(
        source, rate=rate, variable=variable, track=track, pixel_format=pixel_format
    ):
        yield frame.time, frame.to_full_range(frame.pixels)


def decode_frames(
    source: Source,
    *,
    rate: float | None = None,
    variable: str | None = None,
    track: int | None = None,
    pixel_format: PixelFormat = "gray",
) -> Iterator[DecodedFrame]:
    """Like `read_images`, but without range conversion, which is faster if only a crop is used."""
    frames: Iterator[DecodedFrame]
    if sequence := open_image_sequence(source, variable, pixel_format):
        times = sequence.compute_times(rate).tolist()
        frames = map(DecodedFrame, times, sequence.read_images(pixel_format), strict=True)
    else:
        frames = decode_video_file(source.path, pixel_format, track)
    size = None
    while batch := list(islice(frames, DECODE_BATCH_SIZE)):
        for time, pixels, limited_range in batch:
            size = size or (pixels.shape[1], pixels.shape[0])
            yield DecodedFrame(time + source.offset, resize_image(pixels, size), limited_range)


def chunk_frames(frames: Iterable[tuple[float, Array, bool]]) -> Iterator[Frames]:
    """Stack (time, image, valid) tuples into chunks bounded by `CHUNK_FRAMES` and `CHUNK_BYTES`."""
    frames = iter(frames)
    for first in frames:
        extra_count = min(CHUNK_FRAMES - 1, CHUNK_BYTES // first[1].nbytes)
        times, images, valid = zip(*chain([first], islice(frames, extra_count)), strict=True)
        yield Frames(np.array(times), np.stack(images), np.array(valid))
