"""Select a recording's neutral frame without labels, and measure the divergence from it."""

from collections.abc import Iterable

import cv2
import numpy as np

from polycue.arrays import Array
from polycue.track import Frames

MAX_CANDIDATE_COUNT = 128
THUMBNAIL_SIZE = (32, 32)


def select_neutral_frame(chunks: Iterable[Frames]) -> Array | None:
    """Select the frame whose appearance recurs most widely in a recording's `chunks`.

    A candidate's score is the number of similar frames times the standard deviation of their
    times. The neutral frames before and after an expression thus outscore an apex that lasts
    longer, and the first frame has no advantage.

    Returns
    -------
    The (H, W) image, or None if no frame is valid.
    """
    candidates = _sample_valid_images(chunks)
    if not candidates:
        return None
    thumbnails = np.array(
        [cv2.resize(image, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA) for image in candidates]
    )
    distances = np.array([compute_mean_difference(thumbnails, image) for image in thumbnails])
    noise_level = np.median(np.sort(distances, axis=1)[:, :2].max(axis=1))
    bandwidth = max((np.quantile(distances, 0.95) - noise_level) / 4, 1e-6)
    similarity = np.exp(-((np.maximum(distances - noise_level, 0) / bandwidth) ** 2))
    similar_count, times = similarity.sum(axis=1), np.arange(len(candidates))
    mean_time = similarity @ times / similar_count
    time_std = np.sqrt((similarity * (times - mean_time[:, None]) ** 2).sum(axis=1) / similar_count)
    # The best candidate lies at the edge of its cluster, where it also resembles moving frames.
    # Return the cluster's medoid instead.
    best_index = (similar_count * time_std).argmax()
    return candidates[(distances @ similarity[best_index]).argmin()]


def compute_mean_difference(images: Array, reference: Array) -> Array:
    """Return the mean absolute difference (T,), from 0 to 1, of `images` from `reference`.

    `images` is (T, H, W) and `reference` is (H, W), both uint8.
    """
    l1_distances = [cv2.norm(image, reference, cv2.NORM_L1) for image in images]
    return np.array(l1_distances) / (255 * reference.size)


def _sample_valid_images(chunks: Iterable[Frames]) -> list[Array]:
    """Sample at most `MAX_CANDIDATE_COUNT` evenly spaced valid images in one pass."""
    sampled, stride = [], 1
    images = (chunk.images[row] for chunk in chunks for row in np.flatnonzero(chunk.valid))
    for index, image in enumerate(images):
        if index % stride == 0:
            sampled.append(image.copy())
        if len(sampled) > MAX_CANDIDATE_COUNT:
            sampled, stride = sampled[::2], 2 * stride
    return sampled
