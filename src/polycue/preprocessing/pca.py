"""Standardisation and PCA whitening, one descriptor at a time.

A projection is a `State` with `columns` (D,), `mean` (D,), `gain` (D,) and, for each descriptor
that is whitened, `axes/<index of the descriptor>` (its width, components).
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from pydantic import Field

from polycue.arrays import Array, State
from polycue.models.gaps import fill_short_gaps
from polycue.settings import Settings
from polycue.track import Track, build_component_names

MAX_SAMPLE_BYTES = 2**27
"""The frames that a projection is fitted on are subsampled evenly to at most this size."""
IMPUTATION_ROUNDS = 8
"""Iterations that estimate the missing values of a whitened descriptor from its other columns."""
MIN_ROWS_PER_COMPONENT = 5.0
"""Whitened to their full rank, a few rows would all be equally far from each other."""
TEXT_ROWS_PER_COMPONENT = dict.fromkeys(("sentence_mean", "words_mean"), 1.4)
"""By descriptor. An untimed text has a single row, and its meaning lies in many components."""


class ReduceSettings(Settings):
    """Standardisation and PCA whitening, fitted on each fold's training data."""

    components: int = Field(default=64, ge=1, le=4096)
    """A descriptor with more columns is reduced to this many by PCA; others are standardised."""
    per_subject: bool = False
    """Standardise within each subject. This uses a test subject's unlabelled recordings."""


def compute_subject_statistics(tracks: Iterable[Track]) -> Array | None:
    """Compute the statistics that standardise one subject's features.

    Returns
    -------
    (2, D) array or None
        The mean and the reciprocal of the standard deviation, over the measurements in `tracks`.
        None if no frame is valid.
    """
    sums = np.zeros((3, 1))
    for track in tracks:
        measured = track.measured[track.valid]
        values = np.where(measured, track.values[track.valid], 0).astype(float)
        sums = sums + np.stack([term.sum(axis=0) for term in (measured, values, np.square(values))])
    if not sums[0].any():
        return None
    mean, mean_square = sums[1:] / np.maximum(sums[0], 1)
    standard_deviation = np.sqrt(np.maximum(mean_square - mean**2, 0))
    return np.stack([mean, _compute_gain(mean, standard_deviation)], dtype=np.float32)


def normalize_track(track: Track, statistics: Array | None) -> Track:
    """Standardise `track` with the result of `compute_subject_statistics`, unless that is None."""
    if statistics is None:
        return track
    mean, gain = statistics
    return replace(track, values=(track.values - mean) * gain)


def fit_projection(tracks: Iterable[Track], *, components: int) -> State:
    """Fit standardisation and PCA whitening on measured values.

    Parameters
    ----------
    tracks
        Training tracks with identical columns. They are read once, one at a time.
    components
        A descriptor with more columns than this is reduced to at most this many.

    Returns
    -------
    State
        The projection; empty if no frame is valid.
    """
    sample, first_track = _subsample_frames(tracks)
    if first_track is None:
        return {}
    is_missing = np.isnan(sample)
    counts = np.maximum(len(sample) - is_missing.sum(axis=0), 1)
    sample[is_missing] = 0
    mean = sample.sum(axis=0, dtype=np.float64) / counts
    sample -= mean
    sample[is_missing] = 0
    std = np.sqrt(np.einsum("td,td->d", sample, sample, dtype=np.float64) / counts)
    gain = _compute_gain(mean, std)
    projection = {"columns": np.array(first_track.names), "mean": mean}
    for index, (descriptor, columns) in enumerate(first_track.blocks.items()):
        if columns.stop - columns.start > components:
            # A pixel that hardly varies in training must not dominate in a new recording.
            gain[columns] = np.minimum(gain[columns], 10 / max(std[columns].mean(), 1e-12))
            standardized = sample[:, columns] * gain[columns].astype(np.float32)
            rows_per_component = TEXT_ROWS_PER_COMPONENT.get(descriptor, MIN_ROWS_PER_COMPONENT)
            component_count = min(components, max(2, int(len(sample) / rows_per_component)))
            axes = _fit_whitening_axes(standardized, component_count)
            if is_missing[:, columns].any():
                _impute_from_axes(standardized, is_missing[:, columns], axes)
                axes = _fit_whitening_axes(standardized, component_count)
            projection[f"axes/{index}"] = axes
    return projection | {"gain": gain.astype(np.float32)}


