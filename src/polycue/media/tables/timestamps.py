"""Put a table's rows in time order: stray timestamps, jumps of the clock and repeated times."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.tables.questions import format_setting_request
from polycue.records import SECONDS_PER_DAY

MAX_DURATION_SECONDS = 7 * SECONDS_PER_DAY
MIN_UNIX_SECONDS = 9e8
"""A later time (1998) is on the wall clock."""
_MAX_DISORDER = 5
"""In intervals. Rows that arrive less late than this are sorted."""
_ALMOST_AN_HOUR = 3590


@dataclass
class Timeline:
    """The timestamps of the rows that are kept. Its methods repair them in place."""

    path: Path
    name: str
    """The time column, for messages."""
    times: Array
    """(T,) seconds."""
    row_numbers: Array | None = None
    """The file's number of each row that was given, if known."""
    omitted: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.row_indices: Array = np.arange(len(self.times))
        """(T,) the index of each of `times` among the rows that were given."""

    def sort_rows(self, values: Array, time_jumps: str | None) -> Array:
        """Make `times` finite and sorted, and return the matching rows of `values` (rows, D).

        `time_jumps` is the stream's option.
        """
        steps = np.diff(self.times)
        if len(steps) and steps.min() > 0 and steps.max() < min(60, 100 * steps.min()):
            return values
        self._repair_times(values, time_jumps)
        return np.asarray(values[self.row_indices])

    def _repair_times(self, values: Array, time_jumps: str | None) -> None:
        self._drop_rows(~(np.abs(self.times) < 1e15), f"no time in {self.name}")
        if not len(self.times):
            raise InputError(f"{self.path}: column {self.name} holds no times")
        if len(self.times) == 1:
            return
        steps = np.diff(self.times)
        if not steps.any():
            raise InputError(f"{self.path}: column {self.name} is the same in every row")
        if (steps < 0).sum() > 9 * (steps > 0).sum():
            self._select_rows(np.arange(len(self.times))[::-1])
        interval = compute_typical_step(self.times)
        self._drop_rows(_find_stray_times(self.times, interval), f"a stray time in {self.name}")
        lateness = np.maximum.accumulate(self.times) - self.times
        is_reset = np.diff(self.times) < -_MAX_DISORDER * interval
        if is_reset.any() and not _is_shuffled(self.times, values[self.row_indices], interval):
            self._resolve_jumps(np.flatnonzero(is_reset), interval, time_jumps)
        if lateness.any():
            self._select_rows(np.argsort(self.times, kind="stable"))
        steps = np.diff(self.times)
        if len(steps) >= 8 and time_jumps != "keep":
            gap, rest = steps.max(), steps.sum() - steps.max()
            if gap > max(60, 100 * rest) or gap > max(_ALMOST_AN_HOUR, 5 * rest):
                is_certain = gap > max(SECONDS_PER_DAY, 1000 * rest)
                answer = "join" if is_certain else time_jumps
                self._resolve_jumps(steps.argmax(keepdims=True), interval, answer)

    def _resolve_jumps(self, indices: Array, interval: float, time_jumps: str | None) -> None:
        """Close the jump after each of `indices` to one `interval`, or ask whether to."""
        jumps = self.times[indices + 1] - self.times[indices]
        row = self._format_row(indices[0] + 1)
        change = f"{'goes back' if jumps[0] < 0 else 'jumps ahead'} by {abs(jumps[0]):.6g} s"
        if time_jumps != "join":
            alternative = (
                "A file must hold one recording, in time order"
                if jumps[0] < 0
                else "If the recording was paused, add `time_jumps: keep`"
            )
            raise InputError(
                f"{self.path}, {row}: {self.name} {change}. If the clock was reset and the rows "
                f"are continuous, {format_setting_request('time_jumps: join')}. {alternative}"
            )
        shifts = np.zeros(len(self.times))
        shifts[indices + 1] = interval - jumps
        shifts = np.cumsum(shifts)
        # A clock that was set to the date is right from then on.
        is_set = self.times[0] < MIN_UNIX_SECONDS < self.times[-1]
        self.times = self.times + shifts - (shifts[-1] if is_set else 0)
        others = f" and at {len(indices) - 1} later rows" if len(indices) > 1 else ""
        self.notes.append(f"{self.name} {change} at {row}{others}; read as a reset of the clock")

    def _drop_rows(self, mask: Array, reason: str) -> None:
        if mask.any():
            others = f" and {mask.sum() - 1} more" if mask.sum() > 1 else ""
            self.omitted[self._format_row(int(mask.argmax())) + others] = reason
            self._select_rows(~mask)

    def _select_rows(self, selection: Array) -> None:
        self.times, self.row_indices = self.times[selection], self.row_indices[selection]

    def _format_row(self, index: int) -> str:
        if self.row_numbers is None:
            return f"sample {self.row_indices[index] + 1}"
        return f"row {self.row_numbers[self.row_indices[index]]}"


