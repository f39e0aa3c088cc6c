"""Windows of equal length, for clips whose duration would reveal their label.

Duration reaches a model by many routes: the variance of a mean, the range of a maximum, the
smoothness of a resampled clip. Equal windows close them all.
"""

from dataclasses import replace
from math import ceil

import numpy as np

from polycue.arrays import Array
from polycue.models.adapter.examples import get_clip_labels, is_associated
from polycue.models.base import Clip, Dataset
from polycue.models.pooling import resample_track
from polycue.track import Track, compute_median_interval

MIN_LOG_DURATION_DIFFERENCE = 0.1
MAX_ACTION_SECONDS = 15.0
"""A shorter clip with a consistent time course is one action, which is never cut."""
TIME_COURSE_PART_COUNT = 4
TIME_COURSE_SIGNIFICANCE_LEVEL = 0.01


def choose_window(data: Dataset, stream: str) -> float:
    """Return the window length in seconds for `stream`, which every clip has; 0 for whole clips."""
    if data.kind == "segment" or all(len(clip.streams[stream].times) == 1 for clip in data.clips):
        return 0.0
    durations, labels = np.array([clip.duration for clip in data.clips]), get_clip_labels(data)
    if not is_associated(
        np.log(durations + 1e-3), labels, min_difference=MIN_LOG_DURATION_DIFFERENCE
    ):
        return 0.0
    window = min(np.quantile(durations[labels == label], 0.1) for label in np.unique(labels))
    if window < MAX_ACTION_SECONDS and _has_time_course(data, stream, labels):
        return 0.0
    return float(window)


def cut_windows(clip: Clip, window: float, *, max_count: int) -> list[Clip]:
    """Cut `clip` into at most `max_count` evenly spaced windows of `window` seconds.

    Windows without a valid frame are omitted. `clip` is returned whole if none is left, if it is
    no longer than `window`, or if `window` is 0.
    """
    if not 0 < window < clip.duration:
        return [clip]
    count = min(ceil(clip.duration / window - 0.25), max_count)
    slack = clip.duration - window
    starts = np.linspace(0, slack, count).tolist() if count > 1 else [slack / 2]
    windows = [_cut_window(clip, start, window) for start in starts]
    return [each for each in windows if each.streams] or [clip]


def cut_training_windows(data: Dataset, window: float) -> Dataset:
    """Replace each clip of `data` by its windows, keeping the class prior."""
    windows = [cut_windows(clip, window, max_count=4) for clip in data.clips]
    indices = [index for index, parts in enumerate(windows) for _ in parts]
    return replace(data.select_clips(indices), clips=[part for parts in windows for part in parts])


def _cut_window(clip: Clip, start: float, duration: float) -> Clip:
    """Shift each track by whole samples, since the phase changes how resampling smooths noise."""
    streams: dict[str, Track] = {}
    for name, track in clip.streams.items():
        shifts = track.times - track.times[0]
        shift = shifts[np.searchsorted(shifts, start, side="right") - 1]
        if len(shifts) > 1 and start - shift > 2 * compute_median_interval(shifts):
            shift = start
        streams |= clip.only([name]).slice_time(shift, shift + duration).streams
    return Clip(streams, duration, clip.rate)


def _has_time_course(data: Dataset, stream: str, labels: Array) -> bool:
    """Test whether a column's level or speed differs consistently between the parts of a clip."""
    from scipy.special import chdtrc

    courses = []
    for clip in data.clips:
        track = clip.streams[stream]
        speeds = np.abs(np.gradient(track.values, axis=0)) if len(track.times) > 1 else track.values
        courses.append(
            [
                resample_track(
                    replace(track, values=values), clip.duration, TIME_COURSE_PART_COUNT
                )[0]
                for values in (track.values, speeds)
            ]
        )
    deviations = np.array(courses) - np.mean(courses, axis=2, keepdims=True)
    by_label = [deviations[labels == label] for label in np.unique(labels)]
    # Under symmetric noise, each self-normalised sum has tails no heavier than a normal's.
    statistics = np.sum([x.sum(0) ** 2 / ((x**2).sum(0) + 1e-6) for x in by_label], axis=0)
    p_value = chdtrc(len(by_label), statistics.max()) * statistics.size
    return bool(p_value < TIME_COURSE_SIGNIFICANCE_LEVEL)
