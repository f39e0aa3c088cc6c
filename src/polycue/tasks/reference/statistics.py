"""Statistics of the intervals of a track, for each group of columns that share a unit."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from polycue.arrays import Array
from polycue.track import Track, compute_median_interval

type Interval = tuple[float, float]
"""Start and end, in seconds."""

LOG_OF_ZERO = -64.0
MAX_NAMED_CHANNELS = 64
"""A wider table is one group."""
_MAX_CELL_COUNT = 2**22
"""The rows of a larger interval are subsampled evenly."""


@dataclass(frozen=True)
class IntervalStatistics:
    """Statistics of N intervals and G groups of columns. NaN marks what cannot be measured.

    The (N, G) arrays are base-2 logarithms of a root mean square, so a change of unit adds a
    constant to them.
    """

    sample_count: Array
    """(N,) valid rows."""
    seconds: Array
    """(N,) the time that the valid rows cover."""
    coverage: Array
    """(N,) `seconds` as a fraction of the interval."""
    change_rate: Array
    """(N,) the fraction of valid rows that differ from the previous one."""
    magnitude: Array
    """(N, G) about zero. For the axes of a sensor, it does not depend on the orientation."""
    deviation: Array
    """(N, G) about the centre of the training data."""
    variation: Array
    """(N, G) about the interval's own mean."""

    def measure_missing_fraction(self, groups: Array) -> Array:
        """Return the (N,) fraction of the columns in `groups` whose whole group has no value."""
        sizes = np.bincount(groups[groups >= 0], minlength=self.deviation.shape[1])
        return np.asarray(np.isnan(self.deviation) @ sizes / max(int(sizes.sum()), 1))

    def select_rows(self, rows: Array) -> IntervalStatistics:
        """Return the intervals that the mask or indices `rows` selects."""
        return IntervalStatistics(*(values[rows] for values in vars(self).values()))


def concatenate_statistics(parts: Sequence[IntervalStatistics]) -> IntervalStatistics:
    """Join the intervals of one or more `parts`."""
    names = [field.name for field in fields(IntervalStatistics)]
    return IntervalStatistics(*(np.concatenate([getattr(p, n) for p in parts]) for n in names))


def group_columns(track: Track) -> Array:
    """Return the (D,) group index of each column of `track`.

    A descriptor is one group. In a table of signals, the axes of a sensor are one (`acc_x`, `acc_y`
    and `acc_z`, or numbered columns in threes), and any other channel is its own.
    """
    groups: list[list[int]] = []
    for block, columns in track.blocks.items():
        indices = range(columns.start, columns.stop)
        if block != "signal" or len(indices) > MAX_NAMED_CHANNELS:
            groups.append(list(indices))
            continue
        indices_by_stem = defaultdict(list)
        for index in indices:
            stem = re.sub(r"\d+", "#", track.names[index].casefold())
            indices_by_stem[re.sub("[xyz]", "", stem)].append(index)
        for stem, members in indices_by_stem.items():
            size = 3 if len(members) % 3 == 0 else 1 if "#" in stem else len(members)
            groups += [members[start : start + size] for start in range(0, len(members), size)]
    group_indices = np.zeros(len(track.names), int)
    for group_index, members in enumerate(groups):
        group_indices[members] = group_index
    return group_indices


def split_windows(interval: Interval, window: float) -> list[Interval]:
    """Cut `interval` into equal windows of about `window` seconds; at least one."""
    start, end = interval
    window_count = max(1, round((end - start) / window))
    return list(pairwise(np.linspace(start, end, window_count + 1).tolist()))


def find_rows(track: Track, interval: Interval) -> slice:
    """Return the rows of `track` that start in `interval`. A single row holds for all time."""
    if len(track.times) == 1:
        return slice(0, 1)
    return slice(*np.searchsorted(track.times, np.subtract(interval, 1e-9)))


def compute_statistics(
    track: Track, intervals: Sequence[Interval], groups: Array, center: Array
) -> IntervalStatistics:
    """Compute the statistics of each of the `intervals` of `track`.

    Parameters
    ----------
    groups : (D,) array
        The group index of each column; -1 for a column to leave out.
    center : (D,) array
        The typical value of each column in training.
    """
    membership = (groups[:, None] == np.arange(groups.max(initial=-1) + 1)).astype(float)
    counts, change_rates = np.zeros(len(intervals)), np.full(len(intervals), np.nan)
    mean_squares = np.full((3, len(intervals), membership.shape[1]), np.nan)
    all_measured = track.measured
    for index, interval in enumerate(intervals):
        row_range = find_rows(track, interval)
        rows = row_range.start + np.flatnonzero(track.valid[row_range])
        counts[index] = len(rows)
        if not len(rows):
            continue
        rows = rows[:: 1 + len(rows) * len(groups) // _MAX_CELL_COUNT]
        values, measured = track.values[rows].astype(float), all_measured[rows]
        mean_squares[:, index] = _compute_mean_squares(values, measured, membership, center)
        if len(rows) > 1:
            change_rates[index] = (values[1:] != values[:-1]).any(axis=1).mean()
    seconds = counts * (compute_median_interval(track.times) if len(track.times) > 1 else 0)
    durations = np.array([end - start for start, end in intervals])
    coverage = np.minimum(seconds / np.maximum(durations, 1e-9), 1)
    logarithms = np.log2(np.maximum(mean_squares, 4**LOG_OF_ZERO)) / 2
    return IntervalStatistics(counts, seconds, coverage, change_rates, *logarithms)


def _compute_mean_squares(
    values: Array, measured: Array, membership: Array, center: Array
) -> Array:
    """Return the (3, G) squares of the magnitude, deviation and variation of (T, D) `values`."""
    counts = measured.sum(axis=0)
    # Subtracting a measured value first makes the variance of a constant exactly zero.
    first = values[measured.argmax(axis=0), np.arange(values.shape[1])]
    shifted = (values - first) * measured
    offset = shifted.sum(axis=0) / np.maximum(counts, 1)
    variance = np.maximum(np.square(shifted).sum(axis=0) / np.maximum(counts, 1) - offset**2, 0)
    mean = first + offset
    squares = np.stack([variance + mean**2, variance + (mean - center) ** 2, variance])
    is_usable = np.stack([counts > 0, counts > 0, counts > 1])
    usable_counts = is_usable @ membership
    with np.errstate(invalid="ignore"):
        pooled: Array = (squares * is_usable) @ membership / usable_counts
    # The missing axis may be the one that carries gravity.
    pooled[0, usable_counts[0] < 0.9 * membership.sum(axis=0)] = np.nan
    return pooled
