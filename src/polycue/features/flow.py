"""The mean optical flow in each cell of an image grid."""

from collections import deque

import cv2
import numpy as np

from polycue.arrays import Array
from polycue.features.motion_history import MIN_LAG
from polycue.media.images import resize_image
from polycue.track import Frames, Track, build_block_names

GRADIENT_ENERGY_FLOOR = 10.0
"""Squared grey levels per pixel that are added to a cell's, so that a flat cell has no flow."""


class FlowExtractor:
    """Gives each frame its velocity since an earlier one, in pixels a second, right and down.

    The velocity of a cell is its normal flow, weighted by the squared gradient. It is exact only
    for a shift across parallel edges, but needs no iteration and never diverges.

    Parameters
    ----------
    block
        Prefix of the column names.
    cell_size
        Side of a cell in pixels.
    """

    def __init__(self, block: str, cell_size: int) -> None:
        self._block, self._cell_size = block, cell_size
        self._recent_images: deque[tuple[float, Array]] = deque()

    def __call__(self, frames: Frames) -> Track:
        """Describe the next `frames`. The first frame, and one after a gap, has zero flow."""
        row_count, column_count = (
            max(side // self._cell_size, 1) for side in frames.images.shape[1:]
        )
        flow = np.zeros((len(frames.times), row_count, column_count, 2), np.float32)
        recent = self._recent_images
        for index, time in enumerate(frames.times.tolist()):
            if not frames.valid[index]:
                recent.clear()
                continue
            image = cv2.GaussianBlur(frames.images[index].astype(np.float32), (7, 7), 1)
            while len(recent) > 1 and time - recent[1][0] >= MIN_LAG:
                recent.popleft()
            if recent:
                shift = self._estimate_shift(recent[0][1], image, (column_count, row_count))
                flow[index] = shift / max(time - recent[0][0], 1e-3)
            recent.append((time, image))
        values = flow.reshape(len(flow), -1)
        names = build_block_names(self._block, values.shape[1])
        return Track(frames.times, values, frames.valid, names)

    def _estimate_shift(self, earlier: Array, later: Array, grid_size: tuple[int, int]) -> Array:
        """Return the (rows, columns, 2) shift in pixels. `grid_size` is (columns, rows)."""
        total, change = earlier + later, earlier - later
        dx, dy = (cv2.Sobel(total, -1, *order, ksize=1, scale=0.25) for order in ((1, 0), (0, 1)))
        products = cv2.merge([change * dx, change * dy, dx * dx + dy * dy])
        half_cells = resize_image(products, (2 * grid_size[0], 2 * grid_size[1]))
        cells = resize_image(cv2.GaussianBlur(half_cells, (3, 3), 0), grid_size)
        return np.asarray(cells[..., :2] / (cells[..., 2:] + GRADIENT_ENERGY_FLOOR))
