"""One sample rate for a stream, and gaps that are equally frequent in every class."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polycue.arrays import Array
from polycue.models.adapter.examples import (
    Excerpt,
    compute_label_means,
    is_associated,
    list_excerpts,
)
from polycue.models.base import Clip, Dataset
from polycue.models.gaps import MAX_GAP_SECONDS
from polycue.models.run_length import find_runs
from polycue.track import Track, compute_frame_times, compute_median_interval

LOG_RATE_TOLERANCE = 0.15
"""A track whose log rate is this close to the stream's is not resampled."""
MIN_MISSING_DIFFERENCE = 0.1
"""The difference between two classes' fractions of missing values that is evened out."""


def choose_sample_rate(data: Dataset, stream: str) -> float:
    """Return the rate in Hz at which a model receives `stream`; 0 if no track has a rate.

    It is the median rate or, if the rate depends on the label, that of the slowest class.
    """
    tracks = [clip.streams[stream] for clip in data.clips]
    log_rates = np.array([_compute_log_rate(track) for track in tracks])
    if np.isnan(log_rates).all():
        return 0.0
    excerpts = [e for e in list_excerpts(data, stream) if np.isfinite(log_rates[e.clip_index])]
    values = log_rates[[excerpt.clip_index for excerpt in excerpts]]
    labels = np.array([excerpt.label for excerpt in excerpts])
    if is_associated(values, labels, min_difference=LOG_RATE_TOLERANCE):
        lowest = min(np.quantile(values[labels == k], 0.25, method="lower") for k in set(labels))
        return float(np.exp(lowest))
    return float(np.exp(np.nanquantile(log_rates, 0.5, method="lower")))


def match_sample_rate(track: Track, rate: float, duration: float) -> Track:
    """Resample `track`, which covers `duration` seconds, if its rate is not about `rate` Hz."""
    is_different = rate and abs(_compute_log_rate(track) - np.log(rate)) > LOG_RATE_TOLERANCE
    return _resample_uniformly(track, rate, duration) if is_different else track


def equalize_gaps(data: Dataset, stream: str, rate: float) -> Dataset:
    """If missing values of `stream` predict the label, give all classes the gaps of the worst.

    A model that is trained on the result learns nothing from gaps. `rate` is the stream's, in Hz.
    """
    if not rate or not any(_has_gaps(clip, stream, rate) for clip in data.clips):
        return data
    regular_clips = [_regularize_clip(clip, stream, rate) for clip in data.clips]
    excerpts = list_excerpts(replace(data, clips=regular_clips), stream)
    if not excerpts:
        return data
    masks = {
        index: _find_visible_gaps(clip.streams[stream], rate, is_framewise=data.kind == "segment")
        for index, clip in enumerate(regular_clips)
        if stream in clip.streams
    }
    added_gaps = _draw_added_gaps(excerpts, masks, np.random.default_rng(data.seed))
    if not added_gaps:
        return data
    for index, is_added in added_gaps.items():
        clip = regular_clips[index]
        track = clip.streams[stream]
        if (measured := track.measured & ~is_added).any():
            masked = Track.from_mask(track.times, track.values, measured, track.names)
            regular_clips[index] = replace(clip, streams={**clip.streams, stream: masked})
    return replace(data, clips=regular_clips)


def _compute_log_rate(track: Track) -> float:
    """Return the log of the rate in Hz; NaN if `track` has too few frames to have one."""
    if len(track.times) < 3 or (interval := compute_median_interval(track.times)) <= 0:
        return np.nan
    # Rounded timestamps bias the median, so the intervals that are near it are averaged.
    intervals = np.diff(track.times)
    is_regular = intervals <= 1.75 * interval
    return -float(np.log(intervals[is_regular].mean()))


def _resample_uniformly(track: Track, rate: float, duration: float) -> Track:
    """Resample to `rate` Hz. Unless `track` is slower, take its nearest samples.

    A mean or an interpolation would shrink noise by a factor that reveals the original rate.
    """
    times, track_rate = compute_frame_times(duration, rate), np.exp(_compute_log_rate(track))
    if np.log(rate / track_rate) > LOG_RATE_TOLERANCE:
        resampled = track.interpolate_at(times)
    else:
        rows = np.rint(np.interp(times, track.times, np.arange(len(track.times)))).astype(int)
        nearest = track.select_rows(rows)
        is_near = np.abs(nearest.times - times) < 0.9 / rate
        measured = nearest.measured & is_near[:, None]
        resampled = Track.from_mask(times, nearest.values, measured, track.names)
    return resampled if resampled.valid.any() else track


def _has_gaps(clip: Clip, stream: str, rate: float) -> bool:
    if not (track := clip.streams.get(stream)):
        return False
    min_frame_count = (1 - MIN_MISSING_DIFFERENCE) * clip.duration * rate
    return track.column_valid is not None or track.valid.sum() < min_frame_count


def _regularize_clip(clip: Clip, stream: str, rate: float) -> Clip:
    """Give `stream` a row for every sample time, so that dropped samples are invalid rows."""
    track = clip.streams.get(stream)
    if not track or len(track.times) < 3:
        return clip
    regular = _resample_uniformly(track, rate, clip.duration)
    return replace(clip, streams={**clip.streams, stream: regular})


def _find_visible_gaps(track: Track, rate: float, *, is_framewise: bool) -> Array:
    """Return the (T, D) mask of the missing values that a model can learn from.

    A model that labels frames is not trained inside long gaps of the whole stream.
    """
    is_missing = ~track.measured
    if is_framewise:
        starts, stops = find_runs(track.valid)
        is_long = np.repeat(stops - starts > MAX_GAP_SECONDS * rate, stops - starts)
        is_missing[is_long & ~track.valid] = False
    return is_missing


def _draw_added_gaps(
    excerpts: Sequence[Excerpt], masks: dict[int, Array], rng: np.random.Generator
) -> dict[int, Array]:
    """Return (T, D) masks of values to hide, by clip index. `masks` marks the missing values."""
    excerpt_masks = [masks[excerpt.clip_index][excerpt.rows] for excerpt in excerpts]
    labels = np.array([excerpt.label for excerpt in excerpts])
    # Columns that are always missing together are hidden together.
    patterns, pattern_indices = np.unique(
        [mask.mean(axis=0) for mask in excerpt_masks], axis=1, return_inverse=True
    )
    added_gaps: dict[int, Array] = {}
    for pattern_index, fractions in enumerate(patterns.T):
        if not is_associated(fractions, labels, min_difference=MIN_MISSING_DIFFERENCE):
            continue
        columns = np.flatnonzero(pattern_indices == pattern_index)
        means = compute_label_means(fractions, labels)
        worst = means.max()
        probabilities = (worst - means) / np.maximum((1 - means) * worst, 1e-9)
        for index in np.flatnonzero(rng.random(len(excerpts)) < probabilities).tolist():
            excerpt = excerpts[index]
            donor = excerpt_masks[rng.choice(np.flatnonzero(means == worst))][:, columns[0]]
            if excerpt.clip_index not in added_gaps:
                added_gaps[excerpt.clip_index] = np.zeros(masks[excerpt.clip_index].shape, bool)
            pattern = np.resize(donor, len(excerpt_masks[index]))
            added_gaps[excerpt.clip_index][excerpt.rows, columns] = pattern[:, None]
    return added_gaps
