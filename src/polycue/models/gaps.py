"""Filling the gaps of single columns from their own measured values."""

import numpy as np

from polycue.arrays import Array
from polycue.track import Track, compute_median_interval, group_equal_columns

MAX_GAP_SECONDS = 1.0
MAX_GAP_INTERVALS = 3
"""A gap is also short if it is at most this many of its column's median sample intervals."""
VOICE_BLOCKS = ("pitch/", "voice_quality/", "formants/", "spectral_balance/", "speech/")
"""The prefixes of the columns that are undefined, rather than lost, while a person is silent."""


def fill_short_gaps(track: Track) -> Track:
    """Interpolate each column's short gaps in valid rows, and mark the new values as measured."""
    if track.column_valid is None:
        return track
    values, measured = track.values.astype(np.float32), track.measured.copy()
    for columns in _group_incomplete_columns(measured, track.valid):
        is_measured = measured[:, columns[0]]
        known_rows = np.flatnonzero(is_measured)
        times, max_duration = track.times[known_rows], MAX_GAP_SECONDS
        if len(times) > 2:
            max_duration = max(max_duration, MAX_GAP_INTERVALS * compute_median_interval(times))
        rows = np.flatnonzero(track.valid & ~is_measured)
        gap_indices = np.searchsorted(known_rows, rows)
        gap_starts = np.append(-1, known_rows)[gap_indices] + 1
        gap_ends = np.append(times, track.times[-1])[gap_indices]
        rows = rows[gap_ends - track.times[gap_starts] <= max_duration]
        for column in columns:
            values[rows, column] = np.interp(track.times[rows], times, values[known_rows, column])
        measured[rows[:, None], columns] = True
    return Track.from_mask(track.times, values, measured, track.names)


def fill_gaps(track: Track) -> Track:
    """Apply `fill_short_gaps`, then repeat the values of each of `VOICE_BLOCKS` in its long gaps.

    A column's distribution then is that of the person's speech, however long they are silent.
    """
    track = fill_short_gaps(track)
    if track.column_valid is None:
        return track
    values, measured = track.values.copy(), track.measured.copy()
    for group in _group_incomplete_columns(measured, track.valid):
        if columns := [index for index in group if track.names[index].startswith(VOICE_BLOCKS)]:
            is_measured = measured[:, columns[0]]
            rows = np.flatnonzero(track.valid & ~is_measured)[:, None]
            known_rows = np.resize(np.flatnonzero(is_measured), rows.shape)
            values[rows, columns], measured[rows, columns] = values[known_rows, columns], True
    return Track.from_mask(track.times, values, measured, track.names)


def _group_incomplete_columns(measured: Array, valid: Array) -> list[list[int]]:
    """Group the columns that have both measurements and gaps in `valid` rows, by their gaps."""
    counts = measured.sum(axis=0)
    columns = np.flatnonzero((counts > 0) & (counts < valid.sum()))
    return [columns[group].tolist() for group in group_equal_columns(measured[:, columns])]
