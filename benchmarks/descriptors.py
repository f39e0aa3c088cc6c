"""The six phase descriptors against a reference implementation in scikit-image and SciPy."""

import time
from collections.abc import Iterator

import numpy as np
from scipy import fft, stats
from skimage import data, feature

from benchmarks.measurement import Measurement
from polycue.features.neutral_frame import select_neutral_frame
from polycue.features.phases import create_phase_extractor
from polycue.streams.face.kind import FaceKind
from polycue.track import Frames

GRID_SIZES = (1, 2, 4)
ROUND_COUNT = 4


def iter_pyramid_cells(image: np.ndarray) -> Iterator[np.ndarray]:
    for grid_size in GRID_SIZES:
        for cell_row in np.vsplit(image, grid_size):
            yield from np.hsplit(cell_row, grid_size)


def compute_reference_lbp(image: np.ndarray) -> np.ndarray:
    codes = feature.local_binary_pattern(image, 8, 1, "nri_uniform").astype(np.intp)
    return np.concatenate(
        [np.bincount(cell.ravel(), minlength=59) / cell.size for cell in iter_pyramid_cells(codes)]
    )


def compute_reference_dct(image: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [
            fft.dctn(cell, norm="ortho")[:4, :4].ravel() / cell.size**0.5
            for cell in iter_pyramid_cells(image / 255)
        ]
    )


def compute_reference_hog(image: np.ndarray) -> np.ndarray:
    cell_shapes = [(image.shape[0] // size, image.shape[1] // size) for size in GRID_SIZES]
    return np.concatenate([feature.hog(image, 9, shape, (1, 1), "L1") for shape in cell_shapes])


def compute_reference_phases(
    images: np.ndarray, neutral_frame: np.ndarray, *, threshold: int = 12, max_level: int = 10
) -> np.ndarray:
    """Compute the (T, 6) descriptors of (T, H, W) `images` at 25 frames a second."""
    pyramid_functions = (compute_reference_lbp, compute_reference_dct, compute_reference_hog)
    neutral_pyramids = [compute(neutral_frame) for compute in pyramid_functions]
    history, previous, rows = np.zeros(neutral_frame.shape, int), images[0], []
    for image in images:
        is_moving = np.abs(image.astype(np.int16) - previous) > threshold
        history, previous = np.where(is_moving, max_level, np.maximum(history - 1, 0)), image
        pyramid_sums = [
            np.abs(compute(image) - neutral_pyramid).sum()
            for compute, neutral_pyramid in zip(pyramid_functions, neutral_pyramids, strict=True)
        ]
        entropy = stats.entropy(np.bincount(history.ravel()), base=2)
        divergence = np.abs(image.astype(np.int16) - neutral_frame).mean() / 255
        rows.append([*pyramid_sums, entropy, (history > 0).mean(), divergence])
    return np.array(rows)


def make_oscillating_frames(frame_count: int, size: int) -> Frames:
    """Crop a photograph to `size` pixels square, oscillating vertically, at 25 frames a second."""
    photograph = data.camera()[::2, ::2]
    tops = 20 + np.rint(4 + 4 * np.sin(np.arange(frame_count) / 3)).astype(int)
    images = np.array([photograph[top : top + size, 30 : 30 + size] for top in tops])
    return Frames(np.arange(frame_count) / 25, images, np.ones(frame_count, bool))


def compute_polycue_phases(frames: Frames) -> np.ndarray:
    """Select the neutral frame, and compute the (T, 6) descriptors."""
    return create_phase_extractor(lambda: iter([frames]), FaceKind())(frames).values


def benchmark_image_size(size: int, frame_count: int = 200) -> Measurement:
    frames = make_oscillating_frames(frame_count, size)
    neutral_frame = select_neutral_frame([frames])
    assert neutral_frame is not None
    # The two alternate, and each one's fastest round counts, which also excludes compilation.
    seconds = []
    for _ in range(ROUND_COUNT):
        start = time.process_time()
        actual = compute_polycue_phases(frames)
        reference_start = time.process_time()
        expected = compute_reference_phases(frames.images, neutral_frame)
        seconds.append((reference_start - start, time.process_time() - reference_start))
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)
    milliseconds, reference_milliseconds = 1000 * np.min(seconds, axis=0) / frame_count
    return Measurement.from_costs(
        f"six phase descriptors, {size} x {size} pixels",
        milliseconds,
        "scikit-image and SciPy",
        reference_milliseconds,
        "ms a frame",
    )


def run_benchmarks() -> list[Measurement]:
    return [benchmark_image_size(size) for size in (96, 200)]
