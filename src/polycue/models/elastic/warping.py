"""Dynamic time warping (DTW) distances between the motions in clips."""

from collections.abc import Sequence

import numba
import numpy as np

from polycue.arrays import Array
from polycue.models.base import Clip
from polycue.models.pooling import compute_component_gains, resample_track

MAX_AXIS_COUNT = 40
"""A stream with more features is projected onto this many principal axes."""
HALF_WEIGHT_NORM = 0.5
"""A step whose norm is this fraction of the clip's RMS norm gets half weight, because the direction
of a small step is mostly noise."""


def extract_motions(clips: Sequence[Clip], stream: str, step_count: int) -> Array:
    """Return `stream` of N `clips` as (N, step_count, D), with zero mean and unit RMS per clip."""
    values = np.stack(
        [resample_track(clip.streams[stream], clip.duration, step_count)[0] for clip in clips]
    )
    values -= values.mean(axis=1, keepdims=True)
    return _normalize_rms(values * compute_component_gains(clips[0].streams[stream].names))


def fit_principal_axes(motions: Array) -> Array:
    """Return the (D, min(D, MAX_AXIS_COUNT)) axes of largest variance of `motions` (N, T, D)."""
    rows = motions.reshape(-1, motions.shape[2])
    eigenvectors = np.linalg.eigh((rows.T @ rows).astype(float)).eigenvectors
    return np.asarray(eigenvectors[:, -MAX_AXIS_COUNT:], np.float32)


def compute_directions(motions: Array) -> Array:
    """Return (N, T, 2 * D) positions and velocities of `motions` (N, T, D), at about unit norm."""
    velocities = np.gradient(motions, axis=1)
    vectors = np.concatenate([_normalize_rms(motions), _normalize_rms(velocities)], axis=2)
    norms = np.linalg.norm(vectors, axis=2, keepdims=True)
    return np.asarray(vectors / (norms + HALF_WEIGHT_NORM * np.sqrt(2)), np.float32)


def compute_dtw_distances(queries: Array, references: Array) -> Array:
    """Return the (N, M) DTW distances between `queries` (N, T, D) and `references` (M, T, D).

    A distance is the mean Euclidean distance along the best warping path, within a Sakoe-Chiba
    band of radius T // 2.
    """
    reference_count, step_count, width = references.shape
    step_major = np.ascontiguousarray(references.transpose(1, 0, 2), np.float32)
    reference_matrix = step_major.reshape(-1, width).T
    reference_squares = np.square(step_major).sum(2)
    distances = [
        _compute_path_costs(
            (query @ reference_matrix).reshape(step_count, step_count, reference_count),
            np.square(query).sum(1),
            reference_squares,
        )
        for query in queries
    ]
    return np.stack(distances)


def _normalize_rms(values: Array) -> Array:
    rms_norms = np.sqrt(np.square(values).sum(2).mean(1))
    return values / np.maximum(rms_norms, 1e-4)[:, None, None]


@numba.njit(cache=True, error_model="numpy")
def _compute_path_costs(
    dot_products: Array, query_squares: Array, reference_squares: Array
) -> Array:
    """Run DTW for one query against M references at once, so that the inner loop vectorizes.

    The arguments are (T, T, M) dot products and the squared norms (T,) and (T, M). A diagonal move
    costs twice, so every path has 2 * T terms.
    """
    step_count, _, reference_count = dot_products.shape
    unreachable, zero, two = np.float32(1e30), np.float32(0), np.float32(2)
    previous_row = np.full((step_count + 1, reference_count), unreachable)
    current_row = np.empty((step_count + 1, reference_count), np.float32)
    previous_row[0] = 0
    for i in range(step_count):
        current_row[:] = unreachable
        for j in range(max(0, i - step_count // 2), min(step_count, i + step_count // 2 + 1)):
            dots, squares = dot_products[i, j], reference_squares[j]
            diagonal, above = previous_row[j], previous_row[j + 1]
            left, cell = current_row[j], current_row[j + 1]
            for m in range(reference_count):
                cost = np.sqrt(max(query_squares[i] + squares[m] - two * dots[m], zero))
                cell[m] = cost + min(diagonal[m] + cost, min(above[m], left[m]))
        previous_row, current_row = current_row, previous_row
    return previous_row[step_count] / np.float32(2 * step_count)
