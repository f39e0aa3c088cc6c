"""Fits a `StreamReference` to training data, or approximates one from a projection."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf, log2

import numpy as np

from polycue.arrays import Array, State
from polycue.tasks.reference.statistics import (
    MAX_NAMED_CHANNELS,
    Interval,
    IntervalStatistics,
    compute_statistics,
    concatenate_statistics,
    group_columns,
    split_windows,
)
from polycue.tasks.reference.stream_reference import StreamReference, measure_distances
from polycue.track import Track, compute_median_interval

MIN_WINDOW_SECONDS, MIN_WINDOW_SAMPLES = 2.0, 8
MAGNITUDE_MARGIN, DEVIATION_MARGIN, VARIATION_MARGIN = log2(2.5), log2(8), log2(5)
"""The margins beyond the training data if all subjects are alike. The first is under halfway to
the smallest change of unit, 9.81."""
MAX_SUBJECT_MARGIN = log2(8)
"""The most that is added to a margin for the differences between subjects."""
MAX_FOLD_COUNT = 20
_MAGNITUDE_STEP = 0.125


@dataclass(frozen=True)
class TrainingRecording:
    """One stream of one training recording."""

    group: str
    """The subject, or group of subjects."""
    intervals: Sequence[Interval]
    """Its examples."""
    load: Callable[[], Track | None]
    """Returns the extracted features on the recording's time base."""


def fit_reference(
    recordings: Sequence[TrainingRecording], *, windowed: bool, scale_free: bool = False
) -> StreamReference | None:
    """Fit the limits of one stream. Each recording is loaded twice, one at a time.

    A limit lies a margin beyond the most extreme training interval, so a rare class is inside it.
    The margin grows with the distance of held-out training subjects from the others.

    Parameters
    ----------
    windowed
        Cut the examples into short windows, which are judged separately.
    scale_free
        The model standardises each subject, so any offset and unit is acceptable.

    Returns
    -------
    StreamReference or None
        None if no recording has a valid frame.
    """
    if not (layout := _fit_layout(recordings)):
        return None
    names, groups, center, window = layout
    parts, recording_indices = [], []
    for index, track in _load_tracks(recordings):
        intervals = recordings[index].intervals
        if windowed:
            intervals = [part for whole in intervals for part in split_windows(whole, window)]
        parts.append(compute_statistics(track.reorder_columns(names), intervals, groups, center))
        recording_indices += [index] * len(intervals)
    statistics, owners = concatenate_statistics(parts), np.array(recording_indices)
    is_kept = _select_working_intervals(statistics, owners)
    if not is_kept.any():
        return None
    statistics = statistics.select_rows(is_kept)
    subjects = np.unique([recording.group for recording in recordings], return_inverse=True)[1]
    folds = (subjects[owners] if subjects.any() else owners)[is_kept] % MAX_FOLD_COUNT
    supports = [_round_magnitudes(values) for values in statistics.magnitude.T]
    margins = [
        _fit_subject_margin(values, folds, measure_distances) for values in statistics.magnitude.T
    ]
    reference = StreamReference(
        scope="window" if windowed else "example",
        window=window,
        max_duration=max(end - start for item in recordings for start, end in item.intervals),
        names=np.array(names, str),
        groups=groups,
        center=center,
        min_sample_count=min(_compute_low_quantile(statistics.sample_count) / 2, 5),
        min_seconds=_compute_low_quantile(statistics.seconds) / 10,
        min_coverage=_compute_low_quantile(statistics.coverage) / 5,
        min_change_rate=_compute_low_quantile(statistics.change_rate) / 5,
        magnitudes=_pad_rows(supports),
        magnitude_margin=MAGNITUDE_MARGIN + np.array(margins),
        max_deviation=_fit_upper_limits(statistics.deviation, folds) + DEVIATION_MARGIN,
        min_variation=-_fit_upper_limits(-statistics.variation, folds) - VARIATION_MARGIN,
        max_missing_fraction=statistics.measure_missing_fraction(groups).max(initial=0.5),
    )
    if not scale_free:
        return reference
    unlimited = np.full(len(supports), inf)
    return replace(
        reference, magnitude_margin=unlimited, max_deviation=unlimited, min_variation=-unlimited
    )


