"""Statistics of each column over a whole clip."""

import numpy as np

from polycue.arrays import Array
from polycue.models.pooling import compute_component_gains, find_pooled_columns
from polycue.track import Track

QUANTILES = np.array([0, 0.1, 0.5, 0.9, 1])
VALUE_COSINE_COUNT, SPEED_COSINE_COUNT = 6, 3
GROUP_SIZES = (2, len(QUANTILES), 4, VALUE_COSINE_COUNT, SPEED_COSINE_COUNT)
"""The number of statistics of scale, distribution, shape, time course and course of speed."""
MIN_SCALE = 1e-3


def compute_clip_statistics(track: Track, is_pooled: Array) -> Array:
    """Summarise the valid frames of `track` in one vector.

    It has every column's mean, then the groups of `GROUP_SIZES` for each column that is not yet a
    statistic over time, as the (D,) mask `is_pooled` says.
    """
    values = track.values[track.valid].astype(np.float32)
    mean = values.mean(axis=0)
    values = values[:, ~is_pooled]
    centered = values - mean[~is_pooled]
    deltas = np.diff(values, axis=0) if len(values) > 1 else centered
    std, rms_delta = (np.sqrt((x * x).mean(axis=0)) + MIN_SCALE for x in (centered, deltas))
    skews = [np.arcsinh((x * x * x).mean(axis=0)) for x in (centered / std, deltas / rms_delta)]
    speeds = np.abs(deltas) / rms_delta
    statistics = [
        np.log([std, rms_delta]),
        np.sort(values, axis=0)[np.rint(QUANTILES * (len(values) - 1)).astype(int)],
        np.array([*skews, np.log(rms_delta / std), speeds.mean(axis=0)]),
        build_cosine_basis(len(values), VALUE_COSINE_COUNT + 1)[1:] @ centered,
        build_cosine_basis(len(deltas), SPEED_COSINE_COUNT + 1)[1:] @ speeds,
    ]
    return np.concatenate([mean, *(each.ravel() for each in statistics)])


def compute_statistic_gains(names: tuple[str, ...]) -> Array:
    """Return a gain for each value of `compute_clip_statistics`, given the track's column `names`.

    Each descriptor counts the same, however wide it is. Within one, each group of statistics counts
    as much as the mean, and later principal components count less.
    """
    gains, is_pooled = compute_component_gains(names), find_pooled_columns(names)
    _, blocks = np.unique([name.partition("/")[0] for name in names], return_inverse=True)
    variances = gains**2 * np.where(is_pooled, 1, 1 + len(GROUP_SIZES))
    gains /= np.sqrt(np.bincount(blocks, variances))[blocks]
    groups = [np.tile(gains[~is_pooled] / size**0.5, size) for size in GROUP_SIZES]
    return np.concatenate([gains, *groups])


def build_cosine_basis(step_count: int, order_count: int) -> Array:
    """Return (order_count, step_count) cosines of 0, 1, ... half periods, over `step_count`."""
    phases = np.pi * np.arange(order_count)[:, None] * (np.arange(step_count) + 0.5) / step_count
    return np.asarray(np.cos(phases) / step_count, np.float32)
