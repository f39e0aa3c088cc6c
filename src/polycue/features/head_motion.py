"""Head motion, recovered from the affine maps that align the face."""

from collections.abc import Iterable, Iterator

import numpy as np

from polycue.arrays import Array
from polycue.face.alignment import Alignment
from polycue.features.extractors import convert_to_float16
from polycue.track import ChunkExtractor, Frames, FrameSource, Track

HEAD_AXES = ("x", "y", "roll", "zoom", "stretch", "shear")
HEAD_COLUMN_NAMES = tuple(f"head/{axis}{suffix}" for suffix in ("", "_speed") for axis in HEAD_AXES)


def compute_head_motion(alignment: Alignment) -> Array:
    """Compute the head's pose and its change per second, in each frame of `alignment`.

    `x` and `y` (right and down) are in face sizes, and `roll` is in radians, clockwise. `zoom` and
    `stretch` (width over height) are natural logarithms. A nod changes `y` and `stretch`; a shake
    changes `x` and `shear`. All but `roll` are relative to the recording's median, which removes
    the camera's position.

    Returns
    -------
    (T, 12) float32 in the order of `HEAD_COLUMN_NAMES`; zero in frames without a face.
    """
    valid, crop_size = alignment.valid, alignment.crop_size
    affine_maps = alignment.maps[valid]
    crop_axes = np.linalg.inv(affine_maps[:, :, :2])
    center = (crop_axes @ ((crop_size - 1) / 2 - affine_maps[:, :, 2:]))[..., 0]
    width, height = np.linalg.norm(crop_axes, axis=1).T
    scale = np.sqrt(width * height)
    pose = np.column_stack(
        [
            center / (np.median(scale) * crop_size),
            np.unwrap(np.arctan2(crop_axes[:, 1, 0], crop_axes[:, 0, 0])),
            np.log(scale),
            np.log(width / height),
            (crop_axes[:, :, 0] * crop_axes[:, :, 1]).sum(1) / scale**2,
        ]
    )
    axis_count = len(HEAD_AXES)
    values = np.zeros((len(valid), len(HEAD_COLUMN_NAMES)), np.float32)
    values[valid, :axis_count] = pose - np.median(pose, 0) * (np.array(HEAD_AXES) != "roll")
    inverse_intervals = (valid[1:] & valid[:-1]) / np.diff(alignment.times)
    values[1:, axis_count:] = np.diff(values[:, :axis_count], axis=0) * inverse_intervals[:, None]
    return values


def create_head_extractor(frame_source: FrameSource, settings: object) -> ChunkExtractor:
    """Create an extractor of zeroed `head` columns.

    Head motion needs the whole alignment, so `fill_head_columns` writes the values afterwards.
    """

    def extract_chunk(frames: Frames) -> Track:
        values = np.zeros((len(frames.times), len(HEAD_COLUMN_NAMES)), np.float32)
        return Track(frames.times, values, frames.valid, HEAD_COLUMN_NAMES)

    return extract_chunk


def fill_head_columns(chunks: Iterable[Track], alignment: Alignment) -> Iterator[Track]:
    """Yield a recording's float16 `chunks` with head motion from `alignment` written in place.

    Invalid rows, and chunks without `head` columns, are unchanged.
    """
    remaining = convert_to_float16(compute_head_motion(alignment))
    for chunk in chunks:
        motion, remaining = np.split(remaining, [len(chunk.times)])
        if HEAD_COLUMN_NAMES[0] in chunk.names:
            start = chunk.names.index(HEAD_COLUMN_NAMES[0])
            chunk.values[chunk.valid, start : start + len(HEAD_COLUMN_NAMES)] = motion[chunk.valid]
        yield chunk
