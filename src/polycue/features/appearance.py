"""Appearance features of grey images: pixels and histograms of oriented gradients (HOG)."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import correlate1d

from polycue.arrays import Array
from polycue.media.images import resize_image

CONTRAST_FLOOR = 2.0
"""Grey levels added to a contrast before dividing by it, so that flat regions amplify no noise."""
CELL_WEIGHTS = (0.125, 0.375, 0.375, 0.125)
"""The weights of the half cells that one cell of `compute_edge_directions` spans."""


def resize_images(images: Array, size: tuple[int, int]) -> Array:
    """Resize (T, H, W) `images` to `size`, which is (width, height) in pixels."""
    return np.stack([resize_image(image, size) for image in images])


def flatten_pixels(images: Array, *, standardize: bool = False) -> Array:
    """Flatten each image to a row of grey levels.

    Parameters
    ----------
    images : (T, H, W) uint8
    standardize
        Convert each image to z-scores, which discounts its brightness and contrast.

    Returns
    -------
    (T, H * W) float32, from 0 to 1 unless `standardize` is set.
    """
    values = images.reshape(len(images), -1).astype(np.float32)
    if not standardize:
        return values / 255
    centered = values - values.mean(1, keepdims=True)
    return centered / (values.std(1, keepdims=True) + CONTRAST_FLOOR)


def compute_gradient_histograms(
    images: Array, *, cell_size: int, bin_count: int = 9, signed: bool = False
) -> Array:
    """Compute the mean gradient magnitude per cell and orientation.

    Parameters
    ----------
    images : (T, H, W)
    cell_size
        Side of a cell in pixels. Pixels beyond the last whole cell are ignored.
    bin_count
        Number of orientations. Bin b is centred on (b + 1/2) * 180 / bin_count degrees, and each
        gradient is interpolated between the two nearest bins.
    signed
        Keep opposite directions apart, in twice as many bins.

    Returns
    -------
    (T, H // cell_size, W // cell_size, bins) float32, in grey levels.
    """
    frame_count = len(images)
    row_count, column_count = images.shape[1] // cell_size, images.shape[2] // cell_size
    grey = images[:, : row_count * cell_size, : column_count * cell_size].astype(np.float32)
    gradient_x, gradient_y = np.zeros((2, *grey.shape), np.float32)
    gradient_x[:, :, 1:-1] = grey[:, :, 2:] - grey[:, :, :-2]
    gradient_y[:, 1:-1] = grey[:, 2:] - grey[:, :-2]
    magnitude, angle = cv2.cartToPolar(
        gradient_x.reshape(frame_count, -1), gradient_y.reshape(frame_count, -1)
    )

    # Signed bins cover the full circle, plus one at each end. They are folded afterwards.
    signed_bin_count = 2 * bin_count + 2
    position = angle * np.float32(bin_count / np.pi) + np.float32(0.5)
    lower_bin = np.floor(position)
    upper_weight = magnitude * (position - lower_bin)
    cell_row, cell_column = np.indices(grey.shape[1:]) // cell_size
    frame_offsets = np.arange(frame_count)[:, None] * row_count * column_count
    cell_indices = frame_offsets + (cell_row * column_count + cell_column).ravel()
    flat_indices = (cell_indices * signed_bin_count + lower_bin.astype(np.intp)).ravel()
    flat_size = frame_count * row_count * column_count * signed_bin_count
    sums = np.bincount(flat_indices, (magnitude - upper_weight).ravel(), flat_size)
    sums[1:] += np.bincount(flat_indices, upper_weight.ravel(), flat_size)[:-1]

    output_count = 2 * bin_count if signed else bin_count
    fold_matrix = np.eye(output_count)[(np.arange(signed_bin_count) - 1) % output_count]
    histograms = sums.reshape(-1, signed_bin_count) @ (fold_matrix / cell_size**2)
    return histograms.astype(np.float32).reshape(frame_count, row_count, column_count, -1)


def compute_hog(images: Array, *, cell_size: int, bin_count: int = 9) -> Array:
    """Compute contrast-normalised histograms of oriented gradients.

    Each cell is divided by the energy of its 3 x 3 neighbourhood, then square-rooted. Dalal and
    Triggs keep four normalised copies of each cell; one copy needs a quarter of the columns.

    Parameters
    ----------
    images : (T, H, W)
    cell_size, bin_count
        As in `compute_gradient_histograms`.

    Returns
    -------
    (T, cell rows * cell columns * bin_count) float32
    """
    histograms = compute_gradient_histograms(images, cell_size=cell_size, bin_count=bin_count)
    energy = np.pad((histograms**2).sum(3), ((0, 0), (1, 1), (1, 1)), mode="edge")
    local_energy = sliding_window_view(energy, (3, 3), (1, 2)).mean((3, 4))
    norms = np.sqrt(local_energy + CONTRAST_FLOOR**2)
    return np.sqrt(histograms / norms[..., None]).reshape(len(images), -1)


def compute_edge_directions(images: Array, *, cell_size: int) -> Array:
    """Compute histograms of 8 gradient directions, in overlapping cells `cell_size` pixels apart.

    Unlike `compute_hog`, they tell a dark-to-light edge from its opposite, and change smoothly when
    an edge moves. `images` is (T, H, W); the result is (T, cell rows * cell columns * 8) float32.
    """
    histograms = compute_gradient_histograms(
        images, cell_size=max(cell_size // 2, 1), bin_count=4, signed=True
    )
    for axis in (1, 2):
        histograms = correlate1d(histograms, CELL_WEIGHTS, axis, mode="nearest")
    histograms = histograms[:, 1::2, 1::2]
    norms = np.linalg.norm(histograms, axis=3, keepdims=True)
    norms += norms.mean(axis=(1, 2), keepdims=True) + CONTRAST_FLOOR
    return np.sqrt(histograms / norms).reshape(len(images), -1)
