"""The input of every forecaster: standardised clips, concatenated along time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap

import numpy as np

from polycue.arrays import Array, State
from polycue.models.base import Clip
from polycue.models.forecasting.joined_streams import get_reference_times, join_streams

BLOCK_VALUE_COUNT = 2**15
"""Values (rows × features) that are forecast at once."""


@dataclass(frozen=True)
class History:
    """N rows of D features, from one or more clips. No lag or horizon crosses a clip boundary.

    Methods take an index array `rows` of any shape, written (...). Time is measured in steps, a
    step being the training data's typical sample interval.
    """

    values: Array
    """(N, D): standardised, and relative to each clip's first measurement."""
    valid: Array
    """(N, D): whether each value is a current measurement."""
    timestamps: Array
    """(N, D): when each value was measured, in steps."""
    log_intervals: Array
    """(N,): the logarithm of the time since the preceding row, in steps."""
    first_rows: Array
    """(N,): the first row of each row's clip."""
    last_rows: Array
    """(N,): the last row of each row's clip."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def feature_count(self) -> int:
        """The number of features, D."""
        return self.values.shape[1]

    @cached_property
    def centered_values(self) -> Array:
        """(N, D): each value minus the mean of its clip up to that row."""
        sums = np.cumsum(self.values, axis=0, dtype=float)
        sums -= (sums - self.values)[self.first_rows]
        counts = np.arange(1, len(self) + 1) - self.first_rows
        return (self.values - sums / counts[:, None]).astype(np.float32)

    def get_lagged_rows(self, rows: Array, lags: Sequence[int]) -> Array:
        """Return the indices (..., lags) of `rows` minus `lags`, clipped at each clip's start."""
        return np.maximum(rows[..., None] - np.asarray(lags, int), self.first_rows[rows][..., None])

    def compute_velocities(self, rows: Array, lags: Sequence[int]) -> Array:
        """Compute the change per step between successive `lags` before `rows`, (..., lags, D).

        `lags` are increasing. The first velocity runs from `lags[0]` to the row itself.
        """
        lagged_rows = self.get_lagged_rows(rows, [0, *lags])
        values, timestamps = self.values[lagged_rows], self.timestamps[lagged_rows]
        elapsed = (timestamps[..., :-1, :] - timestamps[..., 1:, :]).astype(np.float32)
        return (values[..., :-1, :] - values[..., 1:, :]) / np.maximum(elapsed, 0.1)

    def compute_future_changes(self, rows: Array, horizons: Sequence[int]) -> tuple[Array, Array]:
        """Compute the change from each of `rows` to the row `horizons` later.

        Returns the changes and their validity, both (..., horizons, D). A change is invalid, and
        0, if either value is invalid or the later row is beyond the clip.
        """
        target_rows = rows[..., None] + np.asarray(horizons)
        last_rows = self.last_rows[rows][..., None]
        clipped_rows = np.minimum(target_rows, last_rows)
        is_in_clip = (target_rows <= last_rows)[..., None]
        valid = self.valid[clipped_rows] & self.valid[rows][..., None, :] & is_in_clip
        return (self.values[clipped_rows] - self.values[rows][..., None, :]) * valid, valid

    def select_features(self, columns: Array) -> History:
        """Return a history of only the features with the indices `columns`."""
        return replace(
            self,
            values=self.values[:, columns],
            valid=self.valid[:, columns],
            timestamps=self.timestamps[:, columns],
        )

    def split_clip(self, row: int) -> History:
        """Return a history with an additional clip boundary just before `row`."""
        is_before = np.arange(len(self)) < row
        return replace(
            self,
            first_rows=np.where(is_before, self.first_rows, np.maximum(self.first_rows, row)),
            last_rows=np.where(is_before, np.minimum(self.last_rows, row - 1), self.last_rows),
        )

    def sample_rows(
        self, *, max_values: int = 1_500_000, max_rows: int = 60_000, run_count: int | None = None
    ) -> Array:
        """Return sorted row indices: all, or a fixed random subset that is within both limits.

        `max_values` limits rows × features. With `run_count`, the subset consists of about that
        many runs of consecutive rows.
        """
        row_count = min(max_rows, max_values // self.feature_count)
        if row_count >= len(self):
            return np.arange(len(self))
        run_length = max(row_count // run_count, 1) if run_count else 1
        rng = np.random.default_rng(0)
        runs = rng.choice(len(self) // run_length, row_count // run_length, replace=False)
        return (run_length * np.sort(runs)[:, None] + np.arange(run_length)).ravel()

    def find_sequences(self, rows: Array) -> list[slice]:
        """Return the slices of the sorted `rows` that hold consecutive rows of one clip."""
        starts_sequence = (np.diff(rows, prepend=-2) > 1) | (rows == self.first_rows[rows])
        return list(starmap(slice, pairwise([*np.flatnonzero(starts_sequence), len(rows)])))

    def map_rows(self, function: Callable[[Array], Array], rows: Array | None = None) -> Array:
        """Apply `function` to `rows`, by default all, in blocks to bound memory; concatenate."""
        block_size = max(BLOCK_VALUE_COUNT // self.feature_count, 1)
        rows = np.arange(len(self)) if rows is None else rows
        starts = range(0, len(rows), block_size)
        return np.concatenate([function(rows[start : start + block_size]) for start in starts])


def build_history(clips: Sequence[Clip], units: State) -> History:
    """Concatenate `clips`, standardised with the `units` of `fit_units`.

    A stream that a clip lacks is constant and invalid in that clip's rows.
    """
    stream_columns = get_stream_columns(units)
    lengths = [len(get_reference_times(clip)) for clip in clips]
    ends = np.cumsum(lengths)
    shape = ends[-1], len(units["scale"])
    values, valid, timestamps = np.zeros(shape, np.float32), np.zeros(shape, bool), np.zeros(shape)
    log_intervals = np.zeros(ends[-1], np.float32)
    for clip, end, length in zip(clips, ends, lengths, strict=True):
        joined, rows = join_streams(clip), slice(end - length, end)
        columns = np.concatenate([stream_columns[name] for name in clip.streams])
        values[rows, columns] = (joined.values - joined.values[0]) / units["scale"][columns]
        valid[rows, columns] = joined.valid
        arrival_rows = np.searchsorted(joined.times + 1e-9, joined.timestamps)
        timestamps[rows, columns] = np.where(
            units["timed"][columns], joined.timestamps / units["step"], arrival_rows
        )
        log_intervals[rows][1:] = np.log(np.clip(np.diff(joined.times) / units["step"], 0.1, 10))
    first_rows, last_rows = np.repeat(ends - lengths, lengths), np.repeat(ends - 1, lengths)
    return History(values, valid, timestamps, log_intervals, first_rows, last_rows)


def fit_units(clips: Sequence[Clip], stream_widths: Mapping[str, int]) -> State:
    """Estimate the units of value and time that `build_history` needs, from training `clips`.

    Returns
    -------
    State
        `streams`, `widths`: the names and feature counts in `stream_widths`.
        `step`: the typical sample interval, in seconds.
        `scale` (D,): each feature's standard deviation.
        `timed` (D,): whether the feature's velocities are smoother when computed from its
        timestamps. If not, irregular timestamps are only rounding or delay, and the row index is
        the time base.
    """
    intervals = np.concatenate([np.diff(get_reference_times(clip)) for clip in clips])
    step = np.mean(np.minimum(intervals, 5 * np.median(intervals))) if len(intervals) else 1.0
    feature_count = sum(stream_widths.values())
    units = {
        "streams": np.array(list(stream_widths)),
        "widths": np.array(list(stream_widths.values())),
        "step": np.array(step),
        "scale": np.ones(feature_count),
    }
    roughness = {}
    for use_timestamps in (False, True):
        history = build_history(clips, units | {"timed": np.full(feature_count, use_timestamps)})
        velocities = history.compute_velocities(history.sample_rows(max_values=300_000), [1, 2])
        total_acceleration = np.abs(velocities[:, 0] - velocities[:, 1]).sum(axis=0)
        total_speed = np.abs(velocities[:, 0]).sum(axis=0)
        roughness[use_timestamps] = total_acceleration / np.maximum(total_speed, 1e-30)
    return units | {
        "timed": roughness[True] < roughness[False],
        "scale": compute_standard_deviation(history.values, history.valid),
    }


def get_stream_columns(units: State) -> dict[str, Array]:
    """Return each stream's column indices in a history that was built with `units`."""
    columns = np.split(np.arange(units["widths"].sum()), np.cumsum(units["widths"])[:-1])
    return dict(zip(units["streams"].tolist(), columns, strict=True))


def compute_standard_deviation(values: Array, valid: Array) -> Array:
    """Compute the standard deviation (D,) of the `valid` `values` (N, D); 1 if it is zero."""
    counts = np.maximum(valid.sum(axis=0), 1)
    mean = np.sum(values, axis=0, where=valid, dtype=float) / counts
    deviation = np.sqrt(np.sum((values - mean) ** 2, axis=0, where=valid) / counts)
    return np.where(deviation > 1e-7 * np.abs(mean), deviation, 1)


def compute_mean_magnitude(values: Array, valid: Array) -> Array:
    """Compute the mean absolute value of the `valid` `values` over axis 0, at least 1e-6."""
    sums = np.sum(np.abs(values), axis=0, where=valid, dtype=float)
    return np.maximum(sums / np.maximum(valid.sum(axis=0), 1), 1e-6).astype(np.float32)
