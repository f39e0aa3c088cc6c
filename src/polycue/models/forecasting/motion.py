"""Velocities in units that all features share, and the filters that `residual` applies to them."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from math import isqrt

import numpy as np

from polycue.arrays import Array
from polycue.models.forecasting.history import History

LAGS = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 64)
SPEED_WEIGHTS = ((np.arange(len(LAGS)) < 8) / 8 + 0.2 / len(LAGS)).astype(np.float32)
"""The weight of each squared velocity in the squared speed. The latest 8 dominate."""
MIN_SPEED = 0.1
"""Added to every speed, so that a motionless feature can be divided by its speed."""
ENERGY_BANDS = {0: (0, 3, 8, 12, 16), 1: (0, 3, 8, 15), 2: (0, 1, 4, 8)}
"""For each order of difference of the velocities: the edges of its bands, as lag indices."""
FILTER_EXAMPLE_COUNT = 20_000


def compute_unit_velocities(history: History, rows: Array, mean_speed: Array) -> Array:
    """Return the velocities (rows, D, lags) between `LAGS`, in units of `mean_speed` (D,)."""
    return (history.compute_velocities(rows, LAGS) / mean_speed).mT


def compute_speed(motions: Array) -> Array:
    """Return a positive speed (..., 1) of `motions`, whose last axis starts with the velocities."""
    return np.sqrt(np.square(motions[..., : len(LAGS)]) @ SPEED_WEIGHTS)[..., None] + MIN_SPEED


def compute_band_energies(motions: Array) -> Array:
    """Return the mean squares (..., bands) of the velocities in `motions`, in `ENERGY_BANDS`."""
    differences, band_means = _build_band_matrices()
    velocities = motions.reshape(-1, motions.shape[-1])[:, : len(LAGS)]
    return (np.square(velocities @ differences) @ band_means).reshape(*motions.shape[:-1], -1)


def build_window_filters(lengths: Sequence[int]) -> Array:
    """Build filters (lags, 1 + `lengths`) for the velocities between `LAGS`.

    The first gives the mean velocity over 3 samples. Each other one gives the mean velocity over
    the latest `length` samples minus that over twice as many. Both counts must be in `LAGS`.
    """
    intervals = np.diff(LAGS, prepend=0)

    def build_mean_filter(length: int) -> Array:
        return intervals * (np.array(LAGS) <= length) / length

    differences = [build_mean_filter(length) - build_mean_filter(2 * length) for length in lengths]
    return np.column_stack([build_mean_filter(3), *differences]).astype(np.float32)


def fit_shared_filter(motions: Array, changes: Array, valid: Array, mean_speed: Array) -> Array:
    """Fit one linear filter (K, H) for all features, by approximate least absolute deviations.

    Parameters
    ----------
    motions
        (N, D, K) inputs, which start with the velocities between `LAGS`.
    changes, valid
        (N, D, H) targets, and the mask of those that are known.
    mean_speed
        (D,): the unit of each feature's `motions` and `changes`, which weights its errors.
    """
    example_count = len(motions) * len(mean_speed)
    indices = np.random.default_rng(0).permutation(example_count)[:FILTER_EXAMPLE_COUNT]
    rows, features = np.divmod(indices, len(mean_speed))
    x, filters = motions[rows, features].astype(float), []
    for y, mask in zip(changes[rows, features].T, valid[rows, features].T, strict=True):
        error_scale = compute_speed(x)[:, 0]
        for _ in range(3):
            weighted = x.T * (mask * mean_speed[features] / error_scale)
            gram = weighted @ x
            weights = np.linalg.solve(gram + np.diag(1e-6 * gram.diagonal() + 1e-9), weighted @ y)
            errors = np.abs(y - x @ weights) * mask
            error_scale = errors + 0.2 * errors.mean() + 1e-6
        filters.append(weights)
    return np.column_stack(filters).astype(np.float32)


def group_features(errors: Array) -> Array:
    """Cluster the features whose `errors` (N, D) are large together, such as one tracker's axes.

    Returns (D,) indices of about √D groups, counted from 0.
    """
    group_count = isqrt(errors.shape[1])
    if group_count == 1:
        return np.zeros(errors.shape[1], int)
    from scipy.cluster.hierarchy import cut_tree, linkage

    magnitudes = np.abs(errors.T, dtype=float, order="C")
    profiles = np.log(magnitudes + 0.3 * magnitudes.mean(axis=1, keepdims=True) + 1e-9)
    profiles -= profiles.mean(axis=1, keepdims=True)
    profiles /= profiles.std(axis=1, keepdims=True) + 1e-6
    return cut_tree(linkage(profiles, "ward"), group_count)[:, 0]


@cache
def _build_band_matrices() -> tuple[Array, Array]:
    """Return the matrices that map velocities to differences, and their squares to band means."""
    bands = [
        np.diff(np.eye(len(LAGS), dtype=np.float32), order)[:, start:stop]
        for order, edges in ENERGY_BANDS.items()
        for start, stop in pairwise(edges)
    ]
    widths = np.array([band.shape[1] for band in bands])
    return np.hstack(bands), np.repeat(np.diag(1 / widths), widths, axis=0).astype(np.float32)