def apply_projection(projection: State, track: Track) -> Track:
    """Standardise `track` and whiten its wide descriptors.

    Missing values become zeros and stay marked as missing. The components of a whitened descriptor
    are estimated from its measured columns, and are missing only where it has none.
    """
    blocks, masks, names, is_measured = [], [], list[str](), track.measured
    for index, (descriptor, columns) in enumerate(track.blocks.items()):
        block = np.subtract(track.values[:, columns], projection["mean"][columns], dtype=np.float32)
        block *= projection["gain"][columns]
        axes = projection.get(f"axes/{index}")
        measured = is_measured[:, columns]
        if axes is None:
            names += track.names[columns]
        else:
            filled = fill_short_gaps(
                Track.from_mask(track.times, block, measured, track.names[columns])
            )
            if filled.column_valid is not None:
                _impute_from_axes(filled.values, ~filled.measured, axes)
            block = filled.values @ axes
            measured = np.broadcast_to(filled.valid[:, None], block.shape)
            names += build_component_names(descriptor, axes.shape[1])
        blocks.append(block)
        masks.append(measured)
    values, measured = np.hstack(blocks), np.hstack(masks)
    values[~measured] = 0
    return Track.from_mask(track.times, values, measured, names)


def invert_projection(projection: State, reduced: Array, times: Array) -> Track:
    """Map reduced features back to the units of the data.

    Parameters
    ----------
    reduced : (T, K) array
        Values as `apply_projection` returns them.
    times : (T,) array
        Seconds.

    Returns
    -------
    Track
        The minimum-norm features that project to `reduced`. Every frame is valid.
    """
    names = get_input_names(projection)
    track = Track(times, np.zeros((len(times), len(names))), np.ones(len(times), bool), names)
    for index, columns in enumerate(track.blocks.values()):
        axes = projection.get(f"axes/{index}")
        if axes is None:
            axes = np.eye(columns.stop - columns.start)
        block, reduced = np.hsplit(reduced, [axes.shape[1]])
        gain = projection["gain"][columns]
        track.values[:, columns] = block @ np.linalg.pinv(axes) / np.where(gain > 0, gain, np.inf)
    track.values[:] += projection["mean"]
    return track


def get_input_names(projection: State) -> tuple[str, ...]:
    """Return the column names that `projection` was fitted on."""
    return tuple(projection["columns"].tolist())


def create_missing_track(projection: State) -> Track:
    """Create a track with the input columns of `projection` and a single, invalid frame."""
    names = get_input_names(projection)
    return Track(np.zeros(1), projection["mean"][None], np.zeros(1, bool), names)


def _compute_gain(mean: Array, standard_deviation: Array) -> Array:
    """Return 1 / `standard_deviation`, or 0 for a feature that is constant up to rounding."""
    varies = standard_deviation > 1e-6 * np.abs(mean) + 1e-12
    return np.where(varies, 1 / np.where(varies, standard_deviation, 1), 0)


def _impute_from_axes(standardized: Array, is_missing: Array, axes: Array) -> None:
    """Replace the missing values of `standardized` (T, D) by their reconstruction, in place."""
    rows = np.flatnonzero(is_missing.any(axis=1))
    mask, inverse = is_missing[rows], np.linalg.pinv(axes)
    values = np.where(mask, 0, standardized[rows])
    for _ in range(IMPUTATION_ROUNDS):
        values = np.where(mask, values @ axes @ inverse, values)
    standardized[rows] = values


def _subsample_frames(tracks: Iterable[Track]) -> tuple[Array, Track | None]:
    """Return every n-th valid frame, NaN where missing, and the first track with a valid frame.

    The stride n doubles whenever the sample exceeds `MAX_SAMPLE_BYTES`.
    """
    chunks: list[Array] = []
    first_track, stride, frame_count, byte_count = None, 1, 0, 0
    for track in tracks:
        rows = np.flatnonzero(track.valid)
        if not len(rows):
            continue
        first_track = first_track or track
        selected = track.select_rows(rows[-frame_count % stride :: stride])
        chunks.append(np.where(selected.measured, selected.values, np.nan).astype(np.float32))
        frame_count += len(rows)
        byte_count += chunks[-1].nbytes
        while byte_count > MAX_SAMPLE_BYTES:
            chunks, stride = [np.concatenate(chunks)[::2].copy()], 2 * stride
            byte_count = chunks[0].nbytes
    return (np.concatenate(chunks) if chunks else np.empty(0)), first_track


def _fit_whitening_axes(standardized: Array, components: int) -> Array:
    """Return (D, k) axes that give centred rows unit variance.

    k is less than `components` if the rank of the rows is low.
    """
    row_count, width = standardized.shape
    if width <= max(1024, components):
        covariance = (standardized.T @ standardized).astype(np.float64) / row_count
        variance, axes = np.linalg.eigh(covariance)
        variance, axes = variance[::-1], axes[:, ::-1]
    else:
        from sklearn.utils.extmath import randomized_svd

        _, singular_values, vt = randomized_svd(standardized, components, n_iter=4, random_state=0)
        variance, axes = singular_values**2 / row_count, vt.T
    rank = int(np.clip(np.sum(variance > 1e-5 * variance[0]), 1, components))
    if variance[0] <= 0:
        return np.zeros((width, 1), np.float32)
    return np.asarray(axes[:, :rank] / np.sqrt(variance[:rank]), np.float32)
