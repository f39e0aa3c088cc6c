"""Features and images over time. Seconds are converted to frames here and nowhere else."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from typing import Self

import numpy as np

from polycue.arrays import Array, State


@dataclass(frozen=True)
class Frames:
    """A chunk of successive video frames."""

    times: Array
    """(T,) seconds."""
    images: Array
    """(T, height, width) uint8 grey levels or uint16 depth, or (T, height, width, 3) uint8 RGB."""
    valid: Array
    """(T,) whether a frame shows its subject."""


@dataclass(frozen=True)
class Track:
    """Features over time."""

    times: Array
    """(T,) increasing float64 seconds at which each frame starts."""
    values: Array
    """(T, D) finite floats."""
    valid: Array
    """(T,) whether a row holds a measurement."""
    names: tuple[str, ...]
    """`block/feature` for each column. The columns of a block (one descriptor) are adjacent."""
    column_valid: Array | None = None
    """(T, D) whether each value is a measurement; None if every value of a valid row is. A row is
    valid if any of its values is. The other values are finite placeholders."""

    def __repr__(self) -> str:
        span = f", {self.times[0]:g} to {self.times[-1]:g} s" if len(self.times) else ""
        return f"<Track of {len(self.times)} frames × {len(self.names)} features{span}>"

    @property
    def blocks(self) -> dict[str, slice]:
        """The columns of each block."""
        return dict(_find_blocks(tuple(self.names)))

    @property
    def measured(self) -> Array:
        """(T, D) whether each value is a measurement. It may be a read-only view."""
        if self.column_valid is None:
            return np.broadcast_to(self.valid[:, None], self.values.shape)
        return self.column_valid & self.valid[:, None]

    @classmethod
    def from_mask(cls, times: Array, values: Array, measured: Array, names: Sequence[str]) -> Self:
        """Build a track from the (T, D) mask `measured`; it is stored only if it is needed."""
        valid = measured.any(axis=1)
        column_valid = None if (measured.all(axis=1) == valid).all() else measured
        return cls(times, values, valid, tuple(names), column_valid)

    def select_rows(self, rows: Array | slice) -> Track:
        """Return the frames that the indices, mask or slice `rows` selects."""
        column_valid = None if self.column_valid is None else self.column_valid[rows]
        return Track(
            self.times[rows], self.values[rows], self.valid[rows], self.names, column_valid
        )

    def select_columns(self, columns: Sequence[int] | Array | slice) -> Track:
        """Return the columns that the indices, mask or slice `columns` selects.

        A row in which none of them is measured becomes invalid.
        """
        names = tuple(np.array(self.names, object)[columns])
        if self.column_valid is None:
            return Track(self.times, self.values[:, columns], self.valid, names)
        return Track.from_mask(
            self.times, self.values[:, columns], self.measured[:, columns], names
        )

    def to_arrays(self) -> State:
        """Return the fields as named arrays, for storage."""
        names = np.array(self.names, str)
        arrays = {"times": self.times, "values": self.values, "valid": self.valid, "names": names}
        return arrays if self.column_valid is None else arrays | {"column_valid": self.column_valid}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Restore a track from the result of `to_arrays`."""
        names = tuple(arrays["names"].tolist())
        return cls(
            arrays["times"], arrays["values"], arrays["valid"], names, arrays.get("column_valid")
        )

    def reorder_columns(self, names: Sequence[str]) -> Track:
        """Return the track with its columns in the order of `names`.

        It is returned unchanged unless `names` is a permutation of `self.names`.
        """
        if not is_permutation(self.names, names):
            return self
        return self.select_columns([self.names.index(name) for name in names])

    def slice_time(self, start: float, end: float) -> Track:
        """Return the frames that start in [start, end) seconds, with times counted from `start`."""
        rows = slice(*np.searchsorted(self.times, [start - 1e-9, end - 1e-9]))
        return replace(self.select_rows(rows), times=self.times[rows] - start)

    def interpolate_at(self, times: Array) -> Track:
        """Resample to the (N,) seconds `times`, linearly between valid frames.

        The first and last values are held. A time is valid if the nearest frame is valid and at
        most two median intervals away. A single frame (a still, a vector) holds for all time.
        With `column_valid`, this applies to each column's own measurements.
        """
        if self.column_valid is not None:
            return self._interpolate_columns_at(times)
        valid_rows = np.flatnonzero(self.valid)
        if not len(valid_rows):
            values = np.zeros((len(times), len(self.names)), np.float32)
            return Track(times, values, np.zeros(len(times), bool), self.names)
        position = np.interp(times, self.times[valid_rows], np.arange(len(valid_rows)))
        before = position.astype(int)
        after = np.minimum(before + 1, len(valid_rows) - 1)
        weight = (position - before).astype(np.float32)[:, None]
        values = (
            self.values[valid_rows[before]] * (1 - weight) + self.values[valid_rows[after]] * weight
        )
        nearest = np.rint(np.interp(times, self.times, np.arange(len(self.times)))).astype(int)
        max_distance = 2 * compute_median_interval(self.times) if len(self.times) > 1 else np.inf
        valid = self.valid[nearest] & (np.abs(self.times[nearest] - times) <= max_distance)
        return Track(times, values, valid, self.names)

    def _interpolate_columns_at(self, times: Array) -> Track:
        values = np.empty((len(times), len(self.names)), np.result_type(self.values, np.float32))
        measured = np.empty(values.shape, bool)
        for columns in group_equal_columns(self.measured):
            resampled = self.select_columns(columns).interpolate_at(times)
            values[:, columns], measured[:, columns] = resampled.values, resampled.measured
        return Track.from_mask(times, values, measured, self.names)


