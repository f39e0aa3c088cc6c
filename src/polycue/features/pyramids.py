"""Spatial pyramids of local binary patterns, DCT coefficients and oriented gradients.

A pyramid has 21 cells: the whole image, then its 2 x 2 and its 4 x 4 grid, in row-major order.
The image is first cropped to a height and a width that are multiples of four.
"""

from functools import cache

import numpy as np
from numba import njit

from polycue.arrays import Array
from polycue.features.extractors import create_frame_extractor
from polycue.track import ChunkExtractor, FrameSource, stack_features

GRID_SIZES = (1, 2, 4)
MAX_GRID_SIZE = GRID_SIZES[-1]
PATTERN_COUNT = 59
ORIENTATION_COUNT = 9
FREQUENCY_COUNT = 4
DIAGONAL_OFFSET = 0.70711
"""Pixels to a diagonal neighbour along each axis, rounded as in scikit-image."""


def compute_pyramid_lbp(images: Array) -> Array:
    """Compute each cell's histogram of uniform local binary patterns (8 points at radius 1).

    Parameters
    ----------
    images : (T, H, W) uint8
        Pixels beyond the edges count as 0.

    Returns
    -------
    (T, 21 * 59) float32. Each cell's 59 fractions sum to 1.
    """
    counts = _count_patterns(_crop_to_grid(images), _build_pattern_table())
    return _compute_cell_means(counts, images.shape).reshape(len(images), -1).astype(np.float32)


def compute_pyramid_hog(images: Array) -> Array:
    """Compute each cell's histogram of gradient magnitude by unsigned orientation.

    Parameters
    ----------
    images : (T, H, W) uint8

    Returns
    -------
    (T, 21 * 9) float32. Each cell's 9 fractions sum to 1, or to 0 if the cell is flat.
    """
    sums = _sum_gradients(_crop_to_grid(images), _build_orientation_table())
    means = _compute_cell_means(sums, images.shape)
    fractions = means / (means.sum(axis=2, keepdims=True) + 1e-5)
    return fractions.reshape(len(images), -1).astype(np.float32)


def compute_pyramid_dct(images: Array) -> Array:
    """Compute each cell's lowest 4 x 4 DCT-II coefficients.

    Parameters
    ----------
    images : (T, H, W) uint8

    Returns
    -------
    (T, 21 * 16) float32, scaled so that a cell's first coefficient is its mean grey level from 0
    to 1.
    """
    images = _crop_to_grid(images)
    basis_y, basis_x = (_build_dct_basis(size) for size in images.shape[1:])
    coefficients = (
        np.array([basis_y @ image.astype(np.float32) @ basis_x.T for image in images]) / 255
    )
    axis_shape = sum(GRID_SIZES), FREQUENCY_COUNT
    coefficients = coefficients.reshape(len(images), *axis_shape, *axis_shape)
    levels = [
        slice(end - grid_size, end)
        for grid_size, end in zip(GRID_SIZES, np.cumsum(GRID_SIZES), strict=True)
    ]
    return np.hstack(
        [
            coefficients[:, level, :, level].swapaxes(2, 3).reshape(len(images), -1)
            for level in levels
        ]
    )


PYRAMIDS = {"plbp": compute_pyramid_lbp, "pdct": compute_pyramid_dct, "phog": compute_pyramid_hog}


def create_pyramid_extractor(frame_source: FrameSource, settings: object) -> ChunkExtractor:
    """Create the extractor of the three full pyramids: the blocks `plbp`, `pdct` and `phog`."""
    extractors = [create_frame_extractor(block, compute) for block, compute in PYRAMIDS.items()]
    return lambda frames: stack_features([extract_chunk(frames) for extract_chunk in extractors])


def _crop_to_grid(images: Array) -> Array:
    height, width = (size - size % MAX_GRID_SIZE for size in images.shape[1:])
    return np.ascontiguousarray(images[:, :height, :width])


