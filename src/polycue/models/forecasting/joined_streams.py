"""A causal join of a clip's streams on one time base: no row uses a later measurement."""

from dataclasses import dataclass

import numpy as np

from polycue.arrays import Array
from polycue.models.base import Clip
from polycue.track import Track, compute_median_interval, group_equal_columns

MAX_SAMPLE_AGE = 2.5
"""A sample that is older than this many median intervals of its stream is no longer valid."""


@dataclass(frozen=True)
class JoinedStreams:
    """The latest measurement of each of D features, at each of T times."""

    times: Array
    """(T,), in seconds."""
    values: Array
    """(T, D). Before a feature's first measurement it equals that measurement, so that the start
    of a stream does not look like motion; `has_started` is false there."""
    has_started: Array
    """(T, D): whether the feature has been measured yet."""
    valid: Array
    """(T, D): whether the value is a current measurement, which may be trained on or scored."""
    timestamps: Array
    """(T, D): when the value was measured, in seconds."""


def get_reference_times(clip: Clip) -> Array:
    """Return the sample times (T,) of the first stream of `clip`, in seconds."""
    return next(iter(clip.streams.values())).times


def join_streams(clip: Clip) -> JoinedStreams:
    """Join the streams of `clip`, in their order, at the sample times of the first."""
    times = get_reference_times(clip)
    shape = len(times), sum(len(track.names) for track in clip.streams.values())
    has_started, valid = np.zeros((2, *shape), bool)
    joined = JoinedStreams(times, np.zeros(shape, np.float32), has_started, valid, np.zeros(shape))
    first_column = 0
    for track in clip.streams.values():
        for columns in group_equal_columns(track.measured):
            if (part := track.select_columns(columns)).valid.any():
                _hold_latest_sample(part, joined, first_column + np.array(columns))
        first_column += len(track.names)
    return joined


def _hold_latest_sample(track: Track, joined: JoinedStreams, columns: Array) -> None:
    """Write the latest valid sample of `track` at each of `joined.times` into its `columns`."""
    times = joined.times
    query_times = times + 1e-9
    valid_rows = np.flatnonzero(track.valid)
    sample_counts = np.searchsorted(track.times[valid_rows], query_times, side="right")
    rows = valid_rows[np.maximum(sample_counts - 1, 0)]
    valid = rows == np.searchsorted(track.times, query_times, side="right") - 1
    if len(track.times) > 1:
        valid &= times - track.times[rows] <= MAX_SAMPLE_AGE * compute_median_interval(track.times)
    joined.values[:, columns] = track.values[rows]
    joined.has_started[:, columns] = sample_counts[:, None] > 0
    joined.valid[:, columns] = valid[:, None]
    joined.timestamps[:, columns] = track.times[rows, None]
