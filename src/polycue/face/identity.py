"""Decide whether a face that appears after a loss or a cut is the tracked person's.

A head, with its hair and collar, is described by histograms of edge directions and of gray levels
relative to the skin. Both tolerate a change of expression, of exposure and of framing. This
compares appearances within one recording, and is no face recognition.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import cv2
import numpy as np

from polycue.arrays import Array
from polycue.face.geometry import build_grid_transform, get_center, get_scale, sample_patch

MAX_DISTANCE = 1.05
"""Two appearances that are further apart are of different people."""
PRIOR_DISTANCE = 1.1 * MAX_DISTANCE
"""The first term of a candidate's mean distance, so that a doubtful face needs several frames."""
MIN_CUT_DIFFERENCE = 0.2
"""A mean change of the head's gray levels, in their standard deviations, that may be a cut."""
MAX_AVERAGED_FRAMES = 20
MAX_GALLERY_SIZE = 8
TONE_WEIGHT = 3.0
PATCH_SIZE, PATCH_MARGIN = 64, 0.6
"""The patch of a head: its side in pixels, and its margin in face sizes."""

_DIRECTIONS = np.arange(8, dtype=np.float32) * np.pi / 4
_TONES = np.linspace(-1.4, 0.7, 10, dtype=np.float32)
"""The centers of the bins of log gray level, relative to the skin's."""
_FRAMINGS = list(product((1, 0.85, 1.18), (0, -0.08, 0.08)))
"""The scale and the shift, in face sizes, of one axis. The first is the detector's framing."""


def _build_pooling_weights(cell_centers: Array, cell_width: float) -> Array:
    """Return (framings, cells, `PATCH_SIZE`) Gaussian weights along one axis; units: face sizes."""
    pixels = ((np.arange(PATCH_SIZE) + 0.5) / PATCH_SIZE - 0.5) * (1 + 2 * PATCH_MARGIN)
    offsets = np.array(
        [(pixels - shift) / scale - cell_centers[:, None] for scale, shift in _FRAMINGS]
    )
    weights = np.exp(-0.5 * (offsets / cell_width) ** 2)
    return np.asarray(weights / weights.sum(-1, keepdims=True), np.float32)


_CELL_CENTERS = np.linspace(-0.75, 0.75, 6)
_CELL_WEIGHTS = _build_pooling_weights(_CELL_CENTERS, 0.12)
_HEAD_CELLS = np.hypot(_CELL_CENTERS / 0.83, _CELL_CENTERS[:, None]) < 1
_STRIPE_WEIGHTS = _build_pooling_weights(np.linspace(-0.72, 0.72, 5), 0.25)
_WIDTH_WEIGHTS = _build_pooling_weights(np.zeros(1), 0.55)