def _compute_cell_means(sums: Array, image_shape: tuple[int, ...]) -> Array:
    """Convert (T, 4, 4, bins) sums over the finest cells to (T, 21, bins) means per pixel."""
    frame_count, bin_count = len(sums), sums.shape[-1]
    finest_means = sums / ((image_shape[1] // MAX_GRID_SIZE) * (image_shape[2] // MAX_GRID_SIZE))
    levels = []
    for grid_size in GRID_SIZES:
        axis_shape = grid_size, MAX_GRID_SIZE // grid_size
        grouped = finest_means.reshape(frame_count, *axis_shape, *axis_shape, bin_count)
        levels.append(grouped.mean(axis=(2, 4)).reshape(frame_count, -1, bin_count))
    return np.hstack(levels)


@cache
def _build_dct_basis(size: int) -> Array:
    """Build the (7 * 4, size) DCT-II basis of an axis, of each half and of each quarter."""
    frequency, bases = np.arange(FREQUENCY_COUNT)[:, None], []
    for grid_size in GRID_SIZES:
        length = size // grid_size
        cosines = np.cos(np.pi * frequency * (np.arange(length) + 0.5) / length)
        cell_basis = cosines * np.where(frequency, np.sqrt(2), 1) / length
        bases.append(np.kron(np.eye(grid_size), cell_basis))
    return np.vstack(bases).astype(np.float32)


@cache
def _build_pattern_table() -> Array:
    """Map each 8-bit code to its bin: no ones; one run by length and rotation; all ones; other."""
    table = np.full(256, PATTERN_COUNT - 1, np.uint8)
    table[0], table[255] = 0, PATTERN_COUNT - 2
    for run_length in range(1, 8):
        run_bits = (1 << run_length) - 1
        for rotation in range(8):
            code = (run_bits >> rotation | run_bits << (8 - rotation)) & 255
            table[code] = 1 + 8 * (run_length - 1) + rotation
    return table


@cache
def _build_orientation_table() -> Array:
    """Map the index 511 * (gradient_y + 255) + gradient_x + 255 to its orientation bin."""
    gradient_y, gradient_x = np.mgrid[-255:256, -255:256]
    degrees = np.degrees(np.arctan2(gradient_y, gradient_x)) % 180
    return (degrees // (180 / ORIENTATION_COUNT)).astype(np.uint8).ravel()


@njit(cache=True)
def _count_patterns(images: Array, pattern_table: Array) -> Array:
    """Count the patterns in each of the finest cells: (T, 4, 4, 59)."""
    frame_count, height, width = images.shape
    counts = np.zeros((frame_count, MAX_GRID_SIZE, MAX_GRID_SIZE, PATTERN_COUNT), np.int32)
    # Interpolation weights are computed per position, so that ties round as in scikit-image.
    columns = np.arange(width).astype(np.float64)
    left_weight, right_weight = (columns - DIAGONAL_OFFSET) % 1, (columns + DIAGONAL_OFFSET) % 1
    # Ring buffers of three rows: zero-padded, and interpolated at -/+ DIAGONAL_OFFSET in x.
    padded, left, right = np.zeros((3, width + 2)), np.zeros((3, width)), np.zeros((3, width))
    codes = np.empty(width, np.uint8)
    for frame in range(frame_count):
        for y in range(-2, height):
            above, current, below = (y - 1) % 3, y % 3, (y + 1) % 3
            row, is_inside = padded[below], 0 <= y + 1 < height
            for x in range(width):
                row[x + 1] = images[frame, y + 1, x] if is_inside else 0
            for x in range(width):
                left[below, x] = (1 - left_weight[x]) * row[x] + left_weight[x] * row[x + 1]
            for x in range(width):
                right[below, x] = (1 - right_weight[x]) * row[x + 1] + right_weight[x] * row[x + 2]
            if y < 0:
                continue
            up, down = (y - DIAGONAL_OFFSET) % 1, (y + DIAGONAL_OFFSET) % 1
            for x in range(width):
                center = padded[current, x + 1]
                codes[x] = (
                    (padded[current, x + 2] >= center)
                    | ((1 - up) * right[above, x] + up * right[current, x] >= center) << 1
                    | (padded[above, x + 1] >= center) << 2
                    | ((1 - up) * left[above, x] + up * left[current, x] >= center) << 3
                    | (padded[current, x] >= center) << 4
                    | ((1 - down) * left[current, x] + down * left[below, x] >= center) << 5
                    | (padded[below, x + 1] >= center) << 6
                    | ((1 - down) * right[current, x] + down * right[below, x] >= center) << 7
                )
            for cell_column in range(MAX_GRID_SIZE):
                cell_counts = counts[frame, y * MAX_GRID_SIZE // height, cell_column]
                start = cell_column * width // MAX_GRID_SIZE
                end = (cell_column + 1) * width // MAX_GRID_SIZE
                for code in codes[start:end]:
                    cell_counts[pattern_table[code]] += 1
    return counts


@njit(cache=True)
def _sum_gradients(images: Array, orientation_table: Array) -> Array:
    """Sum the gradient magnitudes by orientation in each of the finest cells: (T, 4, 4, 9)."""
    frame_count, height, width = images.shape
    sums = np.zeros((frame_count, MAX_GRID_SIZE, MAX_GRID_SIZE, ORIENTATION_COUNT))
    gradient_x = np.zeros(width, np.int32)
    magnitudes, table_indices = np.empty(width, np.float32), np.empty(width, np.uint32)
    for frame in range(frame_count):
        for y in range(height):
            row, row_step = images[frame, y], int(0 < y < height - 1)
            above, below = images[frame, y - row_step], images[frame, y + row_step]
            for x in range(width - 2):
                gradient_x[x + 1] = np.int32(row[x + 2]) - np.int32(row[x])
            for x in range(width):
                gradient_y = np.int32(below[x]) - np.int32(above[x])
                magnitudes[x] = np.sqrt(
                    np.float32(gradient_y) ** 2 + np.float32(gradient_x[x]) ** 2
                )
                table_indices[x] = 511 * (gradient_y + 255) + gradient_x[x] + 255
            # The four cells are interleaved, so that no addition depends on the previous one.
            cell_sums, cell_width = sums[frame, y * MAX_GRID_SIZE // height], width // MAX_GRID_SIZE
            for x in range(cell_width):
                for cell_column in range(MAX_GRID_SIZE):
                    column = np.uint64(x + cell_column * cell_width)
                    orientation = orientation_table[table_indices[column]]
                    cell_sums[cell_column, orientation] += magnitudes[column]
    return sums
