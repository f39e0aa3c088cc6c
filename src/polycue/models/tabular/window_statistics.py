"""Statistics of each column in windows of several lengths around, before and after each frame."""

import numpy as np

from polycue.arrays import Array, State
from polycue.models.base import Clip, Dataset
from polycue.models.pooling import compute_component_gains, resample_track
from polycue.models.recording_normalization import (
    MIN_RECORDING_STD,
    normalize_recording,
    should_normalize_recordings,
)
from polycue.track import compute_median_interval

RADII = (1, 3, 9, 27, 70)
"""The frames on each side of a centred window. The windows before and after are twice as long."""
MARGIN = 2 * max(RADII) + 1
MAX_SAMPLES_PER_FRAME = 16
MAX_COMPONENT_COUNT = 64
"""The number of principal components that are used, over all descriptors of a stream."""
MAX_NARROW_WIDTH = 24
"""A stream this narrow also gets skews, and correlations between adjacent columns."""
MIN_VARIANCE = 1e-5


def fit_window_settings(data: Dataset, stream: str) -> State:
    """Choose the columns of `stream`, their normalisation, and the samples that a frame has."""
    tracks = [clip.streams[stream] for clip in data.clips]
    intervals = [compute_median_interval(track.times) for track in tracks if len(track.times) > 1]
    sample_count = round(1 / (np.median(intervals or [np.inf]) * data.clips[0].rate))
    gains = compute_component_gains(tracks[0].names)
    is_used = gains >= np.sort(gains[gains < 1])[::-1][:MAX_COMPONENT_COUNT].min(initial=1)
    return {
        "columns": np.flatnonzero(is_used),
        "column_gains": gains[is_used],
        "sample_count": np.clip(np.array(sample_count), 1, MAX_SAMPLES_PER_FRAME),
        "is_normalized": np.array(should_normalize_recordings(data, stream)),
    }


class WindowStatistics:
    """The statistics of `stream` in `clip`, with `settings` from `fit_window_settings`."""

    valid: Array
    """(T,) whether each of `clip.times` was measured."""

    def __init__(self, settings: State, clip: Clip, stream: str) -> None:
        track = clip.streams[stream]
        if settings["is_normalized"]:
            track = normalize_recording(track, min_std=MIN_RECORDING_STD)
        frame_count, sample_count = len(clip.times), int(settings["sample_count"])
        samples, valid = resample_track(
            track.select_columns(settings["columns"]),
            frame_count / clip.rate,
            frame_count * sample_count,
        )
        self.valid = valid.reshape(frame_count, -1).any(axis=1)
        deltas = np.diff(samples, axis=0, prepend=samples[:1])
        products: list[list[Array]] = [[samples], [samples] * 2, [deltas] * 2]
        if samples.shape[1] <= MAX_NARROW_WIDTH:
            for x in (samples, deltas):
                products += [[x] * 3, [x, np.roll(x, 1, axis=1)]]
        # The axes are the product, the frame and the column.
        self._sums = np.empty((len(products), frame_count + 2 * MARGIN, samples.shape[1]))
        for sums, factors in zip(self._sums, products, strict=True):
            subscripts = ",".join(["tsd"] * len(factors)) + "->td"
            by_frame = (x.reshape(frame_count, sample_count, -1) for x in factors)
            means = np.einsum(subscripts, *by_frame, dtype=float) / sample_count
            np.cumsum(np.pad(means, ((MARGIN, MARGIN), (0, 0)), "edge"), axis=0, out=sums)

    def compute_rows(self, frames: Array) -> Array:
        """Return the (N, statistics × columns) features of the (N,) indices `frames`."""
        value = self._compute_means(frames, 0, 0, 1)[0]
        features = [value]
        for radius in RADII:
            around = self._compute_means(frames, -radius, radius, len(self._sums))
            before = self._compute_means(frames, -2 * radius, -1, 2)
            after = self._compute_means(frames, 1, 2 * radius, 2)
            std, rms_delta = _compute_std(around), np.sqrt(np.abs(around[2]) + MIN_VARIANCE)
            features += [
                around[0] - value if radius > 1 else after[0] - before[0],
                before[0] - value,
                after[0] - value,
                *np.log([std, rms_delta / std, _compute_std(before), _compute_std(after)]),
            ]
            if radius > 1 and len(around) > 3:
                features += _compute_shape_features(around, std, rms_delta)
        return np.hstack(features, dtype=np.float32)

    def _compute_means(self, frames: Array, first: int, last: int, product_count: int) -> Array:
        """Average the first products from `first` to `last` frames after each of `frames`."""
        sums = self._sums[:product_count]
        difference = sums[:, frames + (MARGIN + last)] - sums[:, frames + (MARGIN + first - 1)]
        return np.asarray(difference / (last - first + 1))


def _compute_std(moments: Array) -> Array:
    return np.sqrt(np.abs(moments[1] - moments[0] ** 2) + MIN_VARIANCE)


def _compute_shape_features(moments: Array, std: Array, rms_delta: Array) -> list[Array]:
    """Return the skews of values and deltas, and their correlations with the previous column."""
    mean, square, _, cube, product, delta_cube, delta_product = moments
    return [
        np.arcsinh((cube - mean * (3 * square - 2 * mean * mean)) / (std * std * std)),
        np.arcsinh(delta_cube / (rms_delta * rms_delta * rms_delta)),
        (product - mean * np.roll(mean, 1, axis=1)) / (std * np.roll(std, 1, axis=1)),
        delta_product / (rms_delta * np.roll(rms_delta, 1, axis=1)),
    ]