def compute_typical_step(timestamps: Array) -> float:
    """Return the median forward step near the start of finite `timestamps`; 0 if there is none."""
    for head in (timestamps[:50_000], timestamps):
        steps = np.diff(head)
        if (steps > 0).sum() > 100:
            break
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def unwrap_counter(counts: Array, periods: list[float]) -> Array:
    """Undo the overflows of `counts` (T,), which may have NaN, at the first of `periods` that fits.

    A period fits if every value is below it, and the counter continues within a few steps.
    """
    is_finite = np.isfinite(counts)
    finite = counts[is_finite]
    steps = np.diff(finite, prepend=finite[:1])
    if not (steps < 0).any():
        return counts
    period = next((period for period in periods if period > np.ptp(finite)), np.inf)
    max_step = min(period / 4, 16 * compute_typical_step(finite))
    is_overflow = (steps + period > 0) & (steps + period <= max_step)
    if not is_overflow.any() or finite.max() > period:
        return counts
    counts = counts.copy()
    counts[is_finite] += period * np.cumsum(is_overflow)
    return counts


def separate_repeated_times(times: Array, *, is_dense: bool) -> Array:
    """Space sorted rows that share a timestamp evenly, up to the next one.

    With `is_dense` (every row holds every channel), a packet of rows that were stamped on arrival,
    microseconds apart, counts as sharing one.
    """
    steps = np.diff(times, prepend=-np.inf)
    is_first = steps > 0
    if is_dense and len(times) > 20 and steps[1:].min() < (mean_step := steps[1:].mean()) / 10:
        is_packet = steps > mean_step / 2
        has_packets = is_packet.sum() > max(3, len(times) / 200)
        if has_packets and np.median(steps) < np.median(steps[is_packet]) * is_packet.mean() / 10:
            is_first = is_packet
    if is_first.all():
        return times
    first_indices = np.flatnonzero(is_first)
    starts, counts = times[first_indices], np.diff(first_indices, append=len(times))
    period = compute_typical_step(starts)
    spans = np.diff(starts, append=np.inf)
    spacings = np.where(spans > 1.5 * period, period, spans) / counts
    if len(counts) > 2:
        # The recording starts and ends within a period.
        spacings[[0, -1]] = np.minimum(spacings[[0, -1]], np.median(spacings[1:-1]))
        if counts[0] < counts[1:-1].min():
            starts[0] = max(starts[0], starts[1] - counts[0] * spacings[0])
    ranks = np.arange(len(times)) - np.repeat(first_indices, counts)
    return np.asarray(np.repeat(starts, counts) + ranks * np.repeat(spacings, counts))


def _find_stray_times(times: Array, interval: float) -> Array:
    """Return which of `times` are single values far from both neighbours, or from the rest."""
    is_stray = np.zeros(len(times), bool)
    if len(times) < 6:
        return is_stray
    steps, tolerance = np.diff(times), _MAX_DISORDER * interval
    is_stray[1:-1] = (
        (np.minimum(steps[:-1], steps[1:]) < -tolerance)
        & (np.maximum(steps[:-1], steps[1:]) > tolerance)
        & (np.abs(times[2:] - times[:-2]) <= tolerance)
    )
    if is_stray.sum() > max(2, len(times) / 20):
        return np.zeros(len(times), bool)
    rest = np.ptp(times[1:-1][~is_stray[1:-1]])
    max_gap = max(100 * interval, min(_ALMOST_AN_HOUR, 12 * rest))
    for end, neighbour in ((0, 1), (-1, -2)):
        is_stray[end] = not (is_stray[neighbour] or -tolerance <= steps[end] <= max_gap)
    return is_stray


def _is_shuffled(times: Array, values: Array, interval: float) -> bool:
    """Return whether the rows are merely out of order, so that no period is recorded twice.

    Sensors that share a table, each in its own columns, may be in order while the table is not.
    """
    masks = ~np.isnan(values.T)
    if all(np.diff(times[mask]).min(initial=0) >= -_MAX_DISORDER * interval for mask in masks):
        return True
    sorted_steps = np.diff(np.sort(times))
    if (np.diff(times) < 0).mean() > 0.25:
        interval = float(np.median(sorted_steps))
    return bool(0.75 * interval < sorted_steps.min() and sorted_steps.max() < 5 * interval)
