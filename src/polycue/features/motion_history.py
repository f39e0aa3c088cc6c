"""The motion history image (Davis 2001), and the features that Sun et al. 2017 derive from it."""

from collections import deque

import cv2
import numpy as np

from polycue.arrays import Array
from polycue.track import Frames

DECAY_RATE = 25
"""Levels per second by which the history decays, at any frame rate."""
MIN_LAG = 0.03
"""An image is compared with the latest one that is at least this many seconds older, so that a
movement changes as many grey levels at 60 frames a second as at 30."""


class MotionHistory:
    """An image that is set to `max_level` where the video changes, and then decays to zero.

    Parameters
    ----------
    threshold
        A pixel is moving if it changes by more than this many grey levels.
    duration
        Seconds that a pixel takes to decay from `max_level` to zero.
    """

    def __init__(self, *, threshold: int, duration: float) -> None:
        self.threshold, self.max_level = threshold, round(duration * DECAY_RATE)
        self._history: Array = np.zeros((0, 0), np.uint8)
        self._start_time, self._decay_step = 0.0, 0
        self._recent_images: deque[tuple[float, Array]] = deque()

    def update(self, time: float, image: Array) -> Array:
        """Add the (H, W) uint8 `image` at `time` seconds, and return the (H, W) uint8 history."""
        if not self._history.size:
            self._history, self._start_time = np.zeros_like(image), time
        decay_step = int((time - self._start_time) * DECAY_RATE + 0.501)
        decay = np.full_like(image, min(decay_step - self._decay_step, 255))
        self._history = cv2.subtract(self._history, decay)
        self._decay_step = decay_step
        while len(self._recent_images) > 1 and time - self._recent_images[1][0] >= MIN_LAG:
            self._recent_images.popleft()
        if self._recent_images:
            change = cv2.absdiff(image, self._recent_images[0][1])
            _, moving = cv2.threshold(change, self.threshold, self.max_level, cv2.THRESH_BINARY)
            self._history = cv2.max(self._history, moving)
        self._recent_images.append((time, image))
        return self._history

    def compute_histograms(self, frames: Frames) -> Array:
        """Update the history with each of the next `frames`, and compute its histogram.

        An invalid frame has no motion, and no motion is measured across it.

        Returns
        -------
        (T, max_level + 1): the fraction of pixels at each level.
        """
        level_count = self.max_level + 1
        counts = np.zeros((len(frames.times), level_count))
        for index, (time, image) in enumerate(zip(frames.times, frames.images, strict=True)):
            if frames.valid[index]:
                history = self.update(time, image)
                histogram = cv2.calcHist([history], [0], None, [level_count], [0, level_count])
                counts[index] = histogram.ravel()
            else:
                self._recent_images.clear()
                counts[index, 0] = 1
        return counts / counts.sum(axis=1, keepdims=True)


def compute_motion_area(histograms: Array) -> Array:
    """Return the fraction (T,) of nonzero pixels, from normalised (T, levels) `histograms`."""
    return 1 - histograms[:, 0]


def compute_entropy(histograms: Array) -> Array:
    """Return the entropy (T,) in bits of normalised (T, levels) `histograms`."""
    return (histograms * np.log2(1 / np.where(histograms > 0, histograms, 1))).sum(axis=1)