type FrameSource = Callable[[], Iterator[Frames]]
"""Decodes a stream's frames from the start, in chunks, each time it is called."""

type ChunkExtractor = Callable[[Frames], Track]
"""Computes features from successive chunks of frames. It may keep state between chunks."""


@lru_cache(maxsize=32)
def _find_blocks(names: tuple[str, ...]) -> dict[str, slice]:
    blocks, start = {}, 0
    for block, columns in groupby(name.partition("/")[0] for name in names):
        width = sum(1 for _ in columns)
        blocks[block] = slice(start, start + width)
        start += width
    return blocks


def is_permutation(names: Sequence[str], other_names: Sequence[str]) -> bool:
    """Return whether both hold the same distinct names, in different orders."""
    if tuple(names) == tuple(other_names):
        return False
    return sorted(names) == sorted(other_names) == sorted(set(names))


def group_equal_columns(mask: Array) -> list[list[int]]:
    """Partition the column indices of the (T, D) boolean `mask` into sets of equal columns."""
    groups: dict[bytes, list[int]] = {}
    for index, column in enumerate(np.ascontiguousarray(mask.T)):
        groups.setdefault(column.tobytes(), []).append(index)
    return list(groups.values())


def build_block_names(block: str, width: int) -> tuple[str, ...]:
    """Return the names `<block>/0`, `<block>/1`, ... of `width` columns."""
    return tuple(f"{block}/{index}" for index in range(width))


def build_component_names(block: str, width: int) -> tuple[str, ...]:
    """Return the names `<block>/pc0`, `<block>/pc1`, ... of `width` principal components."""
    return tuple(f"{block}/pc{index}" for index in range(width))


def stack_features(tracks: Sequence[Track]) -> Track:
    """Join the columns of `tracks`, which share their times.

    An invalid row of a track without `column_valid` invalidates the joined row. A track with
    `column_valid` affects only its own columns.
    """
    times, values = tracks[0].times, np.hstack([track.values for track in tracks])
    names = tuple(name for track in tracks for name in track.names)
    row_masks = [track.valid for track in tracks if track.column_valid is None]
    valid = np.logical_and.reduce([np.ones(len(times), bool), *row_masks])
    if len(row_masks) == len(tracks):
        return Track(times, values, valid, names)
    measured = np.hstack([track.measured for track in tracks]) & valid[:, None]
    return Track.from_mask(times, values, measured, names)


def concatenate_tracks(chunks: Iterable[Track]) -> Track | None:
    """Join the rows of `chunks`, which share their columns; None if there is no chunk."""
    tracks = list(chunks)
    if not tracks:
        return None
    has_column_mask = any(track.column_valid is not None for track in tracks)
    return Track(
        np.concatenate([track.times for track in tracks]),
        np.concatenate([track.values for track in tracks]),
        np.concatenate([track.valid for track in tracks]),
        tracks[0].names,
        np.concatenate([track.measured for track in tracks]) if has_column_mask else None,
    )


def compute_frame_times(duration: float, rate: float) -> Array:
    """Return the start times of the frames that cover `duration` seconds at `rate` Hz.

    Their number is rounded to the nearest, and is at least one. A frame takes the label that holds
    at its middle, half an interval after its start.
    """
    return np.arange(max(1, round(duration * rate))) / rate


def compute_median_interval(times: Array) -> float:
    """Return the median step between the (T,) increasing `times`, in their unit. T is 2 or more."""
    # On a clip's few hundred frames, np.median's overhead is several times this.
    steps = np.sort(times[1:] - times[:-1])
    return float(steps[(len(steps) - 1) // 2] + steps[len(steps) // 2]) / 2
