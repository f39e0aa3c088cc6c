"""The frame rate of a task, and the clips that are cut from a recording's tracks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import ceil
from statistics import median

import numpy as np

from polycue.models.base import Clip
from polycue.records import Segment
from polycue.track import Track

MAX_FRAME_RATE = 60.5
MIN_ACTION_RATE = 19.5
"""Hz. A slower stream sets the frame rate only if all labels are long."""
MIN_FRAMES_PER_LABEL = 3
SUFFICIENT_FRAMES_PER_LABEL = 128


def choose_task_rate(rates: Iterable[Iterable[float]], label_duration: float) -> float:
    """Choose the frame rate of a task, in Hz.

    It is the rate of the slowest stream that resolves the labels, or else of the fastest stream.
    It is divided by an integer so that it does not exceed `MAX_FRAME_RATE` nor, if another stream
    is slower, what the labels need.

    Parameters
    ----------
    rates
        For each stream, its rate in each recording. Zeros are skipped; with only zeros, return 1.
    label_duration
        The seconds that a short label lasts: a task's window, or `estimate_label_duration`.
    """
    nonzero = [[rate for rate in stream_rates if rate] for stream_rates in rates]
    medians = sorted(median(stream_rates) for stream_rates in nonzero if stream_rates) or [1.0]
    labels_per_second = 1 / max(label_duration, 1e-3)
    sufficient_rate = SUFFICIENT_FRAMES_PER_LABEL * labels_per_second
    required_rate = max(MIN_ACTION_RATE, MIN_FRAMES_PER_LABEL * labels_per_second)
    required_rate = min(required_rate, sufficient_rate, MAX_FRAME_RATE / 2)
    rate = next((rate for rate in medians if rate >= required_rate), medians[-1])
    limit = MAX_FRAME_RATE
    if rate > medians[0]:
        limit = min(limit, max(sufficient_rate, medians[0]))
    return round(rate / ceil(rate / limit), 6)


def estimate_label_duration(
    segments: Iterable[Segment], recording_durations: Sequence[float]
) -> float:
    """Return the seconds that a short label lasts: the least first decile of any label's segments.

    Without labelled `segments`, return the median of `recording_durations`.
    """
    durations = defaultdict(list)
    for segment in segments:
        if segment.label:
            durations[segment.label].append(segment.end - segment.start)
    deciles = [float(np.quantile(values, 0.1)) for values in durations.values()]
    return min(deciles) if deciles else median(recording_durations or [1.0])


def extract_clip(tracks: Mapping[str, Track], start: float, end: float, *, rate: float) -> Clip:
    """Cut [`start`, `end`) seconds out of `tracks`, for a task with `rate` frames per second.

    A track with a single frame is part of every clip. A stream with no valid frame in the interval
    is omitted.
    """
    return Clip(tracks, end, rate).slice_time(start, end)
