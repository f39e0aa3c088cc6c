"""Crop aligned faces and mouths from a source on demand."""

from collections.abc import Iterator

import cv2
import numpy as np

from polycue.arrays import Array
from polycue.face.alignment import Alignment
from polycue.face.geometry import MOUTH_Y, sample_patch
from polycue.face.settings import FaceSettings
from polycue.media.video import chunk_frames, decode_frames
from polycue.media.video_decoder import DecodedFrame
from polycue.records import Source
from polycue.settings import Stream
from polycue.track import Frames, compute_median_interval

MOUTH_BOX = 0.26, MOUTH_Y - 0.14, 0.74, MOUTH_Y + 0.22
"""Left, top, right and bottom of the mouth on the canonical face, with a margin for an open jaw."""


def crops(
    source: Source,
    alignment: Alignment,
    *,
    rate: float | None = None,
    variable: str | None = None,
    track: int | None = None,
    depth: bool = False,
) -> Iterator[Frames]:
    """Crop the aligned face from every frame of `source`.

    Parameters
    ----------
    source, rate, variable, track
        As in `polycue.media.video.read_frames`.
    alignment
        The result of `align`. Each frame uses the transform nearest in time.
    depth
        Whether `source` is depth registered to the aligned video, at any resolution and rate.
        Depth uses nearest-neighbor interpolation, so that readings are never averaged.

    Yields
    ------
    Frames
        Chunks with `images` (T, crop_size, crop_size), uint8, or uint16 for depth. A frame without
        the face is zero and invalid.
    """
    times, crop_size = alignment.times, alignment.crop_size
    if not len(times):
        return iter(())
    midpoints = (times[1:] + times[:-1]) / 2
    time_tolerance = 1.5 * compute_median_interval(times) if len(times) > 1 else np.inf

    def crop_frame(frame: DecodedFrame) -> tuple[float, Array, bool]:
        time, pixels, _ = frame
        index = np.searchsorted(midpoints, time)
        if not alignment.valid[index] or abs(times[index] - time) > time_tolerance:
            return _crop_face(frame, None, crop_size)
        if not depth:
            return _crop_face(frame, alignment.maps[index], crop_size)
        scale = np.divide(pixels.shape, alignment.frame_shape)[::-1]
        crop_to_depth = _invert_transform(alignment.maps[index]) * scale[:, None]
        crop_to_depth[:, 2] += (scale - 1) / 2
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        crop = cv2.warpAffine(pixels, crop_to_depth, (crop_size, crop_size), flags=flags)
        return time, crop, True

    frames = decode_frames(
        source, rate=rate, variable=variable, track=track, pixel_format="depth" if depth else "gray"
    )
    return chunk_frames(map(crop_frame, frames))


class AlignedFaces:
    """An iterable of the chunks that `align` followed by `crops` gives, from one decoding.

    The parameters are those of `align`. `alignment` is None until one iteration has finished, and
    later iterations reuse it.
    """

    def __init__(self, source: Source, stream: Stream, settings: FaceSettings) -> None:
        self.source, self.stream, self.settings = source, stream, settings
        self.alignment: Alignment | None = None

    def __iter__(self) -> Iterator[Frames]:
        rate, variable, track = self.stream.rate, self.stream.variable, self.stream.track
        if self.alignment is not None:
            yield from crops(self.source, self.alignment, rate=rate, variable=variable, track=track)
            return
        from polycue.face.align import FaceAligner  # Loads numba, which cropping does not need.

        aligner = FaceAligner(self.stream, self.settings)
        yield from chunk_frames(
            _crop_face(frame, aligner.add_frame(frame.time, frame.pixels), self.settings.size)
            for frame in decode_frames(self.source, rate=rate, variable=variable, track=track)
        )
        self.alignment = aligner.build_alignment()


def mouths(faces: Array) -> Array:
    """Return a view of the mouth region (aspect ratio 4:3) of aligned `faces` (T, size, size)."""
    left, top, right, bottom = (round(fraction * faces.shape[1]) for fraction in MOUTH_BOX)
    return faces[:, top:bottom, left:right]


def _crop_face(
    frame: DecodedFrame, frame_to_crop: Array | None, crop_size: int
) -> tuple[float, Array, bool]:
    """Return (time, crop, valid). Without a transform, the crop is zero and invalid."""
    if frame_to_crop is None:
        return frame.time, np.zeros((crop_size, crop_size), frame.pixels.dtype), False
    crop = sample_patch(frame.pixels, _invert_transform(frame_to_crop), crop_size)
    return frame.time, frame.to_full_range(crop), True


def _invert_transform(transform: Array) -> Array:
    return cv2.invertAffineTransform(transform.astype(float))