def approximate_reference(projection: State) -> StreamReference:
    """Return wide limits on a whole recording, for a model that was saved without a reference.

    `projection` supplies the mean and standard deviation of each column in training. If it is
    empty, only constant or nearly empty input is unusable.
    """
    names, mean, gain = (projection.get(key, np.empty(0)) for key in ("columns", "mean", "gain"))
    groups = _group_varying_columns(tuple(names.tolist()), gain > 0)
    supports, min_variations = [], []
    for group in range(groups.max(initial=-1) + 1):
        columns = groups == group
        offset, deviation = (np.sqrt(np.mean(x**2)) for x in (mean[columns], 1 / gain[columns]))
        highest = log2(2 * np.hypot(offset, deviation))
        # Rest can be any amount smaller than movement, unless an offset such as gravity dominates.
        has_offset = offset > deviation * (1 if columns.sum() > 1 else 3)
        supports.append(np.linspace(log2(offset / 1.5) if has_offset else -64, highest, 64))
        is_image = columns.sum() > MAX_NAMED_CHANNELS
        min_variations.append(log2(deviation / 100) if is_image else -inf)
    return StreamReference(
        scope="recording",
        window=inf,
        max_duration=inf,
        names=names,
        groups=groups,
        center=mean,
        min_sample_count=3,
        min_seconds=0,
        min_coverage=0.05,
        min_change_rate=1e-9,
        magnitudes=_pad_rows(supports),
        magnitude_margin=np.full(len(supports), MAGNITUDE_MARGIN),
        max_deviation=np.full(len(supports), inf),
        min_variation=np.array(min_variations),
    )


def _load_tracks(recordings: Sequence[TrainingRecording]) -> Iterator[tuple[int, Track]]:
    for index, recording in enumerate(recordings):
        if recording.intervals and (track := recording.load()) and track.valid.any():
            yield index, track


def _fit_layout(
    recordings: Sequence[TrainingRecording],
) -> tuple[tuple[str, ...], Array, Array, float] | None:
    """Return the column names, their groups, their centre and the seconds in a window."""
    names: tuple[str, ...] = ()
    means, sample_intervals, lowest, highest = [], [], np.array(inf), np.array(-inf)
    for _, track in _load_tracks(recordings):
        names = names or track.names
        track = track.reorder_columns(names)
        values, measured = track.values, track.measured
        with np.errstate(invalid="ignore"):
            means.append(values.sum(axis=0, dtype=float, where=measured) / measured.sum(axis=0))
        lowest = np.minimum(lowest, values.min(axis=0, where=measured, initial=inf))
        highest = np.maximum(highest, values.max(axis=0, where=measured, initial=-inf))
        if len(track.times) > 1:
            sample_intervals.append(compute_median_interval(track.times))
    if not means:
        return None
    center = np.ma.median(np.ma.masked_invalid(means), axis=0).filled(0)
    window = max(MIN_WINDOW_SECONDS, MIN_WINDOW_SAMPLES * float(np.median(sample_intervals or [0])))
    return names, _group_varying_columns(names, highest > lowest), center, window


def _group_varying_columns(names: tuple[str, ...], varies: Array) -> Array:
    """Return the group of each column; -1 for a constant one, which no model can have learnt."""
    track = Track(np.empty(0), np.empty((0, len(names))), np.empty(0, bool), names)
    groups = np.full(len(names), -1)
    groups[varies] = np.unique(group_columns(track)[varies], return_inverse=True)[1]
    return groups


def _select_working_intervals(statistics: IntervalStatistics, owners: Array) -> Array:
    """Return which intervals have samples and do not come from a stuck sensor.

    Constant intervals count as normal if they are frequent and occur in several recordings.
    """
    has_samples, is_constant = statistics.sample_count > 0, statistics.change_rate == 0
    is_normal = is_constant.sum() > 0.02 * has_samples.sum() and (
        len(np.unique(owners[is_constant])) > len(np.unique(owners)) ** 0.5 / 2
    )
    return has_samples if is_normal else has_samples & ~is_constant


def _compute_low_quantile(values: Array) -> float:
    finite = values[~np.isnan(values)]
    return float(np.quantile(finite, 0.02, method="lower")) if len(finite) else 0.0


def _round_magnitudes(values: Array) -> Array:
    return np.unique(np.round(values[~np.isnan(values)] / _MAGNITUDE_STEP)) * _MAGNITUDE_STEP


def _pad_rows(rows: Sequence[Array]) -> Array:
    padded = np.full((len(rows), max(map(len, rows), default=0)), np.nan)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def _fit_upper_limits(statistic: Array, folds: Array) -> Array:
    """Return the (G,) maxima of the (N, G) `statistic`, plus the margin for a new subject."""
    return np.array(
        [
            inf
            if np.isnan(values).all()
            else np.nanmax(values) + _fit_subject_margin(values, folds, lambda x, s: x - s[-1])
            for values in statistic.T
        ]
    )


def _fit_subject_margin(
    values: Array, folds: Array, measure: Callable[[Array, Array], Array]
) -> float:
    """Return how far 95 % of the (N,) `values` lie from those of the other `folds`.

    `measure` takes held-out values and the ascending others, and returns their distances.
    """
    folds, values = folds[~np.isnan(values)], values[~np.isnan(values)]
    if len(fold_ids := np.unique(folds)) < 2:
        return 0.0
    distances = [measure(values[folds == i], np.sort(values[folds != i])) for i in fold_ids]
    return float(np.clip(np.quantile(np.concatenate(distances), 0.95), 0, MAX_SUBJECT_MARGIN))
