"""The limits within which one stream's input resembles its training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from polycue.arrays import Array, State
from polycue.tasks.reference.statistics import (
    Interval,
    IntervalStatistics,
    compute_statistics,
    split_windows,
)
from polycue.track import Track

UNIT_FACTORS = (9.81, 57.3, 100.0, 1e3, 1e6)
"""g to m/s², radians to degrees, and the metric prefixes."""
MIN_OUTLYING_GROUP_FRACTION = 1 / 8
"""Among many channels, one is often unusual by chance."""
MAX_LISTED_COLUMNS = 3
NO_SAMPLE = "no valid sample"


class Rejection(NamedTuple):
    """An interval, in seconds, in which a stream is unusable."""

    start: float
    end: float
    reason: str


@dataclass(frozen=True)
class StreamReference:
    """Limits on the `IntervalStatistics` of one stream, which has D columns in G groups."""

    scope: Literal["example", "window", "recording"]
    """The kind of interval that the limits apply to."""
    window: float
    """The seconds in a window."""
    max_duration: float
    """The seconds in the longest training example."""
    names: Array
    """(D,) the columns; empty if they are unknown, so that only the amount of input is checked."""
    groups: Array
    """(D,) as `compute_statistics` takes them."""
    center: Array
    """(D,)"""
    min_sample_count: float
    min_seconds: float
    min_coverage: float
    min_change_rate: float
    magnitudes: Array
    """(G, K) those that occur in training, ascending, padded with NaN."""
    magnitude_margin: Array
    """(G,) the largest accepted distance from the nearest of `magnitudes`."""
    max_deviation: Array
    """(G,)"""
    min_variation: Array
    """(G,)"""
    max_missing_fraction: float = 1.0
    """Of the columns; see `IntervalStatistics.measure_missing_fraction`."""

    def to_arrays(self) -> State:
        """Return the fields as named arrays, for storage."""
        return {name: np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: State) -> Self:
        """Restore a reference from the result of `to_arrays`."""
        values: dict[str, Any] = {name: a if a.ndim else a.item() for name, a in arrays.items()}
        return cls(**values)

    def find_rejections(self, track: Track, examples: Sequence[Interval]) -> list[Rejection]:
        """Return the parts of the `examples` in which the extracted features `track` are unusable.

        Each is a whole example, unless `scope` is `window`. A track with other columns than
        `names` is not judged.
        """
        track = track.reorder_columns(names := tuple(self.names.tolist()))
        if not examples or (names and names != track.names):
            return []
        intervals = list(examples)
        if self.scope == "window":
            intervals = [part for whole in examples for part in split_windows(whole, self.window)]
        if self.scope == "recording":
            whole = min(start for start, _ in examples), max(end for _, end in examples)
            reasons = self._find_reasons(track, [whole]) * len(examples)
        else:
            reasons = self._find_reasons(track, intervals)
        pairs = zip(intervals, reasons, strict=True)
        return [Rejection(start, end, reason) for (start, end), reason in pairs if reason]

    def _find_reasons(self, track: Track, intervals: Sequence[Interval]) -> list[str]:
        """Return why each of the `intervals` of `track` is unusable; empty text if it is usable."""
        groups, center = self.groups, self.center
        if not len(self.names):
            groups, center = np.full(len(track.names), -1), np.zeros(len(track.names))
        statistics = compute_statistics(track, intervals, groups, center)
        reasons = self._describe_outliers(statistics)
        group_sizes = np.bincount(groups[groups >= 0], minlength=len(self.min_variation))
        is_still = (statistics.variation < self.min_variation) @ group_sizes > group_sizes.sum() / 2
        reasons[is_still & (reasons == "")] = "the values vary far less than in any training data"
        reasons[statistics.change_rate < self.min_change_rate] = "the values are constant"
        is_incomplete = statistics.measure_missing_fraction(groups) > self.max_missing_fraction
        reasons[is_incomplete] = "most columns have no value"
        if len(track.times) > 1 or self.min_seconds:  # else a single row is what the model takes
            reasons[
                (statistics.sample_count < self.min_sample_count)
                | (statistics.seconds < self.min_seconds)
                | (statistics.coverage < self.min_coverage)
            ] = "too few valid samples"
        reasons[statistics.sample_count == 0] = NO_SAMPLE
        return list(reasons)

    def _describe_outliers(self, statistics: IntervalStatistics) -> Array:
        """Return the (N,) reasons for intervals whose values are unlike the training data."""
        reasons = np.full(statistics.magnitude.shape, "", object)
        for group, magnitudes in enumerate(self.magnitudes):
            support, measured = magnitudes[~np.isnan(magnitudes)], statistics.magnitude[:, group]
            subject = f"the values of {self._describe_group(group)} are"
            is_far = statistics.deviation[:, group] > self.max_deviation[group]
            reasons[is_far, group] = f"{subject} far from the training data"
            if not len(support):
                continue
            is_outside = measure_distances(measured, support) > self.magnitude_margin[group]
            is_larger = measured > np.median(support)
            if self.scope == "window" and (factor := _find_factor(measured, support, is_outside)):
                is_outside, is_larger = ~np.isnan(measured), np.full(len(measured), factor > 0)
            for mask, word in ((is_larger, "larger"), (~is_larger, "smaller")):
                reasons[is_outside & mask, group] = (
                    f"{subject} far {word} than in the training data; check their unit"
                )
        is_outlying = reasons != ""
        combined = np.full(len(reasons), "", object)
        min_count = max(1, MIN_OUTLYING_GROUP_FRACTION * len(self.magnitudes))
        for row in np.flatnonzero(is_outlying.sum(axis=1) >= min_count):
            combined[row] = reasons[row, is_outlying[row].argmax()]
        return combined

    def _describe_group(self, group: int) -> str:
        names = [name.partition("/") for name in self.names[self.groups == group].tolist()]
        if len(names) > MAX_LISTED_COLUMNS or names[0][0] != "signal":
            return "the columns" if names[0][0] == "signal" else f"the descriptor {names[0][0]}"
        return f"column{'s' * (len(names) > 1)} {', '.join(name for *_, name in names)}"


def measure_distances(values: Array, support: Array) -> Array:
    """Return the distance from each of `values` to the nearest of the ascending `support`."""
    after = np.searchsorted(support, values).clip(0, len(support) - 1)
    before = np.maximum(after - 1, 0)
    return np.minimum(np.abs(values - support[before]), np.abs(values - support[after]))


def _find_factor(magnitudes: Array, support: Array, is_outside: Array) -> float | None:
    """Return the base-2 logarithm of a change of unit that explains all the windows, if one does.

    In the wrong unit, rest looks like movement or the reverse, so only some windows are outside.
    """
    measured = magnitudes[~np.isnan(magnitudes)]
    if is_outside.sum() < max(2, 0.05 * len(measured)):
        return None
    for shift in np.outer(np.log2(UNIT_FACTORS), [1, -1]).ravel().tolist():
        if np.mean(measure_distances(measured - shift, support) < 0.5) > 0.95:
            return float(shift)
    return None