class Appearance:
    """The head at `pose` in a gray `image`. Its descriptors are computed when first compared."""

    def __init__(self, image: Array, pose: Array) -> None:
        transform = pose @ build_grid_transform(PATCH_SIZE, PATCH_MARGIN)
        self._patch = sample_patch(image, transform, PATCH_SIZE)

    def compute_distance(self, other: Appearance) -> float:
        """Return the distance to `other` under the best framing."""
        edge_distance, tone_distance = (
            (
                np.linalg.norm(own - others[0], axis=1).min()
                + np.linalg.norm(others - own[0], axis=1).min()
            )
            / 2
            for own, others in zip(self._descriptors, other._descriptors, strict=True)
        )
        return float(edge_distance + TONE_WEIGHT * tone_distance)

    @cached_property
    def _descriptors(self) -> tuple[Array, Array]:
        """The histograms of edges and of tones, as unit vectors: one row for each framing."""
        levels = np.log(self._patch.astype(np.float32) + 8)
        skin = slice(PATCH_SIZE * 3 // 8, PATCH_SIZE * 5 // 8)
        levels -= np.median(levels[skin, skin])
        y_gradient, x_gradient = np.gradient(cv2.GaussianBlur(levels, (0, 0), 1))
        alignment = np.cos(np.arctan2(y_gradient, x_gradient) - _DIRECTIONS[:, None, None])
        edges = np.maximum(alignment, 0) ** 4 * np.sqrt(np.hypot(x_gradient, y_gradient))
        edges = np.sqrt(_pool_channels(edges, _CELL_WEIGHTS, _CELL_WEIGHTS)[:, _HEAD_CELLS])
        offsets = (levels.clip(_TONES[0], _TONES[-1]) - _TONES[:, None, None]) / np.diff(_TONES)[0]
        tones = np.sqrt(_pool_channels(np.exp(-(offsets**2)), _STRIPE_WEIGHTS, _WIDTH_WEIGHTS))
        edges -= edges.mean(axis=(1, 2), keepdims=True)
        return _normalize_rows(edges), _normalize_rows(tones)


@dataclass(frozen=True)
class _Candidate:
    """A face that has not been accepted yet."""

    appearance: Appearance
    mean_distance: float
    frame_count: int


class IdentityVerifier:
    """Remembers how the tracked person looked, and compares faces with that."""

    def __init__(self) -> None:
        self._gallery: list[Appearance] = []
        self._key_frame_count, self._key_frame_step = 0, 1
        self._latest_frame: tuple[Array, Array] | None = None
        self._latest_appearance: list[Appearance] = []
        self._candidate: _Candidate | None = None

    def add_frame(self, image: Array, pose: Array, *, is_key_frame: bool) -> None:
        """Record a frame of the tracked person. The gallery samples the key frames evenly."""
        self._latest_frame, self._candidate = (image, pose), None
        if not is_key_frame and self._gallery:
            return
        if self._key_frame_count % self._key_frame_step == 0:
            if len(self._gallery) == MAX_GALLERY_SIZE:
                self._gallery, self._key_frame_step = self._gallery[::2], 2 * self._key_frame_step
            self._gallery.append(Appearance(image, pose))
        self._key_frame_count += 1

    def is_possible_cut(self, image: Array) -> bool:
        """Return whether the region of the head changed abruptly since the latest frame."""
        if not self._latest_frame or self._latest_frame[0].shape != image.shape:
            return True
        previous_image, pose = self._latest_frame
        (x, y), radius = get_center(pose).tolist(), 0.8 * get_scale(pose)
        rows, columns = (
            slice(max(int(center - radius), 0), int(center + radius) + 1, max(int(radius / 8), 1))
            for center in (y, x)
        )
        previous, current = previous_image[rows, columns].copy(), image[rows, columns].copy()
        difference = cv2.norm(previous, current, cv2.NORM_L1) / previous.size
        return bool(difference > MIN_CUT_DIFFERENCE * cv2.meanStdDev(previous)[1].item())

    def verify_face(self, image: Array, pose: Array) -> bool:
        """Return whether the face at `pose` is the tracked person's.

        Distances are averaged while the same face is rejected, so that one frame in which a
        newcomer resembles the person does not decide.
        """
        if self._latest_frame:
            self._latest_appearance, self._latest_frame = [Appearance(*self._latest_frame)], None
        appearance, previous = Appearance(image, pose), self._candidate
        distance = min(map(appearance.compute_distance, self._gallery + self._latest_appearance))
        mean, count = PRIOR_DISTANCE, 1
        if previous and appearance.compute_distance(previous.appearance) < MAX_DISTANCE:
            mean, count = previous.mean_distance, min(previous.frame_count, MAX_AVERAGED_FRAMES)
        mean += (distance - mean) / (count + 1)
        self._candidate = _Candidate(appearance, mean, count + 1)
        return mean < MAX_DISTANCE


def _pool_channels(channels: Array, row_weights: Array, column_weights: Array) -> Array:
    """Pool (C, H, W) `channels` under each pair of framings, to (pairs, rows, columns, C)."""
    rows, columns = row_weights.reshape(-1, PATCH_SIZE), column_weights.reshape(-1, PATCH_SIZE)
    pooled = rows @ channels @ columns.T
    pooled = pooled.reshape(len(channels), *row_weights.shape[:2], *column_weights.shape[:2])
    pooled = pooled.transpose(1, 3, 2, 4, 0)
    return pooled.reshape(-1, *pooled.shape[2:])


def _normalize_rows(histograms: Array) -> Array:
    rows = histograms.reshape(len(histograms), -1)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6))
