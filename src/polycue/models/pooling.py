"""Fixed-length representations of a stream: resampling and summary statistics."""

import itertools
import math
import re
from collections.abc import Sequence

import numpy as np

from polycue.arrays import Array
from polycue.models.base import Clip
from polycue.track import Track, compute_median_interval

ENERGY_BLOCK = "energy"
"""The descriptor that `adapter.energy` appends to a fast stream."""


def resample_track(track: Track, duration: float, step_count: int) -> tuple[Array, Array]:
    """Resample `track` to `step_count` equal bins that cover `duration` seconds.

    A bin with several valid frames gets their mean, which prevents aliasing. Any other bin is
    interpolated at its centre. Bins inside a gap are interpolated too, but are marked invalid.

    Returns
    -------
    values : (step_count, D) float32
    valid : (step_count,) bool
    """
    bin_width = duration / step_count
    half_interval = compute_median_interval(track.times) / 2 if len(track.times) > 1 else 0.0
    frame_centers = track.times[track.valid] + half_interval
    bin_edges = np.concatenate([[-np.inf], np.arange(1, step_count) * bin_width, [np.inf]])
    edge_indices = np.searchsorted(frame_centers, bin_edges)
    counts = np.diff(edge_indices)
    values, valid = np.empty((step_count, len(track.names)), np.float32), counts > 0
    if (counts > 1).any():
        starts = edge_indices[:-1][valid]
        sums = np.add.reduceat(track.values[track.valid], starts, dtype=np.float64)
        values[valid] = sums / counts[valid, None]
    if len(bins := np.flatnonzero(counts < 2)):
        interpolated = track.interpolate_at((bins + 0.5) * bin_width - half_interval)
        values[bins] = interpolated.values
        valid[bins] |= interpolated.valid
    return values, valid


def resample_to_frames(clip: Clip, stream: str) -> tuple[Array, Array]:
    """Apply `resample_track` to `stream`, with one bin for each of `clip.times`."""
    frame_count = len(clip.times)
    return resample_track(clip.streams[stream], frame_count / clip.rate, frame_count)


def choose_step_count(clips: Sequence[Clip]) -> int:
    """Choose the number of steps to resample whole `clips` to.

    Returns about 4 √(median frame count), limited to [8, 256]; or 1 if all tracks have one frame.
    """
    if all(len(track.times) == 1 for clip in clips for track in clip.streams.values()):
        return 1
    median_frame_count = float(np.median([clip.duration * clip.rate for clip in clips]))
    return int(np.clip(4 * round(math.sqrt(median_frame_count)), 8, 256))


def compute_component_gains(feature_names: Sequence[str]) -> Array:
    """Return (D,) gains: 1 / √(1 + k / 3) for a feature named `<block>/pc<k>`, otherwise 1.

    Whitening gives late principal components, which are mostly noise, the variance of the first.
    """
    matches = (re.search(r"/pc(\d+)$", name) for name in feature_names)
    ranks = [int(match[1]) if match else 0 for match in matches]
    return 1 / np.sqrt(1 + np.array(ranks, np.float32) / 3)


def find_pooled_columns(feature_names: Sequence[str]) -> Array:
    """Return a (D,) mask of the descriptors that are already statistics over seconds.

    Their names end in `_mean` or `_std`, as those of a speech encoder's layers do.
    """
    return np.array([name.partition("/")[0].endswith(("_mean", "_std")) for name in feature_names])


def pool_clip(clip: Clip, stream: str, *, part_count: int = 4) -> Array:
    """Summarize the valid frames of one stream of `clip` in one vector.

    Returns
    -------
    ((3 + part_count) * D,) float32. In order: each feature's mean, standard deviation and mean
    absolute difference between frames; its mean in each of `part_count` equal parts of the clip,
    minus the overall mean.
    """
    track = clip.streams[stream]
    values = track.values[track.valid].astype(np.float32)
    mean = values.mean(axis=0)
    mean_delta = np.abs(np.diff(values, axis=0)).sum(axis=0) / max(len(values) - 1, 1)
    boundaries = np.arange(part_count + 1) * len(values) / part_count
    part_means = [
        values[int(start) : int(np.ceil(stop))].mean(axis=0) - mean
        for start, stop in itertools.pairwise(boundaries)
    ]
    return np.concatenate([mean, values.std(axis=0), mean_delta, *part_means], dtype=np.float32)


def match_trained_width(vectors: Array, clips: Sequence[Clip], width: int) -> Array:
    """Return the (N, F) `vectors` of `clips` for a state that was fitted on `width` columns.

    A state of format 1 has one more column: the log of the duration in seconds.
    """
    if vectors.shape[1] == width:
        return vectors
    log_durations = np.log([max(clip.duration, 1e-3) for clip in clips])
    return np.column_stack([vectors, log_durations.astype(np.float32)])


def pool_windows(
    clip: Clip,
    stream: str,
    *,
    window_durations: Sequence[float] = (0.2, 0.6, 1.8),
    rows: Array | slice = slice(None),
) -> tuple[Array, Array]:
    """Summarize the context of each frame of one stream of `clip`.

    Parameters
    ----------
    window_durations
        Seconds.
    rows
        Selects the N frames of `clip.times` to summarize.

    Returns
    -------
    features : (N, (1 + 3 * len(window_durations)) * D)
        The frame's values. Then, for each duration: the means of the preceding and of the
        following window, minus the frame's values; and the mean absolute difference between frames
        in the centred window.
    valid : (N,) bool
    """
    values, valid = resample_to_frames(clip, stream)
    frame_count = len(valid)
    indices = np.arange(frame_count)[rows]
    deltas = np.abs(np.diff(values, axis=0, prepend=values[:1]))
    cumulative_values, cumulative_deltas = (
        np.cumsum(np.pad(series, ((1, 0), (0, 0))), axis=0, dtype=np.float64)
        for series in (values, deltas)
    )

    def compute_window_mean(cumulative: Array, frames_before: int, frames_after: int) -> Array:
        starts = np.maximum(indices - frames_before, 0)
        stops = np.minimum(indices + frames_after + 1, frame_count)
        lengths = (stops - starts)[:, None]
        return ((cumulative[stops] - cumulative[starts]) / lengths).astype(np.float32)

    center_values = values[indices]
    columns = [center_values]
    for window_duration in window_durations:
        length = max(1, round(window_duration * clip.rate))
        radius = (length + 1) // 2
        columns += [
            compute_window_mean(cumulative_values, length, 0) - center_values,
            compute_window_mean(cumulative_values, 0, length) - center_values,
            compute_window_mean(cumulative_deltas, radius, radius),
        ]
    return np.hstack(columns), valid[indices]
