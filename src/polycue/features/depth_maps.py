"""Reliefs of depth images, and their depth motion maps (Yang, Zhang and Tian 2012).

A relief is a small uint8 image: 0 where the sensor has no reading, else 1 (far) to 255 (near).
Depths are in the sensor's unit, usually millimetres, and a depth of 0 means no reading.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import numpy as np

from polycue.arrays import Array
from polycue.features.appearance import compute_hog
from polycue.track import ChunkExtractor, Frames, FrameSource, Track, build_block_names

OUTLIER_FRACTION = 1e-4
"""Fraction of the readings that may lie beyond each side of the bounds, as sensor noise does."""
MIN_COVERAGE = 0.25
"""Fraction of a relief pixel's area that must have readings for the pixel to be nonzero."""


class MotionMapSettings(Protocol):
    """The stream settings that `create_motion_map_extractor` reads."""

    @property
    def dmm_window(self) -> float: ...
    @property
    def hog_cell(self) -> int: ...


@dataclass(frozen=True)
class DepthBounds:
    """The bounding box of a recording's readings: pixel ranges and the range of depths."""

    rows: slice
    columns: slice
    near: int
    far: int


def compute_depth_bounds(chunks: Iterable[Frames]) -> DepthBounds:
    """Compute the bounding box of the readings in all `chunks` of uint16 depth, less outliers."""
    histograms: list[Any] = [0, 0, 0]
    for chunk in chunks:
        has_reading = chunk.images > 0
        pixel_counts = has_reading.sum(axis=0)
        chunk_histograms = (
            pixel_counts.sum(axis=1),
            pixel_counts.sum(axis=0),
            np.bincount(chunk.images[has_reading], minlength=2**16),
        )
        histograms = [
            total + counts for total, counts in zip(histograms, chunk_histograms, strict=True)
        ]
    (top, bottom), (left, right), (near, far) = map(_find_inlier_range, histograms)
    return DepthBounds(slice(top, bottom + 1), slice(left, right + 1), near, far)


def compute_relief(depth: Array, *, near: float, far: float, size: tuple[int, int]) -> Array:
    """Convert one depth image to a relief.

    A relief pixel is the mean of the readings that it covers, which fills scattered holes. It is 0
    if less than `MIN_COVERAGE` of its area has readings.

    Parameters
    ----------
    depth : (H, W) uint16
    near, far
        The depths that map to 255 and to 1. Depths beyond them are clipped.
    size
        (width, height) of the relief in pixels.

    Returns
    -------
    (height, width) uint8
    """
    has_reading = depth > 0
    nearness = np.clip((far - depth.astype(np.float32)) / max(far - near, 1), 0, 1) * has_reading
    mean_nearness, coverage = (
        cv2.resize(plane.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        for plane in (nearness, has_reading)
    )
    levels = 1 + np.rint(254 * mean_nearness / np.maximum(coverage, MIN_COVERAGE))
    return np.where(coverage >= MIN_COVERAGE, levels, 0).astype(np.uint8)


def compute_body_reliefs(frames: Frames, *, bounds: DepthBounds, size: tuple[int, int]) -> Frames:
    """Crop depth `frames` to `bounds` and convert them to reliefs of `size` (width, height).

    Cropping removes the body's position and size. A frame without a reading becomes invalid.
    """
    cropped = frames.images[:, bounds.rows, bounds.columns]
    reliefs = [
        compute_relief(depth, near=bounds.near, far=bounds.far, size=size) for depth in cropped
    ]
    return _replace_images(frames, reliefs)


def compute_face_reliefs(frames: Frames, *, depth_range: float, size: tuple[int, int]) -> Frames:
    """Convert depth `frames` of an aligned face to reliefs of `size` (width, height).

    Each relief spans `depth_range` on either side of the median reading in the frame's centre,
    which removes the distance from the camera. A frame without a reading there becomes invalid.
    """

    def compute_face_relief(depth: Array) -> Array:
        margin = len(depth) // 4
        center = depth[margin:-margin, margin:-margin]
        if not center.any():
            return np.zeros(size[::-1], np.uint8)
        distance = float(np.median(center[center > 0]))
        return compute_relief(
            depth, near=distance - depth_range, far=distance + depth_range, size=size
        )

    return _replace_images(frames, [compute_face_relief(depth) for depth in frames.images])


def project_reliefs(reliefs: Array) -> Array:
    """Project (T, height, width) `reliefs` to the front, side and top views.

    Returns
    -------
    (T, 3, height, width) uint8. The front view is the relief. The side view (row by nearness) and
    the top view (nearness by column) are 255 where occupied and 0 elsewhere.
    """
    height, width = reliefs.shape[1:]
    views = np.zeros((len(reliefs), 3, height, width), np.uint8)
    views[:, 0] = reliefs
    frame, row, column = np.nonzero(reliefs)
    level = reliefs[frame, row, column].astype(int)
    views[frame, 1, row, level * width // 256] = 255
    views[frame, 2, level * height // 256, column] = 255
    return views


class DepthMotionMaps:
    """Depth motion maps over a sliding `window` in seconds. Call it on successive chunks."""

    def __init__(self, *, window: float) -> None:
        self._window = window
        self._previous_views: Array | None = None
        self._changes: deque[tuple[float, Array]] = deque()
        self._window_sum: Array | None = None

    def __call__(self, frames: Frames) -> Array:
        """Compute the maps of the next `frames` of reliefs.

        Returns
        -------
        (T, 3, height, width) int32: the absolute changes of the views of `project_reliefs` between
        valid frames, summed over the window that ends at each frame.
        """
        all_views = project_reliefs(frames.images).astype(np.int16)
        window_sum = self._window_sum
        if window_sum is None:
            window_sum = np.zeros(all_views.shape[1:], np.int32)
        motion_maps = []
        for time, views, is_valid in zip(frames.times, all_views, frames.valid, strict=True):
            if is_valid:
                if self._previous_views is not None:
                    change = np.abs(views - self._previous_views)
                    self._changes.append((time, change))
                    window_sum = window_sum + change
                self._previous_views = views
            while self._changes and self._changes[0][0] <= time - self._window + 1e-6:
                window_sum = window_sum - self._changes.popleft()[1]
            motion_maps.append(window_sum)
        self._window_sum = window_sum
        return np.stack(motion_maps)


def create_motion_map_extractor(
    frame_source: FrameSource, settings: MotionMapSettings
) -> ChunkExtractor:
    """Create the extractor of the `dmm` block: HOG of the three depth motion maps of reliefs."""
    motion_maps = DepthMotionMaps(window=settings.dmm_window)

    def extract_chunk(frames: Frames) -> Track:
        # A pixel saturates after four full-range changes: entered and left twice.
        images = np.minimum(motion_maps(frames) // 4, 255).astype(np.uint8)
        values = compute_hog(np.concatenate(images), cell_size=settings.hog_cell)
        values = values.reshape(len(images), -1)
        return Track(frames.times, values, frames.valid, build_block_names("dmm", values.shape[1]))

    return extract_chunk


def _find_inlier_range(histogram: Array) -> list[int]:
    """Return the first and the last bin that remain without `OUTLIER_FRACTION` at each end."""
    cumulative = np.cumsum(histogram)
    total = cumulative[-1]
    outlier_count = int(OUTLIER_FRACTION * total)
    ranks = [min(outlier_count + 1, total), total - outlier_count]
    return np.searchsorted(cumulative, ranks).tolist()


def _replace_images(frames: Frames, reliefs: list[Array]) -> Frames:
    images = np.stack(reliefs)
    return Frames(frames.times, images, frames.valid & images.any(axis=(1, 2)))
